package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// TestJourneys is the contract that every chat platform keeps. One bot serves all three at once.
func TestJourneys(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Web: true, App: "isolate: false"})
	for _, platform := range []string{"slack", "discord", "web"} {
		t.Run(platform, func(t *testing.T) {
			c := bot.Channel(t, platform)
			word := rig.Word()
			root := c.Room.Mention(t, c.As, c.ID, "", "list the endpoints of "+word)
			s := c.Session(word)
			if s.Thread != root {
				t.Fatalf("the card is in thread %q, not under the mention %q", s.Thread, root)
			}
			for _, journey := range []func(*testing.T, rig.Session){approves, denies, stops, redirects, queues, looksUp, saysItAll, continues} {
				journey(t, s)
			}
		})
	}
	if unfurled := slices.Concat(bot.Slack.Unfurled(), bot.Discord.Unfurled()); len(unfurled) > 0 {
		t.Errorf("these addresses could have been fetched for a preview: %v", unfurled)
	}
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func heard(t *testing.T, call *rig.Call, words ...string) {
	t.Helper()
	var all strings.Builder
	for _, message := range call.Messages {
		all.WriteString(message.Text + "\n")
	}
	for _, want := range words {
		if !strings.Contains(all.String(), want) {
			t.Errorf("the model was not told %q. It read:\n%.3000s", want, all.String())
		}
	}
}

func approves(t *testing.T, s rig.Session) {
	s.Next().Use(scripted.Bash("touch " + s.Word))
	request := s.Asks("bash", "touch "+s.Word)
	if s.Platform != "web" && !slices.Equal(request.Pings, []string{s.As}) {
		t.Errorf("the request pinged %v, want its requester", request.Pings)
	}
	s.CardShows("Waiting for approval", scripted.Big)
	if exists(s.Bot.Repo, s.Word) {
		t.Fatal("the command ran before it was approved")
	}
	s.Ask("reads it before its next step", "send", "id", s.SessionID, "message", "mind the docs")
	s.Posted("said:", "mind the docs")
	s.Click(request, "Approve")
	if decided := s.Posted("Approved by", "touch "+s.Word); len(decided.Buttons) > 0 {
		t.Errorf("the decided request still has buttons: %v", decided.Buttons)
	}
	call := s.Next()
	heard(t, call, "list the endpoints", "mind the docs")
	call.Say("It is **done**.")
	s.Posted("It is done.")
	s.CardShows("Done", "tokens", "$0.0", "✓ bash")
	if !exists(s.Bot.Repo, s.Word) {
		t.Error("the approved command did not run")
	}
}

func denies(t *testing.T, s rig.Session) {
	s.Reply("now remove it")
	s.Next().Use(scripted.Bash("rm " + s.Word))
	request := s.Asks("rm " + s.Word)
	if len(request.Pings) > 0 {
		t.Errorf("a request right after a decision pinged %v", request.Pings)
	}
	asker, _ := s.Room.(interface {
		Answer(t testing.TB, user string, m room.Message, label, text string)
	})
	asker.Answer(t, s.As, request, "Deny with a reason", "--keep it, it is needed")
	s.Posted("Denied by", "--keep it, it is needed")
	call := s.Next()
	heard(t, call, "denied", "--keep it, it is needed")
	call.Say("I left it.")
	s.Posted("I left it.")
	if !exists(s.Bot.Repo, s.Word) {
		t.Error("the denied command ran")
	}
}

func stops(t *testing.T, s rig.Session) {
	s.Reply("write a note")
	s.Next().Use(scripted.Write("note-"+s.Word, "hello\n"))
	request := s.Asks("note-"+s.Word, "hello")
	s.Click(s.CardShows("Waiting for approval"), "Stop")
	if withdrawn := s.Posted("Withdrawn", "stopped by"); len(withdrawn.Buttons) > 0 {
		t.Errorf("the withdrawn request still has buttons: %v", withdrawn.Buttons)
	}
	s.Posted("Stopped by", "Reply to carry on")
	s.Private(func() { s.Click(request, "Approve") }, "withdrawn", "did not run")
	if exists(s.Bot.Repo, "note-"+s.Word) {
		t.Error("the withdrawn call ran")
	}
}

func redirects(t *testing.T, s rig.Session) {
	s.Reply("aside: this is between us")
	s.Reply("think for a long time")
	abandoned := s.Next()
	s.Do("wait", "ids", s.SessionID)
	s.Sees("Waiting: 0 of 1 worker", s.SessionID)
	s.Reply("Redirect: try the cache instead")
	<-abandoned.Gone
	call := s.Next()
	if prompts := strings.Join(call.Prompts(), "\n"); strings.Contains(prompts, "between us") || call.Prompt() != "try the cache instead" {
		t.Errorf("the model was told %q", prompts)
	}
	if early := s.Room.Screen().Messages(func(m room.Message) bool { return m.Has("The wait is over", s.SessionID) }); len(early) > 0 {
		t.Error("the wait ended with the redirected turn")
	}
	call.Say("The cache was it.")
	s.Posted("The cache was it.")
	if over := s.Sees("The wait is over", s.SessionID+" done"); s.Platform != "web" && !slices.Equal(over.Pings, []string{s.As}) {
		t.Errorf("the end of the wait pinged %v, want its asker", over.Pings)
	}
}

func queues(t *testing.T, s rig.Session) {
	s.Reply("the first thing")
	first := s.Next()
	s.Ask("Queued", "send", "id", s.SessionID, "mode", "follow_up", "message", "the second thing")
	first.Say("First answer.")
	second := s.Next()
	heard(t, second, "the second thing")
	second.Say("Second answer.")
	s.Posted("Second answer.")
	if posts := s.Posts(" answer."); len(posts) != 2 || !posts[0].Has("First") {
		t.Errorf("want both answers, once and in order; got %v", posts)
	}
}

func looksUp(t *testing.T, s rig.Session) {
	s.Ask("Second answer.", "status", "id", s.SessionID)
	s.Ask(s.SessionID, "list")
	s.Ask("start_many", "help")
	s.Ask("FREE", "models")
	s.Ask("was not found", "status", "id", "omp_00000000")
	s.Ask("There is no model", "start", "model", "sim/huge", "prompt", "never starts")
	s.Private(func() { s.Reply("Status") }, "1 approved, 1 denied")
	s.Ask("uses sim/small", "configure", "id", s.SessionID, "model", scripted.Small)
	s.Do("digest now")
	s.Sees("Digest", "Finished", s.SessionID, "By model")
}

// saysItAll has the agent write what would ping, link or break out if it were not kept as text.
func saysItAll(t *testing.T, s rig.Session) {
	s.Reply("show me")
	s.Next().Say("Tell @everyone, @here, <!channel>, <@" + s.Admin + ">, <@&700000000000000009> and <!subteam^S1>: **bold**, [a link](https://example.com/x).\n\n" +
		"| name | n |\n|---|--:|\n| a | 1 |\n| longer | 22 |\n\n```python\ndef f(**kwargs): return a < b & c\n```\n")
	answer := s.Posted("Tell ")
	if len(answer.Pings) > 0 {
		t.Errorf("the agent's text pinged %v", answer.Pings)
	}
	if !answer.Has(": bold, a link", "example.com", "def f(**kwargs): return a < b & c") || answer.Has("**bold**") {
		t.Errorf("the Markdown was not converted, or the code was changed:\n%s", answer.Text)
	}
	rows := slices.DeleteFunc(strings.Split(answer.Text, "\n"), func(row string) bool { return !strings.HasSuffix(row, " 1") && !strings.HasSuffix(row, " 22") })
	if len(rows) != 2 || len(rows[0]) != len(rows[1]) {
		t.Errorf("the table does not line up:\n%s", answer.Text)
	}

	s.Reply("and at length")
	long := prose(50_000)
	s.Next().Say(long)
	file := s.Room.Screen().Await(t, "the answer as a file", func(m room.Message) bool { return m.Channel == s.ID && m.File != nil })
	if string(file.File.Data) != long {
		t.Errorf("the file has %d of the answer's %d bytes", len(file.File.Data), len(long))
	}
	s.Posted("This is the start", long[:40])
	s.CardShows("Done")
}

func continues(t *testing.T, s rig.Session) {
	s.Click(s.CardShows("Done"), "Close")
	s.CardShows("closed by")
	offer := s.Private(func() { s.Reply("one more thing") }, "was not sent", "closed it")
	s.Click(offer, "Continue")
	next := s.Session(s.Word, s)
	if next.Thread != s.Thread || next.SessionID == s.SessionID {
		t.Errorf("it continued as %s in %s, want a new id in %s", next.SessionID, next.Thread, s.Thread)
	}
	call := next.Next()
	heard(t, call, "The cache was it.", "one more thing")
	if call.Model != "small" {
		t.Errorf("it resumed on %s, not the model that it was moved to", call.Model)
	}
	call.Say("Continued.")
	next.Posted("Continued.")
	next.Private(func() { next.Click(offer, "Continue") }, "has been used")
	next.Close()
}
