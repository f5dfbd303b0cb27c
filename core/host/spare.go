package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ompbot/core"
)

const (
	// settle keeps a new spare from taking the CPU from the start that just used one.
	settle = time.Second
	// recheck is how often spares are compared with the checkout, and failed ones tried again.
	recheck = 30 * time.Second
)

// kind is all that is fixed when a worker starts. A spare serves only a request of its own kind.
type kind struct {
	workspace string
	engine    string
	at        core.Location
	mode      core.ApprovalMode
	web       bool
	isolate   bool
	// terms are the rest, which a runner learns only from the bot's requests.
	terms       string
	fingerprint string
}

func kindOf(request Request, isolate bool, fingerprint string) kind {
	ws, launch := request.Workspace, request.Launch
	return kind{ws.Name, launch.Engine, request.At, launch.Mode, launch.Web, isolate, fmt.Sprintf("%q %q %q", launch.Deny, ws.Setup, ws.Copy), fingerprint}
}

// ordinary reports whether a request is of the sort that spares are kept for.
func ordinary(request Request) bool {
	launch := request.Launch
	return !request.MayWait && launch.ID == "" && launch.Resume == nil && request.Worktree == nil &&
		launch.Role.Instructions == "" && !launch.Role.ReadOnly && len(launch.Role.Fallbacks) == 0
}

// spare is a worker that was started ahead and has had no prompt.
type spare struct {
	id     core.SessionID
	kind   kind
	born   time.Time
	cancel context.CancelFunc
	// ready closes once started and err are set.
	ready   chan struct{}
	started Started
	err     error
}

// claim waits for the spare and gives it its settings. If it will not do, its worker
// is ended, and only its worktree is returned.
func (s *spare) claim(ctx context.Context, want core.Settings) (Started, bool) {
	defer context.AfterFunc(ctx, s.cancel)()
	<-s.ready
	if s.usable() && s.tune(ctx, want) {
		return s.started, true
	}
	s.end()
	return Started{Worktree: s.started.Worktree}, false
}

// usable is called once the spare is ready. An unprompted worker's only news is its exit.
func (s *spare) usable() bool { return s.err == nil && len(s.started.Worker.Events()) == 0 }

func (s *spare) tune(ctx context.Context, want core.Settings) bool {
	has := s.started.Opened.Settings
	want.Model = cmp.Or(want.Model, has.Model)
	if want.Model == has.Model && (want.Thinking == "" || want.Thinking == has.Thinking) {
		return true
	}
	if want.Thinking == "" && has.Thinking == "" {
		// A model that cannot reason has cleared the default level, which only a new worker knows.
		return false
	}
	var err error
	s.started.Opened.Settings, err = s.started.Worker.Configure(ctx, want)
	return err == nil
}

func (s *spare) end() {
	s.cancel()
	<-s.ready
	if s.err == nil {
		s.started.Worker.Close()
		for range s.started.Worker.Events() { //nolint:revive // it closes once the worker has gone
		}
	}
}

func (s *spare) spoilt() bool {
	select {
	case <-s.ready:
		return !s.usable() && time.Since(s.born) >= recheck
	default:
		return false
	}
}

// Spares counts a workspace's spare workers that are ready.
func (h *Host) Spares(workspace string) (ready int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.spares {
		select {
		case <-s.ready:
			if s.kind.workspace == workspace && s.usable() {
				ready++
			}
		default:
		}
	}
	return ready
}

func (h *Host) takeLocked(want kind) *spare {
	i := slices.IndexFunc(h.spares, func(s *spare) bool { return s.kind == want })
	if i < 0 {
		return nil
	}
	found := h.spares[i]
	h.spares = slices.Delete(h.spares, i, i+1)
	return found
}

func (h *Host) discard(s *spare) {
	s.end()
	if tree := s.started.Worktree; tree != nil {
		h.checkouts.Release(context.Background(), *tree)
	}
}

func (h *Host) nudge() {
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

// Run keeps the spares fresh until ctx ends, and then removes them.
func (h *Host) Run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-h.changed:
			timer.Reset(settle)
		case <-timer.C:
			h.restock(ctx, h.wanted(ctx))
			timer.Reset(recheck)
		case <-ctx.Done():
			h.restock(ctx, nil)
			return nil
		}
	}
}

// order is a likely request as it would be made now.
type order struct {
	request Request
	kind    kind
}

func (h *Host) wanted(ctx context.Context) []order {
	h.mu.Lock()
	likely := slices.Clone(h.likely)
	h.mu.Unlock()
	var orders []order
	for _, request := range likely {
		var err error
		if request.At, err = h.checkouts.Locate(ctx, request.Workspace, request.At.Dir); err != nil || h.Check(ctx, request) != nil {
			continue // whoever starts a worker there is told why
		}
		if request.Launch.Settings = (core.Settings{}); request.Launch.Engine == request.Workspace.Engine {
			request.Launch.Settings.Model = request.Workspace.Model
		}
		fingerprint, _ := h.fingerprint(request)
		h.mu.Lock()
		orders = append(orders, order{request, kindOf(request, h.isolatesLocked(request), fingerprint)})
		h.mu.Unlock()
	}
	return orders
}

// restock keeps the spares that fit an order, starts those that are missing and discards the rest.
func (h *Host) restock(ctx context.Context, orders []order) {
	h.mu.Lock()
	var stock, stale []*spare
	for _, order := range orders {
		found := h.takeLocked(order.kind)
		if found != nil && found.spoilt() {
			stale, found = append(stale, found), nil
		}
		if found == nil {
			found = h.prepare(context.WithoutCancel(ctx), order)
		}
		stock = append(stock, found)
	}
	stale, h.spares = append(stale, h.spares...), stock
	h.mu.Unlock()
	for _, s := range stale {
		h.discard(s)
	}
}

// prepare starts a spare in the background. Whoever claims or discards it waits for that.
func (h *Host) prepare(ctx context.Context, order order) *spare {
	ctx, cancel := context.WithCancel(ctx)
	s := &spare{
		id: core.NewID[core.SessionID](core.SessionPrefix), kind: order.kind,
		born: time.Now(), cancel: cancel, ready: make(chan struct{}),
	}
	go func() {
		defer close(s.ready)
		s.started, s.err = h.start(ctx, s.id, order.request, order.kind.isolate)
		switch {
		case s.err == nil:
			h.log.Info("a spare worker is ready", "workspace", order.kind.workspace, "isolated", order.kind.isolate)
		case ctx.Err() == nil:
			h.log.Warn("a spare worker did not start", "workspace", order.kind.workspace, "error", s.err)
		}
	}()
	return s
}
