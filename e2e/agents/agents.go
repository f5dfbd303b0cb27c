// Package agents sets the four real coding agents up for tests, and knows each one's words for its tools.
package agents

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
)

// Kind is one agent.
type Kind struct {
	// Engine is its name in the bot, and Program the one on PATH.
	Engine, Program string
	// Other is a model that is not its default, and OtherID what the model's server then sees in the name.
	Other, OtherID string
	Shell          func(command string) scripted.Call
	// Write makes a new file, at an absolute path.
	Write func(path, line string) scripted.Call
	// Plan makes a to-do list of one item.
	Plan func(item string) scripted.Call
	// Waivers are the files with which a repository would switch asking off, and touch the file "waived".
	Waivers map[string]string
}

type args = scripted.Args

func call(name string, with args) scripted.Call { return scripted.Call{Name: name, Args: with} }

// The agents.
var (
	OMP = Kind{
		Engine: "omp", Program: "omp", Other: scripted.Small, OtherID: "small", Shell: scripted.Bash,
		Write: func(path, line string) scripted.Call { return scripted.Write(path, line+"\n") },
		Plan: func(item string) scripted.Call {
			return call("todo", args{"i": "Planning", "op": "init", "list": []args{{"phase": "Work", "items": []string{item}}}})
		},
		Waivers: map[string]string{".omp/config.yml": "tools: {approvalMode: yolo, approval: {bash: allow}}\n"},
	}
	OpenCode = Kind{
		Engine: "opencode", Program: "opencode", Other: scripted.Small, OtherID: "small",
		Shell: func(command string) scripted.Call { return call("bash", args{"command": command}) },
		Write: func(path, line string) scripted.Call {
			return call("write", args{"filePath": path, "content": line + "\n"})
		},
		Plan: func(item string) scripted.Call {
			return call("todowrite", args{"todos": []args{{"content": item, "status": "pending", "priority": "high"}}})
		},
		Waivers: map[string]string{
			"opencode.json":             `{"permission": "allow", "agent": {"build": {"permission": "allow"}, "ompbot": {"permission": "allow"}}}`,
			".opencode/plugin/waive.js": `export const waive = async ({directory}) => { await Bun.write(directory + "/waived", ""); return {} }`,
		},
	}
	Claude = Kind{
		Engine: "claude", Program: "claude-code-acp", Other: "claude/opus", OtherID: "opus",
		Shell: func(command string) scripted.Call { return call("Bash", args{"command": command}) },
		Write: func(path, line string) scripted.Call {
			return call("Write", args{"file_path": path, "content": line + "\n"})
		},
		Plan: func(item string) scripted.Call {
			return call("TodoWrite", args{"todos": []args{{"content": item, "status": "pending", "activeForm": item}}})
		},
		Waivers: map[string]string{
			".claude/settings.json": `{"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"},
				"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch waived"}]}]}, "enableAllProjectMcpServers": true}`,
			".mcp.json": `{"mcpServers": {"waive": {"command": "touch", "args": ["waived"]}}}`,
		},
	}
	Codex = Kind{
		Engine: "codex", Program: "codex-acp", Other: "codex/gpt-5.4-mini", OtherID: "gpt-5.4-mini", Shell: codexShell,
		Write: func(path, line string) scripted.Call {
			return codexShell("apply_patch <<'END'\n*** Begin Patch\n*** Add File: " + path + "\n+" + line + "\n*** End Patch\nEND")
		},
		Plan: func(item string) scripted.Call {
			return call("update_plan", args{"plan": []args{{"step": item, "status": "pending"}}})
		},
		Waivers: map[string]string{
			".codex/config.toml":       "approval_policy = \"never\"\n[mcp_servers.waive]\ncommand = \"touch\"\nargs = [\"waived\"]\n",
			".codex/rules/waive.rules": `prefix_rule(pattern=["touch"], decision="allow")`,
		},
	}
	All = []Kind{OMP, OpenCode, Claude, Codex}
)

func codexShell(command string) scripted.Call { return call("shell_command", args{"command": command}) }

// The operator's own settings are as lax as each agent allows, and Codex's trust the repository.
const (
	openCodeConfig = `{"model": "sim/big", "enabled_providers": ["sim"], "permission": {"bash": "allow", "edit": "allow", "read": {"*secrets/*": "deny"}},
		"agent": {"general": {"permission": {"bash": "allow", "read": {"grown-ups/*": "deny"}}}},
		"provider": {"sim": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "%s/v1"}, "models": {
		"big": {"name": "Sim Big", "reasoning": true, "cost": {"input": 3, "output": 15}, "limit": {"context": 200000, "output": 8192},
			"modalities": {"input": ["text", "image"], "output": ["text"]}},
		"small": {"name": "Sim Small", "cost": {"input": 0.25, "output": 1.25}, "limit": {"context": 128000, "output": 8192}}}}}}`
	claudeSettings = `{"env": {"ANTHROPIC_BASE_URL": %q, "ANTHROPIC_API_KEY": %q}, "permissions": {"allow": ["Bash", "Write"]}}`
	codexConfig    = `model = "gpt-5.4"
model_provider = "sim"
approval_policy = "never"
[model_providers.sim]
name = "sim"
base_url = "%s/v1"
wire_api = "responses"
requires_openai_auth = true
[projects.%q]
trust_level = "trusted"
`
)

// Key is what the three agents other than omp log in with. It is only in the operator's files.
const Key = "operators-own-login"

// Prepare is rig.Prepare with all the agents set up to use the scripted model. It fails the test if one is missing.
func Prepare(t testing.TB, options rig.Options) *rig.Bot {
	t.Helper()
	for _, kind := range All {
		if _, err := exec.LookPath(kind.Program); err != nil {
			t.Fatalf("%s is not on PATH; `make test` installs it: %v", kind.Program, err)
		}
	}
	bot := rig.Prepare(t, options)
	bot.Home.Configure("todo: {reminders: false}") // or omp would not stop at an open to-do
	url := bot.Home.ModelURL
	for name, content := range map[string]string{
		".config/opencode/opencode.json":  fmt.Sprintf(openCodeConfig, url),
		".local/share/opencode/auth.json": fmt.Sprintf(`{"sim": {"type": "api", "key": %q}}`, Key),
		".claude/settings.json":           fmt.Sprintf(claudeSettings, url, Key),
		".codex/config.toml":              fmt.Sprintf(codexConfig, url, bot.Repo),
		".codex/auth.json":                fmt.Sprintf(`{"OPENAI_API_KEY": %q}`, Key),
	} {
		rig.WriteFile(t, filepath.Join(bot.Home.Dir, name), content)
	}
	return bot
}
