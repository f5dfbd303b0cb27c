package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"ompbot/core"
)

// Board holds the latest state of every session. Reading it never waits for a session.
type Board struct {
	store Store

	mu    sync.RWMutex
	live  map[core.SessionID]core.Session
	feeds map[*Feed]struct{}
}

// NewBoard returns a Board that finds ended sessions in the store.
func NewBoard(store Store) *Board {
	return &Board{store: store, live: map[core.SessionID]core.Session{}, feeds: map[*Feed]struct{}{}}
}

// Session returns one session, or refuses with NotFound.
func (b *Board) Session(ctx context.Context, id core.SessionID) (core.Session, error) {
	b.mu.RLock()
	found, ok := b.live[id]
	b.mu.RUnlock()
	if ok {
		return found, nil
	}
	return b.store.Session(ctx, id)
}

// Snapshots returns several sessions, in the order of their ids.
func (b *Board) Snapshots(ctx context.Context, ids []core.SessionID) ([]core.Snapshot, error) {
	snapshots := make([]core.Snapshot, len(ids))
	for i, id := range ids {
		found, err := b.Session(ctx, id)
		if err != nil {
			return nil, err
		}
		snapshots[i] = found.Snapshot
	}
	return snapshots, nil
}

// Live returns a conversation's sessions that have not ended, newest first.
// The empty conversation stands for all of them.
func (b *Board) Live(in core.Conversation) []core.Session {
	var found []core.Session
	b.mu.RLock()
	for _, s := range b.live {
		if in == "" || s.Conversation == in {
			found = append(found, s)
		}
	}
	b.mu.RUnlock()
	slices.SortFunc(found, func(a, b core.Session) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found
}

// publish is called for an ended session only once the store has it.
func (b *Board) publish(s core.Session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live[s.ID] = s
	if s.Status.Ended() {
		delete(b.live, s.ID)
	}
	for feed := range b.feeds {
		feed.mark(s.ID)
	}
}

// Feed says which sessions have changed. It never holds a session back: changes
// that its reader has not taken yet fold into one.
type Feed struct {
	// Changed has a value when Take has something to return.
	Changed chan struct{}

	only  []core.SessionID
	mu    sync.Mutex
	dirty map[core.SessionID]struct{}
}

// Follow opens a feed of some sessions, or of all if none is named. Call stop to close it.
func (b *Board) Follow(only ...core.SessionID) (feed *Feed, stop func()) {
	feed = &Feed{Changed: make(chan struct{}, 1), only: only, dirty: map[core.SessionID]struct{}{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.feeds[feed] = struct{}{}
	return feed, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.feeds, feed)
	}
}

func (f *Feed) mark(id core.SessionID) {
	if len(f.only) > 0 && !slices.Contains(f.only, id) {
		return
	}
	f.mu.Lock()
	f.dirty[id] = struct{}{}
	f.mu.Unlock()
	select {
	case f.Changed <- struct{}{}:
	default:
	}
}

// Take returns the sessions that changed since the last call.
func (f *Feed) Take() []core.SessionID {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids := slices.Collect(maps.Keys(f.dirty))
	clear(f.dirty)
	return ids
}

// progressGap is the least time between two reports of a wait's progress.
const progressGap = 300 * time.Millisecond

// Wait blocks until the watch settles or its deadline passes, and returns the sessions as they
// then are. It reports them to progress on the way, and always once at the end.
func (b *Board) Wait(ctx context.Context, watch core.Watch, progress func([]core.Snapshot)) ([]core.Snapshot, error) {
	feed, stop := b.Follow(watch.Sessions...)
	defer stop()
	var timeout, due <-chan time.Time
	if watch.Deadline != 0 {
		timeout = time.After(time.Until(watch.Deadline.Std()))
	}
	for report, late := true, false; ; {
		snapshots, err := b.Snapshots(ctx, watch.Sessions)
		if err != nil {
			return nil, err
		}
		done := late || watch.Settled(snapshots)
		if report || done {
			progress(snapshots)
			report, due = false, nil
		}
		if done {
			return snapshots, nil
		}
		select {
		case <-feed.Changed:
			if due == nil {
				due = time.After(progressGap)
			}
		case <-due:
			report = true
		case <-timeout:
			late = true
		case <-ctx.Done():
			return snapshots, ctx.Err()
		}
	}
}
