package storage_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"ompbot/bot"
	"ompbot/bot/courier"
	"ompbot/core"
	"ompbot/core/budget"
	"ompbot/core/session"
	"ompbot/storage"
)

const day = 24 * time.Hour

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func marks(t *testing.T, store *storage.Store) (keys []string) {
	t.Helper()
	all, err := store.Marks(t.Context())
	must(t, err)
	for _, mark := range all {
		keys = append(keys, mark.Key)
	}
	slices.Sort(keys)
	return keys
}

func TestPruneDropsOnlyWhatHasHadItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // it is the first of January, 2000
		ctx, store := t.Context(), openAt(t, t.TempDir())
		fill := func(name string) {
			refused, waiting := core.News{Key: name + " refused", Kind: core.NoticeNews}, core.News{Key: name + " waiting", Kind: core.NoticeNews}
			must(t, store.ClaimAll(ctx, []string{name}), store.KeepDraft(ctx, name, bot.Draft{}),
				store.Commit(ctx, core.Change{News: []core.News{refused, waiting}, Audit: []core.AuditEntry{{At: core.Now()}}}),
				store.SaveLetter(ctx, courier.Letter{News: refused, Stage: courier.Refused}))
		}
		fill("old")
		<-time.After(7 * day)
		fill("new")
		for _, key := range []string{"1999-12/bot", "2000-01-01/bot", "2000-01-16/bot", "2000-01/bot", "session/omp_1"} {
			must(t, store.SaveMark(ctx, budget.Mark{Key: key}))
		}
		<-time.After(13 * day)
		must(t, store.Prune(ctx))

		forgotten, err := store.Unclaimed(ctx, []string{"old", "new"})
		_, oldDraft := store.TakeDraft(ctx, "old")
		_, newDraft := store.TakeDraft(ctx, "new")
		_, newRefused := store.Letter(ctx, "new refused")
		refused, _ := store.Refused(ctx)
		waiting, _ := store.Backlog(ctx)
		audit, _, _ := store.Audit(ctx, "", 0, 10, 1<<20)
		must(t, err, newDraft, newRefused)
		if !slices.Equal(forgotten, []string{"old"}) || oldDraft == nil || refused != 1 || waiting != 2 || len(audit) != 2 {
			t.Errorf("forgotten keys %q, the old draft %v, %d refused, %d waiting, %d audit entries", forgotten, oldDraft, refused, waiting, len(audit))
		}
		if got := marks(t, store); !slices.Equal(got, []string{"2000-01-16/bot", "2000-01/bot", "session/omp_1"}) {
			t.Errorf("the marks are %q", got)
		}
	})
}

func TestALineageExpiresWholeAndOnlyWhenNothingHangsOnIt(t *testing.T) {
	ctx, store := t.Context(), openAt(t, t.TempDir())
	const old, cutoff, recent = 100, 200, 300
	var change core.Change
	add := func(id, first core.SessionID, ended core.Time) *core.Session {
		change.Sessions = append(change.Sessions, core.Session{
			First: first, Snapshot: core.Snapshot{ID: id, Runner: "east", CreatedAt: core.Time(len(change.Sessions)), EndedAt: ended},
		})
		return &change.Sessions[len(change.Sessions)-1]
	}
	add("omp_old", "omp_old", old)
	add("omp_again", "omp_old", old)
	for id, ended := range map[core.SessionID]core.Time{"omp_live": 0, "omp_recent": recent, "omp_unmerged": old, "omp_untold": old} {
		add(id+"first", id+"first", old)
		if s := add(id, id+"first", ended); id == "omp_unmerged" {
			s.Worktree = &core.Worktree{Cleanup: &core.Cleanup{Kept: true}}
		}
	}
	card := core.News{Key: "omp_old", Kind: core.CardNews, Session: "omp_old"}
	change.News = []core.News{card, {Key: "answer", Kind: core.NoticeNews, Session: "omp_untold"}}
	change.Prompt, change.Approvals = "private", []core.Approval{{ID: "ask", Session: "omp_again"}}
	change.Audit, change.Spend = []core.AuditEntry{{Subject: "omp_old"}}, []core.Spend{{Session: "omp_old", Day: "2000-01-01", Cost: 1}}
	must(t, store.Commit(ctx, change), store.SaveLetter(ctx, courier.Letter{News: card, Stage: courier.Done}),
		store.SaveMark(ctx, budget.Mark{Key: "session/omp_old"}), store.SaveMark(ctx, budget.Mark{Key: "session/omp_livefirst"}))

	expired, err := store.Expired(ctx, cutoff)
	if diff := cmp.Diff([]session.Lineage{{Runner: "east", Sessions: []core.SessionID{"omp_old", "omp_again"}}}, expired); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	must(t, store.Remove(ctx, expired[0].Sessions))
	_, sessionErr := store.Session(ctx, "omp_again")
	_, approvalErr := store.Approval(ctx, "ask")
	_, cardErr := store.Letter(ctx, "omp_old")
	if prompt, _, _ := store.Texts(ctx, "omp_old"); prompt != "" || sessionErr == nil || approvalErr == nil || cardErr == nil {
		t.Errorf("something is left: %q, %v, %v, %v", prompt, sessionErr, approvalErr, cardErr)
	}
	audit, _, _ := store.Audit(ctx, "", 0, 10, 1<<20)
	ledger, _ := store.Ledger(ctx, "", "", 10)
	if got := marks(t, store); len(audit) != 1 || len(ledger) != 1 || !slices.Equal(got, []string{"session/omp_livefirst"}) {
		t.Errorf("%d audit entries, %d in the ledger, and the marks %q", len(audit), len(ledger), got)
	}
}
