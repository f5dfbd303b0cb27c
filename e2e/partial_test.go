package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// TestWhatWorksOnlyInPart uses the stand-in, since none of it depends on the agent.
func TestWhatWorksOnlyInPart(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "broken")
	rig.NewRepo(t, broken)
	options := rig.Options{
		Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false, approval_mode: yolo, channels: [CAPP, CGONE]",
		Workspaces: fmt.Sprintf("broken: {path: %q, isolate: true, setup: 'echo no network; false'}, missing: {path: %q}", broken, filepath.Join(t.TempDir(), "x")),
	}
	bot := rig.Start(t, options)
	c := bot.Channel(t, "slack").By(rig.Admin)
	c.ID = "CAPP"
	term := terminal{t: t, bot: bot}

	t.Run("a batch reports each task that did not start", func(t *testing.T) {
		term := terminal{t: t, bot: bot, input: "--cwd broken first\n--cwd app second"}
		got := term.json(10, "[errors.#,errors.0.index,sessions.#.title]", "--conversation", "slack:CAPP", "start_many", "-")
		if got != `[1,0,["second"]]` {
			t.Errorf("got %s", got)
		}
		c.Sees("first", "Failed", "no network")
		c.Ask("None of the 2 tasks started", "start_many", "cwd", "broken", "tasks", "one\ntwo")
		term.run(0, "", "close", term.json(0, `sessions.#(title=="second").id`, "list"))
	})

	bot.Slack.SetChannel("CGONE", slacksim.Hidden)
	gone := c
	gone.ID = "CGONE"
	gone.Ask("nothing was started", "start", "prompt", "unseen")
	if workers := bot.Workers(); len(workers) > 0 {
		t.Errorf("the workers %v run where nobody can see them", workers)
	}

	// A missing workspace does not hide the others from discover.
	s := c.Start()
	s.Posted("Echo")
	s.Reply("work")
	s.CardShows("read file")
	found := fmt.Sprintf(`sessions.#(id==%q).[liveId,interrupted]`, s.SessionID)
	if got := term.json(0, found+".0", "discover"); got != s.SessionID {
		t.Errorf("its live id is %q", got)
	}

	bot.Stop(os.Kill)
	options.App = "isolate: false, channels: [CAPP]"
	bot.Configure(options)
	bot.Run()
	if got := term.json(0, found, "discover"); got != "[true]" {
		t.Errorf("after the kill it is %s", got)
	}
	other := c.Start()
	other.Posted("Echo")
	s.Click(s.Posted("nterrupted"), "Continue")
	resumed := c.Session(s.Word, s)
	resumed.CardShows("Another worker is using this checkout too")
	if mode := term.json(0, "session.approvalMode", "status", resumed.SessionID); mode != "always-ask" {
		t.Errorf("it kept the %s mode, which the config has dropped", mode)
	}

	loose := c.Start("approval_mode", "yolo")
	loose.Posted("Echo")
	user := loose.By(rig.User)
	user.Private(func() { user.Reply("run anything") }, "only admins can give it instructions")
	loose.Close()
	user.Do("resume", "omp_session_id", loose.SessionID, "prompt", "run anything")
	c.Session(loose.Word, loose).Asks("run anything")
}
