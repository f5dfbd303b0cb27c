package ship

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"ompbot/core"
)

const (
	// pause lets a turn's answer, or a start's first call to the model, go ahead of Git's work.
	pause = 100 * time.Millisecond
	// maxSurveys is how many sessions are looked at side by side.
	maxSurveys = 4
	// lagLife is how long an answer about a remote is used again.
	lagLife = time.Minute
	// maxOverlaps and maxNamed bound the sessions, and the files of each, that a card names.
	maxOverlaps, maxNamed = 3, 3
	// clockSlack allows for a file system that dates a file a little early.
	clockSlack = 20 * time.Millisecond
)

// Run follows the board until ctx ends. No session ever waits for it, and what it had
// not done by then is done by the next run.
func (p *Shipper) Run(ctx context.Context) error {
	feed, stop := p.Board.Follow()
	defer stop()
	holders, err := p.holders(ctx, "")
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("list the sessions that have changes: %w", err)
	}
	w := &watcher{Shipper: p, slots: semaphore.NewWeighted(maxSurveys), measured: map[core.SessionID]core.Time{}}
	defer w.errands.Wait()
	for changed := holders; core.Sleep(ctx, pause); {
		for _, s := range changed {
			w.consider(ctx, s)
		}
		select {
		case <-feed.Changed:
		case <-ctx.Done():
			return nil
		}
		changed = nil
		for _, id := range feed.Take() {
			if s, err := p.Board.Session(ctx, id); err == nil {
				changed = append(changed, s)
			}
		}
	}
	return nil
}

type watcher struct {
	*Shipper
	errands sync.WaitGroup
	slots   *semaphore.Weighted
	// measured holds, for each live session, the end of the turn after which its remote was last asked.
	measured map[core.SessionID]core.Time
}

func (w *watcher) consider(ctx context.Context, s core.Session) {
	errand := func(what string, do func() error) {
		w.errands.Go(func() {
			if err := do(); err != nil && ctx.Err() == nil && core.CodeOf(err) != core.NotFound {
				w.Log.Warn(what, "session", s.ID, "error", err)
			}
		})
	}
	if unseen(s) {
		errand("look at a turn's changes", func() error { return w.survey(ctx, s.ID) })
	}
	if !holdsFiles(s) && len(s.Shipping.Overlaps) > 0 {
		errand("compare sessions' changes", func() error {
			return cmp.Or(w.Sessions.Amend(ctx, s.ID, func(s *core.Session) { s.Shipping.Overlaps = nil }), w.findOverlaps(ctx, s.Conversation))
		})
	}
	switch at, known := w.measured[s.ID]; {
	case s.Status.Ended():
		delete(w.measured, s.ID)
	case (s.Status == core.Running || s.Status == core.Idle) && (!known || at != s.Review.Seen):
		w.measured[s.ID] = s.Review.Seen
		errand("compare a base with its remote", func() error { return w.measure(ctx, s) })
	}
}

// unseen reports whether a turn has ended that may have changed files, and has not been looked at.
func unseen(s core.Session) bool {
	used := len(s.RecentTools) > 0 && s.RecentTools[len(s.RecentTools)-1].EndedAt > s.Review.Seen
	return s.Status.Settled() && s.ResumedAs == "" && s.TurnEndedAt > s.Review.Seen && (used || s.LastTurn != core.Completed)
}

// survey ends a turn that changed files with their list.
func (w *watcher) survey(ctx context.Context, id core.SessionID) error {
	unlock, err := w.looks.Lock(ctx, string(id))
	if err != nil {
		return err
	}
	defer unlock()
	if err := w.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.slots.Release(1)
	s, err := w.Board.Session(ctx, id)
	if err != nil || !unseen(s) {
		return err
	}
	changes, err := w.changes(ctx, s, false)
	var report *core.Report
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case core.CodeOf(err) == core.NotFound && !holdsFiles(s):
		return nil
	case err != nil && core.CodeOf(err) != core.NotFound && s.Isolated:
		failed := core.Report{Notice: core.Notice{Text: "⚠️ Its changes could not be listed. " + w.Policy.Redactor.Text(err.Error())}}
		return w.tell(ctx, s, failed, func(now *core.Session) { now.Review.Seen = s.TurnEndedAt })
	case err != nil, !s.Isolated && changes.Files > 0 && (s.TurnStartedAt == 0 || changes.Written.Add(clockSlack) < s.TurnStartedAt):
		// There is nothing to compare, or the changes are somebody else's or an earlier turn's.
		return cmp.Or(w.Sessions.Amend(ctx, id, func(now *core.Session) { now.Review.Seen = s.TurnEndedAt }), err)
	case changes.Version != s.Review.Shown:
		report = w.report(s, changes, "")
	}
	return w.note(ctx, s, changes, report, s.TurnEndedAt)
}

// measure has a session's card say how far its base is behind the remote.
func (p *Shipper) measure(ctx context.Context, s core.Session) error {
	work, err := p.work(s)
	if err != nil {
		return err
	}
	request := core.BehindRequest{Work: work}
	if p.Forge != nil {
		token, _ := p.Forge.Token(work.Workspace.Remote) // another host's repository may be public
		request.Token = token.Reveal()
	}
	// Sessions with one base share one question, for a while.
	key := fmt.Sprint(s.Runner, "\x00", s.Workspace, "\x00", cmp.Or(s.Review.From, s.Review.Start))
	ask, shared := p.lags.LoadOrStore(key, sync.OnceValues(func() (core.Behind, error) { return p.Reviews.Behind(ctx, request) }))
	behind, err := ask.(func() (core.Behind, error))()
	if !shared {
		time.AfterFunc(lagLife, func() { p.lags.Delete(key) })
	}
	if behind.Commits == 0 {
		behind = core.Behind{}
	}
	if err != nil || behind == s.Shipping.Behind {
		return err
	}
	return p.Sessions.Amend(ctx, s.ID, func(s *core.Session) { s.Shipping.Behind = behind })
}

// holders lists a conversation's live and kept sessions. The empty conversation stands for all.
func (p *Shipper) holders(ctx context.Context, in core.Conversation) ([]core.Session, error) {
	holders := p.Board.Live(in)
	kept, err := p.Store.Keeping(ctx)
	for _, s := range kept {
		if (in == "" || s.Conversation == in) && !slices.ContainsFunc(holders, func(live core.Session) bool { return live.ID == s.ID }) {
			holders = append(holders, s)
		}
	}
	return holders, err
}

// findOverlaps has the cards of a conversation say which of its sessions change the same files.
func (p *Shipper) findOverlaps(ctx context.Context, in core.Conversation) error {
	unlock, err := p.searches.Lock(ctx, string(in))
	if err != nil {
		return err
	}
	defer unlock()
	holders, err := p.holders(ctx, in)
	if err != nil {
		return err
	}
	slices.SortFunc(holders, func(a, b core.Session) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	for _, s := range holders {
		if found := overlaps(s, holders); !reflect.DeepEqual(found, s.Shipping.Overlaps) {
			err = cmp.Or(err, p.Sessions.Amend(ctx, s.ID, func(s *core.Session) { s.Shipping.Overlaps = found }))
		}
	}
	return err
}

func overlaps(s core.Session, others []core.Session) (found []core.Overlap) {
	own := map[string]bool{}
	for _, path := range s.Review.Paths {
		own[path] = true
	}
	for _, other := range others {
		// Two that share a checkout, or a session and its resume, see the very same files.
		if other.Workspace != s.Workspace || other.First == s.First || !other.Isolated && !s.Isolated || len(own) == 0 || len(found) == maxOverlaps {
			continue
		}
		if both := slices.DeleteFunc(slices.Clone(other.Review.Paths), func(path string) bool { return !own[path] }); len(both) > 0 {
			found = append(found, core.Overlap{Session: other.ID, Files: len(both), First: both[:min(len(both), maxNamed)]})
		}
	}
	return found
}

// warnOthers tells the conversation's other threads when a merge has left their work in conflict.
func (p *Shipper) warnOthers(ctx context.Context, merged core.Session) error {
	holders, err := p.holders(ctx, merged.Conversation)
	for _, s := range holders {
		if !s.Isolated || len(overlaps(s, []core.Session{merged})) == 0 {
			continue
		}
		changes, lookErr := p.changes(ctx, s, false)
		if err = cmp.Or(err, lookErr); len(changes.Conflicts) > 0 {
			text := fmt.Sprintf("⚠️ `%s` was merged into %s, and this work now conflicts with it in:", merged.ID, core.Typed(changes.Base))
			err = cmp.Or(err, p.tell(ctx, s, conflicted(s, text, changes.Conflicts), nil))
		}
	}
	return err
}
