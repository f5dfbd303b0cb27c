package acp

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

type object = map[string]any

const claudeLogin = "Give the bot `ANTHROPIC_API_KEY`, or the `CLAUDE_CODE_OAUTH_TOKEN` that `claude setup-token` prints."

// claudeLogins are the variables of which any one is a way in.
var claudeLogins = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
}

func claude(options harness.Options) profile {
	getenv := func(name string) string { return process.Getenv(options.Environ, name) }
	own := claudeFiles{
		dir:     cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(getenv("HOME"), ".claude")),
		account: filepath.Join(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), getenv("HOME")), ".claude.json"),
		keyed:   slices.ContainsFunc(claudeLogins, func(name string) bool { return getenv(name) != "" }),
	}
	return profile{
		Agent: harness.Agent{
			Title: "Claude Code", Command: "claude-code-acp", Package: "@zed-industries/claude-code-acp@0.16.2",
			Keys: claudeLogins, Instructions: []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"},
			Settings: []string{filepath.Join(own.dir, "settings.json"), filepath.Join(own.dir, "CLAUDE.md")},
		},
		abilities: core.Abilities{Models: true, Configure: true, SettingsWait: true, Resume: true, Todos: true, Modes: harness.Modes},
		prepare:   own.prepare, describe: describeClaude, login: claudeLogin, denialEnds: true,
		deaths: []string{"Claude Code process ", "Session did not end in result", "ProcessTransport is not ready"},
	}
}

// claudeFiles are the operator's own.
type claudeFiles struct {
	dir, account string
	// keyed says that the environment has a login.
	keyed bool
}

func (c claudeFiles) prepare(place *harness.Place) (setup, error) {
	settings, _ := os.ReadFile(place.Lend(".claude/settings.json", filepath.Join(c.dir, "settings.json")))
	account, _ := os.ReadFile(c.account)
	// The rest of that file is the history of the operator's projects.
	account = []byte(cmp.Or(gjson.GetBytes(account, "{oauthAccount,primaryApiKey}").Raw, "{}"))
	place.Put(".claude/.claude.json", account)
	place.MaskIn(slices.Concat(settings, account))
	stored := place.LendLogin(".claude/.credentials.json", filepath.Join(c.dir, ".credentials.json")) != ""
	has := func(file []byte, path string) bool { return gjson.GetBytes(file, path).String() != "" }
	named := has(settings, "apiKeyHelper") || has(account, "primaryApiKey") ||
		slices.ContainsFunc(claudeLogins, func(name string) bool { return has(settings, "env."+name) })
	if !c.keyed && !stored && !named {
		return setup{}, core.Errorf(core.Unavailable, "Claude Code has no login. %s", claudeLogin)
	}

	// The repository's instructions would go unread with its settings, so the worker's own memory imports them.
	var memory strings.Builder
	for _, file := range append([]string{place.Lend(".claude/operator.md", filepath.Join(c.dir, "CLAUDE.md"))}, place.Instructions...) {
		if file != "" {
			memory.WriteString("@" + strings.ReplaceAll(file, " ", `\ `) + "\n")
		}
	}
	place.Put(".claude/CLAUDE.md", []byte(memory.String()))
	place.Keep(filepath.Join(".claude/projects", projectName(place.Launch.Dir)))

	meta, err := sdk.NewMeta(object{"claudeCode": object{"options": claudeOptions(place)}})
	return setup{meta: meta, model: cmp.Or(gjson.GetBytes(settings, "model").Str, "default"), env: []string{
		"CLAUDE_CONFIG_DIR=" + filepath.Join(place.Home, ".claude"), "CLAUDE_CODE_TMPDIR=" + filepath.Join(place.Home, "tmp"),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		// It retries in silence, even a key that was refused. Six tries take half a minute, and its own ten take three.
		"CLAUDE_CODE_MAX_RETRIES=6",
		// Each command starts in the worker's directory, and ends inside the turn.
		"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
	}}, err
}

// claudeOptions leave out the repository's settings, hooks and MCP servers. A rule to ask outranks
// the operator's rules to allow, and the list of commands that Claude Code takes for harmless.
func claudeOptions(place *harness.Place) object {
	permissions := object{"ask": []string{"Bash", "Edit", "Write", "NotebookEdit"}}
	forbidden := []string{"EnterPlanMode", "ExitPlanMode", "Skill"}
	if web := []string{"WebFetch", "WebSearch"}; place.Launch.Web {
		permissions["allow"] = web
	} else {
		forbidden = append(forbidden, web...)
	}
	settings, _ := json.Marshal(object{"permissions": permissions, "disableAllHooks": true, "sandbox": object{"enabled": false}})
	return object{
		"settingSources": []string{"user"}, "strictMcpConfig": true, "disallowedTools": forbidden,
		"additionalDirectories": []string{place.Attachments}, "extraArgs": object{"settings": string(settings)},
	}
}

// projectName is the directory in which Claude Code keeps the sessions that ran in dir.
func projectName(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	var name strings.Builder
	for _, r := range dir {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			name.WriteRune(r)
		} else {
			name.WriteString(strings.Repeat("-", utf16.RuneLen(r)))
		}
	}
	return name.String()
}

func describeClaude(t *tool, dir string) core.Call {
	call := core.Call{Tool: t.label()}
	args := harness.ArgumentsOf(t.input)
	switch t.name {
	case "Bash":
		call.Intent, call.Shell = args.Drop("description"), args.Take("command", "command", "sh")
		args.Drop("timeout")
		call.Plain = len(args.Left) == 0
	case "Write":
		path := args.TakePath("file_path", dir)
		args.Take("content", "content", harness.SyntaxOf(path))
		call.LocalEdit = sandbox.Ordinary(dir, path)
	case "Edit":
		path := args.TakePath("file_path", dir)
		args.Show("diff", hunks(args.Drop("old_string"), args.Drop("new_string")), "diff")
		if string(args.Left["replace_all"]) == "false" {
			args.Drop("replace_all")
		}
		call.LocalEdit = sandbox.Ordinary(dir, path)
	case "NotebookEdit":
		call.LocalEdit = sandbox.Ordinary(dir, args.TakePath("notebook_path", dir))
	case "":
		call.Shell = args.Take("command", "command", "sh") // it never said which tool, so a rule can only deny it
	}
	call.Arguments = args.TakeRest("")
	return call
}

// hunks shows a replacement whose place in the file is not known.
func hunks(before, after string) string {
	var shown strings.Builder
	for _, side := range [][2]string{{"-", before}, {"+", after}} {
		for line := range strings.SplitSeq(side[1], "\n") {
			shown.WriteString(side[0] + line + "\n")
		}
	}
	return shown.String()
}
