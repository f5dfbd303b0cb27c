package schedule_test

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"ompbot/core"
	"ompbot/core/schedule"
	"ompbot/core/session"
	"ompbot/storage"
)

func TestADigestCoversItsConversationSinceTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := storage.Open(t.Context(), t.TempDir())
		must(t, err)
		defer store.Close()
		clock := schedule.New(store, session.NewBoard(store), slog.New(slog.DiscardHandler))
		save := func(id core.SessionID, in core.Conversation, status core.Status, outcome core.Outcome, edit func(*core.Session)) {
			time.Sleep(time.Minute)
			s := core.Session{First: id, Snapshot: core.Snapshot{ID: id, Conversation: in, Status: status, LastTurn: outcome, TurnEndedAt: core.Now(), EndedAt: core.Now()}}
			edit(&s)
			spend := core.Spend{Conversation: in, Session: id, Person: core.Person{ID: "U1"}, Model: "m", Tokens: 100, Unpriced: 40, Cost: 0.1}
			must(t, store.Commit(t.Context(), core.Change{Sessions: []core.Session{s}, Spend: []core.Spend{spend}}))
		}
		digest := func() string {
			d, err := clock.Digest(t.Context(), core.Place{Conversation: here})
			must(t, err)
			var text string
			for _, section := range []core.Section{d.Troubled, d.Unmerged, d.Finished} {
				var ids []core.SessionID
				for _, s := range section.Sessions {
					ids = append(ids, s.ID)
				}
				text += fmt.Sprint(ids)
			}
			for _, s := range d.Spend {
				text += fmt.Sprintf(" %d %d $%.2f", s.Tokens, s.Unpriced, s.Cost)
			}
			return text
		}
		asItIs := func(*core.Session) {}
		kept := func(s *core.Session) { s.Worktree = &core.Worktree{Cleanup: &core.Cleanup{Kept: true}} }

		resumedAs := func(next core.SessionID) func(*core.Session) { return func(s *core.Session) { s.ResumedAs = next } }
		carriesOn := func(first core.SessionID) func(*core.Session) {
			return func(s *core.Session) { s.First, s.ResumedFrom, s.TurnStartedAt = first, first, core.Now() }
		}

		save("carried on", here, core.Closed, core.Completed, asItIs)
		save("done", here, core.Closed, core.Completed, carriesOn("carried on"))
		save("carried on", here, core.Closed, core.Completed, resumedAs("done"))
		save("failed", here, core.Failed, "", asItIs)
		save("cut", here, core.Closed, core.Interrupted, kept)
		save("resumed", here, core.Closed, core.Interrupted, resumedAs("again"))
		save("again", here, core.Running, core.Completed, carriesOn("resumed"))
		save("elsewhere", "slack:C2", core.Failed, core.Errored, kept)
		equal(t, digest(), "[cut failed][cut][done] 700 280 $0.70")

		// Unmerged work is named until somebody sees to it.
		equal(t, digest(), "[][cut][]")
		save("again", here, core.Idle, core.Completed, asItIs)
		equal(t, digest(), "[][cut][again] 100 40 $0.10")

		// Reopening a session with no prompt carries nothing on.
		save("first", here, core.Closed, core.Completed, asItIs)
		save("reopened", here, core.Idle, "", func(s *core.Session) { s.First, s.ResumedFrom = "first", "first" })
		save("first", here, core.Closed, core.Completed, resumedAs("reopened"))
		equal(t, digest(), "[][cut][first] 300 120 $0.30")
	})
}
