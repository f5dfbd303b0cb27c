package slack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"ompbot/adapters/slack"
	"ompbot/core"
	"ompbot/e2e/slacksim"
)

func TestSilentSocketFailsReadinessAndIsReplacedOnce(t *testing.T) {
	r := newRig(t, slacksim.Options{}, func(o *slack.Options) { o.Silence = 4 * time.Second })
	if r.Ready() == nil {
		t.Error("ready before Run")
	}
	r.start()
	same(t, "readiness", r.Ready(), nil)

	release := r.sim.Hold("apps.connections.open")
	r.sim.SilenceSocket()
	r.sim.Say(t, "U1", "D1", "", "into the silence")
	r.awaitLog("went silent")
	if r.Ready() == nil {
		t.Error("ready with a silent socket")
	}
	release()
	r.said("into the silence")
	same(t, "readiness", r.Ready(), nil)
	same(t, "sockets", r.sim.Connections(), 2)
}

func TestReconnects(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.start()
	for i, cut := range []func(){
		r.sim.DropSocket,
		r.sim.RefreshSocket,
		func() {
			r.sim.Outage(true)
			r.awaitLog("could not connect")
			if r.Ready() == nil {
				t.Error("ready in an outage")
			}
			r.sim.Outage(false)
		},
	} {
		cut()
		r.sim.AwaitConnection(t, i+2)
		r.sim.Say(t, "U1", "D1", "", fmt.Sprint("after cut ", i))
		r.said(fmt.Sprint("after cut ", i))
		r.sim.AwaitAcks(t)
	}
}

func TestCatchesUpOnWatchedThreadsInOrder(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.sim.LoseEvents(true)
	root := r.sim.Mention(t, "U1", "C1", "", "the root")
	r.sim.Say(t, "U1", "C1", root, "handled long ago")
	r.watch("1.000001") // a thread that was deleted
	r.watch(root)
	r.sim.SayAsBot(t, "C1", root, "beep")
	const missed = 60 // more than a page
	for i := range missed {
		r.sim.Say(t, "U1", "C1", root, fmt.Sprint("missed ", i))
	}
	r.sim.Fail(slacksim.Fault{Method: "conversations.replies", Containing: root, Kind: slacksim.RateLimit})
	r.start()
	for i := range missed {
		same(t, "place", r.said(fmt.Sprint("missed ", i)).Place, inThread(root))
	}

	r.sim.LoseEvents(false)
	r.sim.Say(t, "U1", "C1", root, "live")
	key := r.said("live").Key
	r.sim.AwaitAcks(t)
	r.sim.DropSocket()
	for range missed {
		r.next()
	}
	same(t, "key from history", r.said("live").Key, key)
}

func TestWarnsOfAnotherProcess(t *testing.T) {
	r := newRig(t, slacksim.Options{OtherSockets: 1})
	r.start()
	r.sim.DropSocket()
	r.awaitLog("another process is connected")
}

func TestBadTokensStopRunAndFailCheck(t *testing.T) {
	for name, c := range map[string]struct{ bot, app, want string }{
		"no bot token":    {"", slacksim.AppToken, "bot token is not set"},
		"swapped":         {slacksim.AppToken, slacksim.BotToken, "bot token is another kind"},
		"stray line":      {slacksim.BotToken + "\n", slacksim.AppToken, "stray character"},
		"wrong bot token": {"xoxb-wrong", slacksim.AppToken, "`slack.bot_token`"},
		"wrong app token": {slacksim.BotToken, "xapp-wrong", "`slack.app_token`"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, slacksim.Options{}, func(o *slack.Options) {
				o.BotToken, o.AppToken = core.NewSecret(c.bot), core.NewSecret(c.app)
			})
			wantRefusal(t, r.Run(t.Context(), r), c.want)
			wantRefusal(t, r.Check(t.Context())[0], c.want)
		})
	}
}

func TestAppTokenWithoutItsScopeStopsRun(t *testing.T) {
	r := newRig(t, slacksim.Options{})
	r.sim.Fail(slacksim.Fault{Method: "apps.connections.open", Kind: slacksim.Refusal, Code: "missing_scope", Times: -1})
	wantRefusal(t, r.Run(t.Context(), r), "connections:write")
}

func TestManifestHasJustTheScopesThatCheckWants(t *testing.T) {
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
	}
	if err := yaml.Unmarshal([]byte(slack.Manifest()), &manifest); err != nil {
		t.Fatal(err)
	}
	scopes := manifest.OAuth.Scopes.Bot
	check := func(scopes []string) []error {
		sim := slacksim.New(t, slacksim.Options{Scopes: scopes})
		sim.SetGroup("S1")
		defer func() { same(t, "sockets", sim.Connections(), 0) }()
		return connect(t, sim, access("S1")).Check(t.Context())
	}
	if faults := check(scopes); len(faults) > 0 || len(scopes) == 0 {
		t.Fatalf("with %v: %v", scopes, faults)
	}
	for i, scope := range scopes {
		faults := check(slices.Delete(slices.Clone(scopes), i, i+1))
		if len(faults) != 1 || !strings.Contains(faults[0].Error(), "`"+scope+"`") {
			t.Errorf("without %s: %v", scope, faults)
		}
	}
}

func TestCheckNamesAnUnknownGroupAndAnOutage(t *testing.T) {
	r := newRig(t, slacksim.Options{}, access("SGONE"))
	wantRefusal(t, r.Check(t.Context())[0], "`SGONE`")
	r.sim.Outage(true)
	wantRefusal(t, r.Check(t.Context())[0], "out of reach")
}
