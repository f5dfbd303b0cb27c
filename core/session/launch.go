package session

import (
	"context"
	"time"

	"ompbot/core"
	"ompbot/core/host"
)

// launch starts a worker in an errand: the session's first, or one to replace a parked one.
func (r *runner) launch(ctx context.Context) {
	ctx, r.abort = context.WithCancel(ctx)
	session, booking, hasSlot := r.state.Session, r.booking, r.hasSlot
	var prompts []core.Prompt
	switch {
	case r.first == nil:
		booking, prompts = nil, r.state.wakePrompts()
	case r.first.Prompt.Text != "":
		prompts = []core.Prompt{r.first.Prompt}
	}
	first := r.first != nil
	r.errands.Go(func() {
		if first {
			defer close(r.begun)
		}
		if !hasSlot {
			if err := r.slots.Wait(ctx, session.Runner); err != nil {
				r.ask(launched{err: err})
				return
			}
		}
		r.ask(admitted{})
		if !first && r.meter.Admit(session) != nil { // a cap was reached while it was parked
			r.ask(stopping{core.TheBudget})
			r.ask(launched{err: context.Canceled})
			r.meter.Charge(session, core.Spend{Day: r.meter.Day(core.Now())}) // so that its thread is told
			return
		}
		out := r.bringUp(ctx, session, booking, prompts)
		if out.err != nil && ctx.Err() != nil {
			out.err = ctx.Err() // it was stopped, whichever step that cut short
		} else if out.err != nil {
			r.log.Warn("a worker did not start", "session", session.ID, "error", out.err)
		}
		if !first && host.IsAway(out.err) {
			core.Sleep(ctx, time.Second) // it is tried again, and the bot may not know yet that the runner is gone
		}
		r.ask(out)
		if first && session.ResumedFrom != "" && (out.started.Worker != nil || out.started.Worktree != nil) {
			// The earlier session hands on its file and its worktree, now that this one has them.
			if err := r.Amend(context.WithoutCancel(ctx), session.ResumedFrom, func(s *core.Session) { s.ResumedAs = session.ID }); err != nil {
				r.log.Error("mark a session as resumed", "session", session.ResumedFrom, "error", err)
			}
		}
	})
}

func (r *runner) bringUp(ctx context.Context, session core.Session, booking *host.Booking, prompts []core.Prompt) launched {
	if booking == nil {
		request, err := r.planner.Reopen(ctx, session)
		if err != nil {
			return launched{err: err}
		}
		request.Launch.ID = session.ID
		if booking, err = r.host.Book(ctx, request); err != nil {
			return launched{err: err}
		}
	}
	var out launched
	if out.started, out.err = r.host.Start(ctx, booking); out.err != nil {
		return out
	}
	for i, prompt := range prompts {
		err := out.started.Worker.Send(ctx, prompt)
		if i == 0 {
			out.prompted, out.err = err == nil, err
		}
	}
	return out
}

// absorb takes over the things that an input brings, which are not state.
func (r *runner) absorb(in input) {
	switch in := in.(type) {
	case admitted:
		r.hasSlot = true
	case launched:
		r.abort()
		r.abort = nil
		if r.worker = in.started.Worker; r.worker != nil {
			r.events = r.worker.Events()
			r.claim(r.state.Session)
		}
		if r.state.phase == queued {
			r.vacate()
		}
		if r.first != nil {
			r.first, r.beginErr = nil, in.err
		}
	}
}
