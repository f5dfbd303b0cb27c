package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"ompbot/adapters/config"
	"ompbot/adapters/git"
	"ompbot/core/redact"
)

type doctorCommand struct{ configFlag }

// examination prints each check as it ends.
type examination struct {
	redactor redact.Redactor
	failed   bool
}

// report prints what was found, or else each problem with its fix.
func (e *examination) report(name, found string, problems ...error) {
	problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil })
	if len(problems) == 0 {
		fmt.Printf("ok    %-14s %s\n", name, found)
	}
	for _, problem := range problems {
		e.failed = true
		fmt.Printf("FAIL  %-14s %s\n", name, strings.ReplaceAll(e.redactor.Text(problem.Error()), "\n", "\n"+strings.Repeat(" ", 21)))
	}
}

// Run takes no lock and clears nothing up, so it is safe beside a running bot.
func (d doctorCommand) Run(ctx context.Context) error {
	cfg, err := d.load()
	e := &examination{redactor: newRedactor(cfg, os.Environ())}
	if e.report("config", map[bool]string{true: "none, so the web chat on this directory", false: cfg.File}[cfg.File == ""], err); err != nil {
		return exitError(1)
	}
	quiet := slog.New(slog.DiscardHandler)
	e.report("data directory", cfg.DataDir, checkWritable(cfg.DataDir))
	platforms := newPlatforms(cfg, quiet)
	for _, name := range slices.Sorted(maps.Keys(platforms)) {
		e.report(string(name), "the tokens and permissions are right", platforms[name].Check(ctx)...)
	}
	if len(platforms) > 0 {
		a := cfg.Access
		e.report("access", fmt.Sprintf("%d admins, %d approvers, %d users", len(a.Admins), len(a.Approvers), len(a.Users)), checkAccess(cfg))
	}
	switch {
	case cfg.Fleet == nil:
		e.checkMachine(ctx, cfg, quiet)
	case checkRunner(cfg) == nil:
		e.report("nats", "accepts the runner "+runnerName(cfg.Fleet), natsServer(cfg.Fleet).Check(ctx, runnerName(cfg.Fleet)))
		e.checkMachine(ctx, cfg, quiet)
	default:
		e.report("nats", "accepts the bot; run doctor on each runner too", natsServer(cfg.Fleet).Check(ctx, ""))
	}
	if e.failed {
		return exitError(1)
	}
	return nil
}

func (e *examination) checkMachine(ctx context.Context, cfg config.Config, quiet *slog.Logger) {
	found, err := git.Version(ctx, []string{"PATH=" + os.Getenv("PATH")})
	e.report("git", found, err)
	m := newMachine(cfg, os.Environ(), e.redactor, quiet)
	defer m.engine.Close()
	e.report("sandbox", cmp.Or(m.confined.warning(), "Landlock confines the workers"), m.confined.refusal)
	e.checkEngines(ctx, cfg, m)
	e.report("workspaces", fmt.Sprint(len(cfg.Workspaces), " usable"), m.checkWorkspaces(ctx, cfg)...)
}

func checkWritable(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		probe, err = os.MkdirTemp(dir, "doctor")
		_ = os.Remove(probe)
	}
	if err != nil {
		return fmt.Errorf("%w. Set data_dir to a directory that this user may write.", err)
	}
	return nil
}

func checkAccess(cfg config.Config) error {
	switch a := cfg.Access; {
	case len(a.Admins)+len(a.Approvers)+len(a.Users) == 0:
		return errors.New("Nobody may use the bot. List people's ids under `access` in the config.")
	case len(cfg.Workspaces) == 0:
		return errors.New("There is nowhere to work. Add a repository under `workspaces` in the config.")
	}
	return nil
}
