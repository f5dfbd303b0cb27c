package docs

import (
	"fmt"
	"strings"
	"testing"

	"ompbot/adapters/acp"
	"ompbot/adapters/harness"
	"ompbot/adapters/omp"
	"ompbot/adapters/opencode"
	"ompbot/core"
)

// TestEngineAbilities holds the table to what the engines claim. The contract test holds them to their claims.
func TestEngineAbilities(t *testing.T) {
	engines := []core.Engine{
		omp.New(omp.Options{}), opencode.New(harness.Options{}),
		acp.New(harness.Options{Name: "claude"}), acp.New(harness.Options{Name: "codex"}), acp.New(harness.Options{Name: "other"}),
	}
	either := func(is bool, then, otherwise string) string { return map[bool]string{true: then, false: otherwise}[is] }
	var page strings.Builder
	page.WriteString("\n| | `omp` | `opencode` | `claude` | `codex` | Other ACP agents |\n|---|---|---|---|---|---|\n")
	row := func(name string, cell func(can core.Abilities) string) {
		fmt.Fprintf(&page, "| %s |", name)
		for _, engine := range engines {
			fmt.Fprintf(&page, " %s |", cell(engine.Abilities()))
		}
		page.WriteString("\n")
	}
	row("Approval modes", func(can core.Abilities) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(can.Modes), "[]"), " ", ", ")
	})
	row("A reply during a turn", func(can core.Abilities) string { return either(can.Steer, "steers", "is queued") })
	row("`models`, `--model`", func(can core.Abilities) string { return either(can.Models, "yes", "no") })
	row("`--thinking`", func(can core.Abilities) string { return either(can.Thinking, "yes", "no") })
	row("`configure` applies from the next", func(can core.Abilities) string {
		return either(can.Configure, either(can.SettingsWait, "message", "model call"), "refused")
	})
	row("Resume and parking", func(can core.Abilities) string { return either(can.Resume, "yes", "no") })
	row("To-dos", func(can core.Abilities) string { return either(can.Todos, "yes", "no") })
	row("Subagents on the card", func(can core.Abilities) string { return either(can.Subagents, "yes", "no") })
	row("Subagents skip approval", func(can core.Abilities) string { return either(can.UnaskedSubagents, "yes", "no") })
	row("Cost", func(can core.Abilities) string { return either(can.Cost, "yes", "unknown") })
	row("Named agents", func(can core.Abilities) string { return either(can.Roles, "yes", "no") })
	generated(t, "engines.md", page.String())
}
