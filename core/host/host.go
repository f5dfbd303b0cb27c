// Package host puts workers on this machine. It chooses between a checkout and a
// worktree, starts the engine there, and keeps spare workers ready.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ompbot/core"
)

// Request describes the worker that is wanted.
type Request struct {
	Workspace core.Workspace
	// At has no Dir for a worker that gets an empty directory.
	At core.Location
	// Isolate is nil to isolate only when another worker may write the checkout.
	Isolate *bool
	// Worktree is one to carry on in, if it is still there.
	Worktree *core.Worktree
	// MayWait says that it may be stored and then queued, so it cannot have a spare's id.
	MayWait bool
	// Launch has no Dir yet, and an ID only if the session has had a worker before.
	Launch core.Launch
}

// Booking is a place for one worker. It must be given back with Leave.
type Booking struct {
	ID core.SessionID
	// Note explains a worktree that nobody asked for.
	Note     string
	Isolated bool
	// Runner is empty on the bot's own machine.
	Runner string

	request Request
	spare   *spare
}

// Started is a worker that is ready for a prompt.
type Started struct {
	Worker core.Worker
	Opened core.Opened
	Dir    string
	// Worktree is set even when the start failed after making it.
	Worktree *core.Worktree
	// Note says which worktree a resumed session got.
	Note string
	// Key is set for a worker that can outlive the bot.
	Key string
}

// Away wraps a refusal that is due to a runner being out of reach.
type Away struct{ Refusal error }

func (a Away) Error() string { return a.Refusal.Error() }
func (a Away) Unwrap() error { return a.Refusal }

// IsAway reports whether err is such a refusal.
func IsAway(err error) bool { return errors.As(err, new(Away)) }

// Host is safe for concurrent use.
type Host struct {
	engines   core.Engines[core.Engine]
	checkouts core.Checkouts
	empty     string
	log       *slog.Logger
	changed   chan struct{}

	mu sync.Mutex
	// booked maps each booking to the checkout that it may write, or to "".
	booked map[core.SessionID]string
	// likely holds one request for each spare to keep, the latest first.
	likely []Request
	spares []*spare
}

// New returns a Host that, while it runs, keeps a spare for each of the likely requests.
// Later starts take their place. Empty is a directory with nothing in it.
func New(engines core.Engines[core.Engine], checkouts core.Checkouts, empty string, likely []Request, log *slog.Logger) *Host {
	return &Host{
		engines: engines, checkouts: checkouts, empty: empty, log: log, likely: likely,
		changed: make(chan struct{}, 1), booked: map[core.SessionID]string{},
	}
}

// Locate resolves a path on this machine.
func (h *Host) Locate(ctx context.Context, _ string, ws core.Workspace, path string) (core.Location, error) {
	return h.checkouts.Locate(ctx, ws, path)
}

// Engines returns this machine's.
func (h *Host) Engines(string) core.Engines[core.Lookup] {
	lookups := core.Engines[core.Lookup]{}
	for name, engine := range h.engines {
		lookups[name] = engine
	}
	return lookups
}

// Runners lists this machine alone.
func (h *Host) Runners(string) []string { return []string{""} }

// Check refuses a request that cannot work, before anything is made for it.
func (h *Host) Check(_ context.Context, request Request) error {
	if _, err := h.fingerprint(request); err != nil {
		return err
	}
	return request.CheckIsolation()
}

func (h *Host) fingerprint(request Request) (string, error) {
	engine, err := h.engines.Get(request.Launch.Engine)
	if err != nil {
		return "", err
	}
	return engine.Fingerprint(cmp.Or(request.At.Dir, h.empty))
}

// CheckIsolation refuses to isolate what Git cannot make a worktree of.
func (request Request) CheckIsolation() error {
	switch {
	case request.Isolate == nil || !*request.Isolate:
		return nil
	case request.At.Repo == "":
		return core.Errorf(core.Invalid,
			"`%s` is not in a Git repository, so it cannot be isolated. Run `git init` there, or add `--isolate=false`.", request.At.Dir)
	case request.At.Head == "":
		return core.Errorf(core.Invalid,
			"`%s` has no commit to make a worktree from. Make a first commit, or add `--isolate=false`.", request.At.Repo)
	}
	return nil
}

// Book decides where a worker will run and what it is called. It starts nothing.
func (h *Host) Book(_ context.Context, request Request) (*Booking, error) {
	fingerprint, _ := h.fingerprint(request) // without one, no spare matches
	h.mu.Lock()
	defer h.mu.Unlock()
	booking := &Booking{ID: request.Launch.ID, request: request, Isolated: h.isolatesLocked(request)}
	if booking.Isolated && request.Isolate == nil {
		booking.Note = "Another worker is using this checkout, so this one has a worktree of its own."
	}
	if ordinary(request) {
		if booking.spare = h.takeLocked(kindOf(request, booking.Isolated, fingerprint)); booking.spare != nil {
			booking.ID = booking.spare.id
		}
		h.likely = slices.Insert(h.likely, 0, request)[:len(h.likely)]
	}
	if booking.ID == "" {
		booking.ID = core.NewID[core.SessionID](core.SessionPrefix)
	}
	h.booked[booking.ID] = ""
	if !booking.Isolated && !request.Launch.Role.ReadOnly {
		if request.Launch.Resume != nil && h.writtenLocked(request.At.Repo) {
			booking.Note = "⚠️ Another worker is using this checkout too. This one stays, because its earlier work is here."
		}
		h.booked[booking.ID] = request.At.Repo
	}
	return booking, nil
}

// Hold books for a session that an earlier run of the bot left parked, so that its checkout
// and its worktree count as in use. No worker on this machine outlives the bot.
func (h *Host) Hold(ctx context.Context, ws core.Workspace, session core.Session) (*Booking, core.Worker) {
	var at core.Location
	if !session.Isolated && ws.Path != "" {
		at, _ = h.checkouts.Locate(ctx, ws, session.Source) // a directory that has gone needs no holding
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.booked[session.ID] = at.Repo
	return &Booking{ID: session.ID}, nil
}

func (h *Host) isolatesLocked(request Request) bool {
	if request.Isolate != nil {
		return *request.Isolate
	}
	return request.At.Head != "" && !request.Launch.Role.ReadOnly && h.writtenLocked(request.At.Repo)
}

// writtenLocked reports whether any worker may write a checkout.
func (h *Host) writtenLocked(repo string) bool {
	return repo != "" && slices.Contains(slices.Collect(maps.Values(h.booked)), repo)
}

// Start brings up the booking's worker. To start another, book again with the same Launch.ID.
func (h *Host) Start(ctx context.Context, booking *Booking) (Started, error) {
	defer h.nudge()
	request := booking.request
	if spare := booking.spare; spare != nil {
		booking.spare = nil
		started, ok := spare.claim(ctx, request.Launch.Settings)
		if ok {
			return started, nil
		}
		request.Worktree = started.Worktree
	}
	return h.start(ctx, booking.ID, request, booking.Isolated)
}

func (h *Host) start(ctx context.Context, id core.SessionID, request Request, isolate bool) (Started, error) {
	started := Started{Dir: cmp.Or(request.At.Dir, h.empty)}
	request.At.Dir = started.Dir
	if isolate {
		if err := h.enterWorktree(ctx, id, request, &started); err != nil {
			return started, err
		}
	}
	launch := request.Launch
	launch.ID, launch.Dir = id, started.Dir
	engine, err := h.engines.Get(launch.Engine)
	if err != nil {
		return started, err
	}
	if launch.Paths, err = h.checkouts.Paths(request.Workspace, request.At, started.Worktree); err != nil {
		return started, fmt.Errorf("prepare the repository for a worker: %w", err)
	}
	if launch.Role.ReadOnly {
		launch.Paths = core.Paths{Read: slices.Concat(launch.Paths.Read, launch.Paths.Write)}
	}
	started.Worker, started.Opened, err = engine.Start(ctx, launch)
	return started, err
}

func (h *Host) enterWorktree(ctx context.Context, id core.SessionID, request Request, started *Started) error {
	var tree core.Worktree
	note := "Resumed in its kept worktree."
	if request.Worktree != nil && h.checkouts.Exists(ctx, *request.Worktree) {
		tree = *request.Worktree
		tree.Cleanup = nil
	} else {
		var err error
		if tree, err = h.checkouts.Create(ctx, request.Workspace, request.At, id); err != nil {
			return fmt.Errorf("make a worktree: %w", err)
		}
		note = "Its earlier worktree is gone, so it resumed in a fresh one."
	}
	if request.Launch.Resume != nil && request.Worktree != nil {
		started.Note = note
	}
	started.Worktree = &tree
	started.Dir = filepath.Join(tree.Path, strings.TrimPrefix(request.At.Dir, request.At.Repo))
	return nil
}

// Leave gives back a booking whose worker has gone, or was never started.
func (h *Host) Leave(booking *Booking) {
	h.mu.Lock()
	if booking.spare != nil {
		h.spares = append(h.spares, booking.spare) // it was never touched
	}
	delete(h.booked, booking.ID)
	h.mu.Unlock()
	h.nudge()
}

// Release removes a worktree that holds no work, and returns it with what was found.
func (h *Host) Release(ctx context.Context, tree core.Worktree) core.Worktree {
	cleanup := h.checkouts.Release(ctx, tree)
	tree.Cleanup = &cleanup
	return tree
}

// Unbooked lists the worktrees on disk that were not made for a present booking or spare.
func (h *Host) Unbooked(ctx context.Context) (map[core.SessionID]core.Worktree, error) {
	trees, err := h.checkouts.Worktrees(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.booked {
		delete(trees, id)
	}
	for _, spare := range h.spares {
		delete(trees, spare.id)
	}
	return trees, err
}
