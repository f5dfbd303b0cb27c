package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ompbot/core"
	"ompbot/core/host"
)

const (
	maxTitle   = 150
	maxQueued  = 100
	maxLeaving = 10 * time.Second
)

// Order is a checked request for a session.
type Order struct {
	Request host.Request
	// Prompt may be empty when a session is only reopened.
	Prompt core.Prompt
	Title  string

	Requester  core.Person
	Place      core.Place
	OwnsThread bool
	// Visiting says that only mentions will reach it in its thread.
	Visiting bool
	Ping     []core.UserID
	// Agent names the agent that it runs as.
	Agent string
	// Note is shown on its card.
	Note string
	// Schedule is stored with the session, as its latest run, so that the run happens once.
	Schedule *core.Schedule
	// Queue lets it wait for a slot.
	Queue bool
	// Earlier is the session that it carries on, if that was one of ours.
	Earlier *core.Session
}

// Ticket follows the start of one session.
type Ticket struct {
	ID     core.SessionID
	runner *runner
	// announced closes once the card is posted or has failed, with err set.
	announced chan struct{}
	err       error
}

// Announced waits for the session's card. After an error the session never gets a worker.
func (t *Ticket) Announced(ctx context.Context) error {
	select {
	case <-t.announced:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Begun waits until the worker has accepted its prompt. Giving up does not stop the start.
func (t *Ticket) Begun(ctx context.Context) error {
	if err := t.Announced(ctx); err != nil {
		return err
	}
	select {
	case <-t.runner.begun:
		return t.runner.beginErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Check refuses an order that cannot work on this machine.
func (s *Supervisor) Check(ctx context.Context, order Order) error {
	return s.host.Check(ctx, order.Request)
}

// Start admits all the checked orders or none, and starts them side by side.
func (s *Supervisor) Start(ctx context.Context, orders ...Order) ([]*Ticket, error) {
	s.seeOff(ctx, orders[0].Place.Conversation)
	var bookings []*host.Booking
	var tickets []*Ticket
	var err error
	for i := 0; i < len(orders) && err == nil; i++ {
		var booking *host.Booking
		if booking, err = s.host.Book(ctx, orders[i].Request); err == nil {
			bookings = append(bookings, booking)
		}
	}
	if err == nil {
		tickets, err = s.admit(orders, bookings)
	}
	// A sweep is brief, and runs at start-up, just as the replies that were missed come in.
	for errors.Is(err, errSwept) && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
		tickets, err = s.admit(orders, bookings)
	}
	if err != nil {
		for _, booking := range bookings {
			s.host.Leave(booking)
		}
		return nil, err
	}
	// The cards are stored one by one from here, so that they are posted in order.
	for i, ticket := range tickets {
		r, order := ticket.runner, orders[i]
		card := core.News{Key: string(ticket.ID), Kind: core.CardNews, Place: order.Place, Session: ticket.ID, OwnsThread: order.OwnsThread}
		change := core.Change{
			Sessions: []core.Session{r.state.Session}, News: []core.News{card}, Prompt: s.policy.Redactor.Text(order.Prompt.Text),
		}
		if order.Schedule != nil {
			change.Schedules = []core.Schedule{*order.Schedule}
			change.Schedules[0].Running = ticket.ID
		}
		ticket.err = s.store.Commit(context.WithoutCancel(ctx), change)
		close(r.stored)
	}
	return tickets, nil
}

// seeOff waits for the agents that have answered and are leaving, so that whoever has read
// an answer can count on its slot and its checkout.
func (s *Supervisor) seeOff(ctx context.Context, in core.Conversation) {
	ctx, cancel := context.WithTimeout(ctx, maxLeaving)
	defer cancel()
	for _, live := range s.board.Live(in) {
		if live.Status == core.Idle && live.Ending == core.ClosedDone && !live.Unreachable {
			_ = s.Close(ctx, live.ID, core.Person{}) // one that lingers just keeps its slot
		}
	}
}

func (s *Supervisor) admit(orders []Order, bookings []*host.Booking) ([]*Ticket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return nil, errStopping
	}
	var runners []string
	for _, order := range orders {
		runners = append(runners, order.Request.At.Runner)
		if err := cmp.Or(s.unclaimedLocked(order), s.meter.Admit(s.record(order, &host.Booking{}))); err != nil {
			return nil, err
		}
	}
	hasSlot := s.slots.Take(runners...)
	if !hasSlot {
		if err := s.roomToQueue(orders); err != nil {
			return nil, err
		}
	}
	var tickets []*Ticket
	for i, order := range orders {
		booking := bookings[i]
		r := s.newRunner(s.record(order, booking))
		r.first, r.booking, r.hasSlot, r.state.phase = &order, booking, hasSlot, queued
		if hasSlot {
			r.state.phase = launching
		}
		r.state.Status, r.state.Activity = r.state.status()
		for _, path := range order.paths() {
			s.claims[path] = booking.ID
		}
		ticket := &Ticket{ID: booking.ID, runner: r, announced: make(chan struct{})}
		tickets = append(tickets, ticket)
		s.goLocked(r, ticket.live)
	}
	return tickets, nil
}

func (s *Supervisor) record(order Order, booking *host.Booking) core.Session {
	now, launch := core.Now(), order.Request.Launch
	session := core.Session{
		Snapshot: core.Snapshot{
			ID: booking.ID, Title: core.Line(s.policy.Redactor.Text(order.Title), maxTitle),
			Note:         strings.TrimSpace(order.Note + " " + booking.Note),
			Conversation: order.Place.Conversation, Requester: order.Requester, Agent: order.Agent,
			Workspace: order.Request.Workspace.Name, Engine: launch.Engine, Runner: order.Request.At.Runner, Dir: order.Request.At.Dir,
			Model: launch.Settings.Model, Thinking: launch.Settings.Thinking, CreatedAt: now, UpdatedAt: now,
		},
		First: booking.ID, Source: order.Request.At.Dir, Isolated: booking.Isolated, Ping: order.Ping,
		Visiting: order.Visiting, Loosened: launch.Mode.Looser(order.Request.Workspace.Mode),
		Brief: order.Schedule != nil || order.Agent != "" && order.Prompt.Text != "",
	}
	if launch.Mode != core.Inherit {
		session.ApprovalMode = &launch.Mode
	}
	if stored := launch.Resume; stored != nil {
		session.AgentSessionID, session.File, session.Worked = stored.ID, stored.File, true
	}
	if earlier := order.Earlier; earlier != nil {
		session.First, session.ResumedFrom, session.Usage, session.Todos = earlier.First, earlier.ID, earlier.Usage, earlier.Todos
		session.Visiting = order.Visiting && earlier.Visiting
		session.Requesters = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(earlier.Requesters), earlier.Requester.ID))))
		if earlier.KeptWork() {
			session.Shipping, session.Review = earlier.Shipping, earlier.Review
		}
	}
	session.Review.Start = order.Request.At.Head
	return session
}

// live waits for the card, and only then runs the session: work that nobody can see must not start.
func (t *Ticket) live(ctx context.Context) {
	r := t.runner
	<-r.stored
	if t.err != nil {
		r.log.Error("store a new session", "error", t.err)
		t.err = errUnsaved
	} else {
		r.show()
		if t.err = r.announcer.Announced(r.stopping, t.ID); t.err != nil && r.stopping.Err() != nil {
			// Its card may be on the way, so it ends as a session does, and is not forgotten.
			t.err = errStopping
			r.apply(ctx, revived{})
		}
	}
	if t.err == nil || errors.Is(t.err, errStopping) {
		close(t.announced)
		r.run(ctx)
		return
	}
	defer close(t.announced)
	if err := r.store.Forget(ctx, t.ID); err != nil {
		r.log.Error("forget a session", "session", t.ID, "error", err)
	}
	r.vacate()
	r.host.Leave(r.booking)
	r.state.Status = core.Failed
	r.show()
}

// paths are what the order must have to itself. A session that never got a file stands for itself.
func (o Order) paths() []string {
	var wanted []string
	if stored := o.Request.Launch.Resume; stored != nil {
		wanted = append(wanted, stored.File)
	}
	if tree := o.Request.Worktree; tree != nil {
		wanted = append(wanted, tree.Path)
	}
	if o.Earlier != nil {
		wanted = append(wanted, string(o.Earlier.ID))
	}
	return wanted
}

var errSwept = core.Errorf(core.Busy, "Its worktree is being checked. Try again in a moment.")

func (s *Supervisor) unclaimedLocked(order Order) error {
	for _, path := range order.paths() {
		switch holder := s.claims[path]; {
		case holder == sweeper:
			return errSwept
		case holder == "":
		case s.runners[holder] != nil && s.runners[holder].conversation == order.Place.Conversation:
			return core.Errorf(core.Conflict, "That session is already open as `%s`. Reply in its thread, or use `/omp send %[1]s`.", holder)
		default:
			return core.Errorf(core.Conflict, "That session is already open somewhere else. Resume it once that has closed.")
		}
	}
	return nil
}

// roomToQueue is asked when there are too few slots. Its refusal names only the conversation's own sessions.
func (s *Supervisor) roomToQueue(orders []Order) error {
	queue, advice := 0, "Wait for one to finish, or raise `limits.workers` in the config."
	var idle []string
	for _, live := range s.board.Live("") {
		switch {
		case live.Status == core.Queued:
			queue++
		case live.Status == core.Idle && live.Conversation == orders[0].Place.Conversation && len(idle) < 3:
			idle = append(idle, "`/omp close "+string(live.ID)+"`")
		}
	}
	if len(idle) > 0 {
		advice = "Free one by closing an idle session: " + strings.Join(idle, " or ") + "."
	} else {
		advice = "Free one with `/omp close ID` (see `/omp list`). " + advice
	}
	request := orders[0].Request
	load := s.slots.Load(s.host.Runners(request.Workspace.Name)...)
	full := fmt.Sprintf("All %d worker slots are in use.", load.Total)
	switch {
	case orders[0].Queue && queue < maxQueued:
		return nil
	case orders[0].Queue:
		full += fmt.Sprintf(" The queue is full too, with %d tasks.", maxQueued)
	case len(orders) > load.Total && len(orders) > 1:
		full = fmt.Sprintf("The batch has %d tasks, but only %d workers can run at once.", len(orders), load.Total)
		advice = "Split it, or raise `limits.workers` in the config."
	case len(orders) > 1:
		full = fmt.Sprintf("The batch has %d tasks, but only %d of the %d worker slots are free.", len(orders), load.Free(), load.Total)
	case request.At.Runner != "" && (load.Free() > 0 || load.Total == 0):
		full = fmt.Sprintf("The runner `%s` has no free worker slot.", request.At.Runner)
	}
	return core.Errorf(core.Busy, "%s Nothing was started. %s", full, advice)
}
