package nats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
)

// draftTail is how much of a message that is still being written is worth sending, in characters.
const draftTail = 1000

// lodger is a worker on this runner. One goroutine numbers its events and publishes them in order.
type lodger struct {
	core.Worker
	handle
	runner *runner
	counts chan chan uint64
	// done closes once the exit has been published.
	done chan struct{}
	// wanted ends when nobody will read its events any more.
	wanted context.Context
	mute   context.CancelFunc

	// Only the goroutine uses these.
	number uint64
	turn   bool
	// tools counts the calls that run or wait for approval.
	tools int

	mu   sync.Mutex
	open map[core.RequestID]record
	// leaving says that it was evicted with nothing to wait for, so the bot will release its worktree.
	leaving atomic.Bool
}

func (r *runner) lodge(h handle, worker core.Worker) *lodger {
	l := &lodger{Worker: worker, handle: h, runner: r, counts: make(chan chan uint64), done: make(chan struct{}), open: map[core.RequestID]record{}}
	l.wanted, l.mute = context.WithCancel(r.life)
	r.children.Go(l.run)
	return l
}

func (l *lodger) run() {
	defer close(l.done)
	defer l.mute()
	var overdue, unheeded <-chan time.Time
	for stopping := l.runner.stopping.Done(); ; {
		evict := false
		select {
		case event, ok := <-l.Events():
			if !ok {
				return
			}
			l.publish(event)
			unheeded = nil
		case count := <-l.counts:
			count <- l.number + uint64(len(l.Events()))
		case <-stopping:
			stopping, overdue = nil, time.After(l.runner.Drain)
		case <-overdue:
			evict = true
		case <-unheeded:
			evict, unheeded = l.blocked(), nil
		}
		switch {
		case overdue == nil:
		case evict || !l.turn && len(l.Events()) == 0:
			overdue, unheeded = nil, nil
			l.evict()
		case unheeded == nil && l.blocked():
			unheeded = time.After(2 * beat) // a rule answers sooner; a person may not come at all
		}
	}
}

// blocked reports whether the worker does nothing but wait for decisions.
func (l *lodger) blocked() bool {
	waiting := len(l.unanswered())
	return waiting > 0 && l.tools <= waiting
}

func (l *lodger) evict() {
	waits := len(l.unanswered()) > 0
	l.leaving.Store(!waits)
	l.publish(core.Evicted{})
	l.runner.children.Go(func() {
		if waits {
			_ = l.Cancel(l.runner.life) // only calls that were cancelled can be replayed
		}
		l.Close()
	})
}

// publish tries until the stream has the event, which holds the agent up while NATS is down.
func (l *lodger) publish(event core.Event) {
	r := l.runner
	l.number++
	out := recordOf(l.number, reduce(r.Redactor, event))
	l.note(event, out)
	for failed, since := false, time.Now(); l.wanted.Err() == nil; failed = true {
		ctx, cancel := context.WithTimeout(l.wanted, silence)
		msg, err := pack(ctx, r.link, r.Name, l.subject(r.Name), out)
		if err == nil {
			_, err = r.link.js.PublishMsg(ctx, msg, jetstream.WithMsgID(fmt.Sprint(l.Key, l.number)))
		}
		if cancel(); err == nil {
			return
		}
		if !failed && l.wanted.Err() == nil {
			r.Log.Warn("a worker's events are held up", "session", l.Session, "error", err)
		}
		if r.stopping.Err() != nil && time.Since(since) > silence {
			r.giveUp() // the bot will find the worker gone
		}
		core.Sleep(l.wanted, beat/4)
	}
}

func (l *lodger) note(event core.Event, as record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch event := event.(type) {
	case core.TurnStarted:
		l.turn = true
	case core.TurnEnded, core.Exited:
		l.turn, l.tools = false, 0
		clear(l.open)
	case core.ToolStarted:
		l.tools++
	case core.ToolEnded:
		l.tools--
	case core.Asked:
		l.open[event.Request] = as
	case core.Withdrawn:
		delete(l.open, event.Request)
	default:
	}
}

func (l *lodger) unanswered() []record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.open))
}

func (l *lodger) answer(ctx context.Context, v verdict) (none, error) {
	l.mu.Lock()
	delete(l.open, v.Request)
	l.mu.Unlock()
	return none{}, l.Answer(ctx, v.Request, v.Approve)
}

// count returns the number of the last event that the worker has produced, or 0 while they are held up.
func (l *lodger) count(ctx context.Context) uint64 {
	count := make(chan uint64, 1)
	select {
	case l.counts <- count:
		return <-count
	case <-l.done:
		return l.number
	case <-time.After(beat):
	case <-ctx.Done():
	}
	return 0
}

// end is for a worker that the bot has let go of.
func (l *lodger) end() {
	l.mute()
	l.Close()
	<-l.done
}
