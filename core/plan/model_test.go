package plan

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/e2e/omphome"
)

// Model ids age fast, so the built-in chains are held to the catalog of the omp that we pin.
func TestAnyOneProviderServesEveryAgent(t *testing.T) {
	list := exec.Command("omp", "models", "--json", "--no-extensions")
	list.Dir = t.TempDir()
	list.Env = append(omphome.New(t, nil).Env, "ANTHROPIC_API_KEY=none", "OPENAI_API_KEY=none", "GEMINI_API_KEY=none", "OPENROUTER_API_KEY=none")
	var catalog struct {
		Models []struct {
			Selector, Provider string
			Input              []string
		}
	}
	if out, err := list.Output(); err != nil || json.Unmarshal(out, &catalog) != nil {
		t.Fatalf("omp models: %v\n%.500s", err, out)
	}
	for provider, want := range map[string]int{"anthropic": 1, "openai": 1, "google": 1, "openrouter": 3} {
		var seeing []core.Model
		for _, m := range catalog.Models {
			if m.Provider == provider && slices.Contains(m.Input, "image") {
				seeing = append(seeing, core.Model{Selector: m.Selector})
			}
		}
		for _, a := range agent.NewRoster(nil, nil, "").Enabled() {
			found := slices.DeleteFunc(slices.Clone(a.Models), func(name string) bool { _, ok := offered(seeing, name); return !ok })
			if len(found) != want || a.Prompt == "" {
				t.Errorf("%s has %v of the models of %s, want %d; its prompt has %d bytes", provider, found, a.Name, want, len(a.Prompt))
			}
		}
	}
}

func TestAnIDPrefersItsOwnSpelling(t *testing.T) {
	catalog := []core.Model{{Selector: "router/maker/fast-4.5"}, {Selector: "maker/fast-4-5"}, {Selector: "router/maker/deep-1.0"}}
	for name, want := range map[string]string{
		"Fast-4-5": "maker/fast-4-5", "deep-1-0": "router/maker/deep-1.0", "maker/fast-4-5": "maker/fast-4-5", "other/fast-4-5": "", "fast": "", "": "",
	} {
		if got, _ := offered(catalog, name); got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}
