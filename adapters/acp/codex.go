package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// codexSettings outrank the operator's. Codex's own sandbox cannot start inside ours, and an approved command leaves it anyway.
const codexSettings = `approval_policy="untrusted" approvals_reviewer="user" sandbox_mode="danger-full-access" allow_login_shell=false`

// codexFeatures are off. With unified_exec the model could type into a running program unasked.
// The others run code, reach the network or open turns by themselves.
const codexFeatures = `unified_exec shell_snapshot hooks plugins apps multi_agent multi_agent_v2 goals memories code_mode
	browser_use computer_use image_generation tool_suggest skill_mcp_dependency_install`

// codexTrusted are the programs that Codex would run unasked.
const codexTrusted = `base64 cat cd cut echo expr false find git grep head id ls nl numfmt paste pwd rev rg sed seq stat tac tail tr true
	uname uniq wc which whoami sh bash zsh`

func codex(options harness.Options) profile {
	getenv := func(name string) string { return process.Getenv(options.Environ, name) }
	dir := cmp.Or(getenv("CODEX_HOME"), filepath.Join(getenv("HOME"), ".codex"))
	return profile{
		Agent: harness.Agent{
			Title: "Codex", Command: "codex-acp", Package: "@zed-industries/codex-acp@0.16.0", Keys: []string{"CODEX_API_KEY"},
			Settings: []string{filepath.Join(dir, "config.toml"), filepath.Join(dir, "AGENTS.md")}, Instructions: []string{"AGENTS.md"},
		},
		abilities: core.Abilities{Models: true, Thinking: true, Configure: true, SettingsWait: true, Resume: true, Todos: true, Modes: harness.Modes},
		describe:  describeCodex, denialEnds: true, denialKills: true,
		noise: []string{"Model metadata for `", "Context compacted\n", "Heads up: Long threads and multiple compactions"},
		login: "Give the bot `OPENAI_API_KEY`, or run `codex login` on its machine.",
		prepare: func(place *harness.Place) (setup, error) {
			s := prepareCodex(place, dir)
			if getenv("CODEX_API_KEY") != "" {
				s.authMethod = "codex-api-key"
			} else if getenv("OPENAI_API_KEY") != "" {
				s.authMethod = "openai-api-key"
			}
			return s, nil
		},
	}
}

func prepareCodex(place *harness.Place, own string) setup {
	// Codex writes to its config, so it gets a copy.
	config, _ := os.ReadFile(filepath.Join(own, "config.toml"))
	place.MaskIn(config)
	home := filepath.Dir(place.Put(".codex/config.toml", config))
	place.Lend(".codex/AGENTS.md", filepath.Join(own, "AGENTS.md"))
	place.LendLogin(".codex/auth.json", filepath.Join(own, "auth.json"))
	place.Keep(".codex/sessions")
	trusted, _ := json.Marshal(strings.Fields(codexTrusted))
	place.Put(".codex/rules/ompbot.rules", fmt.Appendf(nil, "prefix_rule(pattern=[%s], decision=\"prompt\")\n", trusted))

	settings := append(strings.Fields(codexSettings), distrust(place.Launch.Dir))
	for feature := range strings.FieldsSeq(codexFeatures) {
		settings = append(settings, "features."+feature+"=false")
	}
	if !place.Launch.Web {
		settings = append(settings, `web_search="disabled"`)
	}
	s := setup{env: []string{"CODEX_HOME=" + home}}
	for _, setting := range settings {
		s.args = append(s.args, "-c", setting)
	}
	return s
}

// distrust keeps Codex from loading the repository's own settings and rules, even where the operator trusts it.
func distrust(dir string) string {
	var projects []string
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		key, _ := json.Marshal(dir) // also a TOML string
		projects = append(projects, string(key)+`={trust_level="untrusted"}`)
	}
	return "projects={" + strings.Join(projects, ",") + "}"
}

// codexNotes are the parts of a request that have no effect on what runs.
const codexNotes = "call_id turn_id started_at_ms parsed_cmd available_decisions proposed_execpolicy_amendment"

var machineShell = regexp.MustCompile(`^(/usr|/usr/local|/opt/homebrew)?/bin/(ba|z)?sh$`)

func describeCodex(t *tool, dir string) core.Call {
	args, input := harness.ArgumentsOf(t.input), gjson.Parse(t.input)
	for key := range strings.FieldsSeq(codexNotes) {
		args.Drop(key)
	}
	call := core.Call{Tool: t.label()}
	if reason := args.Drop("reason"); !strings.HasSuffix(reason, "requires approval by policy") {
		call.Intent = reason
	}
	switch argv := input.Get("command").Array(); {
	case len(argv) == 3 && (argv[1].Str == "-c" || argv[1].Str == "-lc"):
		call.Tool, call.Shell = "shell", argv[2].Str
		args.Drop("command")
		args.Show("command", call.Shell, "sh")
		if input.Get("cwd").Str == dir {
			args.Drop("cwd")
		}
		if shell := argv[0].Str; !machineShell.MatchString(shell) {
			args.Show("program", shell, "")
		}
		call.Plain = len(args.Left) == 0 && len(args.Shown) == 1
	case input.Get("changes").IsObject():
		args.Drop("changes")
		call.LocalEdit = showChanges(args, input.Get("changes").Map(), dir) && len(args.Left) == 0
	default:
		return describeAny(t, dir)
	}
	call.Arguments = args.TakeRest("")
	return call
}

// showChanges lays out a patch, and reports whether it is a local edit.
func showChanges(args *harness.Arguments, changes map[string]gjson.Result, dir string) (local bool) {
	local = len(changes) > 0
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		change := changes[path]
		local = local && sandbox.Ordinary(dir, path)
		switch kind := change.Get("type").Str; kind {
		case "add":
			args.Show("path", harness.Shorten(path, dir), "")
			args.Show("content", change.Get("content").Str, harness.SyntaxOf(path))
		case "update":
			args.Show("path", harness.Shorten(path, dir), "")
			args.Show("diff", change.Get("unified_diff").Str, "diff")
			if to := change.Get("move_path").Str; to != "" {
				args.Show("move to", harness.Shorten(to, dir), "")
				local = local && sandbox.Ordinary(dir, to)
			}
		default:
			args.Show(kind, harness.Shorten(path, dir), "")
			local = false
		}
	}
	return local
}
