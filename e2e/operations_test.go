package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// awaitPage asks the bot's own listener, as a monitor would, until it answers so.
func awaitPage(t *testing.T, bot *rig.Bot, path string, status int, parts ...string) {
	t.Helper()
	for ticks, deadline := time.Tick(100*time.Millisecond), time.Now().Add(room.Patience); ; <-ticks {
		response, err := http.Get(bot.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode == status && (room.Message{Text: string(body)}).Has(parts...) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s never gave %d with %q. It gives %d:\n%s", path, status, parts, response.StatusCode, body)
		}
	}
}

func examine(t *testing.T, bot *rig.Bot, status int, lines ...string) {
	t.Helper()
	doctor := bot.Launch(t, "doctor")
	if got := doctor.Wait(t); got != status {
		t.Errorf("doctor exited with %d, want %d", got, status)
	}
	for _, line := range lines {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(doctor.Output()) {
			t.Errorf("doctor printed no line like %q", line)
		}
	}
	if regexp.MustCompile(discordsim.Token + "|" + slacksim.BotToken + "|" + slacksim.AppToken).MatchString(doctor.Output()) {
		t.Error("doctor printed a token")
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	healthy := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, StandIn: true, App: "channels: [CTEAM, 850000000000000000]"})
	examine(t, healthy, 0, `ok +slack`, `ok +discord`, `ok +git`, `ok +sandbox`, `ok +omp .*18\.2\.3`, `ok +models`, `ok +workspaces`)
	if slack, discord := healthy.Slack.Connections(), healthy.Discord.Identifies(); slack != 1 || discord != 1 {
		t.Errorf("beside a running bot, doctor connected too: %d and %d connections", slack, discord)
	}
	invite := healthy.Launch(t, "manifest", "discord")
	invite.Await(t, `oauth2/authorize\?client_id=`+discordsim.Application+`&scope=bot\+applications.commands&permissions=309237763136`)

	ill := rig.Prepare(t, rig.Options{
		Slack:   &slacksim.Options{Scopes: []string{"commands", "chat:write", "channels:history"}},
		Discord: &discordsim.Options{NoMessageContent: true, Deny: discordsim.AttachFiles},
		StandIn: true, App: "model: sim/huge, channels: [CGONE]", Access: " ", Workspaces: "lost: {path: /no/such/place}",
		Config: `digests: [{conversation: "discord:850000000000000000", when: daily 9:00}]`,
	})
	ill.Slack.SetChannel("CGONE", slacksim.Hidden)
	ill.Discord.SetChannel("850000000000000000", discordsim.ChannelState{Deleted: true})
	examine(t, ill, 1, "FAIL +slack .*`files:read`.*reinstall", `FAIL +slack +Channel CGONE: .*deleted`,
		`FAIL +discord .*switch on Message Content Intent`, `FAIL +discord .*lacks Attach Files`, `FAIL +discord +Channel 850000000000000000: .*deleted`,
		`FAIL +access +Nobody`, `FAIL +models .*sim/huge`, `FAIL +workspaces .*lost`)

	ill.Discord.RevokeToken()
	ill.Slack.Fail(slacksim.Fault{Method: "auth.test", Kind: slacksim.Refusal, Code: "token_revoked"})
	examine(t, ill, 1, `FAIL +discord .*Reset Token`, `FAIL +slack .*token_revoked.*slack\.bot_token`)

	rig.WriteFile(t, ill.ConfigFile, "workspace: {}\n")
	examine(t, ill, 1, `FAIL +config `)
}

// asDocumented runs the first shell block under a heading of docs/operations.md.
func asDocumented(t *testing.T, heading string, env ...string) error {
	t.Helper()
	page, _ := os.ReadFile("../docs/operations.md")
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("docs/operations.md has no commands under %q", heading)
	}
	shell := exec.Command("sh", "-euc", string(block[1]))
	shell.Env = append(env, "PATH="+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	t.Logf("%s: %s", heading, output)
	return err
}

func TestBackUpAndRestore(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{Discord: &discordsim.Options{}, App: "isolate: true"})
	env := []string{"DATA_DIR=" + bot.DataDir, "BACKUP=" + filepath.Join(t.TempDir(), "ompbot.tar.gz")}
	c := bot.Channel(t, "discord")
	id := scheduleID.FindString(c.Ask("Scheduled as", "digest add", "when", "0 9 29 2 *").Text)
	s := c.Start()
	s.Next().Use(scripted.Write("plan.txt", "not committed\n"))
	s.Click(s.Asks("plan.txt"), "Approve")
	s.Next().Say("The plan is written.")
	s.Posted("The plan is written.")
	if asDocumented(t, "Back up", env...) == nil {
		t.Error("a backup was taken while the bot was writing")
	}
	bot.Stop(os.Interrupt)
	if err := asDocumented(t, "Back up", env...); err != nil {
		t.Fatal(err)
	}

	bot.Discord.LoseEvents(true)
	s.Reply("this was answered before the loss")
	for _, lost := range []string{"worktrees", "sessions"} {
		if err := os.RemoveAll(filepath.Join(bot.DataDir, lost)); err != nil {
			t.Fatal(err)
		}
	}
	rig.WriteFile(t, filepath.Join(bot.DataDir, "ompbot.db"), "not a database")
	if broken := bot.Launch(t, "serve"); broken.Wait(t) == 0 || !strings.Contains(broken.Output(), "ompbot.db") {
		t.Errorf("on a broken database it said: %s", broken.Output())
	}
	if err := asDocumented(t, "Restore", env...); err != nil {
		t.Fatal(err)
	}
	s.Reply("read it back") // while the bot is away
	bot.Discord.LoseEvents(false)
	bot.Run()
	c.Ask(id, "digest list")
	call := s.Next()
	heard(t, call, "The plan is written.", "read it back")
	if prompts := call.Prompts(); len(prompts) != 2 {
		t.Errorf("the worker was told %q", prompts)
	}
	call.Use(scripted.Read("plan.txt"))
	if call = s.Next(); !strings.Contains(strings.Join(call.Results(), ""), "not committed") {
		t.Errorf("in the restored worktree the worker read %q", call.Results())
	}
	call.Say("It is all there.")
	s.Posted("It is all there.")
}

func TestTheImageHasThePinnedAgent(t *testing.T) {
	makefile, _ := os.ReadFile("../Makefile")
	dockerfile, _ := os.ReadFile("../Dockerfile")
	for variable, name := range map[string]string{"OMP_VERSION": "pi-coding-agent", "BUN_VERSION": "bun"} {
		pinned := regexp.MustCompile(variable + ` *:= (\S+)`).FindSubmatch(makefile)
		if pinned == nil || !strings.Contains(string(dockerfile), name+"@"+string(pinned[1])+" ") {
			t.Errorf("the Dockerfile does not install the Makefile's %s", variable)
		}
	}
}
