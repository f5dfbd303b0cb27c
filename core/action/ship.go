package action

import (
	"context"
	"fmt"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/ship"
)

func (d *Dispatcher) diff(ctx context.Context, caller Caller, args Target) (Result, error) {
	// People review together, in the thread. A terminal or a program gets it alone.
	post := !caller.Everywhere && !caller.Program
	s, changes, err := d.Shipper.Diff(ctx, args.ID, post)
	if err != nil {
		return nil, err
	}
	if post {
		return &Done{Head: Head{Text: fmt.Sprintf("The diff is in the thread of `%s`.", s.ID), Shown: caller.Spoken && s.ID == args.ID}}, nil
	}
	result := &Diff{ID: s.ID, Changes: changes, Patch: string(changes.Patch)}
	result.Export, result.Changes.Patch = &core.File{Name: string(s.ID) + ".patch", MediaType: "text/plain; charset=utf-8", Data: changes.Patch}, nil
	if changes.Cut {
		result.Export.Data = fmt.Appendf(changes.Patch, "\\ The diff is cut off here, at %d MiB\n", core.MaxPatch>>20)
	}
	return result, nil
}

// Reviewed is the changes that an action is about.
type Reviewed struct {
	Target
	Version string `json:"version" help:"The version that you read, as the diff shows it; without it, the one that was posted last"`
}

type checkArgs struct {
	Reviewed
	Fix ship.Obstacle `json:"fix" in:"failure conflict" help:"Run nothing, and hand the failed check or the merge conflict to the worker"`
}

func (d *Dispatcher) check(ctx context.Context, caller Caller, args checkArgs) (Result, error) {
	if args.Fix != "" {
		return d.fix(ctx, caller, args)
	}
	// A check runs what the worker wrote, so it is approved like a command.
	if err := d.Authorise(caller, access.Approver); err != nil {
		return nil, err
	}
	return d.ship(ctx, caller, ship.Check, args.Reviewed)
}

func (d *Dispatcher) merge(ctx context.Context, caller Caller, args Reviewed) (Result, error) {
	return d.ship(ctx, caller, ship.Merge, args)
}

func (d *Dispatcher) pr(ctx context.Context, caller Caller, args Reviewed) (Result, error) {
	return d.ship(ctx, caller, ship.Propose, args)
}

func (d *Dispatcher) ship(ctx context.Context, caller Caller, step ship.Step, args Reviewed) (Result, error) {
	outcome, err := d.Shipper.Approve(ctx, ship.Order{Step: step, Session: args.ID, Version: args.Version, By: caller.Person})
	if err != nil {
		return nil, err
	}
	s, err := d.Board.Session(ctx, args.ID) // once it has been resumed, its news may go to another thread
	return &Done{Head: Head{Text: outcome.Text, Shown: caller.Spoken && !outcome.Repeat && s.ResumedAs == ""}}, err
}

func (d *Dispatcher) fix(ctx context.Context, caller Caller, args checkArgs) (result Result, err error) {
	err = d.Shipper.Fix(ctx, args.ID, args.Fix, caller.Person, func(s core.Session, prompt string) (err error) {
		if s.Status.Ended() {
			result, err = d.resume(ctx, caller, resumeArgs{SessionID: string(s.ID), Prompt: prompt})
		} else if _, err = d.Sessions.Send(ctx, s.ID, core.Prompt{Text: prompt, Mode: core.Steer}, ""); err == nil {
			result, err = d.done(ctx, s.ID, Head{Text: fmt.Sprintf("Sent. `%s` has started a new turn.", s.ID), Shown: caller.Spoken})
		}
		return unconfirmed(s.ID, err)
	})
	return result, err
}
