package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"ompbot/core"
	"ompbot/core/host"
)

// saveGap is how long spend may stay unsaved, and the pause before a failed write is tried again.
const saveGap = time.Second

// runner is the one goroutine that owns a session. It feeds inputs to step, stores what
// changed, and brings the worker in line with the phase. It waits for the store, and
// for nothing else: slow work runs in errands, which report back as inputs.
type runner struct {
	*Supervisor
	conversation core.Conversation
	state        state
	inbox        chan call
	// stored closes once a new session's record has been written, or has failed to be.
	stored chan struct{}
	// begun closes once the first launch has ended, with beginErr set. done closes at the end.
	begun    chan struct{}
	beginErr error
	done     chan struct{}
	errands  sync.WaitGroup

	// first holds the opening prompt, until the first launch takes it.
	first   *Order
	booking *host.Booking
	worker  core.Worker
	events  <-chan core.Event
	// abort is set while a launch runs.
	abort                       context.CancelFunc
	hasSlot, dismissed, tidying bool

	// unsaved is what the store does not have yet. No answer is sent before it does.
	unsaved core.Change
	answers []parcel
	saveAt  core.Time
	failing bool
}

// call is an input, and where its reply goes.
type call struct {
	input input
	reply chan reply
}

type reply struct {
	err    error
	worker core.Worker
	// up and wasRunning say that the worker was up, and in a turn, when the input arrived.
	up, wasRunning bool
	// delivery, if set, gets the outcome of the answer that the input caused.
	delivery chan error
}

type parcel struct {
	answer
	outcome chan error
}

// ask gives the session an input and waits for its step, which is never long.
func (r *runner) ask(in input) reply {
	c := call{in, make(chan reply, 1)}
	select {
	case r.inbox <- c:
		return <-c.reply
	case <-r.done:
		if !r.state.Status.Ended() { // it is left for the next run
			return reply{err: errStopping}
		}
		return reply{err: notRunning(r.state.ID)}
	}
}

func (r *runner) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for r.reconcile(ctx); !r.finished(); r.reconcile(ctx) {
		timer.Stop()
		if due := r.due(); due != 0 {
			timer.Reset(time.Until(due.Std()))
		}
		select {
		case event := <-r.events:
			r.hear(ctx, event)
		case c := <-r.inbox:
			// What the worker has already said came first.
			for range len(r.events) {
				r.hear(ctx, <-r.events)
				r.reconcile(ctx)
			}
			c.reply <- r.apply(ctx, c.input)
		case <-timer.C:
			r.apply(ctx, tick{})
		}
	}
}

func (r *runner) finished() bool {
	s := &r.state
	atRest := s.phase == over || s.phase == detached || s.phase == parked && s.draining
	// When the bot is stopping, a write that keeps failing is left to the next start to make good.
	return atRest && (r.saveAt == 0 || s.draining && r.failing)
}

func (r *runner) due() core.Time {
	due := r.state.deadline()
	if due == 0 || r.saveAt != 0 && r.saveAt < due {
		return r.saveAt
	}
	return due
}

func (r *runner) hear(ctx context.Context, event core.Event) {
	in := heard{event: event}
	if numbered, ok := event.(core.Numbered); ok {
		in.event, in.number = numbered.Event, numbered.Number
	}
	switch event := in.event.(type) {
	case core.Spoke:
		in.unpriced = event.Usage.Cost <= 0 && event.Usage.TotalTokens > 0 && !r.planner.Free(ctx, r.state.Snapshot)
	case core.Delegated:
		child, on := event.Subagent, r.state.Snapshot
		on.Model = cmp.Or(child.Model, on.Model)
		in.unpriced = child.Usage.Cost <= 0 && child.Usage.Tokens > 0 && !r.planner.Free(ctx, on)
	case core.Asked:
		in.approval = core.NewID[core.ApprovalID]("apr_")
		var err error
		if in.grants, err = r.store.Grants(ctx, r.state.Conversation); err != nil {
			r.log.Error("read grants", "error", err) // without them, a person is asked
		}
	case core.Exited:
		r.worker, r.events, r.dismissed = nil, nil, false
	default:
	}
	r.apply(ctx, in)
}

func (r *runner) apply(ctx context.Context, in input) reply {
	if r.state.phase == detached {
		return reply{err: errStopping} // what comes now is for the next run
	}
	now := core.Now()
	next, effects := step(r.state, in, now)
	out := reply{err: effects.refusal, worker: r.worker, up: r.state.phase == up, wasRunning: r.state.turn}
	if out.err != nil {
		return out
	}
	before, unsaved := r.state, r.unsaved
	r.state = next
	for i := range effects.change.Spend {
		effects.change.Spend[i].Day = r.meter.Day(now)
		defer r.meter.Charge(next.Session, effects.change.Spend[i])
	}
	r.unsaved.Add(effects.change)
	if r.saveAt == 0 && len(effects.change.Spend) > 0 {
		r.saveAt = now.Add(saveGap)
	}
	r.absorb(in)
	if effects.urgent || r.saveAt != 0 && now >= r.saveAt {
		if _, decision := in.(Decision); r.save(ctx) != nil && decision {
			r.state, r.unsaved = before, unsaved
			return reply{err: errUnsaved}
		}
	}
	for _, answer := range effects.answers {
		out.delivery = make(chan error, 1)
		r.answers = append(r.answers, parcel{answer, out.delivery})
	}
	r.show()
	if effects.later {
		out.err = errNotYet
	}
	return out
}

var errUnsaved = core.Errorf(core.Unavailable,
	"ompbot cannot write to its database, so nothing was done. Ask whoever runs it to check the disk, then try again.")

func (r *runner) save(ctx context.Context) error {
	change := r.unsaved
	change.Sessions = append([]core.Session{r.state.Session}, change.Sessions...)
	change.Sessions[0].Link = r.state.link()
	if err := r.store.Commit(ctx, change); err != nil {
		if !r.failing {
			r.log.Error("store a session", "session", r.state.ID, "error", err)
		}
		r.failing, r.saveAt = true, core.Now().Add(saveGap)
		return err
	}
	r.unsaved, r.saveAt, r.failing = core.Change{}, 0, false
	return nil
}

func (r *runner) show() {
	shown := r.state.Session
	if r.failing {
		shown.Activity = "Held up: ompbot cannot write to its database. Whoever runs it must check the disk."
		if shown.Status.Settled() {
			shown.Status = core.Running
		}
	}
	if shown.Status.Ended() {
		// Whoever sees the end may resume the session at once.
		r.unclaim(r.state.ID)
	}
	r.board.publish(shown)
}

// reconcile does what the phase calls for and has not been done yet.
func (r *runner) reconcile(ctx context.Context) {
	if !r.failing {
		worker := r.worker
		for _, p := range r.answers {
			r.errands.Go(func() { r.deliver(ctx, worker, p) })
		}
		r.answers = nil
	}
	switch r.state.phase {
	case queued, launching:
		if r.abort == nil {
			r.launch(ctx)
		}
	case parking, closing:
		r.dismiss(ctx)
	case parked:
		r.vacate()
	case tidying:
		r.vacate()
		r.tidy(ctx)
	case up, detached, over:
	}
}

func (r *runner) deliver(ctx context.Context, worker core.Worker, p parcel) {
	err := core.Errorf(core.NotRunning, "The worker has gone.")
	if worker != nil {
		if p.reason != "" {
			// Sent first, so that it is read together with the refusal. The denial stands without it.
			_ = worker.Send(ctx, core.Prompt{Text: "A person denied your last tool call, saying: " + p.reason, Mode: core.Steer, About: p.request})
		}
		err = worker.Answer(ctx, p.request, p.approve)
	}
	if p.approval != "" {
		r.ask(delivered{p.approval, err})
	}
	p.outcome <- err
}

func (r *runner) dismiss(ctx context.Context) {
	switch worker := r.worker; {
	case r.abort != nil:
		r.abort()
	case r.dismissed:
	case r.state.phase == parking:
		r.dismissed = true
		r.errands.Go(func() {
			// Only calls that were cancelled can be replayed. If this fails, they are prompted for.
			_ = worker.Cancel(ctx)
			worker.Close()
		})
	default:
		r.dismissed = true
		worker.Close()
	}
}

func (r *runner) vacate() {
	if r.hasSlot {
		r.hasSlot = false
		r.slots.Release(r.state.Runner)
	}
}

func (r *runner) tidy(ctx context.Context) {
	if r.tidying {
		return
	}
	r.tidying = true
	tree, booking := r.state.Worktree, r.booking
	unrecorded := tree == nil && r.state.Isolated
	r.errands.Go(func() {
		if tree != nil {
			tree = new(r.host.Release(ctx, *tree))
		}
		if booking != nil {
			r.host.Leave(booking)
		}
		if unrecorded {
			r.SweepSoon() // the last run may have been killed while it made the worktree
		}
		r.ask(tidied{tree})
	})
}
