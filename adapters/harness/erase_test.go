package harness_test

import (
	"os"
	"path/filepath"
	"testing"

	"ompbot/adapters/harness"
	"ompbot/core"
)

func TestEraseTakesOnlyTheNamedSessions(t *testing.T) {
	dir := t.TempDir()
	stays := map[string]bool{"own/omp_1/x": false, "engines/codex/omp_2/state": false, "own/omp_3": true, "engines/codex/omp_3": true, "worktrees/omp_1": true}
	for path := range stays {
		if err := os.MkdirAll(filepath.Join(dir, path), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := harness.Erase(dir, filepath.Join(dir, "own"), []core.SessionID{"omp_1", "omp_2", "omp_gone"}); err != nil {
		t.Error(err)
	}
	for _, id := range []core.SessionID{"", ".", "omp_1/../../worktrees"} {
		if harness.Erase(dir, filepath.Join(dir, "own"), []core.SessionID{id}) == nil {
			t.Errorf("%q was taken for an id", id)
		}
	}
	for path, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, path)); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
