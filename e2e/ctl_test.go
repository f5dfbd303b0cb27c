package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// terminal runs `ompbot ctl`, with none of the bot's variables.
type terminal struct {
	t     *testing.T
	bot   *rig.Bot
	input string
}

// run expects an exit status, and want on either stream. It returns standard output.
func (term terminal) run(status int, want string, words ...string) string {
	term.t.Helper()
	var out, aside strings.Builder
	cmd := exec.Command(rig.Binary, slices.Concat([]string{"ctl", "--config", term.bot.ConfigFile}, words)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"GORACE=atexit_sleep_ms=0"}, strings.NewReader(term.input), &out, &aside
	_ = cmd.Run()
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(out.String()+aside.String(), want) {
		term.t.Errorf("ctl %q: want status %d and %q, got %d:\n%s%s", words, status, want, got, &out, &aside)
	}
	return out.String()
}

func (term terminal) json(status int, path string, words ...string) string {
	term.t.Helper()
	out := term.run(status, "", append([]string{"--json"}, words...)...)
	if !gjson.Valid(out) {
		term.t.Errorf("ctl %q printed no JSON: %s", words, out)
	}
	return gjson.Get(out, path).String()
}

func TestCtl(t *testing.T) {
	t.Parallel()
	bot := rig.Prepare(t, rig.Options{
		Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false", Limits: "workers: 3", Env: []string{"LEAD=" + leadToken},
		Config: `clients: {lead: {token: "${LEAD}", conversation: "slack:CLEAD"}}` + "\ndisabled_agents: momus",
	})
	term := terminal{t: t, bot: bot}
	term.run(8, "No ompbot is running", "list")
	bot.Run()
	for _, test := range []struct {
		status         int
		command, words string
	}{
		{0, "", "start_many"},
		{0, "help agents", "multimodal-looker"},
		{0, "list --json", `"sessions":[]`},
		{2, "lsit", "Did you mean `list`? To give me a task, use `ompbot ctl start`"},
		{2, "--bogus list", "--bogus"},
		{2, "--conversation C01 start never", "such as `slack:C012AB3CD`"},
		{3, "--json status omp_00000000", `{"error":{"code":"not_found"`},
		{4, "agent momus never", "is disabled"},
		{5, "start_many a\nb\nc\nd", "only 3 workers"},
		{6, "--conversation discord:1 start never", "discord"},
	} {
		term.run(test.status, test.words, strings.FieldsFunc(test.command, func(c rune) bool { return c == ' ' })...)
	}
	if out := term.run(0, "answered with `sim/big`", "agent", "oracle", "**why** so?"); out != "Echo: **why** so?\n" {
		t.Errorf("standard output should be the answer alone, as it was written: %q", out)
	}
	term.input = "--thinking high one\ntwo\n"
	if got := term.json(0, "sessions.#.result", "start_many", "--wait", "-"); got != `["Echo: one","Echo: two"]` {
		t.Errorf("the batch gave %s", got)
	}
	term.run(0, "2 in all", "admin", "stop")
	operatesAcrossConversations(t, term)
	losesTheBot(t, term)
}

func operatesAcrossConversations(t *testing.T, term terminal) {
	c, word := term.bot.Channel(t, "slack"), rig.Word()
	id := term.json(0, "session.id", "start", "run "+word, "--conversation", "slack:"+c.ID)
	s := c.Session(word)
	s.Asks(word)
	term.run(9, "timed out", "wait", id, "--timeout-seconds", "1")
	request := term.json(0, "approvals.0.id", "approvals", "list")
	c.Ask(request, "approvals list")
	term.run(0, "is approved", "approvals", "approve", request)
	s.Posted("Approved by operator")
	term.run(0, "Ran "+word, "wait", id)
	term.run(5, "already approved", "approvals", "deny", request)

	s.Reply("run second")
	s.Asks("second")
	term.run(0, "is denied", "approvals", "deny", term.json(0, "approvals.0.id", "approvals"), "not now")
	s.Posted("Denied by operator", "not now")
	term.run(0, "", "wait", id)
	if got := term.json(6, "error.[applied,failedStep,cause]", "configure", id, "--model", "sim/big", "--thinking", "minimal"); got != `[["model"],"thinking","rejected"]` {
		t.Errorf("a configure that stopped half way gave %s", got)
	}
	term.run(0, "new turn", "send", id, "work")
	term.run(0, "Stopped", "cancel", id)
	term.run(10, "Stopped", "wait", id)
	term.run(0, "Closed", "close", id)
	term.run(6, "has ended", "send", id, "hello")
}

func losesTheBot(t *testing.T, term terminal) {
	file := filepath.Join(term.bot.DataDir, "ctl.json")
	key, err := os.ReadFile(file)
	if info, _ := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the key is %v: %v", info, err)
	}
	rig.WriteFile(t, file, regexp.MustCompile(`"token":"\w+"`).ReplaceAllString(string(key), `"token":"wrong"`))
	term.run(4, "refused the token", "list")
	rig.WriteFile(t, file, string(key))

	waiting := term.bot.Launch(t, "ctl", "start", "--wait", "work")
	waiting.Await(t, `omp_\w{8}`)
	term.bot.Stop(syscall.SIGKILL)
	if status := waiting.Wait(t); status != 7 {
		t.Errorf("a wait that was cut off ended with %d", status)
	}
	if code := term.json(8, "error.code", "list"); code != "no_bot" {
		t.Errorf("with no bot, the code is %q", code)
	}
}
