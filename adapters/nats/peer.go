package nats

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ompbot/core"
)

// The states of a runner.
const (
	ready        = "ready"
	draining     = "draining"
	unreachable  = "unreachable"
	incompatible = "incompatible"
)

// peer is the bot's view of one runner. The fleet's lock guards it.
type peer struct {
	fleet *Fleet
	name  string

	status status
	heard  time.Time
	// greeted is the epoch whose sessions agree with ours. It is emptied, and doubts counted,
	// whenever a message may have been lost. Calls wait for the next greeting.
	greeted  string
	doubts   int
	greeting bool
	// met is set from a greeting until the runner falls silent, and lost from then until the next.
	met, lost bool

	places   map[core.SessionID]*place
	promises []time.Time
	catalogs map[string]catalog
}

// place is a session that the runner holds for us.
type place struct {
	held
	worker *worker // nil while it has none
}

func (p *peer) stateLocked() string {
	switch {
	case p.status.Epoch != "" && p.status.Protocol != Protocol:
		return incompatible
	case !p.met:
		return unreachable
	case p.status.Draining:
		return draining
	}
	return ready
}

func (p *peer) unreachable() error {
	return away(core.Unavailable, "The runner `%s` is unreachable, so that was not done. Try again once it is back.", p.name)
}

// await returns nil once calls can be sent.
func (p *peer) await(ctx context.Context) (err error) {
	if p.name == "" {
		return core.Errorf(core.Unavailable, "That session's files are on the bot's own machine, which runs no workers while `fleet` is set.")
	}
	settled := p.fleet.until(ctx, silence, func() bool {
		switch {
		case p.stateLocked() == incompatible:
			err = mismatch(p.name, p.status.Protocol, Protocol)
		case p.lost:
			err = p.unreachable()
		}
		return err != nil || p.greeted != ""
	})
	if !settled {
		return p.unreachable()
	}
	return err
}

func mismatch(runner string, its, bots int) error {
	return core.Errorf(core.Unavailable, "The runner `%s` speaks protocol %d, and the bot speaks %d. Install the same version of ompbot on both.", runner, its, bots)
}

func (p *peer) doubt() {
	p.fleet.mu.Lock()
	defer p.fleet.mu.Unlock()
	p.doubtLocked()
}

func (p *peer) doubtLocked() { p.greeted, p.doubts = "", p.doubts+1 }

func (p *peer) reported(s status) {
	f := p.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	news := s.Epoch != p.status.Epoch
	p.status, p.heard = s, time.Now()
	switch {
	case s.Gone:
		p.loseLocked()
	case s.Protocol != Protocol && !news:
	case p.greeted != s.Epoch && !p.greeting:
		p.greeted, p.greeting = "", true
		f.running.Go(func() { p.greet(f.life) })
	}
	p.resizeLocked()
}

func (p *peer) resizeLocked() {
	total := 0
	if p.stateLocked() == ready {
		total = p.status.Slots
	}
	p.fleet.slots.Resize(p.name, total)
	p.fleet.announceLocked()
}

func (p *peer) lapseLocked() {
	if time.Since(p.heard) > silence {
		p.loseLocked()
	}
}

func (p *peer) loseLocked() {
	if p.lost {
		return
	}
	p.fleet.log.Warn("a runner is unreachable", "runner", p.name)
	p.doubtLocked()
	p.met, p.lost = false, true
	for _, place := range p.places {
		if place.worker != nil {
			place.worker.tell(core.Reached{})
		}
	}
	p.resizeLocked()
}

// greet brings the two sides to agree on which sessions and workers there are. It may be repeated.
func (p *peer) greet(ctx context.Context) {
	f := p.fleet
	f.mu.Lock()
	epoch, doubts := p.status.Epoch, p.doubts
	var ours []held
	var workers []*worker
	for _, place := range p.places {
		if ours = append(ours, place.held); place.worker != nil {
			workers = append(workers, place.worker)
		}
	}
	f.mu.Unlock()

	err := p.prepare(ctx)
	var theirs []asking
	if err == nil {
		theirs, err = opGreet.send(ctx, p, ours)
	}
	for _, w := range workers {
		if i := slices.IndexFunc(theirs, func(a asking) bool { return a.Key == w.Key }); i >= 0 {
			w.rejoin(theirs[i].Open)
		} else if err == nil {
			err = w.bury(ctx)
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if p.status.Protocol != Protocol { // it was greeted only so that its own log says so too
		err = mismatch(p.name, p.status.Protocol, Protocol)
	}
	if p.greeting = false; err != nil && ctx.Err() == nil {
		f.log.Error("a runner cannot be used", "runner", p.name, "error", err)
	}
	if err == nil && doubts == p.doubts && epoch == p.status.Epoch {
		if !p.met {
			f.log.Info("a runner is connected", "runner", p.name, "version", p.status.Version, "slots", p.status.Slots)
		}
		p.greeted, p.met, p.lost = epoch, true, false
	}
	p.resizeLocked()
}

// prepare makes what the runner writes to, which it may not make itself. The server may have lost it.
func (p *peer) prepare(ctx context.Context) error {
	l := p.fleet.link
	if err := l.prepareStream(ctx); err != nil {
		return err
	}
	_, err := l.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket(p.name), TTL: retention})
	return err
}
