package storage_test

import (
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ompbot/bot"
	"ompbot/core"
)

const recipe = "go test ./e2e -run TestEveryTableFills -fixture"

// unpack returns a data directory that holds a fixture.
func unpack(t *testing.T, fixture string) string {
	t.Helper()
	file, err := os.Open(fixture)
	if err != nil {
		t.Fatalf("%v; make it with: %s", err, recipe)
	}
	defer file.Close()
	packed, err := gzip.NewReader(file)
	must(t, err)
	data, err := io.ReadAll(packed)
	dir := t.TempDir()
	must(t, err, os.WriteFile(filepath.Join(dir, "ompbot.db"), data, 0o600))
	return dir
}

// ask returns the one column of a query on a data directory's database.
func ask(t *testing.T, dir, query string) (values []string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(dir, "ompbot.db"))
	must(t, err)
	defer db.Close()
	rows, err := db.Query(query)
	must(t, err)
	for rows.Next() {
		values = append(values, "")
		must(t, rows.Scan(&values[len(values)-1]))
	}
	must(t, rows.Err())
	return values
}

// decodes fails for a record with a field that this version would drop.
func decodes[T any](t *testing.T, dir, table string) {
	t.Helper()
	for _, body := range ask(t, dir, `SELECT body FROM `+table) {
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(new(T)); err != nil {
			t.Errorf("%s: %v in %s", table, err, body)
		}
	}
}

func TestEveryVersionsDatabaseOpensWhole(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/format-*.db.gz")
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			ctx, before, dir := t.Context(), unpack(t, fixture), unpack(t, fixture)
			store := openAt(t, dir)
			for _, table := range ask(t, before, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence')`) {
				count := `SELECT count(*) FROM ` + table
				if had, has := ask(t, before, count)[0], ask(t, dir, count)[0]; had != has || had == "0" {
					t.Errorf("%s had %s rows, and has %s", table, had, has)
				}
			}
			if faults := ask(t, dir, `SELECT * FROM pragma_integrity_check UNION ALL SELECT "table" FROM pragma_foreign_key_check`); fmt.Sprint(faults) != "[ok]" {
				t.Errorf("SQLite finds %q", faults)
			}
			decodes[core.Session](t, dir, "sessions")
			decodes[core.Approval](t, dir, "approvals")
			decodes[core.Grant](t, dir, "grants")
			decodes[core.AuditEntry](t, dir, "audit")
			decodes[core.News](t, dir, "outbox")
			decodes[core.Schedule](t, dir, "schedules")
			decodes[bot.Draft](t, dir, "drafts")
			decodes[bot.Receipt](t, dir, "receipts")

			kept, err := store.Keeping(ctx)
			if must(t, err); len(kept) != 1 {
				t.Fatalf("%d sessions hold work", len(kept))
			}
			prompt, _, textsErr := store.Texts(ctx, kept[0].ID)
			card, cardErr := store.Letter(ctx, string(kept[0].ID))
			inThread, _, threadErr := store.SessionIn(ctx, core.Place{Conversation: kept[0].Conversation, Thread: card.Message})
			live, liveErr := store.Unfinished(ctx)
			ledger, ledgerErr := store.Ledger(ctx, "", "", 10)
			must(t, textsErr, cardErr, threadErr, liveErr, ledgerErr)
			if !strings.HasPrefix(prompt, "Work on") || inThread != kept[0].ID || len(live) != 2 || len(ledger) != 2 || ledger[0].Cost+ledger[1].Cost != 1.25 {
				t.Errorf("the prompt is %q, its thread leads to %q, %d sessions are live, and the ledger is %+v", prompt, inThread, len(live), ledger)
			}
		})
	}
}

func TestThisVersionHasAFixture(t *testing.T) {
	dir := t.TempDir()
	openAt(t, dir)
	fixture := unpack(t, "testdata/format-"+ask(t, dir, `SELECT max(version_id) FROM goose_db_version`)[0]+".db.gz")
	const schema = `SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name`
	if diff := cmp.Diff(ask(t, fixture, schema), ask(t, dir, schema)); diff != "" {
		t.Errorf("A migration was edited. If it has been released, add a new one instead. Then run: %s\n%s", recipe, diff)
	}
}
