package action

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/host"
	"ompbot/core/plan"
	"ompbot/core/session"
)

const continuePrompt = "Your last turn was cut off. A command or an edit that was under way may or may not have taken effect, " +
	"so check the present state of the files before you repeat anything. Then finish what is left of the task, and report."

type discoverArgs struct {
	Cwd   string `json:"cwd" of:"workspace" help:"Only this workspace, or a directory inside one"`
	Limit *int   `json:"limit" range:"1 200" default:"15" help:"How many to show"`
}

func (d *Dispatcher) discover(ctx context.Context, caller Caller, args discoverArgs) (Result, error) {
	var ws core.Workspace
	var err error
	if args.Cwd != "" {
		if ws, _, err = d.Planner.Locate(ctx, caller.Place.Conversation, args.Cwd); err != nil {
			return nil, err
		}
	}
	found, err := d.ours(ctx, caller, ws.Name, *args.Limit)
	if err != nil {
		return nil, err
	}
	theirs, err := d.theirs(ctx, caller, args.Cwd)
	if err != nil {
		return nil, err
	}
	for _, stored := range theirs {
		found = append(found, Found{Stored: stored, Source: "omp"})
	}
	slices.SortStableFunc(found, func(a, b Found) int { return cmp.Compare(b.UpdatedAt, a.UpdatedAt) })
	result := &History{Sessions: found[:min(len(found), *args.Limit)]}
	for i, f := range result.Sessions {
		result.Sessions[i].Title = core.Line(d.Policy.Redactor.Text(f.Title), 150)
	}
	result.Text = "These are the newest stored sessions. `/omp resume` takes an id, or enough of its start."
	if len(found) == 0 {
		result.Text = "There are no stored sessions here yet."
	}
	return result, nil
}

// ours lists the conversation's own sessions whose files are still there.
func (d *Dispatcher) ours(ctx context.Context, caller Caller, workspace string, limit int) ([]Found, error) {
	sessions, err := d.Records.Resumable(ctx, caller.scope(), workspace, "", limit)
	if err != nil {
		return nil, err
	}
	type holder struct{ runner, engine string }
	byFile, files := map[string]core.Session{}, map[holder][]string{}
	for _, s := range sessions {
		at := holder{s.Runner, s.Engine}
		byFile[s.File], files[at] = s, append(files[at], s.File)
	}
	var inspected []core.Stored
	for at, files := range files {
		// What an engine or a runner that has gone was holding cannot be resumed now.
		if engine, err := d.Planner.Machines.Engines(at.runner).Get(at.engine); err == nil {
			more, _ := engine.Inspect(ctx, files)
			inspected = append(inspected, more...)
		}
	}
	found := []Found{}
	for _, stored := range inspected {
		s := byFile[stored.File]
		stored.Title, stored.Dir = s.Title, s.Dir
		f := Found{Stored: stored, Source: "bot", ID: s.ID}
		f.Interrupted = f.Interrupted || s.LastTurn == core.Interrupted
		if !s.Status.Ended() {
			f.LiveID = s.ID
		}
		if s.Worktree != nil && (s.KeptWork() || f.LiveID != "") {
			f.Branch = s.Worktree.Branch
		}
		found = append(found, f)
	}
	return found, ctx.Err()
}

// theirs lists omp's own history in the conversation's workspaces. Only admins see it, and a
// session that any conversation has opened is no longer part of it.
func (d *Dispatcher) theirs(ctx context.Context, caller Caller, cwd string) ([]core.Stored, error) {
	if d.role(caller) < access.Admin {
		return nil, nil
	}
	in, places := caller.Place.Conversation, []string{cwd}
	if cwd == "" {
		places = nil
		for _, ws := range d.Planner.Usable(in) {
			places = append(places, ws.Name)
		}
	}
	var all []core.Stored
	var ids []core.AgentSessionID
	for _, place := range places {
		history, err := d.Planner.History(ctx, in, place)
		if err != nil && (cwd != "" || len(places) == 1) { // one missing workspace must not hide the others
			return nil, err
		}
		for _, stored := range history {
			all, ids = append(all, stored), append(ids, stored.ID)
		}
	}
	known, err := d.Records.Known(ctx, ids)
	return slices.DeleteFunc(all, func(s core.Stored) bool {
		seen := known[s.ID]
		known[s.ID] = true // two workspaces may share a directory
		return seen
	}), err
}

type resumeArgs struct {
	SessionID string `json:"omp_session_id" at:"lead" of:"stored" need:"yes" help:"An id from a card or from discover, or enough of its start"`
	Prompt    string `json:"prompt" at:"text" long:"yes" help:"What to do next"`
	Continue  bool   `json:"continue" help:"Ask it to check what it had done, and finish the task"`
	Setting
	Waiting
}

func (d *Dispatcher) resume(ctx context.Context, caller Caller, args resumeArgs) (Result, error) {
	if args.Continue && args.Prompt != "" {
		return nil, core.Errorf(core.Invalid, "`--continue` sends a prompt of its own. Give either that or your prompt, not both.")
	}
	earlier, stored, err := d.identify(ctx, caller, args.SessionID, args.Cwd)
	if err != nil {
		return nil, err
	}
	var order session.Order
	if stored != nil {
		order, err = d.adopt(ctx, caller, *stored, args)
	} else {
		order, err = d.reopen(ctx, caller, earlier, args)
	}
	if err != nil {
		return nil, err
	}
	return d.begin(ctx, caller, order, args.Waiting)
}

func (a resumeArgs) text() string {
	if a.Continue {
		return continuePrompt
	}
	return a.Prompt
}

// identify finds the one session that an id or a prefix names: ours, or else one from omp's own history.
func (d *Dispatcher) identify(ctx context.Context, caller Caller, id, cwd string) (core.Session, *core.Stored, error) {
	if strings.HasPrefix(id, core.SessionPrefix) {
		found, err := d.latest(ctx, caller, core.SessionID(id))
		return found, nil, err
	}
	ours, err := d.Records.Resumable(ctx, caller.scope(), "", id, 5)
	if err != nil {
		return core.Session{}, nil, err
	}
	theirs, err := d.theirs(ctx, caller, cwd)
	theirs = slices.DeleteFunc(theirs, func(s core.Stored) bool { return !strings.HasPrefix(string(s.ID), id) })
	var ids []string
	for _, s := range ours {
		ids = append(ids, string(s.AgentSessionID))
	}
	for _, s := range theirs {
		ids = append(ids, string(s.ID))
	}
	switch {
	case err != nil:
		return core.Session{}, nil, err
	case len(ids) == 0:
		return core.Session{}, nil, core.Errorf(core.NotFound, "Stored session %s was not found. See what there is with `/omp discover`.", core.Typed(id))
	case len(ids) > 1:
		return core.Session{}, nil, core.Errorf(core.Invalid, "Several sessions start with %s, among them %s. Give more of the id.", core.Typed(id), core.Choices(ids[:min(len(ids), 5)]))
	case len(ours) == 1:
		return ours[0], nil, nil
	}
	return core.Session{}, &theirs[0], nil
}

// latest follows a session's resumes to the one that holds its work now.
func (d *Dispatcher) latest(ctx context.Context, caller Caller, id core.SessionID) (core.Session, error) {
	found, err := d.visible(ctx, caller, id)
	if err == nil && found.Status.Ended() && found.ResumedFrom != "" && found.Worktree == nil {
		// A resume that was cut off during its start never took the worktree over.
		if before, err := d.visible(ctx, caller, found.ResumedFrom); err == nil && before.Worktree != nil && before.Worktree.Cleanup != nil && before.Worktree.Kept {
			found = before
		}
	}
	for err == nil && found.ResumedAs != "" {
		found, err = d.visible(ctx, caller, found.ResumedAs)
	}
	return found, err
}

// reopen orders the successor of one of our sessions, in that session's conversation.
func (d *Dispatcher) reopen(ctx context.Context, caller Caller, earlier core.Session, args resumeArgs) (session.Order, error) {
	if !earlier.Status.Ended() {
		return session.Order{}, core.Errorf(core.Conflict, "That session is already open as `%s`. Reply in its thread, or use `/omp send %[1]s`.", earlier.ID)
	}
	if caller.Place.Conversation != earlier.Conversation {
		caller.Place = core.Place{Conversation: earlier.Conversation}
	}
	target := earlier
	if args.Cwd != "" {
		ws, at, err := d.Planner.LocateOn(ctx, earlier.Runner, caller.Place.Conversation, args.Cwd)
		if err != nil {
			return session.Order{}, err
		}
		if ws.Name != earlier.Workspace {
			return session.Order{}, core.Errorf(core.Invalid, "That session belongs to the workspace %s. Leave out `--cwd`.", core.Typed(earlier.Workspace))
		}
		if !earlier.Isolated {
			target.Source = at.Dir
		}
	}
	prompt := args.text()
	request, err := d.Planner.Reopen(ctx, target)
	if errors.Is(err, plan.ErrNoFile) && prompt != "" {
		request, prompt, err = d.restart(ctx, target, args.Prompt)
	}
	if err != nil {
		return session.Order{}, err
	}
	order, err := d.complete(ctx, caller, request, args.Setting, prompt)
	order.Title, order.Agent, order.Earlier = earlier.Title, earlier.Agent, &earlier
	return order, err
}

// restart serves a session that ended before the model's first answer. It has no file and has done
// nothing, so carrying on means starting again from its prompt.
func (d *Dispatcher) restart(ctx context.Context, s core.Session, more string) (host.Request, string, error) {
	prompt, answer, err := d.Records.Texts(ctx, s.ID)
	if err != nil {
		return host.Request{}, "", err
	}
	if prompt == "" || answer != "" || s.Worked {
		return host.Request{}, "", plan.ErrNoFile
	}
	request, err := d.Planner.Rebuild(ctx, s)
	request.Launch.Settings = core.Settings{Model: s.Model, Thinking: s.Thinking}
	return request, strings.TrimSpace(prompt + "\n\n" + more), err
}

// adopt orders a session from omp's own history. Its file's word on the directory is checked like anybody's.
func (d *Dispatcher) adopt(ctx context.Context, caller Caller, stored core.Stored, args resumeArgs) (session.Order, error) {
	ws, at, err := d.Planner.LocateOn(ctx, stored.Runner, caller.Place.Conversation, cmp.Or(args.Cwd, stored.Dir))
	if err != nil {
		return session.Order{}, err
	}
	request := plan.Request(ws, at)
	request.Launch.Resume, request.Launch.Settings = &stored, core.Settings{}
	order, err := d.complete(ctx, caller, request, args.Setting, args.text())
	order.Title = cmp.Or(stored.Title, "A session from omp's own history")
	return order, err
}
