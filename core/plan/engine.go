package plan

import (
	"context"
	"slices"

	"ompbot/core"
	"ompbot/core/host"
)

// On moves a request to an engine, if one is named. The workspace's model belongs to its own engine.
func On(request host.Request, engine string) host.Request {
	if engine != "" && engine != request.Launch.Engine {
		request.Launch.Engine, request.Launch.Settings.Model = engine, ""
	}
	return request
}

// Engine returns the one that would serve a request.
func (p *Planner) Engine(request host.Request) (core.Lookup, error) {
	return p.Machines.Engines(request.At.Runner).Get(request.Launch.Engine)
}

// EngineOf returns the one that holds a session.
func (p *Planner) EngineOf(s core.Snapshot) (core.Lookup, error) {
	return p.Machines.Engines(s.Runner).Get(s.Engine)
}

// Abilities returns none for an engine that is no longer configured.
func (p *Planner) Abilities(s core.Snapshot) core.Abilities {
	engine, err := p.EngineOf(s)
	if err != nil {
		return core.Abilities{}
	}
	return engine.Abilities()
}

// Able refuses a request that asks for more than its engine can do.
func (p *Planner) Able(request host.Request) error {
	engine, err := p.Engine(request)
	if err != nil {
		return err
	}
	can, launch, name := engine.Abilities(), request.Launch, core.Typed(request.Launch.Engine)
	switch {
	case !slices.Contains(can.Modes, launch.Mode):
		return core.Errorf(core.Invalid, "%s cannot be held to the `%s` mode, so nothing was started. It can keep %s.", name, launch.Mode, core.Choices(can.Modes))
	case launch.Role.Instructions != "" && !can.Roles:
		return core.Errorf(core.Invalid, "Named agents cannot run on %s. Choose another `--engine`.", name)
	}
	return Tunable(launch.Engine, can, launch.Settings)
}

// Tunable refuses settings that an engine does not have.
func Tunable(engine string, can core.Abilities, want core.Settings) error {
	switch {
	case want.Model != "" && !can.Models:
		return core.Errorf(core.Invalid, "%s chooses its own model. Leave out `--model`, and the workspace's `model`.", core.Typed(engine))
	case want.Thinking != "" && !can.Thinking:
		return core.Errorf(core.Invalid, "%s has no thinking level to set. Leave out `--thinking`.", core.Typed(engine))
	}
	return nil
}

// History lists the sessions that the engine's own users ran in a directory, on every machine that has it.
func (p *Planner) History(ctx context.Context, in core.Conversation, cwd string) (all []core.Stored, err error) {
	ws, path, err := p.choose(in, cwd)
	if err != nil {
		return nil, err
	}
	for _, runner := range p.Machines.Runners(ws.Name) {
		at, err := p.Machines.Locate(ctx, runner, ws, path)
		if err != nil {
			return all, err
		}
		engine, err := p.Engine(Request(ws, at))
		if err != nil {
			return all, err
		}
		history, err := engine.History(ctx, at.Dir)
		if err != nil {
			return all, err
		}
		for _, stored := range history {
			stored.Runner = runner
			all = append(all, stored)
		}
	}
	return all, nil
}
