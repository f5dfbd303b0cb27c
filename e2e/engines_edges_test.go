package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/agents"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

func startEngine(t *testing.T, engine string) rig.Channel {
	bot := agents.Prepare(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false, engine: " + engine})
	bot.Run()
	return bot.Channel(t, "slack")
}

// deniesWith denies a request with a reason, and waits until its message says so.
func deniesWith(s rig.Session, request room.Message, reason string) {
	s.T.Helper()
	s.Do("approvals deny", "id", regexp.MustCompile(`apr_\w+`).FindString(request.Raw), "reason", reason)
	s.Room.Screen().Await(s.T, "the decision", func(m room.Message) bool { return m.ID == request.ID && len(m.Buttons) == 0 })
}

// pipe makes a named pipe in the workspace, on which a command can wait for the test.
func pipe(s rig.Session, name string) string {
	path := filepath.Join(s.Bot.Repo, name)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		s.T.Fatal(err)
	}
	return path
}

func sends(s rig.Session, message string) { s.Ask("", "send", "id", s.SessionID, "message", message) }

func TestOpenCodeLosesNoAnswer(t *testing.T) {
	t.Parallel()
	c := startEngine(t, "opencode")
	s := c.Start()
	call := s.Next()
	sends(s, "one more thing")
	call.Say("The first answer.")
	s.Posted("The first answer.", "still working")

	// A context that fills up in the middle of the work is compacted, and the work goes on.
	full := scripted.Usage{Input: 195_000, Output: 50}
	s.Next().Reply(scripted.Reply{Calls: []scripted.Call{agents.OpenCode.Plan("Go on")}, Usage: full})
	c.Bot.Model.Next(t, "").Say("A private summary.")
	c.Bot.Model.Next(t, "").Reply(scripted.Reply{Text: "The real answer.", Usage: full})
	summary := c.Bot.Model.Next(t, "")
	s.Posted("The real answer.")
	summary.Say("A private summary.")
	s.Posted("Done. Its answer is above.")
	s.Ask("The real answer.", "output", "id", s.SessionID)
	once(t, s, "The real answer.")
	for _, m := range c.Room.Screen().Versions() {
		if m.Has("private summary") {
			t.Errorf("the summary was shown: %s", m.Text)
		}
	}
	s.Reply("and after that?")
	c.Bot.Model.Next(t, "").Reply(scripted.Reply{Text: "Still he", CutOff: true})
	s.Posted("Still he", "this answer is not complete")
}

func TestOpenCodeHearsWhatItShould(t *testing.T) {
	t.Parallel()
	c := startEngine(t, "opencode")
	for name, text := range map[string]string{".env": "KEY=hidden", "secrets/prod.yml": "KEY: hidden", "a.go": "KEY in the open", "z/.env.example": "KEY=example", "grown-ups/x": "KEY for the root"} {
		rig.WriteFile(t, filepath.Join(c.Bot.Repo, name), text+"\n"+text+"\n")
	}
	s := c.Start("engine", "OpenCode")
	s.Next().Use(scripted.Call{Name: "grep", Args: scripted.Args{"pattern": "KEY"}})
	call := s.Next()
	if found := lastResult(call); strings.Contains(found, "hidden") || strings.Count(found, "in the open") != 2 || !strings.Contains(found, "KEY=example") || !strings.Contains(found, "for the root") {
		t.Errorf("the search gave:\n%s", found)
	}
	call.Use(scripted.Call{Name: "grep", Args: scripted.Args{"pattern": "hidden", "path": "secrets"}})
	if call = s.Next(); lastResult(call) != "No files found" {
		t.Errorf("the search of a denied directory gave %q", lastResult(call))
	}

	child := rig.Word()
	call.Use(scripted.Call{Name: "task", Args: scripted.Args{"description": "Help", "subagent_type": "general", "prompt": child}})
	c.Bot.Model.Next(t, child).Use(scripted.Call{Name: "grep", Args: scripted.Args{"pattern": "KEY"}})
	if call = c.Bot.Model.Next(t, child); strings.Contains(lastResult(call), "for the root") || !strings.Contains(lastResult(call), "in the open") {
		t.Errorf("the subagent's search gave:\n%s", lastResult(call))
	}
	call.Use(agents.OpenCode.Shell("rm a.go"))
	deniesWith(s, s.Asks("rm a.go"), "we need it")
	call = c.Bot.Model.Next(t, child)
	heard(t, call, "we need it")
	call.Say("Kept.")

	started := pipe(s, "started")
	s.Next().Use(agents.OpenCode.Shell("echo >started; sleep 600"))
	s.Click(s.Asks("sleep 600"), "Approve")
	_, _ = os.ReadFile(started)
	sends(s, "never mind")
	s.Do("cancel", "id", s.SessionID)
	s.Posted("Stopped")
	s.Ask("✗ bash echo >started", "status", "id", s.SessionID)
	s.Reply("start afresh")
	call = s.Next()
	sends(s, "lost with the turn")
	call.Reply(scripted.Reply{Status: 400})
	s.Posted("The turn failed", "were not sent")
	s.Reply("try again")
	if prompts := s.Next().Prompts(); len(prompts) != 3 {
		t.Errorf("want neither the child's reason nor the dropped messages, got %q", prompts)
	}
}

func TestCodexKeepsWhatWasApproved(t *testing.T) {
	t.Parallel()
	c := startEngine(t, "codex")
	s := c.Start()
	started, release := pipe(s, "started"), pipe(s, "release")
	s.Next().Use(agents.Codex.Shell("echo >started; cat release; touch finished"), agents.Codex.Shell("touch bad"))
	s.Click(s.Asks("cat release"), "Approve")
	_, _ = os.ReadFile(started)
	deniesWith(s, s.Asks("touch bad"), "not that one")
	s.Ask("1 approved, 1 denied", "status", "id", s.SessionID)
	go rig.WriteFile(t, release, "released")
	call := s.Next()
	if heard(t, call, "not that one", "Check before you repeat it"); !exists(c.Bot.Repo, "finished") {
		t.Error("the approved call was killed")
	}
	call.Reply(scripted.Reply{Text: "That fills the context.", Usage: scripted.Usage{Input: 255_000}})
	s.Posted("That fills the context.")

	s.Reply("go on")
	s.Next().Say("A private summary.")
	s.Next().Say("After the compaction.")
	if answer := s.Posted("After the compaction."); !regexp.MustCompile(`^After the compaction.\n.* \d(\.\d)?k tokens`).MatchString(answer.Text) || exists(c.Bot.Repo, "bad") {
		t.Errorf("want only the answer, and only this turn's tokens; got:\n%s", answer.Text)
	}
}

func TestARedirectDropsWhatWaited(t *testing.T) {
	t.Parallel()
	c := startEngine(t, "omp")
	for _, kind := range agents.All[1:] {
		s := c.Start("engine", kind.Engine)
		s.Next()
		sends(s, "drop the table")
		s.Ask("", "send", "id", s.SessionID, "mode", "follow_up", "message", "then deploy")
		s.Ask("", "send", "id", s.SessionID, "mode", "redirect", "message", "forget all that")
		call := s.Next()
		call.Say("Forgotten.")
		if said := strings.Join(call.Prompts(), "\n"); s.Posted("Forgotten.").Has("still working") || strings.Contains(said, "drop the table") || !strings.Contains(said, "forget all that") {
			t.Errorf("%s went on with the old messages, after %q", kind.Engine, said)
		}
		s.Close()
	}
}

func TestClaudeDiesBehindItsWrapper(t *testing.T) {
	t.Parallel()
	c := startEngine(t, "claude")
	s := c.Start()
	s.Next().Say("Ready.")
	s.CardShows("Done")
	c.Do("digest now")
	for _, report := range []room.Message{c.Sees("Digest", "Finished (1)"), c.Ask("claude/default", "cost"), c.Ask("1 live", "list")} {
		if report.Has("$0") || !report.Has("cost unknown") {
			t.Errorf("work of unknown cost is shown as:\n%s", report.Text)
		}
	}
	if shown := c.Ask("claude/opus", "models").Text + s.Ask("Ready.", "status", "id", s.SessionID).Text; regexp.MustCompile(`0 context|context 0|thinking`).MatchString(shown) {
		t.Errorf("a context of unknown size is shown:\n%s", shown)
	}

	pid := pipe(s, "pid")
	s.Reply("now wait")
	s.Next().Use(agents.Claude.Shell("sh -c 'echo $$ >pid; exec sleep 600'"))
	s.Click(s.Asks("sleep 600"), "Approve")
	written, _ := os.ReadFile(pid)
	command, _ := strconv.Atoi(strings.TrimSpace(string(written)))
	wrapper := childrenOf(c.Bot.PID())[0]
	inner, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", wrapper))
	for child := range strings.FieldsSeq(string(inner)) {
		pid, _ := strconv.Atoi(child)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	notice := s.Posted("Claude Code ended unexpectedly", "SIGKILL")
	if command == 0 || rig.Alive(command) || rig.Alive(wrapper) {
		t.Errorf("its command %d or its wrapper %d lives on", command, wrapper)
	}
	s.Click(notice, "Continue")
	heard(t, s.Next(), "Ready.")
}
