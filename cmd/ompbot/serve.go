package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"ompbot/adapters/config"
	"ompbot/adapters/demo"
	"ompbot/adapters/web"
	"ompbot/core/host"
	"ompbot/storage"
)

type serveCommand struct {
	configFlag
	Demo bool `help:"Try the bot with a scripted model, on a scratch repository."`
}

var errNoModel = errors.New("omp has no model")

const noModel = `omp has no model to use, so this is the demo.
To use your own, set a provider's key, such as ANTHROPIC_API_KEY, or run omp and type /login. Then start ompbot again.`

func (s serveCommand) Run(ctx context.Context) error {
	if s.Demo {
		return serveDemo(ctx)
	}
	cfg, err := s.load()
	if err != nil {
		return err
	}
	err = serve(ctx, cfg, os.Environ(), web.Options{})
	if errors.Is(err, errNoModel) {
		fmt.Println(noModel)
		return serveDemo(ctx)
	}
	return err
}

func serveDemo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "ompbot-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	show, err := demo.Start(ctx, dir)
	if err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	defer show.Close()
	cfg := config.Default(show.Repo, os.LookupEnv)
	cfg.DataDir = filepath.Join(dir, "data")
	fmt.Printf("%s\nThe repository is %s, until you stop ompbot.\n", demo.Notice, show.Repo)
	return serve(ctx, cfg, show.Env, web.Options{Notice: demo.Notice, Example: demo.Example})
}

// serve runs the bot until ctx ends. Workers get the allowed part of environ.
func serve(ctx context.Context, cfg config.Config, environ []string, page web.Options) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the bot mostly waits, on a machine whose workers need the memory
	}
	redactor := newRedactor(cfg, environ)
	log := newLog(redactor)
	if err := checkAccess(cfg); err != nil && (cfg.Slack != nil || cfg.Discord != nil) {
		log.Warn("the config is not complete", "error", err)
	}
	var m machine
	if cfg.Fleet == nil {
		m = newMachine(cfg, environ, redactor, log)
		defer m.engine.Close()
	}
	if m.confined.refusal != nil {
		return m.confined.refusal
	}
	store, err := storage.Open(ctx, cfg.DataDir)
	if err != nil {
		return err
	}
	defer store.Close()
	var workers site
	if cfg.Fleet != nil {
		workers, err = dialFleet(ctx, cfg, store.Session, log)
	} else {
		workers, err = m.open(ctx, cfg, &page)
	}
	if err != nil {
		return err
	}
	return assemble(cfg, store, workers, redactor, page, log).run(ctx)
}

// open readies the machine for the bot's own workers, and has the page say if they are not confined.
func (m machine) open(ctx context.Context, cfg config.Config, page *web.Options) (site, error) {
	if err := m.prepare(ctx, cfg); err != nil {
		return site{}, err
	}
	if cfg.File == "" && page.Notice == "" {
		if models, err := m.engine.Models(ctx); err == nil && len(models) == 0 {
			return site{}, errNoModel
		}
	}
	page.Notice = strings.TrimSpace(page.Notice + " " + m.confined.warning())
	return site{host: m.host, reviews: m.checkouts, erase: m.erase, slots: host.NewSlots(cfg.Limits.Workers), run: m.run}, nil
}
