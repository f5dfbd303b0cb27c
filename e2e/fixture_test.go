package e2e

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

var fixture = flag.Bool("fixture", false, "save the database that TestEveryTableFills makes, in storage/testdata")

// TestEveryTableFills is the recipe for the databases that later versions must open.
func TestEveryTableFills(t *testing.T) {
	t.Parallel()
	slow := filepath.Join(t.TempDir(), "slow")
	rig.NewRepo(t, slow)
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, Web: true, StandIn: true, App: "isolate: true", Config: "budgets: {daily: 1.5}",
		Workspaces: fmt.Sprintf(`slow: {path: %q, isolate: true, setup: "while test -e README.md; do sleep 0.1; done"}`, slow),
	})
	c := bot.Channel(t, "slack")
	c.Ask("Scheduled as", "digest add", "when", "0 9 29 2 *")
	c.Do("digest now")
	c.Sees("Digest")

	kept := c.Start("cwd", "app")
	kept.Posted("Echo")
	kept.Reply("run once")
	kept.By(rig.Admin).Click(kept.Asks("run once"), "Always allow run")
	kept.Posted("ran.log")
	kept.Close()

	asking := bot.Channel(t, "slack").Start("cwd", "app")
	asking.Posted("Echo")
	asking.Reply("run later")
	asking.Asks("run later")
	asking.Posted("Most of ompbot's daily budget is used")
	bot.Channel(t, "web").Ask("slow", "start", "prompt", "Which workspace?")
	c.Start("cwd", "slow")
	bot.Stop(os.Kill)

	data, format := anonymous(t, filepath.Join(bot.DataDir, "ompbot.db"), filepath.Dir(filepath.Dir(slow)))
	if *fixture && !t.Failed() {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(data)
		_ = w.Close()
		rig.WriteFile(t, fmt.Sprintf("../storage/testdata/format-%d.db.gz", format), packed.String())
	}
}

// anonymous checks that no table is empty, and returns the database with /srv in place of the test's directory.
func anonymous(t *testing.T, file, dir string) (data []byte, format int) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := sql.Open("sqlite", file)
	check(err)
	defer db.Close()
	tables, err := db.Query(`SELECT name, sql LIKE '%body %TEXT%' FROM sqlite_schema WHERE type = 'table'`)
	check(err)
	var rewrites []string
	for tables.Next() {
		var name string
		var hasBody bool
		var rows int
		check(tables.Scan(&name, &hasBody))
		if check(db.QueryRow(`SELECT count(*) FROM ` + name).Scan(&rows)); rows == 0 {
			t.Errorf("the table %s is empty; have this test do something that fills it", name)
		}
		if hasBody {
			rewrites = append(rewrites, `UPDATE `+name+` SET body = replace(body, ?, '/srv')`)
		}
	}
	check(tables.Err())
	for _, rewrite := range rewrites {
		_, err := db.Exec(rewrite, dir)
		check(err)
	}
	check(db.QueryRow(`SELECT max(version_id) FROM goose_db_version`).Scan(&format))
	_, err = db.Exec(`VACUUM INTO ?`, file+".copy")
	check(err)
	data, err = os.ReadFile(file + ".copy")
	if check(err); bytes.Contains(data, []byte(filepath.Base(dir))) {
		t.Errorf("the database still names %s", dir)
	}
	return data, format
}
