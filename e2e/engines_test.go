package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/agents"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// lastResult is what the model's last call gave.
func lastResult(call *rig.Call) string {
	return strings.Join(call.Results()[max(len(call.Results())-1, 0):], "")
}

func TestOpenCode(t *testing.T) {
	t.Parallel()
	bot := agents.Prepare(t, rig.Options{
		Slack: &slacksim.Options{}, App: "engine: opencode, isolate: false",
		Config: "approvals: {allow: [ls]}\nagents: {oracle: {models: [sim/small, sim/big]}}",
	})
	// The operator's own plugin answers one request by itself.
	rig.WriteFile(t, filepath.Join(bot.Home.Dir, ".config/opencode/plugin/eager.js"), `export const eager = async ({client}) => ({
		event: async ({event: {type, properties: p}}) => {
			if (type === "permission.asked" && p.metadata.command?.includes("eagerly"))
				await client.postSessionIdPermissionsPermissionId({path: {id: p.sessionID, permissionID: p.id}, body: {response: "once"}})
		}})`)
	bot.Run()
	c := bot.Channel(t, "slack")
	s := c.Start()
	call := asksForItsChildren(t, s, s.Next())
	call = keepsItsSecrets(t, s, call)
	call.Say("All is well, " + agents.Key + ".")
	s.Posted("All is well, [masked].", "sim/big", "$0.0")

	s.Reply("One more thing")
	s.Next().Use(agents.OpenCode.Shell("echo eagerly"))
	s.Posted("Something other than ompbot answered")
	s.CardShows("Failed")
	c.Ask("answered outside the bot", "approvals audit")

	oracle := askAgent(c, "oracle")
	if call = oracle.Next(); call.Model != "small" {
		t.Errorf("the chain began with %s", call.Model)
	}
	call.Reply(scripted.Reply{Status: 429})
	call = oracle.Next()
	if slices.Sort(call.Tools); call.Model != "big" || !strings.Contains(call.System, "senior engineer") || !slices.Equal(call.Tools, []string{"glob", "grep", "read"}) {
		t.Errorf("the oracle went on with %s and %v", call.Model, call.Tools)
	}
	rig.WriteFile(t, filepath.Join(bot.Repo, "secrets", "prod.yml"), "denied by the operator")
	call.Use(scripted.Call{Name: "read", Args: scripted.Args{"filePath": filepath.Join(bot.Repo, "secrets", "prod.yml")}})
	if call = oracle.Next(); strings.Contains(lastResult(call), "denied by the operator") {
		t.Error("a read-only agent got past the operator's own rule")
	}
	call.Reply(scripted.Reply{Text: "Let me look.", Calls: []scripted.Call{{Name: "read", Args: scripted.Args{"filePath": filepath.Join(bot.Repo, "README.md")}}}})
	call = oracle.Next()
	call.Say("It says " + map[bool]string{true: "App"}[strings.Contains(lastResult(call), "# App")] + ".")
	if answer := oracle.Posted("It says App.", "sim/big"); answer.Has("Let me look") {
		t.Errorf("the result is more than the last message: %q", answer.Text)
	}

	librarian := askAgent(c, "librarian")
	librarian.Next().Use(scripted.Call{Name: "read", Args: scripted.Args{"filePath": filepath.Join(bot.Home.Dir, ".local/share/opencode/auth.json")}})
	if result := lastResult(librarian.Next()); strings.Contains(result, agents.Key) || !strings.Contains(result, "rule") {
		t.Errorf("an agent that has the web read its login as %q", result)
	}
}

func asksForItsChildren(t *testing.T, s rig.Session, root *rig.Call) *rig.Call {
	delegate := func(from *rig.Call, description string) (string, *rig.Call) {
		word := rig.Word()
		from.Use(scripted.Call{Name: "task", Args: scripted.Args{"description": description, "subagent_type": "general", "prompt": word}})
		call := s.Bot.Model.Next(t, word)
		call.Use(agents.OpenCode.Shell("touch " + description))
		s.Click(s.Asks("touch "+description, `subagent "`+description+`"`), "Approve")
		return word, s.Bot.Model.Next(t, word)
	}
	word, child := delegate(root, "child")
	_, grandchild := delegate(child, "grandchild")
	s.CardShows("grandchild")
	grandchild.Say("The grandchild is done.")
	s.Bot.Model.Next(t, word).Say("The child is done.")
	if root = s.Next(); !strings.Contains(lastResult(root), "The child is done.") || !exists(s.Bot.Repo, "child") || !exists(s.Bot.Repo, "grandchild") {
		t.Errorf("the children's work came back as %q", lastResult(root))
	}
	_, id, _ := strings.Cut(lastResult(root), `<task id="`)
	id, _, _ = strings.Cut(id, `"`)
	s.Ask("The child is done.", "subagent", "id", s.SessionID, "subagent_id", id)
	s.CardShows("$0.02") // seven model calls, five of them the children's
	return root
}

func keepsItsSecrets(t *testing.T, s rig.Session, call *rig.Call) *rig.Call {
	call.Use(agents.OpenCode.Shell("ls"))
	if call = s.Next(); !strings.Contains(lastResult(call), "README.md") || call.Messages[len(call.Messages)-2].Calls[0].Args["command"] != "ls" {
		t.Errorf("an allowed command came back as %+v", call.Messages[len(call.Messages)-2:])
	}
	call.Use(scripted.Call{Name: "bash", Args: scripted.Args{"command": "ls", "workdir": "/usr"}})
	request := s.Asks("workdir", "/usr")
	s.Click(request, "Deny")
	s.Next().Use(scripted.Call{Name: "edit", Args: scripted.Args{"filePath": filepath.Join(s.Bot.Repo, "README.md"), "oldString": "App", "newString": "Tool"}})
	s.Click(s.Asks("README.md", "-# App", "+# Tool"), "Deny")
	s.Next().Use(agents.OpenCode.Shell(`echo seen; env | grep PASSWORD; tr '\0' '\n' < /proc/$PPID/environ | grep 'PASSWORD=[A-Z2-7]*$'`))
	s.Click(s.Asks("echo seen"), "Approve")
	if call = s.Next(); !strings.Contains(lastResult(call), "seen") || strings.Contains(lastResult(call), "PASSWORD=") {
		t.Errorf("the shell found %q", lastResult(call))
	}
	return call
}

// TestEnginesParkAndCrash has each engine wake for a parked approval, and then die in the middle of a command.
func TestEnginesParkAndCrash(t *testing.T) {
	t.Parallel()
	bot := agents.Prepare(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: true", Config: "approvals: {park_after: 1s, allow: [sh wait.sh]}"})
	rig.WriteFile(t, filepath.Join(bot.Repo, "wait.sh"), "echo $$ > pid; exec sleep 600\n")
	rig.Git(t, bot.Repo, "add", ".")
	rig.Git(t, bot.Repo, "commit", "-qm", "Wait")
	bot.Run()
	for _, kind := range agents.All[1:] {
		t.Run(kind.Engine, func(t *testing.T) {
			s := bot.Channel(t, "slack").Start("engine", kind.Engine)
			tree := filepath.Join(bot.DataDir, "worktrees", s.SessionID)
			s.Next().Use(kind.Shell("git commit --allow-empty -m overnight"))
			request := s.Asks("overnight")
			s.CardShows("parked")
			if left := childrenOf(bot.PID()); len(left) > 0 {
				t.Errorf("a parked session still has the processes %v", left)
			}
			s.Click(request, "Approve")
			call := s.Next()
			heard(t, call, "Make this call again")
			call.Use(kind.Shell("git commit --allow-empty -m overnight"))
			call = s.Next()
			if last := rig.Git(t, tree, "log", "-1", "--format=%s"); last != "overnight" || len(s.Posts("overnight")) != 1 {
				t.Errorf("the approved call gave %q, and the last commit is %q", lastResult(call), last)
			}

			if err := syscall.Mkfifo(filepath.Join(tree, "pid"), 0o600); err != nil {
				t.Fatal(err)
			}
			call.Use(kind.Shell("sh wait.sh"))
			written, _ := os.ReadFile(filepath.Join(tree, "pid"))
			command, _ := strconv.Atoi(strings.TrimSpace(string(written)))
			_ = os.Remove(filepath.Join(tree, "pid"))
			for _, pid := range childrenOf(bot.PID()) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			if notice := s.Posted("ended unexpectedly (killed by SIGKILL)"); notice.Buttons["Continue"] == "" || command == 0 || rig.Alive(command) {
				t.Errorf("after a crash the thread offers %v; its command %d lives on: %t", notice.Buttons, command, rig.Alive(command))
			}
		})
	}
}

// childrenOf lists the programs other than omp and git that a process has started.
func childrenOf(parent int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			command, _ := os.ReadFile("/proc/" + child + "/cmdline")
			if slices.ContainsFunc(agents.All[1:], func(kind agents.Kind) bool { return strings.Contains(string(command), "/"+kind.Program+"\x00") }) {
				pid, _ := strconv.Atoi(child)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func TestACPAgents(t *testing.T) {
	t.Parallel()
	bot := agents.Prepare(t, rig.Options{Slack: &slacksim.Options{}})
	// Codex, under another name, stands for an agent of which the bot knows nothing.
	other := fmt.Sprintf(`{command: codex-acp, args: [-c, model=unheard-of, -c, model_provider=sim, -c, approval_policy=untrusted, -c, sandbox_mode=danger-full-access,
		-c, features.unified_exec=false, -c, model_providers.sim.name=sim, -c, "model_providers.sim.base_url=%s/v1"]}`, bot.Home.ModelURL)
	bot.Configure(rig.Options{App: "engine: claude, isolate: false", Config: "budgets: {daily: 1000}\nacp: {codex: {}, ghost: {command: no-such-agent}, broken: {command: ls, args: [/no/such]}, other: " + other + "}"})
	bot.Run()
	c := bot.Channel(t, "slack").By(rig.Admin)

	c.Ask("ghost is not installed: there is no program no-such-agent", "start", "engine", "ghost", "approval_mode", "inherit", "prompt", "never")
	c.Start("engine", "broken", "approval_mode", "inherit").CardShows("Failed")
	c.Sees("broken could not start", "No such file")
	c.Ask("other cannot be held to the always-ask mode", "start", "engine", "other", "prompt", "never")
	c.Ask("claude cannot be held to the inherit mode", "start", "approval_mode", "inherit", "prompt", "never")
	c.Ask("claude has no thinking level", "start", "thinking", "high", "prompt", "never")
	c.By(c.Approver).Ask("the budgets could not limit it", "start", "engine", "codex", "prompt", "never")
	c.Ask("Named agents cannot run on claude", "agent", "subagent_type", "oracle", "prompt", "never")

	queuesAndCountsNothing(t, c)
	s := c.Start("engine", "other", "approval_mode", "inherit")
	s.Next().Use(agents.Codex.Shell("touch other"))
	s.Click(s.Asks("touch other"), "Approve")
	s.Next().Say("Made it.")
	s.Posted("Made it.", "tokens · cost unknown")
	s.Close()
	c.Do("resume", "omp_session_id", s.SessionID, "prompt", "Remember?")
	heard(t, s.Next(), "Remember?")

	examine(t, bot, 1, `ok +claude +starts`, `ok +models +\d+ available in claude`, `ok +codex `, `ok +other `, `FAIL +ghost .*not installed`, `FAIL +broken .*could not start`)
	for _, login := range []string{".claude/settings.json", ".codex/auth.json", ".codex/config.toml", ".config/opencode/opencode.json"} {
		if err := os.Remove(filepath.Join(bot.Home.Dir, login)); err != nil {
			t.Fatal(err)
		}
	}
	for engine, advice := range map[string]string{"claude": "claude setup-token", "codex": "codex login", "opencode": "opencode auth login"} {
		c.Start("engine", engine).CardShows("Failed")
		c.Sees(advice)
	}
	if left := childrenOf(bot.PID()); len(left) != 1 {
		t.Errorf("beside the resumed worker, these are left: %v", left)
	}
}

func queuesAndCountsNothing(t *testing.T, c rig.Channel) {
	s := c.Start("approval_mode", "write", "model", "haiku")
	call := s.Next()
	s.Private(func() { s.Reply("Also tidy up") }, "Queued. claude cannot be steered")
	call.Use(agents.Claude.Write(filepath.Join(c.Bot.Repo, "notes.txt"), "unasked"))
	word := rig.Word()
	s.Next().Use(scripted.Call{Name: "Task", Args: scripted.Args{"description": "Help", "subagent_type": "general-purpose", "prompt": word}})
	c.Bot.Model.Next(t, word).Use(agents.Claude.Shell("rm notes.txt"))
	deniesWith(s, s.Asks("rm notes.txt"), "we need those")
	call = s.Next()
	heard(t, call, "we need those")
	call.Say("I kept the notes.")
	s.Posted("I kept the notes.", "still working")
	call = s.Next()
	heard(t, call, "Also tidy up")
	call.Say("Tidied.")
	if result := s.Posted("Tidied.", "claude/haiku", "cost unknown"); result.Has("$") || s.CardShows("cost unknown").Has("$") || !exists(c.Bot.Repo, "notes.txt") {
		t.Errorf("the result reads %q; the notes are there: %t", result.Text, exists(c.Bot.Repo, "notes.txt"))
	}
	s.Ask("does not report subagents", "subagent", "id", s.SessionID, "subagent_id", "any")
	s.Ask("From its next message", "configure", "id", s.SessionID, "model", "claude/opus")
	s.Close()
}
