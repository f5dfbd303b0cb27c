package ship_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ompbot/core"
	"ompbot/core/session"
	"ompbot/core/ship"
	"ompbot/storage"
)

// files stands in for Git. Its version changes when a test says so.
type files struct {
	mu             sync.Mutex
	changes        core.Changes
	duringCheck    func()
	checks, merges int
	message        string
}

func (f *files) Changes(context.Context, core.ChangesRequest) (core.Changes, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes := f.changes
	changes.List = slices.Clone(changes.List)
	return changes, nil
}

func (f *files) Check(context.Context, core.Work) (core.Checked, error) {
	f.checks++
	f.duringCheck()
	return core.Checked{}, nil
}

func (f *files) Merge(_ context.Context, request core.CommitRequest) (core.Shipped, error) {
	f.merges, f.message = f.merges+1, request.Message
	return core.Shipped{Commit: "1234567890"}, nil
}

func (*files) Push(context.Context, core.PushRequest) (core.Shipped, error) {
	return core.Shipped{}, core.Errorf(core.Unavailable, "There is no remote here.")
}

func (*files) Behind(context.Context, core.BehindRequest) (core.Behind, error) {
	return core.Behind{}, nil
}

// desk is a Shipper over ended sessions, in a real store.
type desk struct {
	*testing.T
	*ship.Shipper
	*files
	store *storage.Store
	ws    core.Workspace
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	store, err := storage.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	d := &desk{T: t, store: store, ws: core.Workspace{Name: "app"}, files: &files{duringCheck: func() {}, changes: core.Changes{
		Tally: core.Tally{Files: 1}, Version: "v1", Base: "main", List: []core.FileChange{{Path: "a"}},
	}}}
	board, log := session.NewBoard(store), slog.New(slog.DiscardHandler)
	d.Shipper = &ship.Shipper{
		Reviews: d.files, Board: board, Store: store, Sessions: session.New(session.Policy{}, session.Parts{Store: store, Board: board, Log: log}),
		Policy: session.Policy{Required: 1, ApprovalTimeout: time.Hour}, Workspace: func(string) core.Workspace { return d.ws }, Log: log,
	}
	d.add("omp_1", func(*core.Session) {})
	return d
}

// add stores a session that has left its worktree.
func (d *desk) add(id core.SessionID, edit func(*core.Session)) {
	s := core.Session{First: id, Source: "/app", Isolated: true, Snapshot: core.Snapshot{
		ID: id, Conversation: "web:local", Workspace: "app", Status: core.Closed, EndedAt: 1, Requester: person("U0"),
		Worktree: &core.Worktree{Branch: "work", Cleanup: &core.Cleanup{Kept: true}},
	}}
	edit(&s)
	if err := d.store.Commit(d.Context(), core.Change{Sessions: []core.Session{s}}); err != nil {
		d.Fatal(err)
	}
}

func person(id string) core.Person { return core.Person{ID: core.UserID(id), Name: id} }

// orders gives an order, whose outcome or refusal must hold want.
func (d *desk) orders(who string, step ship.Step, version, want string) {
	d.Helper()
	outcome, err := d.Approve(d.Context(), ship.Order{Step: step, Session: "omp_1", Version: version, By: person(who)})
	if err != nil {
		outcome.Text = err.Error()
	}
	if !strings.Contains(outcome.Text, want) {
		d.Errorf("%s's %s gave %q, want %q", who, step, outcome.Text, want)
	}
}

func TestWhatWasNeverShownIsNotMerged(t *testing.T) {
	d := newDesk(t)
	if _, _, err := d.Diff(t.Context(), "omp_1", false); err != nil {
		t.Fatal(err)
	}
	d.orders("U1", ship.Merge, "", "Nobody has been shown")
	d.changes.Version = "v2"
	d.orders("U1", ship.Merge, "", "not the ones that were shown")
	d.orders("U1", ship.Merge, "", "Merged into `main` as `1234567`")
	if d.merges != 1 {
		t.Errorf("it merged %d times", d.merges)
	}
}

func TestApprovalsCountForOneStepAndVersionAndForAWhile(t *testing.T) {
	d := newDesk(t)
	d.Policy.Required, d.ws.Check = 2, "make test"
	d.add("omp_1", func(s *core.Session) {
		s.Review.Ballots = []core.Ballot{{Step: "merge", Version: "v1", By: person("U9"), At: core.Now().Add(-2 * time.Hour)}}
	})
	d.orders("U1", ship.Merge, "v1", "1 of the 2")
	d.orders("U2", ship.Check, "v1", "1 of the 2")
	d.changes.Version = "v2"
	d.orders("U2", ship.Merge, "v2", "1 of the 2")
	if d.checks+d.merges > 0 {
		t.Fatal("something ran unapproved")
	}
	d.orders("U3", ship.Merge, "v2", "approved by U2 and U3")
}

func TestAResumeKeepsItsRequester(t *testing.T) {
	d := newDesk(t)
	d.Policy.ExcludeRequester = true
	d.add("omp_1", func(s *core.Session) { s.ResumedAs = "omp_2" })
	d.add("omp_2", func(s *core.Session) { s.First, s.Requester = "omp_1", person("U1") })
	d.orders("U0", ship.Merge, "v1", "somebody else must approve")
	d.orders("U1", ship.Merge, "v1", "somebody else must approve")
	if d.orders("U2", ship.Merge, "v1", "Merged"); !strings.HasSuffix(d.message, "Requested-by: U0\nApproved-by: U2\nSession: omp_2") {
		t.Errorf("the commit says %q", d.message)
	}
}

func TestAPassCountsForItsFilesAndItsCommand(t *testing.T) {
	d := newDesk(t)
	d.ws.Check, d.duringCheck = "make generate", func() { d.changes.Version = "v2" }
	d.orders("U1", ship.Merge, "v1", "files changed while it ran")
	d.orders("U1", ship.Check, "v2", "passed")
	d.ws.Check = "make test"
	if d.orders("U1", ship.Merge, "v2", "Merged"); d.checks != 3 || d.merges != 1 {
		t.Errorf("it ran %d checks and %d merges", d.checks, d.merges)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	d := newDesk(t)
	d.orders("U1", ship.Check, "v1", "no `check` command")
	d.orders("U1", ship.Propose, "v1", "no `remote`")
	d.ws.Remote = "https://hub.example/acme/app"
	d.orders("U1", ship.Propose, "v1", "need `github.token`")
	for obstacle, want := range map[ship.Obstacle]string{ship.Failure: "no failed check", ship.Conflict: "no conflict"} {
		if err := d.Fix(t.Context(), "omp_1", obstacle, person("U1"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	d.changes = core.Changes{}
	d.orders("U1", ship.Merge, "v1", "has no changes")
	d.ws = core.Workspace{}
	d.orders("U1", ship.Merge, "v1", "no longer in the config")
}

func TestARemovedKeyIsMasked(t *testing.T) {
	d := newDesk(t)
	line := "\n-" + strings.Repeat("A", 64)
	d.changes.Patch = []byte("--- a/key\n------BEGIN PRIVATE KEY-----" + line + line + "\n-last\n")
	if _, changes, err := d.Diff(t.Context(), "omp_1", false); err != nil || string(changes.Patch) != "--- a/key\n------BEGIN PRIVATE KEY----- [masked]\n-last\n" {
		t.Errorf("got %q, %v", changes.Patch, err)
	}
}

// Each of these turns ended while the bot was not looking, as before a restart.
func TestOnlyATurnsOwnChangesArePosted(t *testing.T) {
	d := newDesk(t)
	d.changes.Written = 5000
	turns := map[core.SessionID]func(*core.Session){
		"omp_own":     func(*core.Session) {},
		"omp_shown":   func(s *core.Session) { s.Review.Shown = "v1" },
		"omp_shared":  func(s *core.Session) { s.Isolated, s.TurnStartedAt = false, 4000 },
		"omp_earlier": func(s *core.Session) { s.Isolated, s.TurnStartedAt = false, 6000 },
	}
	for id, edit := range turns {
		d.add(id, func(s *core.Session) {
			s.Conversation, s.LastTurn, s.TurnEndedAt, s.RecentTools = core.Conversation(id), core.Completed, 7000, []core.Tool{{EndedAt: 6500}}
			edit(s)
		})
	}
	feed, stop := d.Board.Follow()
	defer stop()
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { _ = d.Shipper.Run(ctx) })
	for len(turns) > 0 {
		<-feed.Changed
		for _, id := range feed.Take() {
			delete(turns, id)
		}
	}
	cancel()
	running.Wait()
	told, _ := d.store.Waiting(t.Context())
	if slices.Sort(told); !slices.Equal(told, []core.Conversation{"omp_own", "omp_shared"}) {
		t.Errorf("it told %v", told)
	}
}
