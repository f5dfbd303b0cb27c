package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// TestJourneys is the contract that every chat platform keeps. One bot serves all three at once.
func TestJourneys(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true, App: "isolate: false"})
	for _, platform := range []string{"slack", "discord", "web"} {
		t.Run(platform, func(t *testing.T) {
			t.Run("task", func(t *testing.T) { taskJourney(t, bot.Channel(t, platform)) })
		})
	}
}

func taskJourney(t *testing.T, c rig.Channel) {
	s := c.Start()
	made := filepath.Join(c.Bot.Repo, s.Word)
	s.Next().Use(scripted.Bash("touch " + s.Word))

	request := s.Asks("touch " + s.Word)
	s.CardShows("Waiting for approval", scripted.Big)
	if _, err := os.Stat(made); err == nil {
		t.Fatal("the command ran before it was approved")
	}
	s.Reply("mind the tests")
	s.Ask("Sent", "send", "id", s.SessionID, "message", "and the docs")
	s.Click(request, "Approve")
	if decided := s.Posted("Approved by", "touch "+s.Word); len(decided.Buttons) > 0 {
		t.Errorf("the decided request still has buttons: %v", decided.Buttons)
	}

	call := s.Next()
	if prompts := strings.Join(call.Prompts(), "\n"); !strings.Contains(prompts, "mind the tests") {
		t.Errorf("the reply did not steer the turn: %q", prompts)
	}
	call.Say("It is **done**.")
	s.Posted("It is done.")
	t.Log(c.Room.Screen())
	s.CardShows("Done", "tokens", "$0.0")
	if _, err := os.Stat(made); err != nil {
		t.Errorf("the approved command did not run: %v", err)
	}
	s.Close()
}
