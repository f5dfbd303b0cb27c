package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"ompbot/adapters/acp"
	"ompbot/adapters/config"
	"ompbot/adapters/harness"
	"ompbot/adapters/opencode"
	"ompbot/core"
)

const openCode = "opencode"

// newEngines touches nothing. Shared holds the options that are the same for all.
func newEngines(cfg config.Config, omp core.Engine, shared harness.Options) core.Engines[core.Engine] {
	with := func(name string, program config.Program) harness.Options {
		options := shared
		options.Name, options.Command, options.Args, options.ExtraEnv = name, program.Command, program.Args, program.Env
		return options
	}
	engines := core.Engines[core.Engine]{core.DefaultEngine: omp, openCode: opencode.New(with(openCode, cfg.OpenCode))}
	for _, name := range cfg.Engines() {
		if engines[name] == nil {
			engines[name] = acp.New(with(name, cfg.ACP[name]))
		}
	}
	return engines
}

// enginesInUse are those that a workspace chooses or the config sets up.
func enginesInUse(cfg config.Config) []string {
	names := slices.Collect(maps.Keys(cfg.ACP))
	if cfg.OpenCode.Command != "" || cfg.OpenCode.Env != nil {
		names = append(names, openCode)
	}
	if len(cfg.Workspaces) == 0 {
		names = append(names, core.DefaultEngine)
	}
	for _, ws := range cfg.Workspaces {
		names = append(names, ws.Engine)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkEngines starts each engine that is in use as a worker would be started, in the sandbox.
func (e *examination) checkEngines(ctx context.Context, cfg config.Config, m machine) {
	for _, name := range enginesInUse(cfg) {
		engine := m.engines[name]
		check := tryEngine
		if name == core.DefaultEngine {
			check = func(ctx context.Context, _ core.Engine) (string, error) { return m.engine.Version(ctx) }
		}
		found, err := check(ctx, engine)
		if e.report(name, found, append(unkept(name, engine.Abilities(), cfg.Workspaces), err)...); err == nil && engine.Abilities().Models {
			e.checkModels(ctx, name, engine, cfg.Workspaces)
		}
	}
}

func tryEngine(ctx context.Context, engine core.Engine) (string, error) {
	worker, _, err := engine.Start(ctx, core.Launch{})
	if err != nil {
		return "", err
	}
	worker.Close()
	for range worker.Events() { //nolint:revive // it closes once the worker has gone
	}
	return "starts and opens a session", nil
}

// unkept reports the workspaces that ask more of their engine than it can do.
func unkept(name string, can core.Abilities, workspaces []core.Workspace) (problems []error) {
	for _, ws := range workspaces {
		if ws.Engine == name && !slices.Contains(can.Modes, ws.Mode) {
			problems = append(problems, fmt.Errorf("Workspace %s has approval_mode %s, which %s cannot keep. Set one of %s.", ws.Name, ws.Mode, name, core.Choices(can.Modes)))
		}
		if ws.Engine == name && ws.Model != "" && !can.Models {
			problems = append(problems, fmt.Errorf("Workspace %s names a model, but %s chooses its own. Remove `model`.", ws.Name, name))
		}
	}
	return problems
}

func (e *examination) checkModels(ctx context.Context, name string, engine core.Engine, workspaces []core.Workspace) {
	models, err := engine.Models(ctx)
	problems := []error{err}
	if err == nil && len(models) == 0 {
		problems[0] = errors.New(name + " has no model. Set a provider's key, such as ANTHROPIC_API_KEY, or run " + name + " and type /login.")
	}
	for _, ws := range workspaces {
		if ws.Engine == name && ws.Model != "" && !slices.ContainsFunc(models, func(model core.Model) bool { return model.Selector == ws.Model }) {
			problems = append(problems, fmt.Errorf("Workspace %s uses %s, which %s does not offer. Set its provider's key, or choose another model.", ws.Name, ws.Model, name))
		}
	}
	e.report("models", fmt.Sprint(len(models), " available in ", name), problems...)
}
