package nats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
	"ompbot/core/host"
)

const eventBuffer = 64

// worker implements core.Worker for one on a runner. One goroutine reads its events from
// JetStream, and another puts them in line with the bot's own word on the runner.
type worker struct {
	handle
	peer   *peer
	events chan core.Event
	nudge  chan struct{}

	mu sync.Mutex
	// heard is the number of the last event in events. advanced is closed and replaced with it.
	heard    uint64
	advanced chan struct{}
	ended    bool
	// notes wait for their turn in events.
	notes    []core.Event
	answered map[core.RequestID]bool
}

// follow delivers the events after heard, until the worker or the fleet ends.
func (p *peer) follow(h handle, heard uint64) *worker {
	w := &worker{
		handle: h, peer: p, heard: heard, events: make(chan core.Event, eventBuffer),
		nudge: make(chan struct{}, 1), advanced: make(chan struct{}), answered: map[core.RequestID]bool{},
	}
	ctx, stop := context.WithCancel(p.fleet.life)
	incoming := make(chan core.Numbered)
	p.fleet.running.Go(func() {
		for again := true; again; again = core.Sleep(ctx, beat) {
			_ = w.read(ctx, incoming)
		}
	})
	p.fleet.running.Go(func() {
		defer stop()
		if w.relay(ctx, incoming) {
			w.finish()
		}
	})
	return w
}

// read starts from the worker's first event, and lasts for one connection. A server that has lost
// some of its store numbers messages anew, so to carry on from the old place would skip some.
func (w *worker) read(ctx context.Context, incoming chan<- core.Numbered) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.peer.fleet.connection(), stop)()
	l, runner := w.peer.fleet.link, w.peer.name
	consumer, err := l.js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{w.subject(runner)}, InactiveThreshold: 3 * silence})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(eventBuffer))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		r, err := unpack[record](ctx, l, runner, msg.Headers(), msg.Data())
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			continue // it has expired
		}
		if err != nil {
			return err
		}
		event, err := r.event()
		if err != nil {
			w.peer.fleet.log.Error("read an event", "session", w.Session, "error", err)
			continue
		}
		select {
		case incoming <- core.Numbered{Number: r.Number, Event: event}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// relay reports whether the worker has exited.
func (w *worker) relay(ctx context.Context, incoming <-chan core.Numbered) bool {
	for heard := w.heard; ; {
		var next []core.Event
		select {
		case in := <-incoming:
			if in.Number == 0 || in.Number > heard { // any other is a repeat
				next, heard = []core.Event{in}, max(heard, in.Number)
			}
		case <-w.nudge:
			w.mu.Lock()
			next, w.notes = w.notes, nil
			w.mu.Unlock()
		case <-ctx.Done():
			return false
		}
		for _, event := range next {
			select {
			case w.events <- event:
			case <-ctx.Done():
				return false
			}
			if numbered, ok := event.(core.Numbered); ok {
				event = numbered.Event
			}
			_, exited := event.(core.Exited)
			w.mu.Lock()
			close(w.advanced)
			w.heard, w.ended, w.advanced = heard, exited, make(chan struct{})
			w.mu.Unlock()
			if exited {
				return true
			}
		}
	}
}

func (w *worker) finish() {
	p := w.peer
	p.fleet.mu.Lock()
	if place := p.places[w.Session]; place != nil && place.worker == w {
		place.Key, place.worker = "", nil
	}
	p.fleet.mu.Unlock()
	close(w.events)
	for ctx := p.fleet.life; core.Sleep(ctx, time.Minute); {
		// Until the end is stored, the next run of the bot needs the events.
		if s, err := p.fleet.sessions(ctx, w.Session); err == nil && s.Link.Key != w.Key || core.CodeOf(err) == core.NotFound {
			p.forget(ctx, w.handle)
			return
		}
	}
}

// tell never blocks.
func (w *worker) tell(events ...core.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notes = append(w.notes, events...)
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}

// rejoin repeats the requests that the runner still has open, in case an answer was lost with the bot or on its way.
func (w *worker) rejoin(open []record) {
	again := []core.Event{core.Reached{OK: true}}
	w.mu.Lock()
	for _, r := range open {
		event, _ := r.event()
		if asked, ok := event.(core.Asked); ok && r.Number <= w.heard && !w.answered[asked.Request] {
			again = append(again, asked)
		}
	}
	w.mu.Unlock()
	w.tell(again...)
}

// bury ends a worker that its runner no longer has. The end goes through the stream,
// so that all which the worker had reported comes first.
func (w *worker) bury(ctx context.Context) error {
	l, runner := w.peer.fleet.link, w.peer.name
	for _, event := range []core.Event{core.Evicted{}, core.Exited{Exit: core.Exit{Code: -1}}} {
		msg, err := pack(ctx, l, runner, w.subject(runner), recordOf(0, event))
		if err == nil {
			_, err = l.js.PublishMsg(ctx, msg)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ask returns once the events that came before the reply are in Events.
func ask[In, Out any](ctx context.Context, w *worker, o op[to[In], after[Out]], in In) (Out, error) {
	out, err := o.call(ctx, w.peer, to[In]{w.handle, in})
	for timeout := time.After(silence); ; {
		w.mu.Lock()
		caughtUp, advanced := w.ended || w.heard >= out.Events || len(w.events) == cap(w.events), w.advanced
		w.mu.Unlock()
		if caughtUp {
			return out.What, err
		}
		select {
		case <-advanced:
		case <-timeout:
			return out.What, err
		}
	}
}

func (w *worker) Events() <-chan core.Event { return w.events }

func (w *worker) Send(ctx context.Context, prompt core.Prompt) error {
	_, err := ask(ctx, w, opSend, prompt)
	return err
}

func (w *worker) Answer(ctx context.Context, request core.RequestID, approve bool) error {
	mark := func(answered bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.answered[request] = answered
	}
	mark(true)
	_, err := opAnswer.call(ctx, w.peer, to[verdict]{w.handle, verdict{request, approve}})
	if err != nil && core.CodeOf(err) != core.Rejected {
		mark(false)
		w.peer.doubt()
	}
	return err
}

func (w *worker) Cancel(ctx context.Context) error {
	_, err := ask(ctx, w, opCancel, none{})
	if host.IsAway(err) {
		w.peer.doubt() // so that what it still asks is asked again
	}
	return err
}

func (w *worker) Configure(ctx context.Context, settings core.Settings) (core.Settings, error) {
	return ask(ctx, w, opConfigure, settings)
}

func (w *worker) Transcript(ctx context.Context, subagent string, limit int) (core.Transcript, error) {
	return ask(ctx, w, opTranscript, excerpt{subagent, limit})
}

// Close ends the worker for the bot even when its runner cannot be told. The next greeting then does.
func (w *worker) Close() {
	f := w.peer.fleet
	f.running.Go(func() {
		_, err := opClose.call(f.life, w.peer, to[none]{Worker: w.handle})
		if err != nil {
			f.mu.Lock()
			if place := w.peer.places[w.Session]; place != nil && place.worker == w {
				place.Key = ""
			}
			f.mu.Unlock()
			w.peer.doubt()
		}
		if err != nil || core.Sleep(f.life, 2*silence) { // its runner may die before it has reported the exit
			w.tell(core.Exited{Exit: core.Exit{Code: -1}})
		}
	})
}
