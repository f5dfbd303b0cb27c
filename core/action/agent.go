package action

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/core/plan"
	"ompbot/core/session"
)

type agentArgs struct {
	Name        string `json:"subagent_type" at:"lead" of:"agent" need:"yes" help:"The agent; help agents lists them"`
	Prompt      string `json:"prompt" at:"text" long:"yes" need:"yes" help:"The question or the task"`
	Background  bool   `json:"background" help:"Return at once, and queue the task if no slot is free"`
	SessionID   string `json:"session_id" of:"stored" help:"An earlier call to continue, with all its context"`
	Description string `json:"description" help:"A title of three to five words"`
	Cwd         string `json:"cwd" of:"workspace" help:"A workspace's name, or a directory inside one"`
	EngineChoice
}

// longestWait is how long a program's call to an agent blocks, in seconds.
const longestWait = 3600

func (d *Dispatcher) agent(ctx context.Context, caller Caller, args agentArgs) (Result, error) {
	as, err := d.Planner.Agents.Find(args.Name)
	if err != nil {
		return nil, err
	}
	if args.Background && args.SessionID != "" {
		return nil, core.Errorf(core.Invalid, "session_id is not supported in background mode. Use run_in_background=false to continue an existing session.")
	}
	order, err := d.agentOrder(ctx, caller, as, args)
	if err != nil {
		return nil, err
	}
	order.Agent, order.Title, order.Queue = as.Name, cmp.Or(args.Description, args.Prompt), args.Background
	if !args.Background && caller.Progress == nil {
		return d.begin(ctx, caller, order, Waiting{})
	}
	ticket, err := d.admit(ctx, caller, order)
	if err != nil {
		return nil, err
	}
	if args.Background {
		return d.done(ctx, ticket.ID, Head{Text: fmt.Sprintf(
			"Task launched successfully. Task ID: `%s`. It reports in its thread, and `/omp output %[1]s` shows the result.", ticket.ID), Shown: caller.Spoken})
	}
	return d.output(ctx, caller, outputArgs{Target{ticket.ID}, Waiting{true, Timeout{new(longestWait)}}})
}

func (d *Dispatcher) agentOrder(ctx context.Context, caller Caller, as agent.Agent, args agentArgs) (session.Order, error) {
	if args.SessionID != "" {
		return d.continuation(ctx, caller, as, args)
	}
	if usable := d.Planner.Usable(caller.Place.Conversation); as.Outside() && args.Cwd == "" && len(usable) > 1 {
		args.Cwd = usable[0].Name // it sees none of them, so there is nothing to ask
	}
	ws, at, err := d.Planner.Locate(ctx, caller.Place.Conversation, args.Cwd)
	if err != nil {
		return session.Order{}, err
	}
	request, err := d.Planner.Cast(ctx, plan.On(plan.Request(ws, at), args.Engine), as)
	if err != nil {
		return session.Order{}, err
	}
	return d.complete(ctx, caller, request, Setting{}, args.Prompt)
}

func (d *Dispatcher) continuation(ctx context.Context, caller Caller, as agent.Agent, args agentArgs) (session.Order, error) {
	earlier, _, err := d.identify(ctx, caller, args.SessionID, "")
	switch {
	case err != nil:
		return session.Order{}, err
	case earlier.Agent != as.Name:
		return session.Order{}, core.Errorf(core.Invalid, "%s is not a session of `%s`, so that agent cannot continue it. Leave out `session_id` to start afresh.", core.Typed(args.SessionID), as.Name)
	case args.Engine != "" && args.Engine != earlier.Engine:
		return session.Order{}, core.Errorf(core.Invalid, "That session belongs to the engine %s. Leave out `engine`.", core.Typed(earlier.Engine))
	case earlier.Status == core.Idle:
		// It has answered, and is closing or was only reopened.
		if err := d.Sessions.Close(ctx, earlier.ID, caller.Person); err != nil {
			return session.Order{}, err
		}
		if earlier, err = d.Board.Session(ctx, earlier.ID); err != nil {
			return session.Order{}, err
		}
	}
	return d.reopen(ctx, caller, earlier, resumeArgs{Prompt: args.Prompt, Setting: Setting{Cwd: args.Cwd}})
}

type outputArgs struct {
	Target
	Waiting
}

func (d *Dispatcher) output(ctx context.Context, caller Caller, args outputArgs) (Result, error) {
	if args.Wait {
		if waited, err := d.awaitOne(ctx, caller, args.ID, args.Timeout); err != nil || caller.Progress == nil {
			return waited, err
		}
	}
	found, err := d.Board.Session(ctx, args.ID)
	if err != nil {
		return nil, err
	}
	result := &Answer{Head: Head{Waited: args.Wait}, Session: found.Snapshot}
	if result.Text = standing(found); found.Result != "" { // or else what is stored is an earlier turn's
		_, result.Output, err = d.Records.Texts(ctx, args.ID)
	}
	return result, err
}

// standing says what an output is worth, and what to do next.
func standing(s core.Session) string {
	who := strings.TrimSpace(s.Agent + " `" + string(s.ID) + "`")
	switch {
	case len(s.PendingApprovals) > 0:
		return who + " is waiting for a person to approve a call, in its thread."
	case !s.Status.Settled():
		return fmt.Sprintf("%s is still %s. Ask again later, or wait for it.", who, s.Status)
	case s.LastTurn == core.Completed && s.Result == "":
		return who + " ended its turn without an answer."
	case s.LastTurn == core.Completed && s.AnsweredWith == "":
		return who + " answered."
	case s.LastTurn == core.Completed:
		return fmt.Sprintf("%s answered with %s.", who, core.Typed(s.AnsweredWith))
	case s.LastTurn == "":
		return who + " has had no turn."
	}
	why := map[core.Outcome]string{core.Aborted: "was stopped", core.Errored: "failed", core.Interrupted: "was interrupted"}[s.LastTurn]
	if s.Agent == "" {
		return fmt.Sprintf("%s %s before it had finished. Reply in its thread to carry on.", who, why)
	}
	return fmt.Sprintf("%s %s before it had finished. To carry on, ask it again with that id as `session_id`.", who, why)
}
