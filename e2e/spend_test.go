package e2e

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// atNoon is a zone in which no day ends during the test.
func atNoon() string { return fmt.Sprintf("timezone: Etc/GMT%+d\n", time.Now().UTC().Hour()-12) }

// spends has the big model use cents' worth of output, and go on with its turn.
func spends(s rig.Session, cents int) {
	s.Next().Reply(scripted.Reply{Calls: []scripted.Call{scripted.Read("README.md")}, Usage: scripted.Usage{Output: cents * 2000 / 3}})
}

func TestADailyCap(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false", Limits: "workers: 2", Config: atNoon() + "budgets: {daily: 1}"})
	c := bot.Channel(t, "slack")
	one, two := c.Start(), c.By(rig.User).Start()
	queued := askAgent(c, "explore", "background", "true")
	spends(one, 45)
	one.CardShows("$0.45")
	spends(two, 39)
	two.Posted("Most of ompbot's daily budget is used: $0.84 of $1.00")
	spends(one, 6)
	one.CardShows("$0.51")
	unanswered := one.Next()
	spends(two, 15)
	<-unanswered.Gone
	for _, s := range []rig.Session{one, two, queued} {
		s.Posted("used up ($1.05 of $1.00)")
		s.CardShows("Stopped")
	}
	if warnings := c.Room.Screen().Messages(func(m room.Message) bool { return m.Has("Most of") }); len(warnings) != 1 || len(bot.Model.Calls(queued.Word)) > 0 {
		t.Errorf("want one warning, and no call by the queued task; got %v", warnings)
	}
	one.Private(func() { one.Reply("go on") }, "is used up")

	bot.Stop(syscall.SIGKILL)
	bot.Run()
	c.Ask("used up ($1.05 of $1.00)", "start", "prompt", "never")
	button := one.Posted("used up")
	c.Private(func() { c.Click(button, "Extend by $1.00") }, "admin")
	admin := c.By(rig.Admin)
	admin.Click(button, "Extend by $1.00")
	one.Posted("extended the budget to $2.00")
	admin.Private(func() { admin.Click(two.Posted("used up"), "Extend by $1.00") }, "has room left")

	one.Reply("carry on")
	call := one.Next()
	heard(t, call, "# App", "carry on")
	child := rig.Word()
	call.Use(scripted.Task("Scout", "Look around for "+child))
	one.Click(one.Asks("Scout"), "Approve")
	bot.Model.Next(t, child).Reply(scripted.Reply{Calls: []scripted.Call{scripted.Yield("Nothing.")}, Usage: scripted.Usage{Output: 20_000}})
	one.Next().Say("Finished.")
	one.Posted("Finished.")
	report := c.Ask("$1.36", "cost") // $1.05, a subagent's $0.30, and two small calls
	if !report.Has("By day", "████████", slacksim.Name(rig.User), "$0.54", scripted.Big) {
		t.Errorf("the report lacks a part:\n%s", report.Text)
	}
}

func TestCostSurvivesCompactionAndResume(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false"})
	s := bot.Channel(t, "slack").Start()
	s.Next().Reply(scripted.Reply{Text: prose(100_000), Usage: scripted.Usage{Input: 100_000}})
	s.CardShows("Done", "$0.30")
	s.Reply("fill the context")
	s.Next().Reply(scripted.Reply{Text: prose(100_000), Usage: scripted.Usage{Input: 190_000}})
	s.CardShows("Done", "$0.87")
	s.Reply("after it")
	call := bot.Model.Next(t, "") // the first prompt is gone
	if slices.Contains(call.Prompts(), "Work on "+s.Word) {
		t.Fatal("omp did not compact the session")
	}
	call.Reply(scripted.Reply{Text: "Short.", Usage: scripted.Usage{Input: 10_000}})
	s.CardShows("Done", "300k tokens", "$0.90")
	s.Close()

	s.Do("resume", "omp_session_id", s.SessionID, "prompt", "once more")
	bot.Model.Next(t, "").Reply(scripted.Reply{Text: "Again.", Usage: scripted.Usage{Input: 10_000}})
	s.Session(s.Word, s).CardShows("Done", "310k tokens", "$0.93")
	s.Ask("$0.93", "cost")
	if listed := s.Ask("1 live, 1 recently ended", "list").Text; !strings.HasSuffix(strings.TrimSpace(listed), "\n310k tokens · $0.93") {
		t.Errorf("the total counts the first part twice:\n%s", listed)
	}
}

func TestCostReports(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true, StandIn: true, App: "isolate: false"}
	options.Config = atNoon() + "budgets: {session: 0.5}"
	bot := rig.Start(t, options)
	var idle []rig.Session
	for _, platform := range []string{"slack", "discord", "web"} {
		idle = append(idle, reportsItsOwnSpend(t, bot.Channel(t, platform)))
	}
	c := idle[0].Channel
	c.Ask("admin", "cost", "all", "true")
	c.By(rig.Admin).Ask("discord:", "cost", "all", "true")
	term := terminal{t: t, bot: bot}
	if got := term.json(0, "[total.cost,conversations.#]", "cost"); got != "[2.25,3]" {
		t.Errorf("the operator sees %s", got)
	}
	if out := term.run(0, "", "cost", "--format", "csv"); strings.Count(out, "\n") != 7 {
		t.Errorf("want a header and six rows:\n%s", out)
	}
	c.Ask("admin", "admin stop")
	c.By(rig.Admin).Ask("3 in all", "admin stop")
	for _, s := range idle {
		s.CardShows("closed by")
	}
	c.Ask("this session's budget is used up", "resume", "omp_session_id", idle[0].SessionID, "prompt", "never")
}

// reportsItsOwnSpend pays for three answers of 25 cents: a named agent's, and two that use up a session's budget.
func reportsItsOwnSpend(t *testing.T, c rig.Channel) rig.Session {
	c.Ask("There has been none", "cost")
	askAgent(c, "oracle").Posted("Echo:")
	s := c.Start()
	s.Posted("Echo:")
	s.Reply("again")
	s.Posted("Echo: again")
	s.Posted("this session's budget is used up ($0.50 of $0.50)")
	s.CardShows("Done")
	c.Ask("3.1k tokens · $0.75", "cost", "days", "1")
	c.Do("cost", "format", "csv")
	file := c.Room.Screen().Await(t, "the export", func(m room.Message) bool { return m.File != nil })
	rows, err := csv.NewReader(strings.NewReader(string(file.File.Data))).ReadAll()
	mine := slices.IndexFunc(rows, func(row []string) bool { return row[2] == s.SessionID })
	if err != nil || len(rows) != 3 || mine < 0 || strings.Join(rows[mine][4:], " ") != c.As+" sim/big 2100 0 0.500000" {
		t.Errorf("the export has %q (%v)", rows, err)
	}
	if file.OnlyFor == "" && file.Channel == c.ID {
		t.Error("the export is public")
	}
	return s
}
