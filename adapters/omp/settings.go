package omp

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"ompbot/core"
)

// pinnedKeys are the settings, and with a final dot the groups of settings, that can run a
// program, send data elsewhere, spend money, add or remove a tool or waive an approval.
// A repository may set any of them, so every launch restates the operator's values.
const pinnedKeys = `tools.approvalMode tools.approval bash.patterns bash.allowCompoundCommands
	disabledProviders enabledProviders enabledModels modelRoles retry. providers. codexResets. tier.
	shellPath python. shellMinimizer.settingsPath auth. images.urls. compaction.remoteEndpoint
	memory. memories.enabled hindsight. mnemopi. autolearn. searxng. exa. share. collab. browser. fetch.
	advisor.enabled prewalk.enabled task.prewalk task.isolation. task.maxRecursionDepth worktree.
	workspace. plan. secrets. edit.mode edit.autoRepair. edit.blackbox. tools.speculativeExecution.
	bash.enabled grep.enabled glob.enabled todo.enabled web_search.enabled eval.py eval.js
	computer.enabled vault.enabled github.enabled security.enabled generate_image.enabled speechgen.enabled`

// fixedSettings hold for every worker.
var fixedSettings = map[string]any{
	// Nothing of the repository's runs at start or with a command.
	"extensions": []string{}, "mcp.enableProjectConfig": false, "bash.direnv": "off",
	"lsp.enabled": false, "task.enableLsp": false, "marketplace.autoUpdate": "off",
	// Work happens inside the turn, where a cancel reaches it.
	"async.enabled": false, "bash.autoBackground.enabled": false, "eval.autoBackground.enabled": false, "launch.enabled": false,
	// No tool hides behind a write to an xd:// path.
	"tools.xdev": false, "dev.autoqa": false,
	// A message is only a message, in a session of our choosing.
	"magicKeywords.enabled": false, "skills.enableSkillCommands": false, "autoResume": false,
	"plan.defaultOnStartup": false, "collab.autoStart": "off", "followUpMode": "one-at-a-time", "steeringMode": "all",
}

// codeProviders are the sources from which omp would load a repository's tools, plugins and hosts.
var codeProviders = []string{"native", "claude", "codex", "claude-plugins", "agent-plugins", "omp-plugins", "mcp-json", "ssh-json"}

// ruledTools are all the names that an approval rule can bear on. Maps merge key by key,
// so a name that the overlay left out would keep the repository's rule.
const ruledTools = `read grep glob bash edit apply_patch write todo task eval web_search hub wait ask
	ast_grep ast_edit debug github lsp checkpoint rewind security_scan browser computer generate_image tts
	memory_edit retain recall reflect learn manage_skill`

// settings are the operator's own, as omp reports them away from any repository.
type settings struct {
	pinned   map[string]json.RawMessage
	mode     core.ApprovalMode
	rules    map[string]any
	patterns []json.RawMessage
	disabled []string
}

func (e *Engine) operatorSettings(ctx context.Context) (settings, error) {
	stamp, err := e.stamp()
	if err != nil {
		return settings{}, err
	}
	if name := e.setAside(); name != "" {
		return settings{}, core.Errorf(core.Unavailable,
			"omp could not read its `config.yml` and moved it to `%s`, so its approval rules are unknown. Repair that file and move it back, or delete it.", name)
	}
	entry, err := e.settings.Get(ctx, stamp, time.Time{})
	if err != nil {
		return settings{}, err
	}
	return entry.Value, nil
}

// setAside names a broken config file that omp has moved away and nobody has replaced.
// omp complains of it only once, and then runs without the rules in it.
func (e *Engine) setAside() (name string) {
	entries, _ := os.ReadDir(e.operator.AgentDir)
	for _, entry := range entries {
		switch original, _, broken := strings.Cut(entry.Name(), ".broken-"); {
		case original != "config.yml" && original != "config.yaml":
		case broken:
			name = entry.Name()
		default:
			return ""
		}
	}
	return name
}

func (e *Engine) readSettings(ctx context.Context) (settings, error) {
	output, err := e.query(ctx, "config", "list", "--json")
	if err != nil {
		return settings{}, err
	}
	return parseSettings(output)
}

func parseSettings(output []byte) (settings, error) {
	var all map[string]struct {
		Value    json.RawMessage
		Redacted bool
	}
	s := settings{pinned: map[string]json.RawMessage{}}
	read := func(key string, into any) bool { return json.Unmarshal(all[key].Value, into) == nil }
	if json.Unmarshal(output, &all) != nil || !read("tools.approvalMode", &s.mode) || !read("tools.approval", &s.rules) ||
		!read("disabledProviders", &s.disabled) || !read("bash.patterns", &s.patterns) {
		return settings{}, core.Errorf(core.Unavailable,
			"omp's own approval rules could not be read, so nothing was started. Check `omp config list --json` on the bot's machine.")
	}
	for pin := range strings.FieldsSeq(pinnedKeys) {
		for key, setting := range all {
			if !setting.Redacted && (key == pin || strings.HasSuffix(pin, ".") && strings.HasPrefix(key, pin)) {
				s.pinned[key] = setting.Value // an unset one becomes null, which also masks the repository's
			}
		}
	}
	return s, nil
}

// approvalMode is never one that omp would ignore, as it then approves everything.
func (s settings) approvalMode(asked core.ApprovalMode) core.ApprovalMode {
	if asked == core.Inherit {
		asked = s.mode
	}
	if asked == core.AskToRun || asked == core.AskNever {
		return asked
	}
	return core.AskAlways
}

// tools leaves out what the operator has turned off, since omp refuses to start with it.
func (s settings) tools(launch core.Launch) []string {
	tools := []string{"read"}
	if !webOnly(launch) {
		tools = append(tools, "grep", "glob")
	}
	if !launch.Role.ReadOnly {
		tools = append(tools, "bash", "edit", "write", "todo", "task", "eval")
	}
	if launch.Web {
		tools = append(tools, "web_search")
	}
	is := func(key, value string) bool { return string(s.pinned[key]) == value }
	return slices.DeleteFunc(tools, func(tool string) bool {
		return is(tool+".enabled", "false") ||
			tool == "eval" && is("eval.py", "false") && is("eval.js", "false") ||
			tool == "task" && is("task.maxRecursionDepth", "0")
	})
}

// overlay is the config file that outranks the repository's. JSON is YAML.
func (s settings) overlay(launch core.Launch) ([]byte, error) {
	flat := map[string]any{}
	for key, value := range s.pinned {
		flat[key] = value
	}
	maps.Copy(flat, fixedSettings)

	rules := map[string]any{}
	for tool := range strings.FieldsSeq(ruledTools) {
		rules[tool] = "inherit"
	}
	if maps.Copy(rules, s.rules); s.screens(launch) {
		rules["read"] = "prompt"
	}
	flat["tools.approval"] = rules
	flat["tools.approvalMode"] = s.approvalMode(launch.Mode)
	flat["disabledProviders"] = slices.Concat(s.disabled, codeProviders)
	flat["bash.patterns"] = append(denyPatterns(launch.Deny), s.patterns...) // the first that matches decides
	if !launch.Web {
		flat["fetch.enabled"], flat["web_search.enabled"], flat["browser.enabled"] = false, false, false
	}
	if len(launch.Role.Fallbacks) > 0 {
		flat["retry.enabled"], flat["retry.modelFallback"] = true, true
		flat["retry.fallbackChains"] = fallbackChains(launch.Settings.Model, launch.Role.Fallbacks)
	}
	return json.Marshal(nest(flat))
}

// launchers are what may stand before a command: nothing, its directory, a wrapper, a shell or an assignment.
// omp's patterns have only "*", so an assignment is known by its capital, lest any "=" in a script should match.
func launchers() []string {
	all := []string{"", "*/", "sh -* ", "bash -* ", "zsh -* "}
	for wrapper := range strings.FieldsSeq("env sudo command exec nohup nice time timeout xargs") {
		all = append(all, wrapper+" ", wrapper+" * ")
	}
	for capital := 'A'; capital <= 'Z'; capital++ {
		all = append(all, string(capital)+"*=* ")
	}
	return all
}

// denyPatterns put deny rules in omp's terms, so that they hold where omp asks nobody.
func denyPatterns(rules []string) []json.RawMessage {
	patterns := []json.RawMessage{}
	for _, rule := range rules {
		words := strings.Fields(rule)
		forms := launchers()
		for i := range forms {
			forms[i] += words[0]
		}
		for i, word := range words[1:] {
			gaps := []string{" "}
			if strings.HasPrefix(word, "-") && i < 4 {
				gaps = append(gaps, " * ")
			} else if i == 0 {
				gaps = append(gaps, " -* ") // options before a subcommand
			}
			var longer []string
			for _, form := range forms {
				for _, gap := range gaps {
					longer = append(longer, form+gap+word)
				}
			}
			forms = longer
		}
		for _, form := range forms {
			for _, match := range []string{form, form + " *"} {
				pattern, _ := json.Marshal(map[string]string{"match": match, "approval": "deny"})
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

func fallbackChains(model string, fallbacks []string) map[string][]string {
	chains := map[string][]string{"default": fallbacks}
	for i, fallback := range fallbacks {
		chains[fallback] = fallbacks[i+1:]
	}
	if _, listed := chains[model]; !listed && model != "" {
		chains[model] = fallbacks
	}
	return chains
}

// nest turns dotted keys into the tree that omp reads.
func nest(flat map[string]any) map[string]any {
	root := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		node, path := root, strings.Split(key, ".")
		for _, name := range path[:len(path)-1] {
			child, ok := node[name].(map[string]any)
			if !ok {
				child = map[string]any{}
				node[name] = child
			}
			node = child
		}
		node[path[len(path)-1]] = flat[key]
	}
	return root
}
