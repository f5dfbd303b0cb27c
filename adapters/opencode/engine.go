// Package opencode drives the OpenCode coding agent over its HTTP API: one server per worker.
package opencode

import (
	"cmp"
	"context"
	"path/filepath"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/core"
)

// Engine implements core.Engine.
type Engine struct {
	*harness.Program
	// configDir and loginFile are the operator's own.
	configDir, loginFile string
}

var _ core.Engine = (*Engine)(nil)

// configFiles are the names that OpenCode reads in its config directory.
var configFiles = []string{"config.json", "opencode.json", "opencode.jsonc"}

// New starts nothing, and works whether or not OpenCode is installed.
func New(options harness.Options) *Engine {
	base := func(variable, inHome string) string {
		return cmp.Or(process.Getenv(options.Environ, variable), filepath.Join(process.Getenv(options.Environ, "HOME"), inHome))
	}
	e := &Engine{
		configDir: filepath.Join(base("XDG_CONFIG_HOME", ".config"), "opencode"),
		loginFile: filepath.Join(base("XDG_DATA_HOME", ".local/share"), "opencode", "auth.json"),
	}
	settings := []string{e.loginFile, filepath.Join(e.configDir, "AGENTS.md")}
	for _, name := range configFiles {
		settings = append(settings, filepath.Join(e.configDir, name))
	}
	e.Program = harness.NewProgram(harness.Agent{
		Title: "OpenCode", Command: "opencode", Package: "opencode-ai@1.19.5",
		Settings: settings, Instructions: []string{"AGENTS.md", "CLAUDE.md"},
	}, options, func(ctx context.Context) ([]core.Model, error) { return e.Try(ctx, e.newSession()) })
	return e
}

// Abilities implements core.Engine.
func (*Engine) Abilities() core.Abilities {
	return core.Abilities{
		Steer: true, Models: true, Thinking: true, Configure: true, SettingsWait: true, Resume: true,
		Subagents: true, Todos: true, Cost: true, Roles: true, Modes: harness.Modes,
	}
}

// Start implements core.Engine.
func (e *Engine) Start(ctx context.Context, launch core.Launch) (core.Worker, core.Opened, error) {
	return e.Launch(ctx, launch, e.newSession())
}
