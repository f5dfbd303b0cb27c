package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"ompbot/adapters/config"
	"ompbot/adapters/nats"
	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/plan"
	"ompbot/core/session"
)

// site is where the bot's workers run: on its own machine, or on runners.
type site struct {
	host interface {
		session.Host
		plan.Machines
	}
	reviews core.Reviews
	erase   session.Eraser
	slots   *host.Slots
	// run lasts until the sessions have stopped.
	run func(context.Context) error
	// fleet is nil on one machine.
	fleet *nats.Fleet
}

func natsServer(f *config.Fleet) nats.Server {
	return nats.Server{URL: f.URL, Credentials: f.Credentials, CA: f.CA, Cert: f.Cert, Key: f.Key}
}

func dialFleet(ctx context.Context, cfg config.Config, sessions nats.Sessions, log *slog.Logger) (site, error) {
	slots := host.NewSlots(0)
	fleet, err := nats.Dial(ctx, natsServer(cfg.Fleet), slots, sessions, log)
	if err != nil {
		return site{}, err
	}
	return site{fleet, fleet.Reviews(), fleet.Erase, slots, fleet.Run, fleet}, nil
}

type runnerCommand struct {
	Config string `help:"The runner's config file." placeholder:"FILE" env:"OMPBOT_CONFIG" required:""`
}

func (c runnerCommand) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config, os.LookupEnv)
	if err = cmp.Or(err, checkRunner(cfg)); err != nil {
		return err
	}
	redactor := newRedactor(cfg, os.Environ())
	log := newLog(redactor)
	m := newMachine(cfg, os.Environ(), redactor, log)
	defer m.engine.Close()
	if err := cmp.Or(m.confined.refusal, os.MkdirAll(cfg.DataDir, 0o700)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cfg.DataDir, "ompbot.lock"))
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, fmt.Errorf("Another ompbot is using %s. Stop it, or give this runner another `data_dir`.", cfg.DataDir))
	}
	defer lock.Close()
	if err := m.prepare(ctx, cfg); err != nil {
		return err
	}
	spares, discard := context.WithCancel(context.WithoutCancel(ctx))
	var parts errgroup.Group
	parts.Go(func() error { return m.run(spares) })
	parts.Go(func() error {
		defer discard()
		return nats.Serve(ctx, natsServer(cfg.Fleet), nats.Machine{
			Name: runnerName(cfg.Fleet), Version: version, Host: m.host, Reviews: m.checkouts, Erase: m.erase, Workspaces: cfg.Workspaces,
			Slots: cfg.Limits.Workers, Drain: cfg.Limits.Drain, Redactor: redactor, Log: log,
		})
	})
	return parts.Wait()
}

// checkRunner says why a config is not a runner's, or returns nil.
func checkRunner(cfg config.Config) error {
	switch {
	case cfg.Fleet == nil:
		return errors.New("A runner needs `fleet.url`, the address of the bot's NATS server.")
	case cfg.Slack != nil || cfg.Discord != nil || cfg.GitHub != nil || len(cfg.Clients) > 0:
		return errors.New("A runner holds no chat or GitHub token. Remove `slack`, `discord`, `github` and `clients` from its config.")
	case len(cfg.Workspaces) == 0 || slices.ContainsFunc(cfg.Workspaces, func(ws core.Workspace) bool { return ws.Path == "" }):
		return errors.New("A runner needs `workspaces`, each with its `path` on this machine.")
	}
	return nil
}

var notInSubject = regexp.MustCompile(`[^\w-]+`)

// runnerName defaults to the NATS user's, which is what the server's permissions go by, and else to the machine's.
func runnerName(f *config.Fleet) string {
	name, _ := os.Hostname()
	if address, err := url.Parse(f.URL.Reveal()); err == nil {
		if _, isUser := address.User.Password(); isUser { // a name alone is a token
			name = address.User.Username()
		}
	}
	return cmp.Or(f.Name, notInSubject.ReplaceAllString(name, "-"))
}
