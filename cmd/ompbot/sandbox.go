package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"ompbot/adapters/config"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// confinement is the sandbox, or the reason why there is none.
type confinement struct {
	box *sandbox.Box
	// missing says why the machine has none, though the config wants one.
	missing error
	// refusal is why the bot must not serve with this config.
	refusal error
}

func confine(cfg config.Config, env []string) (c confinement) {
	files := sandbox.Beside(cfg.File)
	options := sandbox.Options{Env: env, DataDir: cfg.DataDir, Workspaces: cfg.Workspaces}
	if fleet := cfg.Fleet; fleet != nil {
		options.Secrets = slices.DeleteFunc([]string{fleet.Credentials, fleet.Key}, func(file string) bool { return file == "" })
	}
	if dir := cfg.OMP.SessionDir; dir != "" && dir != config.OwnHistory {
		options.Secrets = append(options.Secrets, dir)
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if slices.ContainsFunc(cfg.Secrets(), func(s core.Secret) bool { return s.IsSet() && bytes.Contains(text, []byte(s.Reveal())) }) {
			options.Secrets = append(options.Secrets, file)
		}
	}
	shared := cfg.Slack != nil || cfg.Discord != nil || len(cfg.Clients) > 0 || cfg.Fleet != nil
	if shared && !slices.Contains(options.Secrets, cfg.File) {
		options.Config = cfg.File
	}
	c.refusal = errors.Join(sandbox.Exposed(options)...)
	if cfg.SandboxOff {
		return c
	}
	options.Secrets = append(options.Secrets, files...)
	c.box, c.missing = sandbox.New(options)
	switch {
	case c.missing != nil && shared:
		c.refusal = errors.Join(c.refusal, fmt.Errorf(
			"Workers cannot be sandboxed here: %w. Use Linux 6.2 or later, or accept that they can read all that this user can, with `sandbox: {mode: off}`.", c.missing))
	case c.box != nil && cfg.OMP.SessionDir == config.OwnHistory:
		c.refusal = errors.Join(c.refusal, errors.New(
			"`omp.session_dir: omp` lets every worker write omp's own history. Remove it, or set `sandbox: {mode: off}`."))
	}
	return c
}

// warning is empty unless workers run unconfined.
func (c confinement) warning() string {
	switch {
	case c.box != nil:
		return ""
	case c.missing != nil:
		return fmt.Sprintf("Workers have no sandbox, because %v. They can read all that you can.", c.missing)
	}
	return "The sandbox is off, so workers can read all that this user can."
}
