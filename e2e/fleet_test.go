package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"

	"ompbot/adapters/scripted"
	"ompbot/e2e/githubsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

const runnersKey = "known-to-the-runner-alone"

func startFleet(t *testing.T, options rig.Options) (server *rig.NATS, bot *rig.Bot, east, west *rig.Runner) {
	server = rig.StartNATS(t, nil)
	options.Slack, options.Config = &slacksim.Options{}, options.Config+"\n"+server.Section("bot")
	bot = rig.Start(t, options)
	bot.Env = append(bot.Env, "ANTHROPIC_FOUNDRY_API_KEY="+runnersKey)
	east = bot.AddRunner(server, "east", "limits: {workers: 2, spares: 0, drain: 60s}")
	west = bot.AddRunner(server, "west", "limits: {workers: 2, spares: 0, drain: 60s}")
	bot.Env = bot.Env[:len(bot.Env)-1]
	for _, name := range []string{"east", "west"} {
		bot.Await(t, `a runner is connected" runner=`+name)
	}
	return server, bot, east, west
}

func once(t *testing.T, s rig.Session, text string) {
	t.Helper()
	s.Posted(text)
	if posts := s.Posts(text); len(posts) != 1 {
		t.Errorf("%q was posted %d times", text, len(posts))
	}
}

func TestWorkersOutliveTheBot(t *testing.T) {
	t.Parallel()
	server, bot, east, west := startFleet(t, rig.Options{App: "isolate: true"})
	c := bot.Channel(t, "slack")
	asking, thinking := c.Start(), c.Start()
	asking.CardShows("on east")
	thinking.CardShows("on west")
	asking.Next().Use(scripted.Bash("echo one >> ran.log"))
	request, thought := asking.Asks("echo one"), thinking.Next()
	workers := fmt.Sprint(east.Workers(), west.Workers())

	bot.Stop(os.Kill)
	thought.Say("Finished while the bot was down, with " + runnersKey + ".")
	bot.Run()
	once(t, thinking, "Finished while the bot was down, with [masked].")
	asking.Click(request, "Approve")
	call := asking.Next()

	server.Signal(os.Kill)
	server.Wait(t)
	call.Use(scripted.Bash("echo two >> ran.log"))
	server.Run()
	request = asking.Asks("echo two")

	if bot.Stop(syscall.SIGTERM) != 0 {
		t.Error("the bot did not stop cleanly")
	}
	bot.Run()
	asking.Click(request, "Approve")
	asking.Next().Say("Both ran.")
	once(t, asking, "Both ran.")
	if now := fmt.Sprint(east.Workers(), west.Workers()); now != workers || len(asking.Posts("echo one")) != 1 || len(asking.Posts("echo two")) != 1 {
		t.Errorf("the workers were %s and are %s, or a request was doubled", workers, now)
	}
	asking.CardShows("3.1k tokens")

	// Files go both ways through the object store, and the work is merged where it lies.
	large := bytes.Repeat([]byte("a line of the attachment\n"), 60_000)
	thinking.Reply("read this", room.File{Name: "large.txt", Data: large})
	call = thinking.Next()
	if saved, _ := os.ReadFile(regexp.MustCompile(`/\S+/large.txt`).FindString(call.Prompt())); !bytes.Equal(saved, large) {
		t.Errorf("the runner has %d bytes of the attachment, and the prompt was %.500q", len(saved), call.Prompt())
	}
	for _, name := range []string{"a.txt", "b.txt", "c.txt"} {
		rig.WriteFile(t, filepath.Join(west.DataDir, "worktrees", thinking.SessionID, name), string(large[:len(large)/3]))
	}
	call.Use(scripted.Call{Name: "read", Args: scripted.Args{"i": "Look", "path": "README.md"}})
	thinking.Next().Say("Copied.")
	thinking.Click(thinking.Posted("3 files", "a.txt"), "Diff")
	bot.Slack.Screen().Await(t, "the patch", func(m room.Message) bool { return m.File != nil && len(m.File.Data) > len(large) })
	asking.Click(asking.Posted("ran.log", "+2"), "Merge")
	asking.Posted("Merged")
	if ran, _ := os.ReadFile(filepath.Join(east.Repo, "ran.log")); string(ran) != "one\ntwo\n" {
		t.Errorf("the commands left %q", ran)
	}
	c.Ask("sim/small", "models")
	c.Ask(thinking.Word, "discover")
	thinking.Ask("sim/small", "configure", "id", thinking.SessionID, "model", "sim/small")
	listing := bot.Launch(t, "ctl", "runners")
	listing.Await(t, `(?s)2 of 4 worker slots.*east.*ready.*1 of 2 slots.*west`)
	awaitPage(t, bot, "/metrics", 200, `ompbot_runner_workers{runner="east"} 1`, `ompbot_runner_slots{runner="west"} 2`, `ompbot_runner_ready{runner="west"} 1`)
	for _, runner := range []*rig.Runner{east, west} {
		runner.Signal(syscall.SIGTERM)
		runner.Wait(t)
	}
}

func TestAgentsAndPullRequestsOnARunner(t *testing.T) {
	t.Parallel()
	server, options := rig.StartNATS(t, nil), rig.Options{Slack: &slacksim.Options{}}
	bot := rig.Prepare(t, options)
	east := bot.AddRunner(server, "east", "limits: {spares: 0}")
	hub := githubsim.New(t, east.Repo)
	options.App = fmt.Sprintf(`approval_mode: yolo, isolate: true, remote: %q, check: "! grep TODO README.md"`, hub.Remote)
	options.Config = fmt.Sprintf("%sgithub: {token: %s, api_url: %q}", server.Section("bot"), githubsim.Token, hub.APIURL)
	bot.Configure(options)
	bot.Run()
	bot.Await(t, "a runner is connected")
	c := bot.Channel(t, "slack")

	explorer := askAgent(c, "explore")
	explorer.Next().Use(scripted.Write("README.md", "changed"))
	answersWith(explorer, explorer.Next(), "It has one file.")
	if changed := rig.Git(t, east.Repo, "status", "--porcelain"); changed != "" {
		t.Errorf("a read-only agent changed %s", changed)
	}

	s, child := c.Start(), rig.Word()
	s.Next().Use(scripted.Task("Scout", "Search for "+child))
	bot.Model.Next(t, child).Use(scripted.Read("README.md"))
	bot.Model.Next(t, child).Use(scripted.Yield("found it"))
	works(s, s.Next(), "echo TODO >>README.md")
	s.Ask("# App", "subagent", "id", s.SessionID, "subagent_id", "scout")
	clicks(s, s.Posted("1 file, +1 −0"), "Pull request", "failed (exit status 1)")
	s.Click(s.Posted("❌", "TODO"), "Send to worker")
	works(s, s.Next(), "echo '# Done' >README.md")
	s.Click(s.Posted("1 file, +1 −1"), "Pull request")
	s.Posted("opened a draft pull request")
	if pushed := rig.Git(t, hub.Bare, "show", "ompbot/"+s.SessionID+"/work:README.md"); pushed != "# Done" || len(hub.Pulls()) != 1 {
		t.Errorf("GitHub has %q and %+v", pushed, hub.Pulls())
	}
	if strings.Contains(east.Output(), githubsim.Token) {
		t.Errorf("the runner logged the token:\n%s", east.Output())
	}
	east.Signal(syscall.SIGTERM)
	east.Wait(t)
}

func TestARunnerIsLost(t *testing.T) {
	t.Parallel()
	_, bot, east, west := startFleet(t, rig.Options{App: "isolate: false"})
	c := bot.Channel(t, "slack")
	cut, drained, asking := c.Start(), c.Start(), c.Start()
	cut.Next().Say("First.")
	cut.Posted("First.")
	cut.Reply("more")
	cut.Next()
	asking.Next().Use(scripted.Bash("echo once >> ran.log"))
	request := asking.Asks("echo once")

	last := drained.Next()
	west.Signal(syscall.SIGTERM)
	west.Await(t, "stopping")
	last.Say("Finished in the drain.")
	once(t, drained, "Finished in the drain.")
	if west.Wait(t) != 0 {
		t.Error("the runner did not stop cleanly")
	}

	east.Signal(syscall.SIGSTOP)
	cut.CardShows("Unreachable", "east")
	asking.CardShows("Unreachable")
	asking.Private(func() { asking.Click(request, "Approve") }, "is unreachable")
	c.Ask("No runner that takes work", "start", "prompt", "nowhere")
	east.Signal(syscall.SIGCONT)
	bot.Await(t, `(?s)a runner is unreachable" runner=east.*a runner is connected" runner=east`)

	east.Signal(os.Kill)
	east.Wait(t)
	west.Run()
	east.Run()
	cut.CardShows("Interrupted")
	asking.CardShows("parked")
	if workers := append(east.Workers(), west.Workers()...); len(workers) > 0 {
		t.Errorf("the workers %v were started again by themselves", workers)
	}
	asking.Click(request, "Approve")
	asking.Next().Use(scripted.Bash("echo once >> ran.log"))
	asking.Next().Say("It ran.")
	once(t, asking, "It ran.")
	if ran, _ := os.ReadFile(filepath.Join(east.Repo, "ran.log")); string(ran) != "once\n" {
		t.Errorf("the command left %q", ran)
	}
	cut.Click(cut.Posted("nterrupted"), "Continue")
	call := cut.Next()
	defer call.Say("Carried on.")
	if prompts := call.Prompts(); len(prompts) != 3 || len(west.Workers()) > 0 {
		t.Errorf("it was resumed with %q, and west has %v", prompts, west.Workers())
	}
}

func TestADrainKeepsOnlyWorktreesWithWork(t *testing.T) {
	t.Parallel()
	_, bot, east, west := startFleet(t, rig.Options{App: "isolate: true", StandIn: true})
	c := bot.Channel(t, "slack")
	clean, worked := startWith(c, "say %s"), startWith(c, "run %s")
	clean.Posted("Echo: say")
	worked.Click(worked.Asks(worked.Word), "Approve")
	worked.Posted("ran.log")
	for _, runner := range []*rig.Runner{east, west} {
		runner.Signal(syscall.SIGTERM)
		if runner.Wait(t); exists(runner.DataDir, "worktrees", clean.SessionID) {
			t.Errorf("a clean worktree is left on %s", runner.Name)
		}
	}
	worked.Posted("(1 uncommitted file, 0 commits) is kept in", "on the runner")
}

func TestNATSLosesItsStore(t *testing.T) {
	t.Parallel()
	server, bot, _, _ := startFleet(t, rig.Options{App: "isolate: false", StandIn: true})
	s := startWith(bot.Channel(t, "slack"), "say %s")
	s.Posted("Echo: say")
	server.Signal(os.Kill)
	server.Wait(t)
	bot.Await(t, "lost the connection to NATS")
	server.Wipe()
	server.Run()
	s.Reply("still there")
	once(t, s, "Echo: still there")

	// A store that is full takes no events, and the session can still be ended.
	server.Fill()
	s.Reply("unheard")
	s.Ask("Closed", "close", "id", s.SessionID)
}

func TestTheServerConfinesRunners(t *testing.T) {
	t.Parallel()
	server := rig.StartNATS(t, nil)
	refusals := make(chan error, 1)
	east, err := nats.Connect("tls://"+server.Address, nats.UserInfo("east", rig.Password("east")), nats.RootCAs(server.CA), nats.CustomInboxPrefix("ompbot.east.inbox"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	if err != nil {
		t.Fatal(err)
	}
	defer east.Close()
	for _, subject := range []string{
		"ompbot.west.call.answer", "ompbot.west.status", "ompbot.west.events.a.b", "$O.ompbot-west.C.x", "ompbot-bot.inbox.x",
		"$JS.API.CONSUMER.CREATE.OMPBOT.x", "$JS.API.STREAM.PURGE.OMPBOT", "$JS.API.DIRECT.GET.OBJ_ompbot-west.x",
	} {
		_ = east.Publish(subject, nil)
		if err := <-refusals; !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("publishing to %s gave %v", subject, err)
		}
	}
	for _, subject := range []string{"ompbot.west.>", "ompbot.*.call.*", ">"} {
		_, _ = east.SubscribeSync(subject)
		if err := <-refusals; !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("subscribing to %s gave %v", subject, err)
		}
	}

	bot := rig.Start(t, rig.Options{StandIn: true, Config: server.Section("bot")})
	future, _ := cbor.Marshal(struct {
		Protocol       int
		Epoch, Version string
	}{99, "new", "v99"})
	go func() { // as a runner does, since the bot may not be listening yet
		for beat := time.Tick(100 * time.Millisecond); east.PublishRequest("ompbot.east.status", "ompbot.east.status", future) == nil; {
			<-beat
		}
	}()
	bot.Await(t, "speaks protocol 99, and the bot speaks")
	_ = east.PublishRequest("$JS.API.STREAM.INFO.OBJ_ompbot-east", "ompbot.forged.status", nil)
	if _, err := east.Request("$JS.API.STREAM.INFO.OBJ_ompbot-east", nil, room.Patience); err != nil { // by when the first is answered
		t.Fatal(err)
	}
	listing := bot.Launch(t, "ctl", "runners")
	if listing.Wait(t); !regexp.MustCompile("east.*incompatible.*v99").MatchString(listing.Output()) || strings.Contains(listing.Output(), "forged") {
		t.Errorf("the runners are:\n%s", listing.Output())
	}

	west := bot.AddRunner(server, "west", "")
	text, _ := os.ReadFile(west.ConfigFile)
	open := rig.StartNATS(t, func(config string) string { return config[:strings.Index(config, "authorization")] })
	twin := strings.Replace(string(text), west.DataDir, t.TempDir(), 1)
	for want, c := range map[string]struct{ command, config string }{
		"Another runner is called west":       {"runner", twin},
		"needs the subjects ompbot.other.>":   {"runner", strings.Replace(twin, "ca: ", "name: other, ca: ", 1)},
		"holds no chat":                       {"runner", twin + "discord: {token: abcdefghijkl}"},
		"Authorization Violation":             {"runner", strings.Replace(twin, rig.Password("west"), "wrong-password", 1)},
		"accepts clients without credentials": {"runner", strings.Replace(twin, server.Section("west"), open.Section("west"), 1)},
		"approve its own calls":               {"serve", fmt.Sprintf("data_dir: %q\n%s", t.TempDir(), open.Section("bot"))},
		"Another ompbot is using this NATS":   {"serve", fmt.Sprintf("data_dir: %q\n%s", t.TempDir(), server.Section("bot"))},
	} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		rig.WriteFile(t, file, c.config)
		run := rig.Launch(t, t.TempDir(), bot.Env, c.command, "--config", file)
		if run.Wait(t) == 0 || !strings.Contains(run.Output(), want) || strings.Contains(run.Output(), "password-of") {
			t.Errorf("want a refusal with %q, got:\n%s", want, run.Output())
		}
	}
}
