package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
	"ompbot/core/host"
)

// Locate resolves a path on a runner. Given none, it chooses one.
func (f *Fleet) Locate(ctx context.Context, runner string, ws core.Workspace, path string) (at core.Location, err error) {
	if runner == "" {
		p, err := f.choose(ctx, ws.Name)
		if err != nil {
			return at, err
		}
		runner = p.name
	}
	at, err = opLocate.call(ctx, f.peer(runner), locating{ws.Name, path})
	at.Runner = runner
	return at, err
}

// Check implements session.Host.
func (f *Fleet) Check(ctx context.Context, request host.Request) error {
	_, err := opCheck.call(ctx, f.peer(request.At.Runner), request)
	return err
}

// Book implements session.Host.
func (f *Fleet) Book(ctx context.Context, request host.Request) (*host.Booking, error) {
	p := f.peer(request.At.Runner)
	booking, err := opBook.call(ctx, p, request)
	if err != nil {
		return nil, err
	}
	booking.Runner = p.name
	f.mu.Lock()
	defer f.mu.Unlock()
	p.promises = p.promises[min(1, len(p.promises)):]
	p.places[booking.ID] = &place{held: held{handle{Session: booking.ID}, request.Workspace.Name, request.At.Dir, booking.Isolated}}
	return &booking, nil
}

// Hold implements session.Host. It does not wait for the runner.
func (f *Fleet) Hold(_ context.Context, _ core.Workspace, s core.Session) (*host.Booking, core.Worker) {
	p, booking := f.peer(s.Runner), &host.Booking{ID: s.ID, Runner: s.Runner}
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := &place{held: held{handle{s.ID, s.Link.Key}, s.Workspace, s.Source, s.Isolated}}
	if p.places[s.ID] = kept; s.Link.Key == "" {
		return booking, nil
	}
	kept.worker = p.follow(kept.handle, s.Link.Heard)
	return booking, kept.worker
}

// Start implements session.Host.
func (f *Fleet) Start(ctx context.Context, booking *host.Booking) (host.Started, error) {
	p, h := f.peer(booking.Runner), handle{booking.ID, rand.Text()}
	f.mu.Lock()
	booked := p.places[booking.ID]
	booked.Key = h.Key
	f.mu.Unlock()
	started, err := opStart.call(ctx, p, h)
	if started.Worktree != nil {
		started.Worktree.Runner = p.name
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		booked.Key = ""
		return started, err
	}
	booked.worker = p.follow(h, 0)
	started.Worker, started.Key = booked.worker, h.Key
	return started, nil
}

// Leave implements session.Host. A runner that misses it lets go at its next greeting.
func (f *Fleet) Leave(booking *host.Booking) {
	p := f.peer(booking.Runner)
	f.mu.Lock()
	delete(p.places, booking.ID)
	f.mu.Unlock()
	if _, err := opLeave.call(f.life, p, booking.ID); err != nil {
		p.doubt()
	}
}

// forget removes the events of a worker whose end is stored. Otherwise they would expire.
func (p *peer) forget(ctx context.Context, h handle) {
	if events, err := p.fleet.link.js.Stream(ctx, stream); err == nil {
		_ = events.Purge(ctx, jetstream.WithPurgeSubject(h.subject(p.name)))
	}
}

// Release implements session.Host. What cannot be looked at is kept.
func (f *Fleet) Release(ctx context.Context, tree core.Worktree) core.Worktree {
	released, _ := opRelease.call(ctx, f.peer(tree.Runner), tree)
	tree.Cleanup = cmp.Or(released.Cleanup, &core.Cleanup{Kept: true})
	return tree
}

// Unbooked implements session.Host, for the runners that answer.
func (f *Fleet) Unbooked(ctx context.Context) (map[core.SessionID]core.Worktree, error) {
	all := map[core.SessionID]core.Worktree{}
	for _, runner := range f.Runners("") {
		trees, _ := opUnbooked.call(ctx, f.peer(runner), none{})
		for id, tree := range trees {
			tree.Runner = runner
			all[id] = tree
		}
	}
	return all, nil
}

// Erase is a session.Eraser.
func (f *Fleet) Erase(ctx context.Context, runner string, ids []core.SessionID) error {
	_, err := opErase.call(ctx, f.peer(runner), ids)
	return err
}

// Engines returns a runner's engines, or with no name those of any runner.
func (f *Fleet) Engines(runner string) core.Engines[core.Lookup] {
	f.mu.Lock()
	defer f.mu.Unlock()
	// While no runner is known, calls to this one say so.
	engines := core.Engines[core.Lookup]{core.DefaultEngine: engine{f, runner, core.DefaultEngine, core.Abilities{Models: true}}}
	for _, name := range slices.Sorted(maps.Keys(f.peers)) {
		if runner == "" || name == runner {
			for kind, abilities := range f.peers[name].status.Engines {
				engines[kind] = engine{f, runner, kind, abilities}
			}
		}
	}
	return engines
}

// engine looks things up on a runner. Workers are started through the fleet.
type engine struct {
	fleet        *Fleet
	runner, name string
	abilities    core.Abilities
}

// catalogLife keeps a session from asking the runner for a price with every message.
const catalogLife = time.Minute

type catalog struct {
	models []core.Model
	at     time.Time
}

func (e engine) Abilities() core.Abilities { return e.abilities }

func (e engine) Models(ctx context.Context) (_ []core.Model, err error) {
	f := e.fleet
	p := f.peer(e.runner)
	if e.runner == "" {
		if p, err = f.choose(ctx, ""); err != nil {
			return nil, err
		}
	}
	f.mu.Lock()
	known := p.catalogs[e.name]
	f.mu.Unlock()
	if len(known.models) == 0 || time.Since(known.at) > catalogLife {
		if known.models, err = opModels.call(ctx, p, query{Engine: e.name}); err != nil {
			return nil, err
		}
		f.mu.Lock()
		p.catalogs[e.name] = catalog{known.models, time.Now()}
		f.mu.Unlock()
	}
	return slices.Clone(known.models), nil
}

func (e engine) History(ctx context.Context, dir string) ([]core.Stored, error) {
	return opHistory.call(ctx, e.fleet.peer(e.runner), query{Engine: e.name, Dir: dir})
}

func (e engine) Inspect(ctx context.Context, files []string) ([]core.Stored, error) {
	return opInspect.call(ctx, e.fleet.peer(e.runner), query{Engine: e.name, Files: files})
}

// Reviews returns the port to sessions' changes, each on the runner that holds the files.
func (f *Fleet) Reviews() core.Reviews { return reviews{f} }

type reviews struct{ fleet *Fleet }

func (r reviews) Changes(ctx context.Context, request core.ChangesRequest) (core.Changes, error) {
	return opChanges.call(ctx, r.fleet.peer(request.At.Runner), request)
}

func (r reviews) Check(ctx context.Context, work core.Work) (core.Checked, error) {
	return opVerify.call(ctx, r.fleet.peer(work.At.Runner), work)
}

func (r reviews) Merge(ctx context.Context, request core.CommitRequest) (core.Shipped, error) {
	return opMerge.call(ctx, r.fleet.peer(request.At.Runner), request)
}

func (r reviews) Push(ctx context.Context, request core.PushRequest) (core.Shipped, error) {
	return opPush.call(ctx, r.fleet.peer(request.At.Runner), request)
}

func (r reviews) Behind(ctx context.Context, request core.BehindRequest) (core.Behind, error) {
	return opBehind.call(ctx, r.fleet.peer(request.At.Runner), request)
}
