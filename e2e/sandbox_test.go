package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/process"
	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// planted is in every file that a worker must not read.
const planted = "planted-for-the-operator-alone"

// shell is a worker that runs whatever it is given, unasked.
type shell struct {
	rig.Session
	call *rig.Call
}

func (s *shell) use(call scripted.Call) string {
	s.T.Helper()
	s.call.Use(call)
	s.call = s.Next()
	results := s.call.Results()
	return results[len(results)-1]
}

func (s *shell) can(command, want string) {
	s.T.Helper()
	call := scripted.Call{Name: "bash", Args: scripted.Args{"i": "Work", "command": command, "timeout": 600}}
	if got := s.use(call); !strings.Contains(got, want) || strings.Contains(got, "exited with code") {
		s.T.Errorf("`%s` gave %q, want %q", command, got, want)
	}
}

func (s *shell) cannot(command string) {
	s.T.Helper()
	got := strings.ToLower(s.use(scripted.Bash("/bin/sh -c '" + command + "'")))
	if !strings.Contains(got, "permission denied") && !strings.Contains(got, "not permitted") || strings.Contains(got, planted) {
		s.T.Errorf("`%s` was not refused: %q", command, got)
	}
}

func TestSandbox(t *testing.T) {
	t.Parallel()
	other, shared := filepath.Join(t.TempDir(), "other"), t.TempDir()
	rig.NewRepo(t, other)
	bot := rig.Prepare(t, rig.Options{
		Slack: &slacksim.Options{}, Workspaces: fmt.Sprintf("other: {path: %q, channels: [C9]}", other), Env: []string{"BOT_ONLY=" + planted},
		App:    fmt.Sprintf("isolate: true, approval_mode: yolo, sandbox: {read: [%q], write: [%q]}", filepath.Join(shared, "in"), filepath.Join(shared, "out")),
		Config: "approvals: {deny: [git push]}",
	})
	home := bot.Home.Dir
	hidden := []string{filepath.Join(filepath.Dir(bot.ConfigFile), "ompbot.env"), filepath.Join(other, "notes")}
	for _, name := range []string{".ssh/id_ed25519", ".aws/credentials", ".config/gcloud/key", ".config/gh/hosts.yml", ".git-credentials", ".docker/config.json", ".kube/config", ".npmrc"} {
		hidden = append(hidden, filepath.Join(home, name))
	}
	for _, file := range hidden {
		rig.WriteFile(t, file, planted)
	}
	rig.WriteFile(t, filepath.Join(shared, "in", "data"), "shared data")
	rig.WriteFile(t, filepath.Join(shared, "out", "keep"), "")
	plantToolchains(t, bot)
	bot.Run()

	c := bot.Channel(t, "slack")
	sibling, s := c.Start(), &shell{Session: c.Start()}
	sibling.Next().Say(planted)
	sibling.Posted(planted)
	s.call = s.Next()

	transcripts, _ := filepath.Glob(filepath.Join(bot.DataDir, "sessions", sibling.SessionID, "*.jsonl"))
	hidden = append(hidden, bot.ConfigFile, transcripts[0], filepath.Join(worktreeOf(sibling), "README.md"),
		filepath.Join(bot.DataDir, "ompbot.db"), filepath.Join(bot.Home.AgentDir, "agent.db"), fmt.Sprintf("/proc/%d/environ", bot.PID()))
	for _, file := range hidden {
		s.cannot("cat " + file)
	}
	if got := s.use(scripted.Call{Name: "read", Args: scripted.Args{"i": "Look", "path": hidden[0]}}); !strings.Contains(got, "EACCES") {
		t.Errorf("the read tool gave %q", got)
	}
	s.cannot(fmt.Sprintf("head -c 1 /proc/%d/mem", bot.PID()))
	s.cannot("ls " + bot.DataDir)
	if version, _ := process.FenceVersion(); version >= 6 {
		s.cannot(fmt.Sprint("kill -0 ", bot.PID()))
	}
	for _, file := range []string{
		filepath.Join(bot.Home.AgentDir, "config.yml"), filepath.Join(bot.Repo, "README.md"), filepath.Join(bot.Repo, ".git", "config"),
		filepath.Join(bot.Repo, ".git", "hooks", "pre-commit"), filepath.Join(shared, "in", "data"), filepath.Join(home, ".local", "bin", "greet"), "$HOME/../overlay.yml",
	} {
		s.cannot("echo x >> " + file)
	}
	s.can("grep CapEff /proc/self/status", "0000000000000000")
	s.can(fmt.Sprintf("cp %s/in/data %[1]s/out/ && cat %[1]s/out/data", shared), "shared data")

	s.can(`echo new > file && git add file && git commit -qm Add && git log -1 --format=%an`, "The Operator")
	s.cannot("git update-ref refs/heads/main HEAD")
	s.cannot("git update-ref refs/heads/ompbot/" + sibling.SessionID + "/work HEAD")
	s.can("greet", "hello from the home")
	s.can("python3 -m unittest -q mine 2>&1", "Ran 1 test")
	s.can(`echo '{"scripts":{"test":"node --test a.test.js"}}' > package.json && echo 'require("node:test")("adds", () => {})' > a.test.js && npm install --offline --no-audit && npm test`, "pass 1")
	s.can(`go mod init m && printf 'package m\nimport "testing"\nfunc TestM(t *testing.T) {}\n' > m_test.go && go env GOFLAGS && go test -gcflags=all='-N -l' .`, "-vet=off\nok")

	for _, command := range []string{"git push", "true && git -C . push origin HEAD"} {
		if got := s.use(scripted.Bash(command)); !strings.Contains(got, "blocked") {
			t.Errorf("in yolo, `%s` gave %q", command, got)
		}
	}
	s.Posted("denied by the rule git push", "git -C . push")
}

// plantToolchains gives the operator tools and settings in their home, and takes the repository's identity away.
func plantToolchains(t *testing.T, bot *rig.Bot) {
	home := bot.Home.Dir
	rig.Git(t, bot.Repo, "config", "--remove-section", "user")
	rig.WriteFile(t, filepath.Join(home, ".gitconfig"), "[user]\nname = The Operator\nemail = operator@example.com\n")
	rig.WriteFile(t, filepath.Join(home, ".config", "go", "env"), "GOFLAGS=-vet=off\n")
	greet := filepath.Join(home, ".local", "bin", "greet")
	rig.WriteFile(t, greet, "#!/bin/sh\necho hello from the home\n")
	if err := os.Chmod(greet, 0o755); err != nil {
		t.Fatal(err)
	}
	bot.Env = append(bot.Env, "PATH="+filepath.Dir(greet)+":"+os.Getenv("PATH"))
	site, err := process.Run(t.Context(), process.Spec{Argv: []string{"python3", "-c", "import site; print(site.getusersitepackages())"}, Env: bot.Env})
	if err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(strings.TrimSpace(site), "mine.py"), "import unittest\nclass T(unittest.TestCase):\n def test(self): pass\n")
}

func TestExposedSecretsAreRefused(t *testing.T) {
	t.Parallel()
	bot := rig.Prepare(t, rig.Options{Slack: &slacksim.Options{}})
	text, err := os.ReadFile(bot.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	for want, config := range map[string]struct{ file, text string }{
		"Move `data_dir` out":       {bot.ConfigFile, strings.Replace(string(text), bot.DataDir, filepath.Join(bot.Repo, "data"), 1)},
		"read the secrets in it":    {filepath.Join(bot.Repo, "ompbot.yaml"), string(text)},
		"change who may approve":    {filepath.Join(bot.Repo, "config.yaml"), strings.NewReplacer(slacksim.BotToken, `"${BOT}"`, slacksim.AppToken, `"${APP}"`).Replace(string(text))},
		"holds your home directory": {bot.ConfigFile, strings.Replace(string(text), bot.Repo, bot.Home.Dir, 1)},
		"write omp's own history":   {bot.ConfigFile, string(text) + "omp: {session_dir: omp}\n"},
	} {
		rig.WriteFile(t, config.file, config.text)
		run := rig.Launch(t, bot.Repo, append(bot.Env, "BOT="+slacksim.BotToken, "APP="+slacksim.AppToken), "serve", "--config", config.file)
		if run.Wait(t) == 0 || !strings.Contains(run.Output(), want) || exists(bot.Repo, "data") {
			t.Errorf("want a refusal with %q, got:\n%s", want, run.Output())
		}
	}
}
