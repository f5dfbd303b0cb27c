package budget_test

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"ompbot/core"
	"ompbot/core/budget"
	"ompbot/storage"
)

func session(in core.Conversation, who core.UserID, cost float64) core.Session {
	return core.Session{First: "omp_first", Snapshot: core.Snapshot{Conversation: in, Requester: core.Person{ID: who, Name: string(who)}, Usage: core.Usage{Cost: cost}}}
}

func TestEachCapCoversItsOwnScopeAndPeriod(t *testing.T) {
	day, month := budget.Periods{Daily: 1}, budget.Periods{Monthly: 1}
	// Whether each is refused after U1 has spent $1 in C1: U1 in C2, U2 in C1, U2 in C2, and U1 in C1 the next day and the next month.
	for caps, want := range map[budget.Caps]string{
		{Bot: day}: "xxx..", {Bot: month}: "xxxx.", {Person: day}: "x....", {Person: month}: "x..x.",
		{Conversation: day}: ".x...", {Conversation: month}: ".x.x.", {Session: 1}: "...xx", {}: ".....",
	} {
		synctest.Test(t, func(t *testing.T) {
			keeper := budget.New(caps, time.UTC, nil, slog.Default())
			spender := session("slack:C1", "U1", 1)
			keeper.Charge(spender, core.Spend{Conversation: "slack:C1", Person: spender.Requester, Day: keeper.Day(core.Now()), Cost: 1})
			got := ""
			try := func(s core.Session) { got += map[bool]string{true: ".", false: "x"}[keeper.Admit(s) == nil] }
			try(session("slack:C2", "U1", 0))
			try(session("slack:C1", "U2", 0))
			try(session("slack:C2", "U2", 0))
			<-time.After(24 * time.Hour)
			try(spender)
			<-time.After(31 * 24 * time.Hour)
			try(spender)
			if got != want {
				t.Errorf("%+v: got %s, want %s", caps, got, want)
			}
		})
	}
}

func TestAnExtensionIsMadeOnceAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := storage.Open(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		load := func() *budget.Keeper {
			keeper := budget.New(budget.Caps{Bot: budget.Periods{Daily: 1}}, time.UTC, store, slog.Default())
			if err := keeper.Load(t.Context()); err != nil {
				t.Fatal(err)
			}
			return keeper
		}
		if err := store.Commit(t.Context(), core.Change{Spend: []core.Spend{{Day: load().Day(core.Now()), Cost: 1.25}}}); err != nil {
			t.Fatal(err)
		}
		keeper, s := load(), session("slack:C1", "U1", 0)
		refusal := keeper.Admit(s)
		if refusal == nil || !strings.Contains(refusal.Error(), "$1.25 of $1.00") {
			t.Fatalf("got %v", refusal)
		}
		key := regexp.MustCompile("extend (.*)`").FindStringSubmatch(refusal.Error())[1]
		raised, err := keeper.Extend(t.Context(), key)
		_, again := keeper.Extend(t.Context(), key)
		if raised != 2 || err != nil || core.CodeOf(again) != core.Conflict || load().Admit(s) != nil {
			t.Errorf("it was raised to %v (%v), and then again: %v", raised, err, again)
		}
	})
}

func TestAnExtensionLeavesRoomAfterAnOvershoot(t *testing.T) {
	store, err := storage.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	keeper, s := budget.New(budget.Caps{Session: 1}, time.UTC, store, slog.Default()), session("slack:C1", "U1", 6.5)
	refusal := keeper.Admit(s)
	raised, err := keeper.Extend(t.Context(), "session/omp_first")
	_, again := keeper.Extend(t.Context(), "session/omp_first")
	_, unknown := keeper.Extend(t.Context(), "1999-01/bot")
	if refusal == nil || raised != 7 || err != nil || keeper.Admit(s) != nil || core.CodeOf(again) != core.Conflict || core.CodeOf(unknown) != core.NotFound {
		t.Errorf("after %v it was raised to %v (%v); again: %v; an old one: %v", refusal, raised, err, again, unknown)
	}
}
