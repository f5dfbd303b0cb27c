package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

func TestKilledAndStartedAgain(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false"})
	c := bot.Channel(t, "slack")
	word := rig.Word()
	mention := c.Room.Mention(t, c.As, c.ID, "", "look into "+word)
	running, waiting := c.Session(word), c.Start()
	running.Next().Use(scripted.Read("README.md"))
	running.Next() // and it never answers
	waiting.Next().Use(scripted.Bash("echo once >> " + waiting.Word))
	request := waiting.Asks("echo once")

	second := bot.Launch(t, "serve")
	if second.Wait(t) == 0 || !strings.Contains(second.Output(), "another ompbot is using") {
		t.Errorf("a second bot on the same data directory said: %s", second.Output())
	}
	for path, want := range map[string]os.FileMode{"": 0o700, "ompbot.db": 0o600, "ompbot.db-wal": 0o600} {
		if info, err := os.Stat(filepath.Join(bot.DataDir, path)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%q: %v, %v; want mode %v", path, info, err, want)
		}
	}

	workers := bot.Workers()
	bot.Stop(os.Kill)
	bot.Run()
	bot.Slack.Redeliver(t, bot.Slack.Envelopes(mention)...)
	notice := running.Posted("Interrupted", "Nothing has been run again")
	if card := running.CardShows("Interrupted"); len(card.Buttons) > 0 {
		t.Errorf("the interrupted card still has %v", card.Buttons)
	}
	waiting.CardShows("parked")
	for _, pid := range workers {
		if rig.Alive(pid) {
			t.Errorf("worker %d outlived the bot", pid)
		}
	}

	// The old button still works. omp cannot replay after a crash, so it is asked to repeat the call.
	waiting.Click(request, "Approve")
	call := waiting.Next()
	heard(t, call, "echo once >> "+waiting.Word, "Make this call again")
	call.Use(scripted.Bash("echo once >> " + waiting.Word))
	waiting.Next().Use(scripted.Bash("echo once >> " + waiting.Word))
	waiting.Click(waiting.Asks("echo once"), "Deny") // the approval was good for one use
	waiting.Next().Say("Wrote it.")
	waiting.Posted("Wrote it.")
	if written, _ := os.ReadFile(filepath.Join(bot.Repo, waiting.Word)); string(written) != "once\n" {
		t.Errorf("the command wrote %q", written)
	}

	if calls, notices := bot.Model.Calls(word), running.Posts("Interrupted"); len(calls) != 2 || len(notices) != 1 {
		t.Errorf("after the restart there are %d model calls and %d notices, want 2 and 1", len(calls), len(notices))
	}
	running.Click(notice, "Continue")
	call = running.Next()
	heard(t, call, "# App", "cut off")
	if prompts := strings.Join(call.Prompts(), "\n"); strings.Count(prompts, word) != 1 {
		t.Errorf("the first prompt was sent again: %q", prompts)
	}
	call.Say("Finished after all.")
	running.Posted("Finished after all.")
	if taken := running.Posted("Interrupted", "continued as"); len(taken.Buttons) > 0 {
		t.Errorf("the notice still has %v", taken.Buttons)
	}
}

func TestStoppedGently(t *testing.T) {
	t.Parallel()
	options := rig.Options{Slack: &slacksim.Options{}, App: "isolate: false", Limits: "drain: 80s"}
	bot := rig.Start(t, options)
	c := bot.Channel(t, "slack")
	quick := c.Start()
	call := quick.Next()
	bot.Signal(syscall.SIGTERM)
	bot.Await(t, "stopping")
	c.Ask("shutting down", "start", "prompt", "too late")
	quick.Private(func() { quick.Reply("too late as well") }, "shutting down")
	call.Say("Just in time.")
	if status := bot.Wait(t); status != 0 {
		t.Errorf("it exited with %d", status)
	}
	quick.Posted("Just in time.")
	quick.CardShows("Done", "a reply reopens it")

	// A reply that Slack never delivers is found in the thread, and reopens the session.
	bot.Slack.AwaitDisconnection(t)
	bot.Slack.LoseEvents(true)
	quick.Reply("while you were away")
	bot.Slack.LoseEvents(false)
	options.Limits = ""
	bot.Configure(options)
	bot.Run()
	call = quick.Next()
	if prompts := call.Prompts(); len(prompts) != 2 || prompts[1] != "while you were away" {
		t.Errorf("the model was told %q", prompts)
	}
	call.Say("Caught up.")
	quick.Posted("Caught up.")

	// A turn that outlasts the drain, before omp has even saved it, can be continued.
	slow := c.Start()
	slow.Next()
	bot.Stop(syscall.SIGTERM)
	notice := slow.Posted("Interrupted")
	bot.Run()
	slow.Click(notice, "Continue")
	slow.Next().Say("Second time lucky.")
	slow.Posted("Second time lucky.")
}
