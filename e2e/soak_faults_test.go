package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// startWith starts a session whose prompt is made from a new word.
func startWith(c rig.Channel, format string) rig.Session {
	c.T.Helper()
	word := rig.Word()
	c.Do("start", "prompt", fmt.Sprintf(format, word))
	return c.Session(word)
}

func TestTwentyStubbornChildren(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{}, StandIn: true, App: "isolate: false", Limits: "workers: 20"})
	var sessions []rig.Session
	var children []int
	fill := func(free int) {
		for range free {
			s := startWith(bot.Channel(t, "discord"), "%s leave a child")
			pid, _ := strconv.Atoi(regexp.MustCompile(`Left child (\d+)`).FindStringSubmatch(s.Posted("Left child").Text)[1])
			sessions, children = append(sessions, s), append(children, pid)
		}
		bot.Channel(t, "discord").Ask("slots are in use", "start", "prompt", "one too many")
	}
	fill(20)
	expect := func(after string, want []int) {
		t.Helper()
		if left := slices.DeleteFunc(slices.Clone(children), func(pid int) bool { return !rig.Alive(pid) }); !slices.Equal(left, want) {
			t.Fatalf("after %s the children are %v, want %v", after, left, want)
		}
	}
	expect("the starts", children)
	for _, s := range sessions[:7] {
		s.Close()
	}
	expect("closing seven", children[7:])
	for _, pid := range bot.Workers() {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if slices.ContainsFunc(sessions[7:14], func(s rig.Session) bool { return strings.Contains(string(command), s.SessionID) }) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	for _, s := range sessions[7:14] {
		s.Posted("The worker failed")
	}
	expect("killing seven workers", children[14:])
	fill(14)
	bot.Stop(os.Kill)
	bot.Run()
	expect("killing the bot, and starting it again", nil)
	fill(20)
}

// TestKilledWithARequestInHand kills the bot after the platform has had its acknowledgement.
func TestKilledWithARequestInHand(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true})
	slack, discord := bot.Channel(t, "slack"), bot.Channel(t, "discord")
	answer := bot.Discord.Hold(discordsim.EditOriginal)
	discord.Do("list")
	bot.Discord.AwaitCalls(t, discordsim.EditOriginal, 1)
	lookUp := bot.Slack.Hold("users.info")
	slack.Do("start", "prompt", "say secret")
	mention := bot.Slack.Mention(t, slack.As, slack.ID, "", "say secret")
	bot.Slack.AwaitAcks(t)
	bot.Stop(os.Kill)
	answer()
	lookUp()
	bot.Run()
	discord.Sees("stopped before it had finished with your /omp list")
	if notice := slack.Sees("stopped before it had finished with your /omp start"); notice.Has("secret") || !slices.Equal(notice.Pings, []string{slack.As}) {
		t.Errorf("the notice pings %v, and says: %s", notice.Pings, notice.Text)
	}
	if notice := slack.Sees("your message"); notice.Thread != mention {
		t.Errorf("the notice is in the thread %q, and not under the mention", notice.Thread)
	}
	bot.Slack.Redeliver(t, bot.Slack.Envelopes("secret")...)
	bot.Slack.AwaitAcks(t)
	slack.Ask("no sessions here", "list")

	// A refusal that cannot be whispered is not lost either.
	bot.Slack.Fail(slacksim.Fault{Method: slacksim.ResponseURL, Kind: slacksim.ServerError, Times: -1})
	slack.Do("close", "id", "omp_00000000")
	slack.Sees("The private answer to your /omp close did not get through")
}

// TestKilledWithACardOnItsWay kills the bot before it hears that the platform has the card.
func TestKilledWithACardOnItsWay(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true})
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
		bot.Slack.Fail(slacksim.Fault{Method: "chat.postMessage", Kind: slacksim.LostReply})
		bot.Discord.Fail(discordsim.Fault{Call: discordsim.CreateMessage, Kind: discordsim.LostReply, Containing: "Starting"})
		slack, discord := bot.Slack.Hold("conversations.history"), bot.Discord.Hold(discordsim.ListMessages)
		sessions := []rig.Session{startWith(bot.Channel(t, "slack"), "say %s"), startWith(bot.Channel(t, "discord"), "say %s")}
		bot.Stop(signal)
		slack()
		discord()
		bot.Discord.Advance(5 * time.Minute)
		bot.Run()
		for _, s := range sessions {
			s.Posted("Interrupted")
			s.CardShows("Interrupted")
		}
	}
}

func TestKilledWhileMakingAWorktree(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{}, StandIn: true, App: `isolate: true, setup: "touch begun; sleep 600"`})
	s := startWith(bot.Channel(t, "discord"), "say %s")
	eventually(t, func() string { return map[bool]string{false: "its set-up never began"}[exists(worktreeOf(s), "begun")] })
	bot.Stop(os.Kill)
	bot.Run()
	s.Posted("Interrupted")
	eventually(t, func() string { return leftBehind(t, bot) })
}

func TestKilledWhileResuming(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{}, StandIn: true, App: "isolate: true"})
	first := startWith(bot.Channel(t, "discord"), "run %s")
	first.Click(first.Asks(), "Approve")
	first.Posted("Ran " + first.Word)
	first.Close()
	first.Posted("is kept in")
	bot.Discord.Fail(discordsim.Fault{Call: discordsim.CreateMessage, Kind: discordsim.LostReply, Containing: "Starting"})
	release := bot.Discord.Hold(discordsim.ListMessages)
	first.Do("resume", "omp_session_id", first.SessionID)
	cutOff := first.Session(first.Word, first)
	bot.Stop(os.Kill)
	release()
	bot.Run()
	cutOff.Click(cutOff.Posted("Interrupted"), "Continue")
	first.Session(first.Word, first, cutOff).CardShows("Resumed in its kept worktree")
}

func TestMentionedWhileAway(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true, App: "isolate: false"})
	channels, word := []rig.Channel{bot.Channel(t, "slack"), bot.Channel(t, "discord")}, rig.Word()
	for _, c := range channels {
		startWith(c, "say %s").Posted("Echo")
	}
	bot.Stop(os.Kill)
	bot.Slack.LoseEvents(true)
	bot.Discord.LoseEvents(true)
	for _, c := range channels {
		c.Room.Say(t, c.As, c.ID, "", "say among ourselves")
		c.Room.Mention(t, c.As, c.ID, "", "say "+word)
	}
	bot.Slack.LoseEvents(false)
	bot.Discord.LoseEvents(false)
	bot.Run()
	for _, c := range channels {
		c.Session(word).Posted("Echo: say " + word)
		if listed := c.Ask(word, "list"); listed.Has("ourselves") {
			t.Errorf("talk that was not for the bot began a session:\n%s", listed.Text)
		}
	}
}
