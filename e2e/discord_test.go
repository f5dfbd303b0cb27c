package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

const reviewers, shopChannel = "600000000000000001", "830000000000000000"

// TestDiscord covers what only Discord has. Slack's socket is dead all the while, which holds
// up nothing, and is noticed in the end. The journeys run real omp; here the platform is the subject.
func TestDiscord(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true, App: "isolate: false",
		Access:     fmt.Sprintf("approvers: [%s, %s], users: [%s]", reviewers, rig.Approver, rig.DiscordUser),
		Workspaces: fmt.Sprintf("shop: {path: %q, channels: [%s]}", t.TempDir(), shopChannel),
	})
	awaitPage(t, bot, "/readyz", 200, "ready")
	releaseSlack := bot.Slack.Hold("apps.connections.open")
	bot.Slack.SilenceSocket()

	bot.Discord.SetRole(reviewers, rig.DiscordApprover, rig.DiscordSecond)
	c := bot.Channel(t, "discord")
	word := rig.Word()
	c.Room.Mention(t, c.User, c.ID, "", "look at "+word)
	s := c.Session(word)
	s.Posted("Echo: look at")
	for _, step := range []func(*testing.T, rig.Session){
		rolesDecide, completesOwnThings, takesForms, inADirectMessage, ratesAreLimited, repliesToAnAlert, outlivesTokens, missesNothing, losesChannels,
	} {
		step(t, s)
	}

	awaitPage(t, bot, "/readyz", 503, "not ready: slack\n")
	releaseSlack()
	awaitPage(t, bot, "/readyz", 200, "ready")
	if sockets := bot.Slack.Connections(); sockets != 2 {
		t.Errorf("Slack has had %d sockets, want one in place of the silent one", sockets)
	}
	discordGoesDown(t, s)
	if log := bot.Output(); regexp.MustCompile(discordsim.Token + "|interaction-token|" + slacksim.BotToken + "|" + slacksim.AppToken).MatchString(log) {
		t.Errorf("the log holds a token:\n%s", log)
	}
}

func rolesDecide(t *testing.T, s rig.Session) {
	s.Reply("run first")
	request := s.Asks("run first")
	if !slices.Equal(request.Pings, []string{reviewers}) {
		t.Errorf("the request pinged %v, want the approvers' role", request.Pings)
	}
	s.Bot.Discord.SetRole(reviewers, s.Approver)
	for _, user := range []string{s.User, s.Second} {
		s.By(user).Private(func() { s.By(user).Click(request, "Approve") }, "don't have access", "access.approvers")
	}
	s.Click(request, "Approve")
	s.Posted("Ran first")
}

func completesOwnThings(t *testing.T, s rig.Session) {
	const stranger = "700000000000000099"
	for _, c := range []struct {
		user, channel, thread, action, option string
		want                                  []string
	}{
		{s.User, s.ID, "", "status", "id", []string{s.SessionID}},
		{s.User, s.ID, s.Thread, "send", "id", []string{s.SessionID}},
		{s.User, shopChannel, "", "status", "id", nil},
		{stranger, s.ID, "", "status", "id", nil},
		{s.User, s.ID, "", "start", "cwd", []string{"app"}},
		{s.User, shopChannel, "", "start", "cwd", []string{"app", "shop"}},
		{s.User, s.ID, "", "start", "model", []string{"sim/big"}},
		{stranger, s.ID, "", "start", "model", nil},
	} {
		var offered []string
		call := discordsim.Invocation{Command: room.Command{Action: c.action}, User: c.user, Channel: c.channel, Thread: c.thread}
		for _, choice := range s.Bot.Discord.Complete(t, call, c.option) {
			offered = append(offered, choice.Value)
		}
		if slices.Sort(offered); !slices.Equal(offered, c.want) {
			t.Errorf("%+v: offered %v", c, offered)
		}
	}
}

func takesForms(t *testing.T, s rig.Session) {
	c, first, second := s.Bot.Channel(t, "discord"), rig.Word(), rig.Word()
	form := func(action string, file *room.File) func(string) {
		return s.Bot.Discord.OpenForm(t, discordsim.Invocation{Command: room.Command{Action: action}, User: c.As, Channel: c.ID, File: file})
	}
	form("start_many", nil)("the task " + first + "\n--thinking low the task " + second)
	for _, word := range []string{first, second} {
		started := c.Session(word)
		started.Posted("Echo: the task " + word)
		started.Close()
	}
	notes := &room.File{Name: "notes.txt", Data: []byte("a note")}
	word := rig.Word()
	form("start", notes)(word + "\n" + prose(3000))
	long := c.Session(word)
	long.Posted("Echo:", "notes.txt")
	long.Close()
	c.Private(func() {
		s.Bot.Discord.Run(t, discordsim.Invocation{User: c.As, Channel: c.ID, File: notes,
			Command: room.Command{Action: "schedule add", Options: map[string]string{"when": "daily 6am", "prompt": "read it"}}})
	}, "keeps no attachments")
}

// inADirectMessage needs the roles that its person has in the server.
func inADirectMessage(t *testing.T, s rig.Session) {
	dm := s.Channel
	dm.ID = s.Bot.Discord.DM(s.As)
	root := ""
	request := dm.Private(func() { root = dm.Room.Say(t, dm.As, dm.ID, "", "run alone") }, "Approval needed", "run alone")
	dm.Private(func() { dm.Click(request, "Approve") }, "Ran alone")
	dm.Private(func() { dm.Room.Say(t, dm.As, dm.ID, root, "and a reply") }, "Echo: and a reply")
}

func ratesAreLimited(t *testing.T, s rig.Session) {
	const wait = 700 * time.Millisecond
	sim := s.Bot.Discord
	var words []string
	for i := range 660 {
		words = append(words, fmt.Sprintf("word%04d", i))
	}
	sim.Fail(discordsim.Fault{Call: discordsim.CreateMessage, Kind: discordsim.RateLimit, Containing: "2 of 4", RetryAfter: wait})
	s.Ask("Sent", "send", "id", s.SessionID, "message", strings.Join(words, " "))
	s.Posted("4 of 4")
	parts := s.Posts(" of 4")
	var all string
	for _, part := range parts {
		all += part.Text
	}
	inOrder(t, all, "1 of 4", "2 of 4", "3 of 4", "4 of 4")
	inOrder(t, all, words...)
	if parts[1].At.Sub(parts[0].At) < wait {
		t.Error("the second part came before Discord's delay was over")
	}

	// The worker reads a new file every 300 ms, so the edit that was refused is stale when its delay ends.
	sim.Fail(discordsim.Fault{Call: discordsim.EditMessage, Kind: discordsim.RateLimit, Containing: ".go", RetryAfter: wait})
	s.Reply("work")
	s.CardShows(".go")
	edits := slices.DeleteFunc(sim.Requests(), func(r discordsim.Request) bool {
		return r.Call != discordsim.EditMessage || !strings.Contains(r.Body, ".go")
	})
	if edits[0].Body == edits[1].Body {
		t.Errorf("a stale edit was sent again: %s", edits[1].Body)
	}
	s.Click(s.CardShows("Running"), "Stop")
	s.Posted("Stopped by")
}

// repliesToAnAlert uses Discord's Reply, which begins no thread.
func repliesToAnAlert(t *testing.T, s rig.Session) {
	c, word := s.Bot.Channel(t, "discord"), rig.Word()
	alert := s.Bot.Discord.Alert(t, c.ID, "Grafana", map[string]any{"title": "Disk is full"}, chart(t))
	s.Bot.Discord.Reply(t, c.As, alert, "<@"+discordsim.BotUser+"> fix "+word)
	started := c.Session(word)
	started.Posted("Echo: </thread-")
	started.Close()
}

func outlivesTokens(t *testing.T, s rig.Session) {
	s.Reply("run later")
	request := s.Asks("run later")
	s.Bot.Discord.Advance(20 * time.Minute)
	s.Bot.Discord.SetChannel(s.Thread, discordsim.ChannelState{Archived: true})
	s.Ask("Closed", "close", "id", s.SessionID)
	s.Room.Screen().Await(t, "the request, withdrawn", func(m room.Message) bool { return m.ID == request.ID && len(m.Buttons) == 0 })
	s.CardShows("closed by")
}

func missesNothing(t *testing.T, s rig.Session) {
	sim := s.Bot.Discord
	s = s.Bot.Channel(t, "discord").Start()
	s.Posted("Echo: Work on")
	sim.AwaitThread(t, s.Thread)
	sim.LoseEvents(true)
	missed := s.Reply("said to nobody")
	sim.LoseEvents(false)
	sim.InvalidateSession()
	s.Posted("Echo: said to nobody")
	sim.AwaitReaction(t, missed)
	connections := sim.Connections()
	sim.DropSocket()
	sim.AwaitConnection(t, connections+1)
	s.Reply("after a resume")
	s.Posted("Echo: after a resume")
	if echoes, logins := s.Posts("said to nobody"), sim.Identifies(); len(echoes) != 1 || logins != 2 {
		t.Errorf("the missed reply had %d answers after %d log-ins, want 1 and 2", len(echoes), logins)
	}
	s.Close()
}

func losesChannels(t *testing.T, s rig.Session) {
	c := s.Bot.Channel(t, "discord")
	s.Bot.Discord.SetChannel(c.ID, discordsim.ChannelState{Deny: discordsim.SendMessages})
	c.Private(func() { c.Do("start", "prompt", "never starts") }, "nothing was started", "Send Messages")

	s.Bot.Discord.SetChannel(c.ID, discordsim.ChannelState{Deleted: true})
	if status := s.Bot.Launch(t, "ctl", "--conversation", "discord:"+c.ID, "digest", "now").Wait(t); status != 0 {
		t.Errorf("ctl exited with %d", status)
	}
	s.Bot.Await(t, `a post was refused" conversation=discord:`+c.ID+`.*has been deleted`)
	awaitPage(t, s.Bot, "/metrics", 200, "\nompbot_outbox_refused 1\n")
}

func discordGoesDown(t *testing.T, s rig.Session) {
	bot := s.Bot
	s = bot.Channel(t, "discord").Start()
	s.Posted("Echo: Work on")
	bot.Discord.Outage(true)
	bot.Launch(t, "ctl", "send", s.SessionID, "during the outage").Wait(t)
	onSlack := bot.Channel(t, "slack").Start()
	onSlack.Reply("run elsewhere")
	request := onSlack.Asks("run elsewhere")
	awaitPage(t, bot, "/readyz", 503, "not ready: discord\n")
	awaitPage(t, bot, "/healthz", 200, "ok")
	awaitPage(t, bot, "/metrics", 200, `ompbot_up{part="discord"} 0`, `ompbot_up{part="slack"} 1`, "ompbot_pending_approvals 1\n",
		`ompbot_sessions{status="running"} 1`, `ompbot_actions_total{action="approvals approve",outcome="forbidden"} 2`, "ompbot_outbox_backlog 2\n")
	bot.Discord.Outage(false)
	s.Posted("Echo: during the outage")

	bot.Discord.RevokeToken()
	bot.Await(t, `a platform has stopped" platform=discord.*Reset Token`)
	onSlack.Click(request, "Approve")
	onSlack.Posted("Ran elsewhere")

	bot.Slack.Fail(slacksim.Fault{Method: "chat.postMessage", Kind: slacksim.Refusal, Code: "token_revoked", Times: -1})
	bot.Slack.Fail(slacksim.Fault{Method: "chat.update", Kind: slacksim.Refusal, Code: "token_revoked", Times: -1})
	onSlack.Reply("into the void")
	bot.Await(t, `Slack refused the bot token \(token_revoked\)`)
	awaitPage(t, bot, "/readyz", 503, "not ready: discord, slack\n")
}

func TestDiscordWithoutMessageContent(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{NoMessageContent: true}, StandIn: true})
	bot.Await(t, "switch on Message Content Intent")
	s := bot.Channel(t, "discord").Start()
	s.Posted("Echo: Work on")
	s.Room.Mention(t, s.As, s.ID, s.Thread, "a mention works")
	s.Posted("Echo: a mention works")
	s.Reply("a plain reply cannot")
	s.Posted("I cannot read that message", "Message Content Intent")
	s.Ask("Sent", "send", "id", s.SessionID, "message", "so does a command")
	s.Posted("Echo: so does a command")

	// With no other way in, there is nothing left to run for.
	bot.Discord.RevokeToken()
	if status := bot.Wait(t); status != 1 || !strings.Contains(bot.Output(), "Discord rejected the bot token") {
		t.Errorf("with a revoked token it exited with %d", status)
	}
}
