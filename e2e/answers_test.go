package e2e

import (
	"os"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/agents"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

func TestAnOutputIsThatOfTheLastTurn(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Web: true, App: "isolate: false", Config: mcpClients})
	s, lead := leadChannel(t, bot).Start(), connectMCP(t, bot, leadToken, "")
	output := func(want string) string {
		t.Helper()
		return lead.call(want, "background_output", `{"task_id": %q, "block": true}`, s.SessionID).text
	}

	// omp reminds the model of an open to-do, and the reply to that must not take the report's place.
	s.Next().Use(agents.OMP.Plan("Check staging"))
	s.Next().Say("Staging is safe to drop.")
	s.Next().Use(scripted.Call{Name: "todo", Args: scripted.Args{"i": "Ticking", "op": "done", "task": "Check staging"}})
	s.Next().Say("All ticked.")
	output("Staging is safe to drop.\n\nAll ticked.")
	s.Ask("uses sim/small", "configure", "id", s.SessionID, "model", scripted.Small)
	output("answered with `sim/big`")

	s.Reply("and production?")
	s.Next().Reply(scripted.Reply{Status: 400, Text: "no such thing"})
	s.Posted("The turn failed", "no such thing")
	if got := output("failed") + lead.call("no such thing", "omp", `{"action": "wait", "id": %q}`, s.SessionID).Raw; strings.Contains(got, "safe to drop") {
		t.Errorf("an earlier answer stands for this one:\n%s", got)
	}

	s.Reply("try again")
	call := s.Next()
	s.Ask("Queued", "send", "id", s.SessionID, "mode", "follow_up", "message", "then list the steps")
	call.Reply(scripted.Reply{Status: 400, Text: "still nothing"})
	s.Posted("gone on to the next message", "still nothing")
	s.Next().Reply(scripted.Reply{Text: "Do not drop it unl", CutOff: true})
	s.Posted("Do not drop it unl", "this answer is not complete")
	output("this answer is not complete")

	s.Reply("say it all")
	s.Next().Say(prose(9000))
	output("end.")
	lead.call("has all of it", "omp", `{"action": "wait", "id": %q}`, s.SessionID)

	s.Reply("and then?")
	s.Next()
	bot.Stop(os.Kill)
	bot.Run()
	if got := s.Ask("was interrupted", "output", "id", s.SessionID); got.Has("end.") {
		t.Errorf("an earlier answer stands for this one:\n%.300s", got.Text)
	}
}

func TestAnAnswerDoesNotWaitForCompaction(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false, model: sim/small"})
	s := bot.Channel(t, "slack").Start()
	for _, cost := range []string{"$0.0003", "$0.0006"} {
		s.Next().Say(prose(100_000))
		s.CardShows("Done", cost)
		s.Reply("go on")
	}
	s.Next().Reply(scripted.Reply{Text: "The conclusion.", Usage: scripted.Usage{Input: 120_000}})
	summary := bot.Model.Next(t, "")
	if answer := s.Posted("The conclusion."); answer.Has("still working") {
		t.Errorf("the turn has not ended: %s", answer.Text)
	}
	sends(s, "one more thing")
	summary.Say("A summary.")
	call := bot.Model.Next(t, "")
	heard(t, call, "one more thing")
	call.Say("Heard after it.")
	if answer := s.Posted("Heard after it."); answer.Has("still working") || len(s.Posts("nothing more to say")) > 0 {
		t.Errorf("the turns are mixed up:\n%s", s.Room.Screen())
	}
}
