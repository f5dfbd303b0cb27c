// Package session runs sessions. Each has one goroutine around a pure step function;
// the Supervisor admits and controls them, and the Board shows them.
package session

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/rules"
)

// Store is where sessions outlive the process.
type Store interface {
	// Commit returns once the whole change is on disk.
	Commit(ctx context.Context, change core.Change) error
	// Forget removes every trace of a session that never started.
	Forget(ctx context.Context, id core.SessionID) error
	// Session refuses an unknown id with NotFound.
	Session(ctx context.Context, id core.SessionID) (core.Session, error)
	Unfinished(ctx context.Context) ([]core.Session, error)
	// Keeping lists the sessions for which KeptWork is true.
	Keeping(ctx context.Context) ([]core.Session, error)
	OpenApprovals(ctx context.Context, id core.SessionID) ([]core.Approval, error)
	Grants(ctx context.Context, in core.Conversation) ([]core.Grant, error)
}

// Host puts workers on a machine: this one, as host.Host does, or the runner that a request names.
type Host interface {
	Check(ctx context.Context, request host.Request) error
	Book(ctx context.Context, request host.Request) (*host.Booking, error)
	// Hold also returns the session's worker, if that may still be running.
	Hold(ctx context.Context, ws core.Workspace, session core.Session) (*host.Booking, core.Worker)
	Start(ctx context.Context, booking *host.Booking) (host.Started, error)
	Leave(booking *host.Booking)
	Release(ctx context.Context, tree core.Worktree) core.Worktree
	Unbooked(ctx context.Context) (map[core.SessionID]core.Worktree, error)
	Runners(workspace string) []string
}

// Announcer shows new sessions to their conversation.
type Announcer interface {
	// Announced waits until the session's card has been posted, or says why it cannot be.
	Announced(ctx context.Context, id core.SessionID) error
}

// Planner knows the workspaces.
type Planner interface {
	// Reopen describes the worker that carries on a session.
	Reopen(ctx context.Context, s core.Session) (host.Request, error)
	// Workspace returns the zero value for a name that is no longer configured.
	Workspace(name string) core.Workspace
	// Free reports whether a session's model is known to cost nothing. It does not wait long.
	Free(ctx context.Context, s core.Snapshot) bool
}

// Meter keeps the budgets. None of its methods waits.
type Meter interface {
	Day(at core.Time) string
	Charge(s core.Session, spend core.Spend)
	// Admit refuses a new turn to a session that has reached a cap.
	Admit(s core.Session) error
}

// Parts is what a Supervisor works with.
type Parts struct {
	Store     Store
	Board     *Board
	Host      Host
	Slots     *host.Slots
	Planner   Planner
	Announcer Announcer
	Meter     Meter
	Log       *slog.Logger
}

// Supervisor is safe for concurrent use. It does not check rights or scope.
type Supervisor struct {
	policy    *Policy
	store     Store
	board     *Board
	host      Host
	planner   Planner
	announcer Announcer
	meter     Meter
	log       *slog.Logger
	slots     *host.Slots
	// stopping ends when the bot begins to stop.
	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	// resweep has a value when the next sweep should not wait for its hour.
	resweep chan struct{}
	// amending is held while an ended session is read and written back.
	amending sync.Mutex

	mu      sync.Mutex
	runners map[core.SessionID]*runner
	// claims says which session holds a session file or a worktree, by path.
	claims map[string]core.SessionID
}

// New returns a Supervisor. Call Revive before anything else.
func New(policy Policy, p Parts) *Supervisor {
	stopping, stop := context.WithCancel(context.Background())
	return &Supervisor{
		policy: &policy, store: p.Store, board: p.Board, host: p.Host, planner: p.Planner, announcer: p.Announcer, meter: p.Meter, log: p.Log,
		slots: p.Slots, stopping: stopping, stop: stop,
		runners: map[core.SessionID]*runner{}, claims: map[string]core.SessionID{}, resweep: make(chan struct{}, 1),
	}
}

var errStopping = core.Errorf(core.Unavailable, "ompbot is shutting down, so that was not done. Send it again when the bot is back.")

func (s *Supervisor) newRunner(session core.Session) *runner {
	ws := s.planner.Workspace(session.Workspace)
	return &runner{
		Supervisor: s, conversation: session.Conversation, inbox: make(chan call),
		stored: make(chan struct{}), begun: make(chan struct{}), done: make(chan struct{}),
		state: state{Session: session, policy: s.policy, rules: rules.Set{Allow: ws.Allow, Deny: ws.Deny}},
	}
}

// goLocked runs a session to its end. Sessions outlive the requests that start them.
func (s *Supervisor) goLocked(r *runner, life func(ctx context.Context)) {
	id := r.state.ID
	s.runners[id] = r
	s.running.Go(func() {
		life(context.Background())
		s.unclaim(id)
		s.mu.Lock()
		delete(s.runners, id)
		s.mu.Unlock()
		close(r.done)
		r.errands.Wait()
	})
}

// Revive takes up what the last run left unfinished. Workers on runners carry on. Other
// sessions with open approvals are parked; the rest end, and their threads are told.
// Nothing is started again unless a person's decision was waiting for it.
func (s *Supervisor) Revive(ctx context.Context) error {
	sessions, err := s.store.Unfinished(ctx)
	if err != nil {
		return fmt.Errorf("read unfinished sessions: %w", err)
	}
	for _, session := range sessions {
		approvals, err := s.store.OpenApprovals(ctx, session.ID)
		if err != nil {
			return fmt.Errorf("read open approvals: %w", err)
		}
		r := s.newRunner(session)
		for _, approval := range approvals {
			approval.Needs = max(approval.Needs, s.policy.Required) // the config may have been tightened
			r.state.requests = append(r.state.requests, newRequest(approval))
		}
		r.booking, r.worker = s.host.Hold(ctx, s.planner.Workspace(session.Workspace), session)
		close(r.begun)
		s.claim(session)
		if r.worker == nil {
			if session.Loosened && s.policy.TwoPeople() {
				r.state.Loosened, r.state.ApprovalMode = false, new(s.planner.Workspace(session.Workspace).Mode)
			}
			r.apply(ctx, revived{})
		} else {
			r.events, r.hasSlot = r.worker.Events(), true
			s.slots.Occupy(session.Runner)
			r.apply(ctx, attached{})
		}
		s.mu.Lock()
		s.goLocked(r, r.run)
		s.mu.Unlock()
	}
	return nil
}

// Run sweeps worktrees until ctx ends. It then refuses new work, gives running
// turns the drain time to finish, and returns when no worker is left on this machine.
func (s *Supervisor) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		s.sweep(ctx)
		select {
		case <-time.After(time.Hour):
		case <-s.resweep:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	s.stop()
	runners := slices.Collect(maps.Values(s.runners))
	s.mu.Unlock()
	overdue, cancel := context.WithTimeout(context.Background(), s.policy.Drain)
	defer cancel()
	for _, r := range runners {
		s.running.Go(func() {
			r.ask(draining{})
			select {
			case <-r.done:
			case <-overdue.Done():
				r.ask(draining{overdue: true})
			}
		})
	}
	s.running.Wait()
	return nil
}

func paths(session core.Session) []string {
	var held []string
	if session.File != "" {
		held = append(held, session.File)
	}
	if session.Worktree != nil {
		held = append(held, session.Worktree.Path)
	}
	return held
}

func (s *Supervisor) claim(session core.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths(session) {
		s.claims[path] = session.ID
	}
}

func (s *Supervisor) unclaim(id core.SessionID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.claims, func(_ string, holder core.SessionID) bool { return holder == id })
}

// Live lists the sessions that have not ended.
func (s *Supervisor) Live() []core.Session { return s.board.Live("") }
