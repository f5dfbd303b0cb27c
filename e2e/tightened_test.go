package e2e

import (
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

func TestASecondPersonIsRequiredFromNowOn(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, App: "isolate: false"}
	bot := rig.Start(t, options)
	c := bot.Channel(t, "slack")
	s, loose := c.Start(), c.By(c.Admin).Start("approval_mode", "write")
	s.Next().Use(scripted.Bash("git status"))
	s.Click(s.Asks("git status"), "Always allow git status")
	s.Next().Use(scripted.Write("one", "1"))
	s.Click(s.Asks("one"), "Allow edits this session")
	s.Next().Use(scripted.Bash("touch open"))
	loose.Next().Use(scripted.Bash("touch never"))
	open, never := s.Asks("touch open"), loose.Asks("touch never")

	bot.Stop(syscall.SIGTERM)
	options.Config = "approvals: {required: 2}"
	bot.Configure(options)
	bot.Run()
	s.Click(open, "Approve")
	s.Asks("1 of 2", "touch open")
	s.By(c.Second).Click(open, "Approve")
	s.Next().Use(scripted.Bash("git status --short"))
	s.Click(s.Asks("0 of 2", "git status --short"), "Deny")
	s.Next().Use(scripted.Write("two", "2"))
	s.Asks("0 of 2", "two")
	s.Ask("no longer in force", "approvals rules")

	loose.Click(never, "Deny")
	loose.Next().Use(scripted.Write("three", "3"))
	loose.Asks("0 of 2", "three")
}

func TestAWorkspaceIsClosedToAChannel(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: true"}
	bot := rig.Start(t, options)
	s := startWith(bot.Channel(t, "slack"), "run %s")
	s.Click(s.Asks(s.Word), "Approve")
	summary := s.Posted("ran.log")
	bot.Stop(syscall.SIGTERM)
	options.App += ", channels: [COTHER]"
	bot.Configure(options)
	bot.Run()
	for _, button := range []string{"Diff", "Merge"} {
		clicks(s, summary, button, "no longer open to this conversation")
	}
}
