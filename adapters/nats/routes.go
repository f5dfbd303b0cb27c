package nats

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"ompbot/core"
	"ompbot/core/host"
)

// route hands each call to the code that serves it on the bot's own machine. What an agent wrote
// is masked. Paths and ids are not, because the bot sends them back.
func (r *runner) route() {
	r.handlers = map[string]func(context.Context, *nats.Msg) (*nats.Msg, error){}
	opGreet.serve(r, r.greeted)
	opBook.serve(r, r.book)
	opStart.serve(r, r.start)
	opLeave.serve(r, func(_ context.Context, id core.SessionID) (none, error) { r.leave(id); return none{}, nil })
	opUnbooked.serve(r, func(ctx context.Context, _ none) (map[core.SessionID]core.Worktree, error) {
		return r.Host.Unbooked(ctx)
	})
	opRelease.serve(r, func(ctx context.Context, tree core.Worktree) (core.Worktree, error) {
		return r.Host.Release(ctx, tree), nil
	})
	opErase.serve(r, func(ctx context.Context, ids []core.SessionID) (none, error) { return none{}, r.Erase(ctx, "", ids) })
	opLocate.serve(r, func(ctx context.Context, in locating) (core.Location, error) {
		ws, err := r.own(core.Workspace{Name: in.Workspace})
		if err != nil {
			return core.Location{}, err
		}
		return r.Host.Locate(ctx, "", ws, in.Path)
	})
	opCheck.serve(r, func(ctx context.Context, request host.Request) (none, error) {
		return none{}, r.Host.Check(ctx, request)
	})

	onEngine(r, opModels, func(e core.Lookup, ctx context.Context, _ query) ([]core.Model, error) { return e.Models(ctx) })
	titled := func(sessions []core.Stored, err error) ([]core.Stored, error) {
		for i, s := range sessions {
			sessions[i].Title = r.Redactor.Text(s.Title)
		}
		return sessions, err
	}
	onEngine(r, opHistory, func(e core.Lookup, ctx context.Context, q query) ([]core.Stored, error) {
		return titled(e.History(ctx, q.Dir))
	})
	onEngine(r, opInspect, func(e core.Lookup, ctx context.Context, q query) ([]core.Stored, error) {
		return titled(e.Inspect(ctx, q.Files))
	})

	onWorker(r, opSend, func(l *lodger, ctx context.Context, prompt core.Prompt) (none, error) {
		return none{}, l.Send(ctx, prompt)
	})
	onWorker(r, opAnswer, (*lodger).answer)
	onWorker(r, opCancel, func(l *lodger, ctx context.Context, _ none) (none, error) { return none{}, l.Cancel(ctx) })
	onWorker(r, opConfigure, (*lodger).Configure)
	onWorker(r, opTranscript, func(l *lodger, ctx context.Context, e excerpt) (core.Transcript, error) {
		return l.Transcript(ctx, e.Subagent, e.Limit)
	})
	onWorker(r, opClose, func(l *lodger, _ context.Context, _ none) (none, error) { l.Close(); return none{}, nil })

	onWork(r, opChanges, core.Reviews.Changes, func(in *core.ChangesRequest) *core.Work { return &in.Work })
	onWork(r, opVerify, core.Reviews.Check, func(in *core.Work) *core.Work { return in })
	onWork(r, opMerge, core.Reviews.Merge, func(in *core.CommitRequest) *core.Work { return &in.Work })
	onWork(r, opPush, core.Reviews.Push, func(in *core.PushRequest) *core.Work { return &in.Work })
	onWork(r, opBehind, core.Reviews.Behind, func(in *core.BehindRequest) *core.Work { return &in.Work })
}

func onEngine[Out any](r *runner, o op[query, Out], do func(core.Lookup, context.Context, query) (Out, error)) {
	o.serve(r, func(ctx context.Context, q query) (out Out, err error) {
		engine, err := r.Host.Engines("").Get(q.Engine)
		if err != nil {
			return out, err
		}
		return do(engine, ctx, q)
	})
}

func onWorker[In, Out any](r *runner, o op[to[In], after[Out]], do func(*lodger, context.Context, In) (Out, error)) {
	o.serve(r, func(ctx context.Context, in to[In]) (out after[Out], err error) {
		l := r.lodger(in.Worker.Session)
		if l == nil || l.handle != in.Worker {
			return out, core.Errorf(core.NotRunning, "The worker is no longer running. Resume the session to carry on.")
		}
		out.What, err = do(l, ctx, in.What)
		out.Events = l.count(ctx)
		return masked(r.Redactor, out), err
	})
}

func onWork[In, Out any](r *runner, o op[In, Out], do func(core.Reviews, context.Context, In) (Out, error), workOf func(*In) *core.Work) {
	o.serve(r, func(ctx context.Context, in In) (out Out, err error) {
		work := workOf(&in)
		if work.Workspace, err = r.own(work.Workspace); err != nil {
			return out, err
		}
		out, err = do(r.Reviews, ctx, in)
		return masked(r.Redactor, out), err
	})
}

// tenant is a session that has a booking here. The runner's lock guards it.
type tenant struct {
	booking *host.Booking
	lodger  *lodger
	// starting is set while its worker is being brought up, and closes when that is over.
	starting chan struct{}
	abort    context.CancelFunc
	// fresh says that the booking has not been used for a worker yet.
	fresh bool
}

func (r *runner) lodger(id core.SessionID) *lodger {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.tenants[id]; t != nil {
		return t.lodger
	}
	return nil
}

// greeted lets go of what the bot no longer has, and holds what it has and we have forgotten.
func (r *runner) greeted(ctx context.Context, kept []held) (workers []asking, _ error) {
	var leaving sync.WaitGroup
	for _, id := range r.sessions() {
		i, l := slices.IndexFunc(kept, func(h held) bool { return h.Session == id }), r.lodger(id)
		switch {
		case i < 0:
			leaving.Go(func() { r.leave(id) })
		case l != nil && l.handle != kept[i].handle:
			leaving.Go(l.end)
		case l != nil:
			workers = append(workers, asking{l.Key, l.unanswered()})
		}
	}
	leaving.Wait()
	known := r.sessions()
	for _, h := range kept {
		if !slices.Contains(known, h.Session) {
			ws, _ := r.own(core.Workspace{Name: h.Workspace}) // one that has gone needs no holding
			booking, _ := r.Host.Hold(ctx, ws, core.Session{Snapshot: core.Snapshot{ID: h.Session}, Source: h.Source, Isolated: h.Isolated})
			r.mu.Lock()
			r.tenants[h.Session] = &tenant{booking: booking}
			r.mu.Unlock()
		}
	}
	return workers, nil
}

func (r *runner) book(ctx context.Context, request host.Request) (_ host.Booking, err error) {
	if request.Workspace, err = r.own(request.Workspace); err != nil {
		return host.Booking{}, err
	}
	r.leave(request.Launch.ID) // a parked session's earlier booking
	request.At.Runner = ""
	booking, err := r.Host.Book(ctx, request)
	if err != nil {
		return host.Booking{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tenants[booking.ID] = &tenant{booking: booking, fresh: true}
	return *booking, nil
}

func (r *runner) start(ctx context.Context, h handle) (host.Started, error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	defer context.AfterFunc(r.stopping, abort)()
	r.mu.Lock()
	t := r.tenants[h.Session]
	if t == nil || !t.fresh || r.draining {
		r.mu.Unlock()
		return host.Started{}, away(core.Unavailable, "The runner `%s` was stopped before the worker could start. Try again.", r.Name)
	}
	t.fresh, t.starting, t.abort = false, make(chan struct{}), abort
	r.children.Add(1)
	r.mu.Unlock()
	defer r.children.Done()
	defer close(t.starting)

	started, err := r.Host.Start(ctx, t.booking)
	if err == nil {
		l := r.lodge(h, started.Worker)
		r.mu.Lock()
		t.lodger = l
		r.mu.Unlock()
	}
	started.Worker = nil
	return started, err
}

// leave returns once nothing of the session is running.
func (r *runner) leave(id core.SessionID) {
	r.mu.Lock()
	t := r.tenants[id]
	delete(r.tenants, id)
	r.mu.Unlock()
	if t == nil {
		return
	}
	if t.starting != nil {
		t.abort()
		<-t.starting
	}
	if t.lodger != nil {
		t.lodger.end()
	}
	r.Host.Leave(t.booking)
}
