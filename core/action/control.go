package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/plan"
)

// Target is the session that an action is about.
type Target struct {
	ID core.SessionID `json:"id" at:"lead" of:"session" need:"yes" help:"The session, as its card shows it"`
}

type sendArgs struct {
	Target
	Message string        `json:"message" at:"text" long:"yes" need:"yes" help:"What to tell the agent"`
	Mode    core.SendMode `json:"mode" in:"steer follow_up redirect" default:"steer" help:"Steer the running turn, queue this for after it, or stop and start over"`
}

func (d *Dispatcher) send(ctx context.Context, caller Caller, args sendArgs) (Result, error) {
	target, err := d.Board.Session(ctx, args.ID)
	if err != nil {
		return nil, err
	}
	if target.Loosened && d.role(caller) < access.Admin {
		return nil, core.Errorf(core.Forbidden,
			"An admin loosened `%s` to the `%s` mode, so only admins can give it instructions. Start a session of your own.", args.ID, target.Mode())
	}
	mode := args.Mode
	if mode == core.Steer && !d.Planner.Abilities(target.Snapshot).Steer {
		mode = core.FollowUp
	}
	prompt, err := caller.enrich(ctx, core.Prompt{Text: args.Message, Mode: mode})
	if err != nil {
		return nil, err
	}
	echo := strings.ReplaceAll(caller.Person.Name, "`", "'")
	if caller.Spoken {
		echo = ""
	}
	running, err := d.Sessions.Send(ctx, args.ID, prompt, echo)
	if err != nil {
		return nil, unconfirmed(args.ID, err)
	}
	text := "Sent. `%s` has started a new turn."
	if running && mode != args.Mode {
		text = "Queued. %s cannot be steered during a turn, so `%s` reads it after its present answer. To interrupt it, use `redirect:`."
		return d.done(ctx, args.ID, Head{Text: fmt.Sprintf(text, core.Typed(target.Engine), args.ID)})
	}
	if running {
		text = map[core.SendMode]string{
			core.Steer:    "Sent. `%s` reads it before its next step.",
			core.FollowUp: "Queued. `%s` reads it after its present answer.",
			core.Redirect: "Redirected. `%s` is starting over with your message.",
		}[args.Mode]
	}
	return d.done(ctx, args.ID, Head{Text: fmt.Sprintf(text, args.ID), Shown: caller.Spoken})
}

// unconfirmed adds the next step to silence.
func unconfirmed(id core.SessionID, err error) error {
	if core.CodeOf(err) != core.OutcomeUnknown {
		return err
	}
	return core.Errorf(core.OutcomeUnknown,
		"Outcome unknown: `%s` did not answer in time, so this may or may not have worked. Check `/omp status %[1]s` before you try again.", id)
}

func (d *Dispatcher) cancel(ctx context.Context, caller Caller, args Target) (Result, error) {
	if err := d.Sessions.Cancel(ctx, args.ID, caller.Person); err != nil {
		return nil, unconfirmed(args.ID, err)
	}
	return d.done(ctx, args.ID, Head{Text: fmt.Sprintf("Stopped `%s`.", args.ID), Shown: caller.Spoken})
}

func (d *Dispatcher) close(ctx context.Context, caller Caller, args Target) (Result, error) {
	if err := d.Sessions.Close(ctx, args.ID, caller.Person); err != nil {
		return nil, err
	}
	return d.done(ctx, args.ID, Head{Text: fmt.Sprintf("Closed `%s`. `/omp resume %[1]s` reopens it.", args.ID), Shown: caller.Spoken})
}

type configureArgs struct {
	Target
	Tuning
}

func (d *Dispatcher) configure(ctx context.Context, _ Caller, args configureArgs) (Result, error) {
	want, err := d.settings(ctx, args)
	if err == nil {
		err = d.Sessions.Configure(ctx, args.ID, want)
	}
	if partial, ok := errors.AsType[*core.PartialError](err); ok {
		code := core.CodeOf(partial.Cause)
		return nil, errors.Join(core.Errorf(code,
			"Only part of that worked, and it was not undone (applied: %s; failedStep: %s; cause: %s). %v Check `/omp status %s`.",
			strings.Join(partial.Applied, ", "), partial.FailedStep, code, partial.Cause, args.ID), partial)
	}
	if err != nil {
		return nil, unconfirmed(args.ID, err)
	}
	now, err := d.Board.Session(ctx, args.ID)
	can, from := d.Planner.Abilities(now.Snapshot), "model call"
	if can.SettingsWait {
		from = "message"
	}
	text := fmt.Sprintf("From its next %s, `%s` uses %s", from, args.ID, core.Typed(now.Model))
	if can.Thinking {
		text += " with thinking " + core.Typed(cmp.Or(now.Thinking, "off"))
	}
	return &Done{Head: Head{Text: text + "."}, Session: &now.Snapshot}, err
}

// settings checks what configure was asked for.
func (d *Dispatcher) settings(ctx context.Context, args configureArgs) (core.Settings, error) {
	want := core.Settings{Model: args.Model, Thinking: args.Thinking}
	target, err := d.Board.Session(ctx, args.ID)
	if err != nil {
		return want, err
	}
	engine, err := d.Planner.EngineOf(target.Snapshot)
	switch provider, id, _ := strings.Cut(args.Model, "/"); {
	case err != nil:
		return want, err
	case !engine.Abilities().Configure:
		return want, core.Errorf(core.Invalid, "%s cannot change a live session's settings. Start another session.", core.Typed(target.Engine))
	case want == core.Settings{}:
		return want, core.Errorf(core.Invalid, "`configure` needs `--model`, `--thinking` or both.")
	case args.Model == "":
	case provider == "" || id == "":
		return want, core.Errorf(core.Invalid, "%s is not a full selector. Give it as `provider/id`, as `/omp models` lists it.", core.Typed(args.Model))
	default:
		want.Model, err = plan.Model(ctx, target.Engine, engine, args.Model)
	}
	return want, cmp.Or(err, plan.Tunable(target.Engine, engine.Abilities(), want))
}
