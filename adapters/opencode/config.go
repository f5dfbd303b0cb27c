package opencode

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	// agentName is the agent that guard.js defines.
	agentName = "ompbot"
	// shellPrefix is put before every shell line by guard.js, so that OpenCode finds a program to ask about.
	shellPrefix = "true\n"
	// subagentDepth lets a subagent have subagents, and no more.
	subagentDepth = 2
	// installed keeps OpenCode from fetching its plugin kit into each new home, which guard.js does not need.
	installed = `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`
)

//go:embed guard.js
var guard []byte

type object = map[string]any

// Prepare implements harness.Driver.
func (s *session) Prepare(place *harness.Place) (args, env []string, err error) {
	if _, err := process.LookPath("rg", []string{"PATH=" + s.engine.Getenv("PATH")}); err != nil {
		return nil, nil, core.Errorf(core.Unavailable, "OpenCode needs ripgrep, and `rg` is not on PATH. Install it with your package manager.")
	}
	s.launch, s.api.dir, s.api.password = place.Launch, place.Launch.Dir, rand.Text()
	s.engine.lend(place)
	plugin := url.URL{Scheme: "file", Path: place.Put("guard.js", guard)}
	config, err := json.Marshal(object{
		"plugin": []any{[]any{plugin.String(), policy(place)}}, "instructions": append([]string{}, place.Instructions...),
		// Language servers and formatters run the repository's code, unasked.
		"lsp": false, "formatter": false, "snapshot": false, "autoupdate": false, "share": "disabled",
		"subagent_depth": subagentDepth, "experimental": object{"continue_loop_on_deny": true},
		"agent": object{
			"title": object{"disable": true},
			// A general rule would give the built-in reader back the tools that it is denied.
			"explore": object{"permission": object{"edit": "deny", "task": "deny"}},
		},
	})
	return []string{"serve", "--hostname", "127.0.0.1", "--port", "0", "--mdns=false"}, []string{
		"OPENCODE_SERVER_PASSWORD=" + s.api.password, "OPENCODE_CONFIG_CONTENT=" + string(config),
		"OPENCODE_DB=" + filepath.Join(place.State, "opencode.db"), "OPENCODE_DISABLE_PROJECT_CONFIG=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_CLAUDE_CODE=1", "OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
	}, err
}

// policy is what guard.js is told. Every tool that is neither free nor forbidden asks, whatever the approval mode.
func policy(place *harness.Place) object {
	launch, outside := place.Launch, []string{"*"}
	if launch.Web { // what it can read it can then send out unasked, and its login lies outside its directory
		outside = []string{filepath.Join(place.Attachments, "*"), "*/opencode/tool-output/*"}
	}
	free := []string{"read", "grep", "glob", "list", "external_directory", "doom_loop"}
	forbidden := []string{"question", "plan_enter", "plan_exit"}
	if !launch.Role.ReadOnly {
		free = append(free, "task", "todowrite", "skill")
	}
	if web := []string{"webfetch", "websearch", "codesearch"}; launch.Web {
		free = append(free, web...)
	} else {
		forbidden = append(forbidden, web...)
	}
	return object{
		"agent": agentName, "free": free, "forbidden": forbidden, "readOnly": launch.Role.ReadOnly, "outside": outside, "prefix": shellPrefix,
		"hidden": []string{"OPENCODE_SERVER_PASSWORD", "OPENCODE_CONFIG_CONTENT", "OPENCODE_DB"},
	}
}

// lend gives a sandboxed worker the operator's settings and login. An unconfined one finds them by itself.
func (e *Engine) lend(place *harness.Place) {
	place.LendLogin(".local/share/opencode/auth.json", e.loginFile)
	entries, _ := os.ReadDir(e.configDir)
	modules := false
	for _, entry := range entries {
		name := entry.Name()
		if name == "package.json" || name == "package-lock.json" || name == ".gitignore" {
			continue
		}
		modules = modules || name == "node_modules"
		source := place.Lend(filepath.Join(".config/opencode", name), filepath.Join(e.configDir, name))
		if slices.Contains(configFiles, name) {
			data, _ := os.ReadFile(source)
			place.MaskIn(data)
		}
	}
	place.Put(".config/opencode/package-lock.json", []byte(installed))
	if !modules {
		place.Put(".config/opencode/node_modules/.keep", nil)
	}
}
