package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// runs is a model that runs one command, and then says so.
func runs(command string) scripted.Script {
	return func(_ context.Context, request scripted.Request) scripted.Reply {
		if results := request.Results(); len(results) > 0 {
			return scripted.Say("Ran it: " + results[0])
		}
		return scripted.Use(scripted.Bash(command))
	}
}

func worktreeOf(s rig.Session) string { return filepath.Join(s.Bot.DataDir, "worktrees", s.SessionID) }

func TestBatchInWorktrees(t *testing.T) {
	t.Parallel()
	plain, empty := t.TempDir(), t.TempDir()
	rig.Git(t, empty, "init", "-q")
	bot := rig.Prepare(t, rig.Options{
		Slack: &slacksim.Options{}, Limits: "workers: 3",
		App:        `approval_mode: yolo, channels: [CAPP], copy: [.env], setup: "echo built > deps"`,
		Workspaces: fmt.Sprintf("plain: {path: %q}, empty: {path: %q}", plain, empty),
	})
	rig.WriteFile(t, filepath.Join(bot.Repo, ".gitignore"), ".env\ndeps\n")
	rig.Git(t, bot.Repo, "add", ".")
	rig.Git(t, bot.Repo, "commit", "-qm", "Ignore")
	rig.WriteFile(t, filepath.Join(bot.Repo, ".env"), "PORT=1\n")
	bot.Run()
	c := bot.Channel(t, "slack")
	if which := c.Ask("Which workspace?", "start", "prompt", "somewhere"); len(which.Buttons) != 2 {
		t.Errorf("it offers %v, want the two workspaces that are open to all", which.Buttons)
	}
	c.Ask("no workspace called app", "start", "cwd", "app", "prompt", "not from here")
	c.ID = "CAPP"
	batch := func(text string) func() { return func() { bot.Slack.Type(t, c.As, c.ID, "start_many "+text) } }
	c.Private(batch("--isolate\none\n--model sim/none two"), "Task 2 (index 1)", "no model", "Nothing was started")
	c.Private(batch("--isolate\none\n--cwd plain two"), "Task 2", "not in a Git repository")
	c.Private(batch("--isolate\n--cwd empty one"), "Task 1", "no commit")
	c.Private(batch("--isolate\na\nb\nc\nd"), "4 tasks, but only 3")
	if exists(bot.DataDir, "worktrees") {
		t.Error("a refused batch made a worktree")
	}

	words := []string{rig.Word(), rig.Word(), rig.Word()}
	bot.Model.On(words[0], runs("cat .env deps"))
	bot.Model.On(words[1], runs("echo new > untracked"))
	batch(fmt.Sprintf("--isolate --wait --model sim/small\r\n- %s\r\n\r\n--model sim/big %s\r\n%s", words[0], words[1], words[2]))()
	clean, dirty, committed := c.Session(words[0]), c.Session(words[1]), c.Session(words[2])
	clean.Posted("PORT=1", "built", scripted.Small)
	dirty.Posted("Ran it", scripted.Big)
	c.Sees("Waiting: 2 of 3 workers finished", clean.SessionID, dirty.SessionID, committed.SessionID)
	c.Do("wait", "ids", clean.SessionID+","+committed.SessionID, "wait_for", "any")
	c.Sees("The wait is over: " + clean.SessionID + " done.")
	c.Do("wait", "id", committed.SessionID, "timeout_seconds", "1")
	c.Sees("The wait timed out")
	committed.Next().Use(scripted.Bash("echo fix > fix && git add fix && git commit -qm Fix"))
	committed.Next().Say("Committed.")
	if over := c.Sees("The wait is over", dirty.SessionID, committed.SessionID); !slices.Equal(over.Pings, []string{c.As}) {
		t.Errorf("the batch's wait pinged %v", over.Pings)
	}
	c.Sees("3 of 3 workers finished", "6.3k tokens")

	c.Ask("has been removed", "close", "id", clean.SessionID)
	dirty.Close()
	committed.Close()
	dirty.Posted("1 uncommitted file, 0 commits", worktreeOf(dirty))
	committed.Posted("0 uncommitted files, 1 commit", "merge ompbot/"+committed.SessionID+"/work", "cherry-pick")
	if exists(worktreeOf(clean)) || !exists(worktreeOf(dirty), "untracked") || rig.Git(t, bot.Repo, "status", "--porcelain") != "" {
		t.Error("the clean worktree stayed, the dirty one went, or the main checkout was touched")
	}
	resumesInWorktrees(t, clean, dirty)
}

func resumesInWorktrees(t *testing.T, clean, dirty rig.Session) {
	bot := clean.Bot
	found := clean.Ask("source bot", "discover")
	if !found.Has(dirty.SessionID, "ompbot/"+dirty.SessionID+"/work") || len(found.Buttons) != 3 {
		t.Errorf("discover shows %s with %v", found.Text, found.Buttons)
	}
	clean.Ask("Several sessions start with", "resume", "omp_session_id", "0")

	bot.Model.On(dirty.Word, runs("pwd; cat untracked"))
	dirty.Click(found, "Resume "+dirty.SessionID)
	kept := dirty.Session(dirty.Word, dirty)
	kept.CardShows("Ready", "kept worktree", "2.1k tokens")
	kept.Ask("already open as "+kept.SessionID, "resume", "omp_session_id", dirty.SessionID)
	kept.Reply("look around")
	kept.Posted(worktreeOf(dirty), "new")

	bot.Model.On(clean.Word, runs("pwd"))
	id := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`).FindString(clean.Ask("Done", "status", "id", clean.SessionID).Text)
	clean.Do("resume", "omp_session_id", id[:30], "prompt", "where are you")
	fresh := clean.Session(clean.Word, clean)
	fresh.CardShows("a fresh one")
	fresh.Posted(worktreeOf(fresh))

	// What Git cannot vouch for is kept.
	if err := os.RemoveAll(filepath.Join(bot.Repo, ".git", "objects")); err != nil {
		t.Fatal(err)
	}
	fresh.Close()
	fresh.Posted("Git could not say how much", worktreeOf(fresh))
}

func TestSubagentsAndHistory(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "approval_mode: yolo, isolate: false"})
	c := bot.Channel(t, "slack")
	s := c.Start()
	call := s.Next()
	s.Ask("provider/id", "configure", "id", s.SessionID, "model", "big")
	s.Ask("--model, --thinking or both", "configure", "id", s.SessionID)
	s.Ask("thinking xhigh", "configure", "id", s.SessionID, "thinking", "max") // as omp clamps it
	child := rig.Word()
	call.Use(scripted.Task("Scout", "Search for "+child))
	bot.Model.Next(t, child).Use(scripted.Read("README.md"))
	last := bot.Model.Next(t, child)
	s.CardShows("↳ Scout", "1 tool")
	s.Ask("uses "+scripted.Free, "configure", "id", s.SessionID, "model", scripted.Free)
	last.Use(scripted.Yield("found it"))
	if call = s.Next(); call.Model != "vendor/tiny:free" {
		t.Errorf("after configure, the next call went to %s", call.Model)
	}
	call.Say("The scout found it.")
	s.CardShows("Done", "Scout · completed", "$0.01") // one call of its own and two of the child's
	s.Ask("# App", "subagent", "id", s.SessionID, "subagent_id", "scout")
	s.Ask("Did you mean Scout?", "subagent", "id", s.SessionID, "subagent_id", "Scuot")
	if listed := c.Ask("3 of 3 models", "models").Text; !regexp.MustCompile(`(?s)tiny:free.*FREE.*sim/small.*sim/big.*\$3 in, \$15 out`).MatchString(listed) {
		t.Errorf("the models are not cheapest first:\n%s", listed)
	}
	c.Ask("1 of 1 models", "models", "free_only", "true", "provider", "SIM", "query", "TINY")
	s.Close()
	ownHistory(t, s)
}

// ownHistoryDir is where omp keeps the sessions that people run in the workspace themselves.
func ownHistoryDir(bot *rig.Bot) string {
	return filepath.Join(bot.Home.AgentDir, "sessions", "-"+strings.ReplaceAll(bot.Repo, "/", "-")+"--")
}

// ownHistory plants sessions as a terminal's omp would leave them, made from the real one's file.
func ownHistory(t *testing.T, s rig.Session) {
	files, _ := filepath.Glob(filepath.Join(s.Bot.DataDir, "sessions", s.SessionID, "*.jsonl"))
	if len(files) != 1 {
		t.Fatalf("the session has the files %v", files)
	}
	data, _ := os.ReadFile(files[0])
	id := regexp.MustCompile(`"id":"([0-9a-f-]{36})"`).FindStringSubmatch(string(data))[1]
	variant := func(prefix, cwd string) string {
		return strings.NewReplacer(id, prefix+id[8:], s.Bot.Repo, cwd, "The scout found it.", "From a terminal.").Replace(string(data))
	}
	own := ownHistoryDir(s.Bot)
	rig.WriteFile(t, filepath.Join(own, "2099_aaaaaaaa.jsonl"), variant("aaaaaaaa", s.Bot.Repo)+`{"type":"mess`)
	rig.WriteFile(t, filepath.Join(own, "2099_bbbbbbbb.jsonl"), variant("bbbbbbbb", "/etc"))
	rig.WriteFile(t, filepath.Join(filepath.Dir(files[0]), "2099_cccccccc.jsonl"), variant("cccccccc", s.Bot.Repo))

	if seen := s.Ask("source bot", "discover"); seen.Has("source omp") {
		t.Errorf("somebody who is no admin sees omp's own history:\n%s", seen.Text)
	}
	s.Ask("not found", "resume", "omp_session_id", "aaaaaaaa")
	admin := s.By(s.Admin)
	if seen := admin.Ask("source omp", "discover"); !seen.Has("aaaaaaaa") || seen.Has("bbbbbbbb") {
		t.Errorf("an admin sees:\n%s", seen.Text)
	}
	admin.Ask("not found", "resume", "omp_session_id", "bbbbbbbb")
	admin.Ask("not both", "resume", "omp_session_id", "aaaaaaaa", "continue", "true", "prompt", "and this")
	admin.Do("resume", "omp_session_id", "aaaaaaaa", "continue", "true")
	call := s.Next()
	heard(t, call, "From a terminal.", "cut off")
	call.Say("Adopted.")
	s.Sees("Adopted.")

	// The stored id is resumed, not the newest file beside it.
	s.Do("resume", "omp_session_id", s.SessionID, "prompt", "and now?")
	call = s.Next()
	heard(t, call, "The scout found it.")
	call.Say("Still me.")
	again := regexp.MustCompile(`omp_\w{8}`).FindString(s.Sees("Still me.").Text)
	s.Ask("Closed", "close", "id", again)
	if err := os.Remove(files[0]); err != nil {
		t.Fatal(err)
	}
	s.Ask("file is gone", "resume", "omp_session_id", s.SessionID, "prompt", "anybody there?")
}

// TestNothingIsLeft ends workers in each way, each with a child that ignores TERM.
func TestNothingIsLeft(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "approval_mode: yolo", Limits: "workers: 3, idle_close: 1s, spares: 1"})
	c := bot.Channel(t, "slack")
	bot.Await(t, "a spare worker is ready.*isolated=false")
	c.Ask("no sessions here", "list")
	spare := bot.Workers()
	var children []int
	stubborn := func() (rig.Session, *rig.Call) {
		s := c.Start()
		s.Next().Use(scripted.Bash(`setsid sh -c 'trap "" TERM HUP; echo child $$ > pid; exec sleep 300' >/dev/null 2>&1 & until cat pid; do sleep 0.1; done; rm pid`))
		call := s.Next()
		pid, _ := strconv.Atoi(regexp.MustCompile(`child (\d+)`).FindStringSubmatch(call.Results()[0])[1])
		if children = append(children, pid); !rig.Alive(pid) {
			t.Fatalf("the child %d never ran", pid)
		}
		return s, call
	}
	closed, _ := stubborn()
	bot.Await(t, "a spare worker is ready.*isolated=true")
	if workers := bot.Workers(); len(spare) != 1 || len(workers) != 2 || !slices.Contains(workers, spare[0]) {
		t.Errorf("the spare was %v, and now there are %v; want it in use, and a new one", spare, workers)
	}

	// That spare is stale once HEAD moves.
	rig.WriteFile(t, filepath.Join(bot.Repo, "AGENTS.md"), "Always mention walruses.\n")
	rig.Git(t, bot.Repo, "add", "AGENTS.md")
	rig.Git(t, bot.Repo, "commit", "-qm", "Instruct")
	idle, call := stubborn()
	if !strings.Contains(call.System, "walruses") {
		t.Error("a stale spare took the task")
	}
	idle.CardShows("Another worker is using this checkout")
	call.Say("Nothing to do.")
	idle.CardShows("a reply reopens it")
	closed.Close()
	stubborn()
	children = append(children, bot.Workers()...)
	bot.Stop(syscall.SIGTERM)
	if left := slices.DeleteFunc(children, func(pid int) bool { return !rig.Alive(pid) }); len(left) > 0 {
		t.Errorf("these processes are left: %v", left)
	}
	sessions, _ := os.ReadDir(filepath.Join(bot.DataDir, "sessions"))
	trees, _ := os.ReadDir(filepath.Join(bot.DataDir, "worktrees"))
	if branches := rig.Git(t, bot.Repo, "branch", "--list", "ompbot/*"); len(sessions) != 3 || len(trees) > 0 || branches != "" {
		t.Errorf("left behind: sessions %v, worktrees %v, branches %q; want only the three sessions", sessions, trees, branches)
	}
}
