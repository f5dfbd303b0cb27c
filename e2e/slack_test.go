package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// TestSlack follows one session through what goes wrong around it.
func TestSlack(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Limits: "workers: 1"})
	c := bot.Channel(t, "slack")
	word := rig.Word()
	// As a phone types it.
	bot.Slack.Type(t, c.User, c.ID, "Start\u00a0—model “sim/small” —Thinking Low /mcp add “"+word+"” @README.md —now")
	s := c.Session(word)
	call := s.Next()
	if call.Model != "small" || !strings.Contains(call.Prompt(), "/mcp add “"+word+"”") || !strings.HasSuffix(call.Prompt(), "README.md —now") {
		t.Errorf("the model %s was told %q", call.Model, call.Prompts())
	}
	if read, _ := json.Marshal(call.Messages); strings.Contains(string(read), "# App") {
		t.Error("@README.md in chat pasted the file")
	}
	call.Say("Ready.")
	s.Posted("Ready.")
	for name, test := range []func(*testing.T, rig.Session){
		badInput, scope, twoRequests, longCommand, delegation, deliveryFaults, blockedUploads, otherVoices, providerError, crash,
	} {
		t.Log("step", name)
		test(t, s)
	}
}

func badInput(t *testing.T, s rig.Session) {
	outside := t.TempDir()
	if err := os.Symlink(outside, filepath.Join(s.Bot.Repo, "out")); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"strat fix it", "Did you mean start?"},
		{"start --modle x fix it", "Did you mean --model?"},
		{"start --model sim/bgi fix it", "Did you mean sim/big?"},
		{"start --thinking hard fix it", "Use one of off, minimal"},
		{"start --approval-mode never fix it", "Use one of always-ask"},
		{"start --approval-mode yolo fix it", "Only admins"},
		{"start --cwd shop fix it", "The workspaces here are app"},
		{"start --cwd ../ fix it", "inside workspace app"},
		{"start --cwd out fix it", "inside workspace app"},
		{"start --cwd " + outside + " fix it", "inside workspace app"},
		{"start", "needs its prompt"},
		{"start " + strings.Repeat("x", 100_001), "the limit is 100000"},
		{"send " + s.SessionID + " --mode shout hello", "Use one of steer"},
		{"wait " + s.SessionID + " --timeout-seconds 3601", "from 1 to 3600"},
		{"cancel " + s.SessionID, "no turn to stop"},
		{"start one too many", "/omp close " + s.SessionID},
	} {
		s.Private(func() { s.Bot.Slack.Type(t, s.As, s.ID, c[0]) }, c[1])
	}
	s.By("USTRANGER").Ask("add your id USTRANGER to access.users", "start", "prompt", "let me in")
	dm := s.By(s.User)
	dm.ID = slacksim.DM(s.User)
	dm.Ask("cannot approve this worker's calls alone", "start", "prompt", "in private")
	s.Ask("1 live, 0 recently ended", "list")
}

// scope checks that another conversation cannot tell a real id from one that never was.
func scope(t *testing.T, s rig.Session) {
	other := s.Bot.Channel(t, "slack").By(s.Admin)
	for _, action := range []string{"status", "cancel", "close", "output"} {
		real := other.Ask("not found", action, "id", s.SessionID)
		made := other.Ask("not found", action, "id", "omp_00000000")
		if strings.Replace(real.Text, s.SessionID, "omp_00000000", 1) != made.Text {
			t.Errorf("%s tells them apart: %q and %q", action, real.Text, made.Text)
		}
	}
	other.Ask("not found", "resume", "omp_session_id", s.SessionID)
	other.Ask("no sessions here", "list")
	other.Ask("no stored sessions", "discover")
	if full := other.Ask("slots are in use", "start", "prompt", "more"); full.Has(s.SessionID) {
		t.Errorf("the refusal names another conversation's session: %s", full.Text)
	}
}

func twoRequests(t *testing.T, s rig.Session) {
	s.Reply("make some files")
	s.Next().Use(scripted.Bash("touch a"), scripted.Bash("touch b"))
	a, b := s.Asks("touch a"), s.Asks("touch b")
	if !slices.Equal(a.Pings, []string{rig.Approver, rig.Second}) {
		t.Errorf("a user's request pinged %v, want the approvers", a.Pings)
	}
	s.Bot.Slack.SetOutsider("UGUEST")
	for user, why := range map[string]string{"USTRANGER": "access.approvers", s.User: "access.approvers", "UGUEST": "Only members"} {
		s.By(user).Private(func() { s.By(user).Click(b, "Approve") }, why)
	}
	s.Ask("refused: forbidden", "approvals audit")

	s.Click(b, "Approve")
	s.Posted("Approved by", "touch b")
	clicks := s.Bot.Slack.Envelopes("block_actions")
	s.By(s.Second).Private(func() { s.By(s.Second).Click(b, "Deny") }, "already approved by")
	s.Click(a, "Deny")
	s.Next().Use(scripted.Bash("touch c"))
	c := s.Asks("touch c")
	s.Bot.Slack.Redeliver(t, clicks...)
	s.Bot.Slack.AwaitAcks(t)
	s.Ask("touch c", "approvals list")
	s.Click(c, "Deny")
	s.Next().Say("Only b.")
	s.Posted("Only b.")
	if repo := s.Bot.Repo; exists(repo, "a") || !exists(repo, "b") || exists(repo, "c") {
		t.Errorf("a, b and c exist: %v %v %v; want only b", exists(repo, "a"), exists(repo, "b"), exists(repo, "c"))
	}
}

func longCommand(t *testing.T, s rig.Session) {
	command := "echo '" + strings.Repeat("<a&b>", 2000) + "\u202e' > /dev/null; touch tail"
	s.Reply("run something long")
	s.Next().Use(scripted.Call{Name: "bash", Args: scripted.Args{"i": "Long", "command": command, "env": map[string]string{"MODE": "loud"}}})
	request := s.Asks("This is only the start", "echo '<a&b>", "…")
	file := s.Room.Screen().Await(t, "the whole call", func(m room.Message) bool { return m.Thread == s.Thread && m.File != nil })
	if whole := string(file.File.Data); !strings.Contains(whole, strings.Replace(command, "\u202e", "⟨U+202E⟩", 1)) || !strings.Contains(whole, "loud") {
		t.Errorf("the file does not show the whole call: …%s", whole[max(0, len(whole)-200):])
	}
	s.Click(request, "Approve")
	s.Posted("Approved by", "This is only the start")
	s.Next().Say("It ran.")
	s.Posted("It ran.")
	if !exists(s.Bot.Repo, "tail") {
		t.Error("the end of the command did not run")
	}
}

func delegation(t *testing.T, s rig.Session) {
	s.Reply("delegate it")
	s.Next().Use(scripted.Task("Kid", "do the rest"))
	s.Click(s.Asks("do the rest", "subagents will run commands and change files without asking"), "Deny")
	s.Next().Say("No help, then.")
	s.Posted("No help, then.")
}

func deliveryFaults(t *testing.T, s rig.Session) {
	slack := s.Bot.Slack
	for _, kind := range []slacksim.FaultKind{slacksim.RateLimit, slacksim.ServerError, slacksim.LostReply, slacksim.EmptyReply} {
		mark := rig.Word()
		slack.Fail(slacksim.Fault{Method: "chat.postMessage", Kind: kind, Containing: "true " + mark})
		slack.Fail(slacksim.Fault{Method: "chat.postMessage", Kind: kind, Containing: "Through " + mark})
		slack.Fail(slacksim.Fault{Method: slacksim.ResponseURL, Kind: kind, Containing: "true " + mark})
		slack.Fail(slacksim.Fault{Method: "chat.update", Kind: kind, Containing: "true " + mark})
		s.Reply("again")
		s.Next().Use(scripted.Bash("true " + mark))
		s.Click(s.Asks(mark), "Approve")
		s.Next().Say("Through " + mark)
		s.Posted("Through " + mark)
		s.Posted("Approved by", mark)
		if posts := s.Posts(mark); len(posts) != 2 {
			t.Errorf("fault %d: want one request and one answer, got %v", kind, posts)
		}
	}

	s.Reply("during an outage")
	call, connections, posts := s.Next(), slack.Connections(), slack.Calls("chat.postMessage")
	slack.Outage(true)
	call.Say("Said while Slack was down.")
	slack.AwaitCalls(t, "chat.postMessage", posts+1)
	slack.Outage(false)
	slack.AwaitConnection(t, connections+1)
	s.Posted("Said while Slack was down.")
}

func blockedUploads(t *testing.T, s rig.Session) {
	defer s.Bot.Slack.Fail(slacksim.Fault{Method: "files.getUploadURLExternal", Kind: slacksim.Refusal, Code: "file_uploads_disabled", Times: -1})()
	long := prose(45_000)
	s.Reply("at length")
	s.Next().Say(long)
	s.Posted(long[len(long)-30:])
	var all strings.Builder
	for _, part := range s.Posts() {
		all.WriteString(part.Text)
	}
	for paragraph := range strings.SplitSeq(long, "\n\n") {
		if strings.Count(all.String(), paragraph) != 1 {
			t.Fatalf("without files, this paragraph did not arrive once: %.60s", paragraph)
		}
	}
}

func otherVoices(t *testing.T, s rig.Session) {
	s.Bot.Slack.SayAsBot(t, s.ID, s.Thread, "deploy finished")
	s.Reply("<@" + s.Admin + "> what do you think?")
	s.Room.Say(t, s.As, s.ID, "", "lunch?")
	said := s.Room.Mention(t, s.As, s.ID, s.Thread, "just this")
	call := s.Next()
	if prompts := strings.Join(call.Prompts(), "\n"); strings.Contains(prompts, "lunch") || !strings.HasPrefix(call.Prompt(), "just this") {
		t.Errorf("the model was told %q", call.Prompt())
	}
	inOrder(t, fenced(call.Prompt()), "deploy finished", "what do you think?")
	s.Bot.Slack.AwaitReaction(t, s.ID, said)
	s.Bot.Slack.Reword(t, s.ID, said, "<@"+slacksim.BotUser+"> just that")
	s.Bot.Slack.AwaitAcks(t)
	call.Say("Just once.")
	s.Posted("Just once.")
	s.CardShows("Done")
}

func providerError(t *testing.T, s rig.Session) {
	s.Reply("try it")
	s.Next().Reply(scripted.Reply{Status: 402, Text: "no credit left"})
	s.Posted("The turn failed", "no credit left")
	s.CardShows("Failed")
	s.Reply("try again")
	s.Next().Say("It works now.")
	s.Posted("It works now.")
}

func crash(t *testing.T, s rig.Session) {
	s.Reply("one last thing")
	s.Next().Use(scripted.Bash("touch never"))
	request := s.Asks("touch never")
	for _, pid := range s.Bot.Workers() {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
	if notice := s.Posted("The worker failed"); notice.Buttons["Continue"] == "" {
		t.Errorf("the notice offers %v", notice.Buttons)
	}
	s.Posted("Not delivered", "touch never")
	s.Private(func() { s.Click(request, "Approve") }, "not delivered")
	s.CardShows("Failed")

	closed := s.Bot.Channel(t, "slack")
	s.Bot.Slack.SetChannel(closed.ID, slacksim.NotJoined)
	closed.Ask("/invite", "start", "prompt", "unseen work")
	closed.Ask("no sessions here", "list")
	if exists(s.Bot.Repo, "never") || len(s.Bot.Model.Calls("unseen")) > 0 {
		t.Error("something ran that nobody could see or approve")
	}
}
