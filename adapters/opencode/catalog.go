package opencode

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"ompbot/core"
)

const loginHint = "Give the bot a provider's key, such as `ANTHROPIC_API_KEY`, or run `opencode auth login` on its machine."

// model is an entry of the catalog.
type model struct {
	core.Model
	// variants maps our thinking levels to the model's own names for them.
	variants map[string]string
}

// readCatalog returns the selector of the default model.
func (s *session) readCatalog(ctx context.Context) (string, error) {
	config, err := s.api.call(ctx, "/config", nil)
	if err != nil {
		return "", err
	}
	if !config.Get("agent." + agentName).Exists() {
		return "", core.Errorf(core.Unavailable, "OpenCode did not load the plugin that makes it ask, so it was ended. Check that it is version 1.19.5.")
	}
	reply, err := s.api.call(ctx, "/config/providers", nil)
	if err != nil {
		return "", err
	}
	preferred, defaults := config.Get("model").Str, reply.Get("default").Map()
	s.catalog = map[string]model{}
	for _, provider := range reply.Get("providers").Array() {
		id := provider.Get("id").Str
		// With no login, OpenCode would send the code to a free service of its own that nobody chose.
		if provider.Get("options.apiKey").Str == "public" && !strings.HasPrefix(preferred, id+"/") {
			continue
		}
		preferred = cmp.Or(preferred, id+"/"+defaults[id].Str)
		for name, wire := range provider.Get("models").Map() {
			m := model{variants: map[string]string{}, Model: core.Model{
				Selector: id + "/" + name, Provider: id, Name: cmp.Or(wire.Get("name").Str, name),
				ContextWindow: int(wire.Get("limit.context").Int()), Images: wire.Get("capabilities.input.image").Bool(),
			}}
			// A model with no price is listed at zero too.
			price := core.Price{Input: wire.Get("cost.input").Float(), Output: wire.Get("cost.output").Float()}
			if price != (core.Price{}) || strings.HasSuffix(name, "free") {
				m.Price = &price
			}
			for variant := range wire.Get("variants").Map() {
				m.variants[strings.Replace(variant, "none", "off", 1)] = variant
			}
			m.Default = m.Selector == preferred
			s.catalog[m.Selector] = m
		}
	}
	if len(s.catalog) == 0 {
		return "", core.Errorf(core.Unavailable, "OpenCode has no model to use. %s", loginHint)
	}
	return preferred, nil
}

func (s *session) models() (models []core.Model) {
	for _, selector := range slices.Sorted(maps.Keys(s.catalog)) {
		models = append(models, s.catalog[selector].Model)
	}
	return models
}

// fit checks the model, and leaves out a thinking level that it does not have.
func (s *session) fit(want core.Settings, code core.Code) (core.Settings, error) {
	m, found := s.catalog[want.Model]
	if !found {
		return want, core.Errorf(code, "OpenCode has no model %s. `models --engine opencode` lists the ones that you can use.", core.Typed(want.Model))
	}
	if m.variants[want.Thinking] == "" {
		want.Thinking = ""
	}
	return want, nil
}

// Configure implements harness.Driver. The settings go with each message.
func (s *session) Configure(_ context.Context, want core.Settings) (core.Settings, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	got, err := s.fit(core.Settings{Model: cmp.Or(want.Model, s.settings.Model), Thinking: cmp.Or(want.Thinking, s.settings.Thinking)}, core.Rejected)
	if err != nil {
		return core.Settings{}, err
	}
	if want.Thinking != got.Thinking && !slices.Contains([]string{"", "off", "auto"}, want.Thinking) {
		levels := slices.DeleteFunc(slices.Clone(core.ThinkingLevels), func(level string) bool {
			return level != "auto" && s.catalog[got.Model].variants[level] == ""
		})
		return core.Settings{}, core.Errorf(core.Rejected, "%s has no thinking level `%s` on OpenCode. Use one of %s.",
			core.Typed(got.Model), want.Thinking, core.Choices(levels))
	}
	s.settings = got
	return got, nil
}
