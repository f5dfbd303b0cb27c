package session

import (
	"context"
	"errors"
	"time"

	"ompbot/core"
	"ompbot/core/host"
)

// patience is how long a control waits for a worker that is still starting.
const patience = 5 * time.Minute

// reach gives a session an input, trying again on each change for as long as it says not yet.
func (s *Supervisor) reach(ctx context.Context, id core.SessionID, in input) (*runner, reply) {
	s.mu.Lock()
	r := s.runners[id]
	s.mu.Unlock()
	if r == nil {
		if s.stopping.Err() != nil {
			return nil, reply{err: errStopping}
		}
		return nil, reply{err: notRunning(id)}
	}
	feed, stop := s.board.Follow(id)
	defer stop()
	for timeout := time.After(patience); ; {
		out := r.ask(in)
		if !errors.Is(out.err, errNotYet) {
			return r, out
		}
		select {
		case <-feed.Changed:
		case <-r.done:
		case <-timeout:
			return r, reply{err: core.Errorf(core.Busy, "`%s` is still waiting for a worker, so that was not done. Try again once its card says that it is running.", id)}
		case <-ctx.Done():
			return r, reply{err: ctx.Err()}
		}
	}
}

// Send returns once the worker has accepted the message, and says whether a turn was running.
// When echo names the sender, the message is repeated in the session's thread.
func (s *Supervisor) Send(ctx context.Context, id core.SessionID, prompt core.Prompt, echo string) (running bool, err error) {
	if target, err := s.board.Session(ctx, id); err == nil && !target.Status.Ended() {
		if err := s.meter.Admit(target); err != nil {
			return false, err
		}
	}
	r, out := s.reach(ctx, id, sending{})
	if out.err != nil {
		return false, out.err
	}
	err = out.worker.Send(context.WithoutCancel(ctx), prompt)
	r.ask(sent{prompt, out.wasRunning, echo, err})
	return out.wasRunning, err
}

// Cancel stops the running turn. A session that has no worker yet is closed instead.
func (s *Supervisor) Cancel(ctx context.Context, id core.SessionID, by core.Person) error {
	r, out := s.reach(ctx, id, stopping{by.Name})
	switch {
	case out.err != nil:
		return out.err
	case !out.up:
		return r.ended(ctx)
	}
	err := out.worker.Cancel(context.WithoutCancel(ctx))
	if host.IsAway(err) && core.CodeOf(err) != core.OutcomeUnknown {
		r.ask(unstopped{})
	}
	r.ask(reaching{}) // so that the board has the turn's end
	return err
}

// Close returns once the worker has gone and its slot is free. Closing twice does no harm.
func (s *Supervisor) Close(ctx context.Context, id core.SessionID, by core.Person) error {
	r, out := s.reach(ctx, id, ending{by.Name})
	if r == nil && core.CodeOf(out.err) != core.NotRunning {
		return out.err
	}
	return r.ended(ctx)
}

func (r *runner) ended(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Configure changes a live worker's settings, with no rollback and no retry.
func (s *Supervisor) Configure(ctx context.Context, id core.SessionID, want core.Settings) error {
	r, out := s.reach(ctx, id, reaching{})
	if out.err != nil {
		return out.err
	}
	got, err := out.worker.Configure(context.WithoutCancel(ctx), want)
	if _, partial := errors.AsType[*core.PartialError](err); partial && want.Model != "" {
		r.ask(heard{event: core.Tuned{Model: want.Model}})
	}
	if err == nil {
		r.ask(configured{got})
	}
	return err
}

// Transcript returns the tail of a subagent's messages, masked and bounded.
func (s *Supervisor) Transcript(ctx context.Context, id core.SessionID, subagent string, limit int) (core.Transcript, error) {
	_, out := s.reach(ctx, id, reaching{})
	if out.err != nil {
		return core.Transcript{}, out.err
	}
	transcript, err := out.worker.Transcript(ctx, subagent, limit)
	for i, message := range transcript.Messages {
		transcript.Messages[i] = core.TranscriptMessage{
			Role: core.Line(message.Role, maxName), ToolName: core.Line(message.ToolName, maxName),
			Text: core.Head(s.policy.Redactor.Text(message.Text), maxDetails),
		}
	}
	return transcript, err
}

// Decide stores a decision and then hands it to the worker, or holds it for a parked one.
// It refuses with Conflict or NotRunning when the approval no longer waits.
func (s *Supervisor) Decide(ctx context.Context, id core.SessionID, decision Decision) error {
	if target, err := s.board.Session(ctx, id); err == nil && target.Status == core.Parked && decision.Approve {
		if err := s.meter.Admit(target); err != nil {
			return err
		}
	}
	_, out := s.reach(ctx, id, decision)
	if out.delivery == nil {
		return out.err
	}
	select {
	case err := <-out.delivery:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Amend changes the parts of a session's record that its own steps leave alone, and stores
// the news with it. The session may have ended. Edit must not wait, nor change a slice in place.
func (s *Supervisor) Amend(ctx context.Context, id core.SessionID, edit func(*core.Session), news ...core.News) error {
	s.mu.Lock()
	r := s.runners[id]
	s.mu.Unlock()
	if r != nil && r.ask(amended{edit, news}).err == nil {
		return nil
	}
	s.amending.Lock()
	defer s.amending.Unlock()
	session, err := s.store.Session(ctx, id)
	if err != nil {
		return err
	}
	edit(&session)
	if err := s.store.Commit(ctx, core.Change{Sessions: []core.Session{session}, Amended: []core.SessionID{id}, News: news}); err != nil {
		return err
	}
	if session.Status.Ended() {
		s.board.publish(session)
	}
	return nil
}
