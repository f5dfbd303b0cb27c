package session_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"ompbot/core"
	"ompbot/core/session"
	"ompbot/storage"
)

func TestARecordOutlivesItsFiles(t *testing.T) {
	ctx := t.Context()
	store, err := storage.Open(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	ids := []core.SessionID{"omp_1away", "omp_2away", "omp_3stuck", "omp_4plain", "omp_5resumed"}
	for i, id := range ids {
		ended := core.Session{First: id, Snapshot: core.Snapshot{ID: id, EndedAt: 1, Runner: map[bool]string{true: "away"}[i < 2]}}
		if err := store.Commit(ctx, core.Change{Sessions: []core.Session{ended}}); err != nil {
			t.Fatal(err)
		}
	}
	supervisor := session.New(session.Policy{}, session.Parts{Store: store})
	var tried []core.SessionID
	erase := func(ctx context.Context, runner string, ids []core.SessionID) error {
		switch tried = append(tried, ids...); {
		case runner == "away":
			return core.Errorf(core.Unavailable, "It is away.")
		case ids[0] == "omp_3stuck":
			return errors.New("permission denied")
		}
		return supervisor.Amend(ctx, "omp_5resumed", func(s *core.Session) { s.ResumedAs = "omp_6" }) // meanwhile
	}
	removed, err := supervisor.Expire(ctx, store, erase, 2)
	if removed != 1 || err == nil || !slices.Equal(tried, []core.SessionID{"omp_1away", "omp_3stuck", "omp_4plain"}) {
		t.Errorf("it removed %d, tried %v, and said %v", removed, tried, err)
	}
	for _, id := range ids {
		if _, err := store.Session(ctx, id); (err != nil) != (id == "omp_4plain") {
			t.Errorf("%s: %v", id, err)
		}
	}
}
