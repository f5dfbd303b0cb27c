package nats

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"ompbot/core"
	"ompbot/core/host"
)

// promiseLife is how long the choice of a runner counts against its free slots, unless it is booked first.
// It spreads a batch, all of whose tasks are placed before any is booked.
const promiseLife = 2 * time.Second

// Fleet is the bot's side. It stands for all the runners as one session.Host, plan.Machines
// and core.Reviews, and is safe for concurrent use.
type Fleet struct {
	link     *link
	slots    *host.Slots
	sessions Sessions
	log      *slog.Logger
	born     time.Time
	// life ends with Run, which waits for running.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	peers map[string]*peer
	// changed is closed and replaced whenever a runner's state changes.
	changed chan struct{}
	// connected ends and is replaced whenever the connection is lost.
	connected context.Context
	hangUp    context.CancelFunc
}

// Sessions reads a session as it is stored.
type Sessions func(context.Context, core.SessionID) (core.Session, error)

// Dial connects as the bot. It keeps slots in step with the runners. Call Hold for every
// session that has not ended before Run, which makes the runners let go of all others.
func Dial(ctx context.Context, server Server, slots *host.Slots, sessions Sessions, log *slog.Logger) (*Fleet, error) {
	f := &Fleet{slots: slots, sessions: sessions, log: log, born: time.Now(), peers: map[string]*peer{}, changed: make(chan struct{})}
	f.life, f.end = context.WithCancel(context.Background())
	f.connected, f.hangUp = context.WithCancel(f.life)
	var err error
	if f.link, err = server.connect(botInbox, f.dropped, log); err != nil {
		return nil, err
	}
	err = f.link.claim("ompbot-bot.ping", errors.New("Another ompbot is using this NATS server's runners. Stop it, or give each bot a NATS account of its own."))
	if err == nil {
		err = f.link.prepareStream(ctx)
	}
	if err != nil {
		f.link.conn.Close()
		return nil, err
	}
	return f, nil
}

// Run follows the runners until ctx ends. Their workers carry on.
func (f *Fleet) Run(ctx context.Context) error {
	defer f.running.Wait()
	defer f.link.conn.Close()
	defer f.end()
	reports := make(chan *nats.Msg, 1024)
	if _, err := f.link.conn.ChanSubscribe(subject("*", "status"), reports); err != nil {
		return err
	}
	for ticks := time.Tick(beat); ; {
		select {
		case msg := <-reports:
			var s status
			// A runner can have the server answer to another's subject, but not with that as the reply subject too.
			if err := decoding.Unmarshal(msg.Data, &s); msg.Reply == msg.Subject && (err == nil || s.Protocol != Protocol) {
				f.peer(strings.Split(msg.Subject, ".")[1]).reported(s)
			}
		case <-ticks:
			if len(reports) == 0 { // a stall of our own is not a runner's silence
				f.each(func(p *peer) { p.lapseLocked() })
			}
		case err := <-f.link.broken:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// dropped makes calls wait until their runner, too, has connected again.
func (f *Fleet) dropped() {
	f.each((*peer).doubtLocked)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hangUp()
	f.connected, f.hangUp = context.WithCancel(f.life)
}

func (f *Fleet) connection() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.connected
}

func (f *Fleet) each(do func(*peer)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.peers {
		do(p)
	}
}

func (f *Fleet) peer(name string) *peer {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.peers[name] == nil {
		f.peers[name] = &peer{fleet: f, name: name, heard: f.born, places: map[core.SessionID]*place{}, catalogs: map[string]catalog{}}
	}
	return f.peers[name]
}

func (f *Fleet) announceLocked() {
	close(f.changed)
	f.changed = make(chan struct{})
}

// until waits for a condition, which is tested with the lock held, for at most so long.
func (f *Fleet) until(ctx context.Context, patience time.Duration, met func() bool) bool {
	for timeout := time.After(patience); ; {
		f.mu.Lock()
		done, changed := met(), f.changed
		f.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// Ready says why the bot cannot reach NATS, or returns nil.
func (f *Fleet) Ready(context.Context) error {
	if !f.link.conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// List describes every runner that has reported, or holds a session.
func (f *Fleet) List() (runners []host.Runner) {
	f.each(func(p *peer) {
		if p.name != "" {
			load := f.slots.Load(p.name)
			load.Total = p.status.Slots
			runners = append(runners, host.Runner{Name: p.name, Version: p.status.Version, State: p.stateLocked(), Workspaces: p.status.Workspaces, Load: load})
		}
	})
	slices.SortFunc(runners, func(a, b host.Runner) int { return strings.Compare(a.Name, b.Name) })
	return runners
}

// Runners lists those that take work in a workspace, or in any if it is empty.
func (f *Fleet) Runners(workspace string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.runnersLocked(workspace)
}

func (f *Fleet) runnersLocked(workspace string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.peers)), func(name string) bool {
		p := f.peers[name]
		return p.stateLocked() != ready || workspace != "" && !slices.Contains(p.status.Workspaces, workspace)
	})
}

// choose returns the runner that has the workspace and the most free slots.
func (f *Fleet) choose(ctx context.Context, workspace string) (best *peer, err error) {
	// A bot that has just started has not heard from its runners yet.
	f.until(ctx, time.Until(f.born.Add(silence)), func() bool {
		most := 0
		for _, name := range f.runnersLocked(workspace) {
			p, load := f.peers[name], f.slots.Load(name)
			p.promises = slices.DeleteFunc(p.promises, func(at time.Time) bool { return time.Since(at) > promiseLife })
			// A slot that is really free outranks any promise.
			if room := min(load.Free(), 1)<<20 + load.Free() - load.Waiting - len(p.promises); best == nil || room > most {
				best, most = p, room
			}
		}
		if best != nil && workspace != "" {
			best.promises = append(best.promises, time.Now())
		}
		return best != nil
	})
	if best == nil {
		what := "is connected"
		if workspace != "" {
			what = "has the workspace " + core.Typed(workspace)
		}
		return nil, core.Errorf(core.Unavailable, "No runner that takes work %s. Start one with `ompbot runner`; `ompbot ctl runners` lists them.", what)
	}
	return best, nil
}
