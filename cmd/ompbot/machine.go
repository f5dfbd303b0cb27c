package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"ompbot/adapters/config"
	"ompbot/adapters/git"
	"ompbot/adapters/harness"
	"ompbot/adapters/omp"
	"ompbot/adapters/process"
	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/plan"
	"ompbot/core/redact"
)

// machine is what workers run on.
type machine struct {
	confined   confinement
	engine     *omp.Engine
	engines    core.Engines[core.Engine]
	checkouts  *git.Checkouts
	host       *host.Host
	log        *slog.Logger
	dataDir    string
	cacheBytes int64
}

// newMachine touches nothing. Workers see the allowed part of environ.
func newMachine(cfg config.Config, environ []string, redactor redact.Redactor, log *slog.Logger) machine {
	env := process.Environment(environ, cfg.OMP.Env)
	confined := confine(cfg, env)
	box := confined.box
	engine := omp.New(omp.Options{
		Command: cfg.OMP.Command, Environ: environ, ExtraEnv: cfg.OMP.Env, DataDir: cfg.DataDir, SessionDir: cfg.OMP.SessionDir,
		Box: box, Learn: redactor.Learn, Log: log,
	})
	checkouts := git.New(git.Options{
		Dir: filepath.Join(cfg.DataDir, "worktrees"), Env: env, Box: box, Owner: process.OwnerOf(cfg.DataDir),
	})
	// The first starts are expected to be plain ones, in the workspaces in turn.
	var likely []host.Request
	for i := 0; i < cfg.Limits.Spares && len(cfg.Workspaces) > 0; i++ {
		likely = append(likely, plan.Request(cfg.Workspaces[i%len(cfg.Workspaces)], core.Location{}))
	}
	engines := newEngines(cfg, engine, harness.Options{Environ: environ, DataDir: cfg.DataDir, Box: box, Learn: redactor.Learn, Log: log})
	h := host.New(engines, checkouts, filepath.Join(cfg.DataDir, "empty"), likely, log)
	return machine{confined, engine, engines, checkouts, h, log, cfg.DataDir, int64(cfg.Limits.CacheGB) * 1e9}
}

// prepare clears what a killed bot left, and names what will keep people from working.
// It needs the data directory's lock.
func (m machine) prepare(ctx context.Context, cfg config.Config) error {
	if err := m.engine.Sweep(); err != nil {
		return fmt.Errorf("clear up after the last run: %w", err)
	}
	if warning := m.confined.warning(); warning != "" {
		m.log.Warn(warning)
	}
	for _, problem := range m.checkWorkspaces(ctx, cfg) {
		m.log.Warn("a workspace cannot be used", "error", problem)
	}
	return os.MkdirAll(filepath.Join(cfg.DataDir, "empty"), 0o500)
}

// run reads omp's settings ahead of the first start, keeps the spare workers, and bounds the build caches.
func (m machine) run(ctx context.Context) error {
	var chores sync.WaitGroup
	defer chores.Wait()
	chores.Go(func() {
		if err := m.engine.Warm(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("workers cannot start yet", "error", err)
		}
	})
	chores.Go(func() { hourly(ctx, func() { m.trimCaches(ctx) }) })
	return m.host.Run(ctx)
}

// checkWorkspaces reports those whose directory cannot be used.
func (m machine) checkWorkspaces(ctx context.Context, cfg config.Config) (problems []error) {
	for _, ws := range cfg.Workspaces {
		at, err := m.checkouts.Locate(ctx, ws, "")
		if err == nil {
			err = plan.Request(ws, at).CheckIsolation()
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("workspace %s: %w", ws.Name, err))
		}
	}
	return problems
}

// newRedactor masks the bot's tokens, and the keys that workers are given.
func newRedactor(cfg config.Config, environ []string) redact.Redactor {
	secrets := cfg.Secrets()
	for _, pair := range process.ProviderKeys(environ) {
		_, value, _ := strings.Cut(pair, "=")
		secrets = append(secrets, core.NewSecret(value))
	}
	for _, name := range cfg.WorkerVariables() {
		secrets = append(secrets, core.NewSecret(process.Getenv(environ, name)))
	}
	return redact.New(secrets...)
}

// newLog writes one key=value line for each event, with secrets masked.
func newLog(redactor redact.Redactor) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny && attr.Key != slog.LevelKey {
			return slog.String(attr.Key, redactor.Text(attr.Value.String()))
		}
		return attr
	}}))
}
