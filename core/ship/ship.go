// Package ship takes a session's changes to a merge or a pull request. It shows them when a
// turn ends, and ties every approval to the version that was shown.
package ship

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"ompbot/core"
	"ompbot/core/session"
)

// Store is the records that it needs beside the live sessions.
type Store interface {
	Commit(ctx context.Context, change core.Change) error
	// Keeping lists the sessions for which KeptWork is true.
	Keeping(ctx context.Context) ([]core.Session, error)
}

// Shipper is safe for concurrent use. It checks neither roles nor scope. Every field but Forge is required.
type Shipper struct {
	Reviews core.Reviews
	// Forge is nil when none is configured.
	Forge     core.Forge
	Sessions  *session.Supervisor
	Board     *session.Board
	Store     Store
	Policy    session.Policy
	Workspace func(name string) core.Workspace
	// Permalink is the web address of a session's thread, or "".
	Permalink func(ctx context.Context, id core.SessionID) string
	Log       *slog.Logger

	// A session has one step under way at a time, and one look; and a conversation one search for overlaps.
	steps, looks, searches core.Locks
	// lags holds recent answers about remotes. See behind.
	lags sync.Map
}

// latest follows a session through its resumes, so that the buttons of an earlier one still work.
func (p *Shipper) latest(ctx context.Context, id core.SessionID) (core.Session, error) {
	s, err := p.Board.Session(ctx, id)
	for err == nil && s.ResumedAs != "" {
		s, err = p.Board.Session(ctx, s.ResumedAs)
	}
	return s, err
}

func (p *Shipper) work(s core.Session) (core.Work, error) {
	ws := p.Workspace(s.Workspace)
	switch {
	case ws.Name == "":
		return core.Work{}, core.Errorf(core.NotFound, "Its workspace %s is no longer in the config.", core.Typed(s.Workspace))
	case !ws.OpenTo(s.Conversation):
		return core.Work{}, core.Errorf(core.Forbidden, "Its workspace %s is no longer open to this conversation. Ask whoever runs ompbot.", core.Typed(s.Workspace))
	case s.Source == "":
		return core.Work{}, core.Errorf(core.NotFound, "`%s` works outside the workspaces, so it has no changes.", s.ID)
	case s.Isolated && s.Worktree == nil:
		return core.Work{}, core.Errorf(core.NotFound, "`%s` has no worktree yet, so it has no changes.", s.ID)
	case s.Isolated && !holdsFiles(s):
		return core.Work{}, errNothing(s)
	}
	return core.Work{Workspace: ws, At: core.Location{Runner: s.Runner, Dir: s.Source, Head: s.Review.Start}, Worktree: s.Worktree}, nil
}

// holdsFiles reports whether a session is live, or has left work behind.
func holdsFiles(s core.Session) bool { return !s.Status.Ended() || s.KeptWork() }

func errNothing(s core.Session) error {
	if s.Shipping.MergedAs != "" {
		return core.Errorf(core.NotFound, "`%s` has no changes left: it was merged into %s as `%s`.", s.ID, core.Typed(s.Shipping.MergedInto), s.Shipping.MergedAs)
	}
	return core.Errorf(core.NotFound, "`%s` has no changes.", s.ID)
}

// changes reads a session's changes, with secrets masked.
func (p *Shipper) changes(ctx context.Context, s core.Session, patch bool) (core.Changes, error) {
	work, err := p.work(s)
	if err != nil {
		return core.Changes{}, err
	}
	changes, err := p.Reviews.Changes(ctx, core.ChangesRequest{Work: work, Patch: patch})
	if err != nil && s.Status.Ended() && s.Shipping.MergedAs != "" && s.Shipping.Changes.Files == 0 {
		return changes, errNothing(s) // its worktree is being removed
	}
	mask := p.Policy.Redactor.Text
	// A minus before each line would hide a removed key's shape, so it is white space meanwhile.
	changes.Patch = []byte(strings.ReplaceAll(mask(strings.ReplaceAll(string(changes.Patch), "\n-", "\n\f")), "\n\f", "\n-"))
	changes.Conflicts, changes.Nested = p.masked(changes.Conflicts), p.masked(changes.Nested)
	for i, file := range changes.List {
		changes.List[i].Path, changes.List[i].Was = mask(file.Path), mask(file.Was)
	}
	return changes, err
}

func (p *Shipper) masked(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = p.Policy.Redactor.Text(text)
	}
	return texts
}

// Diff returns a session's changes with their patch. With post, its thread is shown them too.
func (p *Shipper) Diff(ctx context.Context, id core.SessionID, post bool) (core.Session, core.Changes, error) {
	s, changes, err := p.look(ctx, id, post, "")
	if err == nil && changes.Files == 0 {
		err = errNothing(s)
	}
	return s, changes, err
}

// look reads the changes with their patch, and may post them under some words.
func (p *Shipper) look(ctx context.Context, id core.SessionID, post bool, text string) (s core.Session, changes core.Changes, err error) {
	unlock, err := p.looks.Lock(ctx, string(id))
	if err != nil {
		return s, changes, err
	}
	defer unlock()
	if s, err = p.latest(ctx, id); err != nil {
		return s, changes, err
	}
	if changes, err = p.changes(ctx, s, true); err != nil || !post {
		return s, changes, err
	}
	return s, changes, p.note(ctx, s, changes, p.report(s, changes, text), 0)
}

// note stores a look at the changes, with the report that shows them, if there is one.
func (p *Shipper) note(ctx context.Context, s core.Session, changes core.Changes, report *core.Report, seen core.Time) error {
	var news []core.News
	if report != nil {
		news = append(news, report.About(s.Snapshot))
	}
	var paths []string
	for _, file := range changes.List {
		if paths = append(paths, file.Path); file.Was != "" {
			paths = append(paths, file.Was)
		}
	}
	paths = paths[:min(len(paths), core.MaxFiles)]
	err := p.Sessions.Amend(ctx, s.ID, func(s *core.Session) {
		s.Shipping.Changes, s.Review.Paths, s.Review.From, s.Review.Seen = changes.Tally, paths, changes.From, max(s.Review.Seen, seen)
		if report != nil || changes.Files == 0 {
			s.Review.Shown = changes.Version
		}
	}, news...)
	if err != nil || slices.Equal(paths, s.Review.Paths) {
		return err
	}
	return p.findOverlaps(ctx, s.Conversation)
}

// report shows changes with the ways forward. It is nil when there are none.
func (p *Shipper) report(s core.Session, changes core.Changes, text string) *core.Report {
	if changes.Files == 0 {
		return nil
	}
	report := &core.Report{Notice: core.Notice{Text: text}, Changes: &changes}
	if len(changes.Patch) == 0 {
		report.Offers = []core.Offer{{Label: "Diff", Command: "diff " + string(s.ID)}}
	}
	if !s.Isolated {
		report.Text = sharedCheckout
		return report
	}
	report.Offers = append(report.Offers, p.offers(s, changes)...)
	return report
}

const sharedCheckout = "It is not isolated: it works in the checkout itself, where changes may be anybody's. So there is `diff` only. Start with `--isolate` to check, merge or open a pull request from chat."

// offers are the steps that can be taken with a version of the changes.
func (p *Shipper) offers(s core.Session, changes core.Changes) (offers []core.Offer) {
	ws := p.Workspace(s.Workspace)
	if ws.Check != "" && s.Review.Passed != passed(ws, changes.Version) {
		offers = append(offers, Check.offer(s.ID, changes.Version))
	}
	if len(changes.Conflicts) > 0 {
		offers = append(offers, Conflict.offer(s.ID))
	} else {
		offers = append(offers, Merge.offer(s.ID, changes.Version))
	}
	if p.Forge != nil && ws.Remote != "" {
		offers = append(offers, Propose.offer(s.ID, changes.Version))
	}
	return offers
}

// tell posts a report, and stores a change to the session with it. What has been done is told even if the asker has gone.
func (p *Shipper) tell(ctx context.Context, s core.Session, report core.Report, edit func(*core.Session)) error {
	if edit == nil {
		edit = func(*core.Session) {}
	}
	return p.Sessions.Amend(context.WithoutCancel(ctx), s.ID, edit, report.About(s.Snapshot))
}
