package storage_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/core"
	"ompbot/storage"
)

func openAt(t testing.TB, dir string) *storage.Store {
	t.Helper()
	store, err := storage.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestAnyDirectoryNameWorks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a #1? 100%")
	if err := openAt(t, dir).ClaimAll(t.Context(), []string{"key"}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(dir, "ompbot.db-wal")); err != nil || info.Size() == 0 {
		t.Errorf("the write went elsewhere: %v", err)
	}
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	_ = openAt(t, dir).Close()
	db, err := sql.Open("sqlite", filepath.Join(dir, "ompbot.db"))
	if err == nil {
		_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`)
		_ = db.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := storage.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "a newer ompbot wrote it") {
		t.Errorf("got %v", err)
	}
}

func TestAChangeIsStoredWholeOrNotAtAll(t *testing.T) {
	store := openAt(t, t.TempDir())
	news := core.News{Key: "same", Kind: core.NoticeNews}
	err := store.Commit(t.Context(), core.Change{Sessions: []core.Session{{Snapshot: core.Snapshot{ID: "omp_1"}}}, News: []core.News{news, news}})
	if _, lookErr := store.Session(t.Context(), "omp_1"); err == nil || core.CodeOf(lookErr) != core.NotFound {
		t.Errorf("the commit gave %v, and the session %v", err, lookErr)
	}
}
