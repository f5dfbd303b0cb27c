package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"

	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/redact"
	"ompbot/core/session"
)

// Machine is what a runner offers.
type Machine struct {
	Name, Version string
	Host          *host.Host
	Reviews       core.Reviews
	Erase         session.Eraser
	Workspaces    []core.Workspace
	Slots         int
	// Drain is how long running turns get to finish when it stops.
	Drain time.Duration
	// Redactor masks the keys that only this machine knows, in all that leaves it.
	Redactor redact.Redactor
	Log      *slog.Logger
}

type runner struct {
	Machine
	link     *link
	epoch    string
	handlers map[string]func(context.Context, *nats.Msg) (*nats.Msg, error)
	// stopping ends when the runner begins to drain, and life when it gives up on reporting.
	stopping, life  context.Context
	giveUp          context.CancelFunc
	calls, children sync.WaitGroup

	mu       sync.Mutex
	draining bool
	aborts   map[string]context.CancelFunc // by reply subject
	tenants  map[core.SessionID]*tenant
}

// Serve hosts workers for the bot until ctx ends, and then drains them.
func Serve(ctx context.Context, server Server, machine Machine) (err error) {
	r := &runner{Machine: machine, epoch: rand.Text(), aborts: map[string]context.CancelFunc{}, tenants: map[core.SessionID]*tenant{}}
	if r.link, err = server.connect(subject(r.Name, "inbox"), func() {}, r.Log); err != nil {
		return err
	}
	defer r.link.conn.Close()
	var stop context.CancelFunc
	r.stopping, stop = context.WithCancel(ctx)
	r.life, r.giveUp = context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer r.giveUp()
	r.route()
	calls, err := r.listen()
	if err != nil {
		return err
	}
	r.Log.Info("the runner is running", "name", r.Name, "version", r.Version, "slots", r.Slots)

	drained := make(chan struct{})
	context.AfterFunc(r.stopping, func() {
		defer close(drained)
		r.Log.Info("stopping; running turns get some time to finish", "drain", r.Drain)
		r.report(false)
		r.mu.Lock()
		r.draining = true
		r.mu.Unlock()
		r.children.Wait()
		r.seeOff()
	})
	for ticks := time.Tick(beat); ; {
		r.report(false)
		select {
		case <-ticks:
		case err = <-r.link.broken:
			stop()
			r.giveUp()
		case <-drained:
			_ = calls.Unsubscribe()
			r.mu.Lock()
			r.giveUp()
			r.mu.Unlock()
			r.calls.Wait()
			r.report(true)
			_ = r.link.conn.FlushTimeout(beat)
			return err
		}
	}
}

// seeOff gives the bot some time to release the worktrees of the sessions that the drain has ended.
func (r *runner) seeOff() {
	ctx, cancel := context.WithTimeout(r.life, silence)
	defer cancel()
	leaving := func(id core.SessionID) bool {
		l := r.lodger(id)
		return l != nil && l.leaving.Load()
	}
	for slices.ContainsFunc(r.sessions(), leaving) {
		if !core.Sleep(ctx, beat/50) {
			return
		}
	}
}

func (r *runner) listen() (*nats.Subscription, error) {
	taken := fmt.Errorf("Another runner is called %s. Give each a `fleet.name` and a NATS user of its own.", r.Name)
	if err := r.link.claim(subject(r.Name, "ping"), taken); err != nil {
		return nil, fmt.Errorf("%w (this runner needs the subjects %s)", err, subject(r.Name, ">"))
	}
	_, err := r.link.conn.Subscribe(subject(r.Name, "abort"), func(msg *nats.Msg) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if abort := r.aborts[string(msg.Data)]; abort != nil {
			abort()
		}
	})
	calls, callsErr := r.link.conn.Subscribe(subject(r.Name, "call", "*"), r.called)
	return calls, cmp.Or(err, callsErr)
}

func (r *runner) report(gone bool) {
	s := status{
		Protocol: Protocol, Version: r.Version, Epoch: r.epoch, Slots: r.Slots,
		Draining: r.stopping.Err() != nil, Gone: gone, Engines: map[string]core.Abilities{},
	}
	for _, ws := range r.Workspaces {
		s.Workspaces = append(s.Workspaces, ws.Name)
	}
	for name, engine := range r.Host.Engines("") {
		s.Engines[name] = engine.Abilities()
	}
	data, _ := cbor.Marshal(s)
	_ = r.link.conn.PublishRequest(subject(r.Name, "status"), subject(r.Name, "status"), data) // the next beat makes up for it
}

// called answers each call in a goroutine of its own, with an empty message every beat until it is done.
func (r *runner) called(msg *nats.Msg) {
	// The server sends its own answers wherever a client tells it to, but never with such a reply subject.
	if !strings.HasPrefix(msg.Reply, subject(r.Name, "reply", "")) {
		return
	}
	ctx, abort := context.WithCancel(r.life)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.aborts[msg.Reply] = abort; ctx.Err() != nil {
		return
	}
	r.calls.Go(func() {
		for core.Sleep(ctx, beat) {
			_ = msg.Respond(nil)
		}
	})
	r.calls.Go(func() {
		answer, err := r.answer(ctx, msg)
		if err == nil {
			err = r.link.conn.PublishMsg(answer)
		}
		if err != nil {
			r.Log.Error("answer the bot", "call", msg.Subject, "error", err)
		}
		abort()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.aborts, msg.Reply)
	})
}

func (r *runner) answer(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	protocol, _ := strconv.Atoi(msg.Header.Get(protocolHeader))
	handle := r.handlers[strings.TrimPrefix(msg.Subject, subject(r.Name, "call", ""))]
	if protocol == Protocol && handle != nil {
		return handle(ctx, msg)
	}
	refusal := mismatch(r.Name, Protocol, protocol)
	r.Log.Error("the bot cannot be served", "error", refusal)
	return pack(ctx, r.link, r.Name, msg.Reply, replyOf[*none](nil, refusal))
}

func (o op[In, Out]) serve(r *runner, do func(context.Context, In) (Out, error)) {
	r.handlers[string(o)] = func(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
		var out Out
		in, err := unpack[In](ctx, r.link, r.Name, msg.Header, msg.Data)
		if err == nil {
			out, err = do(ctx, in)
		}
		answer := replyOf(out, err)
		answer.Refusal = masked(r.Redactor, answer.Refusal)
		return pack(r.life, r.link, r.Name, msg.Reply, answer)
	}
}

// own lays what belongs to this machine over the bot's description of a workspace.
func (r *runner) own(ws core.Workspace) (core.Workspace, error) {
	i := slices.IndexFunc(r.Workspaces, func(own core.Workspace) bool { return own.Name == ws.Name })
	if i < 0 {
		return ws, core.Errorf(core.Invalid, "The runner `%s` has no workspace called %s. Add it to the runner's config.", r.Name, core.Typed(ws.Name))
	}
	own := r.Workspaces[i]
	ws.Path, ws.Paths, ws.Setup = own.Path, own.Paths, cmp.Or(own.Setup, ws.Setup)
	if own.Copy != nil {
		ws.Copy = own.Copy
	}
	return ws, nil
}

func (r *runner) sessions() []core.SessionID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.tenants))
}
