// Package plan turns what people ask for into a worker's description: which workspace
// and directory, which model, and which role.
package plan

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/core/host"
)

// Planner is safe for concurrent use.
type Planner struct {
	Workspaces []core.Workspace
	Agents     agent.Roster
	Machines   Machines
}

// Machines finds things on the machines that workers run on.
type Machines interface {
	// Locate is core.Checkouts.Locate on a runner. Given none, it chooses one.
	Locate(ctx context.Context, runner string, ws core.Workspace, path string) (core.Location, error)
	// Engines returns a runner's engines. Given none, it chooses one.
	Engines(runner string) core.Engines[core.Lookup]
	// Runners lists those that have a workspace and can be reached.
	Runners(workspace string) []string
}

// Workspace returns the zero value for an unknown name.
func (p *Planner) Workspace(name string) core.Workspace {
	if i := slices.IndexFunc(p.Workspaces, func(ws core.Workspace) bool { return ws.Name == name }); i >= 0 {
		return p.Workspaces[i]
	}
	return core.Workspace{}
}

// Usable lists the workspaces that a conversation may use.
func (p *Planner) Usable(in core.Conversation) []core.Workspace {
	return slices.DeleteFunc(slices.Clone(p.Workspaces), func(ws core.Workspace) bool { return !ws.OpenTo(in) })
}

// ChoiceError lists the workspaces among which a person must choose.
type ChoiceError struct{ Names []string }

func (*ChoiceError) Error() string { return "several workspaces fit" }

// Locate resolves cwd: empty for the conversation's own workspace, or a workspace's name,
// with or without a path after it, or a path inside a workspace.
func (p *Planner) Locate(ctx context.Context, in core.Conversation, cwd string) (core.Workspace, core.Location, error) {
	return p.LocateOn(ctx, "", in, cwd)
}

// LocateOn is Locate on a certain runner.
func (p *Planner) LocateOn(ctx context.Context, runner string, in core.Conversation, cwd string) (core.Workspace, core.Location, error) {
	ws, path, err := p.choose(in, cwd)
	if err != nil {
		return ws, core.Location{}, err
	}
	at, err := p.Machines.Locate(ctx, runner, ws, path)
	if err != nil && path == cwd && cwd != "" {
		err = core.Errorf(core.CodeOf(err), "%v The workspaces here are %s.", err, core.Choices(names(p.Usable(in))))
	}
	return ws, at, err
}

func (p *Planner) choose(in core.Conversation, cwd string) (ws core.Workspace, path string, err error) {
	usable := p.Usable(in)
	if len(usable) == 0 {
		return ws, "", core.Errorf(core.Forbidden,
			"No workspace is open to this conversation. Ask whoever runs ompbot to add `%s` to a workspace's `channels`.", in.Channel())
	}
	name, rest, _ := strings.Cut(cwd, "/")
	for _, candidate := range usable {
		if strings.EqualFold(candidate.Name, name) {
			return candidate, rest, nil
		}
		if inside, err := filepath.Rel(candidate.Path, cwd); err == nil && filepath.IsLocal(inside) && len(candidate.Path) > len(ws.Path) {
			ws = candidate
		}
	}
	if ws.Path != "" {
		return ws, cwd, nil
	}
	own := slices.DeleteFunc(slices.Clone(usable), func(ws core.Workspace) bool { return !slices.Contains(ws.Channels, in.Channel()) })
	if len(own) == 0 {
		own = usable
	}
	switch {
	case len(own) == 1 || filepath.IsAbs(cwd):
		return own[0], cwd, nil
	case cwd != "":
		return ws, "", core.Errorf(core.Invalid, "There is no workspace called %s here. Use one of %s.", core.Typed(name), core.Choices(names(usable)))
	}
	return ws, "", errors.Join(
		core.Errorf(core.Invalid, "Which workspace? Add `--cwd` with one of %s.", core.Choices(names(own))), &ChoiceError{names(own)})
}

func names(workspaces []core.Workspace) []string {
	found := make([]string, len(workspaces))
	for i, ws := range workspaces {
		found[i] = ws.Name
	}
	return found
}

// Request describes an ordinary worker, with all that its workspace sets.
func Request(ws core.Workspace, at core.Location) host.Request {
	return host.Request{Workspace: ws, At: at, Isolate: ws.Isolate, Launch: core.Launch{
		Engine: ws.Engine, Workspace: ws.Name, Mode: ws.Mode, Web: ws.Web, Deny: ws.Deny, Settings: core.Settings{Model: ws.Model},
	}}
}

// Cast gives a request an agent's role, and the first of its models that is available.
func (p *Planner) Cast(ctx context.Context, request host.Request, as agent.Agent) (host.Request, error) {
	chain, err := p.chain(ctx, as, request)
	if err != nil {
		return request, err
	}
	launch := &request.Launch
	launch.Role = core.Role{Instructions: as.Prompt, ReadOnly: as.ReadOnly}
	launch.Web = as.Web || launch.Web && !as.ReadOnly
	if p.Abilities(core.Snapshot{Engine: launch.Engine}).Thinking {
		launch.Settings.Thinking = as.Thinking
	}
	if len(chain) > 0 {
		launch.Settings.Model, launch.Role.Fallbacks = chain[0], chain[1:]
	}
	if as.ReadOnly {
		request.Isolate = new(false)
	}
	if as.Outside() {
		request.At = core.Location{Runner: request.At.Runner}
	}
	return request, nil
}

// Rebuild describes a worker like a session's own: the same place, role and approval mode.
// The conversation must still be allowed its workspace.
func (p *Planner) Rebuild(ctx context.Context, s core.Session) (host.Request, error) {
	ws := p.Workspace(s.Workspace)
	if !slices.Contains(names(p.Usable(s.Conversation)), s.Workspace) {
		return host.Request{}, core.Errorf(core.Forbidden,
			"Its workspace %s is no longer open to this conversation. Ask whoever runs ompbot, or start a new session.", core.Typed(s.Workspace))
	}
	at, err := p.Machines.Locate(ctx, s.Runner, ws, s.Source)
	if err != nil {
		return host.Request{}, err
	}
	request := On(Request(ws, at), s.Engine)
	request.Isolate, request.Worktree, request.Launch.Mode = new(s.Isolated), s.Worktree, s.Mode()
	if s.Mode().Looser(ws.Mode) && !s.Loosened {
		request.Launch.Mode = ws.Mode // the config has been tightened since
	}
	if s.Agent == "" {
		return request, nil
	}
	as, err := p.Agents.Find(s.Agent)
	if err != nil {
		return request, err
	}
	return p.Cast(ctx, request, as)
}

// Reopen is Rebuild for a worker that takes up the session's file, and the settings in it.
func (p *Planner) Reopen(ctx context.Context, s core.Session) (host.Request, error) {
	request, err := p.Rebuild(ctx, s)
	if err != nil {
		return request, err
	}
	engine, err := p.Engine(request)
	if err != nil {
		return request, err
	}
	if !engine.Abilities().Resume {
		return request, core.Errorf(core.Invalid, "%s cannot reopen a session. Start a new one with `/omp start`.", core.Typed(s.Engine))
	}
	stored, err := engine.Inspect(ctx, []string{s.File})
	if err != nil {
		return request, err
	}
	if len(stored) == 0 || stored[0].ID != s.AgentSessionID {
		return request, ErrNoFile
	}
	if role := &request.Launch.Role; len(role.Fallbacks) > 0 {
		// The file may name any model of the chain, so the engine needs all of it.
		role.Fallbacks = slices.Insert(role.Fallbacks, 0, request.Launch.Settings.Model)
	}
	request.Launch.Resume, request.Launch.Settings = &stored[0], core.Settings{}
	return request, nil
}

// ErrNoFile refuses to reopen a session whose file is missing.
var ErrNoFile = core.Errorf(core.NotFound, "That session's file is gone or damaged, so it cannot be resumed. Start a new one with `/omp start`.")
