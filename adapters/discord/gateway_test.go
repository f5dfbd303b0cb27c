package discord_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"ompbot/adapters/discord"
	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/discordsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestResumeReplaysWhatWasMissed(t *testing.T) {
	for name, cut := range map[string]func(*discordsim.Sim){
		"dropped": (*discordsim.Sim).DropSocket, "asked to": (*discordsim.Sim).RefreshSocket,
		"closed": func(s *discordsim.Sim) { s.CloseSocket(4000) },
		"outage": func(s *discordsim.Sim) { s.Outage(true) },
	} {
		t.Run(name, func(t *testing.T) {
			k := running(t, discordsim.Options{})
			cut(k.sim)
			id := k.sim.Mention(t, author, general, "", "meanwhile")
			k.sim.Outage(false)
			equal(t, k.next().Key, id)
			k.sim.AwaitConnection(t, 2)
			k.sync()
			equal(t, k.sim.Identifies(), 1)
		})
	}
}

func TestSilentSocketIsReplaced(t *testing.T) {
	k := running(t, discordsim.Options{Heartbeat: 200 * time.Millisecond})
	k.sim.SilenceSocket()
	k.awaitLog("stopped answering heartbeats")
	k.sync()
	equal(t, k.sim.Identifies(), 1)
}

func TestReadinessFollowsTheSocket(t *testing.T) {
	k := offline(t, discordsim.Options{})
	equal(t, k.Ready() != nil, true)
	k.run()
	k.awaitLog("registered /omp")
	k.sync()
	must(t, k.Ready())
	k.sim.Outage(true)
	k.awaitLog("reconnecting")
	equal(t, k.Ready() != nil, true)
	k.sim.Outage(false)
	k.awaitLog("resumed=true")
	must(t, k.Ready())
	k.stop()
	must(t, take(t, k.ended))
	equal(t, k.Ready() != nil, true)
}

func TestStartsDuringAnOutage(t *testing.T) {
	k := offline(t, discordsim.Options{})
	k.sim.Outage(true)
	k.run()
	k.awaitLog("HTTP 503")
	k.sim.Outage(false)
	k.sync()
}

func TestNewSessionCatchesUpInOrder(t *testing.T) {
	for _, kind := range []string{"thread", "dm"} {
		t.Run(kind, func(t *testing.T) {
			k := running(t, discordsim.Options{})
			channel := general
			if kind == "dm" {
				channel = k.sim.DM(approver)
			}
			root := k.post(at(channel, ""), card("card")).ID
			k.inbox.watch(at(channel, root), time.Now())
			k.inbox.watch(at(channel, k.post(at(channel, ""), card("nobody replied")).ID), time.Now())

			k.sim.LoseEvents(true)
			var ids []string
			for i := range 120 {
				ids = append(ids, k.sim.Say(t, approver, channel, root, fmt.Sprint("missed ", i)))
			}
			k.post(at(channel, root), words("our own"))
			k.sim.Say(t, approver, channel, "", "not in a watched thread")
			k.sim.LoseEvents(false)
			k.sim.Fail(discordsim.Fault{Call: discordsim.ListMessages, Kind: discordsim.ServerError})
			release := k.sim.Hold(discordsim.ListMessages)
			k.sim.InvalidateSession()
			k.sim.AwaitConnection(t, 2)
			ids = append(ids, k.sim.Say(t, approver, channel, root, "live"))
			release()

			for _, id := range ids {
				request := k.next()
				equal(t, request.Key, id)
				equal(t, request.Place, at(channel, root))
				equal(t, request.From.Groups, []core.UserID{reviewers, discordsim.Server})
			}
			equal(t, k.sim.Identifies(), 2)
		})
	}
}

func TestRestartLoopStopsIdentifying(t *testing.T) {
	k := offline(t, discordsim.Options{})
	for range 100 {
		k.renew()
		k.run()
		line := ""
		for !strings.Contains(line, "connected to Discord") && !strings.Contains(line, "restart loop") {
			line = take(t, k.logs)
		}
		if strings.Contains(line, "restart loop") {
			_, waiting := errors.AsType[*chat.RetryError](k.Ready())
			equal(t, waiting && k.sim.Identifies() >= 20, true)
			return
		}
	}
	t.Fatalf("the bot identified %d times", k.sim.Identifies())
}

func TestFatalErrorsNameTheFix(t *testing.T) {
	for fix, cause := range map[string]func(*discordsim.Sim){
		"Reset Token":   (*discordsim.Sim).RevokeToken,
		"Update ompbot": func(s *discordsim.Sim) { s.CloseSocket(4013) },
		"Public Bot":    func(s *discordsim.Sim) { s.CloseSocket(4011) },
	} {
		k := running(t, discordsim.Options{})
		cause(k.sim)
		final(t, take(t, k.ended), fix)
		final(t, k.Ready(), fix)
		equal(t, k.sim.Identifies(), 1)
	}

	k := offline(t, discordsim.Options{})
	k.sim.RevokeToken()
	k.run()
	final(t, take(t, k.ended), "Reset Token")
	final(t, discord.New(discord.Options{APIURL: k.sim.APIURL}).Run(t.Context(), k.inbox), "discord.token")
}

func TestCheck(t *testing.T) {
	equal(t, offline(t, discordsim.Options{}).Check(t.Context()), nil)
	for fix, options := range map[string]discordsim.Options{
		"Message Content Intent":              {NoMessageContent: true},
		"client_id=" + discordsim.Application: {NotInvited: true},
		"lacks Embed Links, Attach Files.":    {Deny: discordsim.EmbedLinks | discordsim.AttachFiles | discordsim.AddReactions},
		"Interactions Endpoint URL":           {InteractionsEndpoint: "https://example.com"},
	} {
		problems := offline(t, options).Check(t.Context())
		equal(t, len(problems), 1)
		final(t, problems[0], fix)
	}
	k := offline(t, discordsim.Options{})
	k.sim.RevokeToken()
	final(t, k.Check(t.Context())[0], "Reset Token")
}

func TestManifest(t *testing.T) {
	k := offline(t, discordsim.Options{})
	const rest = "&scope=bot+applications.commands&permissions=309237763136"
	for id, client := range map[string]*discord.Client{
		discordsim.Application: k.Client, "APPLICATION_ID": discord.New(discord.Options{APIURL: k.sim.APIURL}),
	} {
		if manifest := client.Manifest(t.Context()); !strings.Contains(manifest, "client_id="+id+rest) {
			t.Errorf("the manifest is:\n%s", manifest)
		}
	}
}
