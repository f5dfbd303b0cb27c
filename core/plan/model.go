package plan

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/core/host"
)

// Model turns a selector, or an id that only one provider has, into an exact selector.
// It never guesses: the wrong model can cost a hundred times more.
func Model(ctx context.Context, name string, engine core.Lookup, typed string) (string, error) {
	if !engine.Abilities().Models {
		return typed, nil // Tunable refuses it
	}
	catalog, err := engine.Models(ctx)
	if err != nil {
		return "", err
	}
	switch found := matches(catalog, typed); len(found) {
	case 1:
		return found[0], nil
	case 0:
		selectors := make([]string, len(catalog))
		for i, model := range catalog {
			selectors[i] = model.Selector
		}
		return "", core.Errorf(core.Invalid, "There is no model %s.%s See them all with `/omp models --engine %s`.", core.Typed(typed), core.Hint(typed, selectors), name)
	default:
		return "", core.Errorf(core.Invalid, "Several providers have %s. Use one of %s.", core.Typed(typed), core.Choices(found))
	}
}

func matches(catalog []core.Model, name string) []string {
	var found []string
	for _, model := range catalog {
		if strings.EqualFold(model.Selector, name) {
			return []string{model.Selector}
		}
		if _, id, _ := strings.Cut(model.Selector, "/"); strings.EqualFold(id, name) {
			found = append(found, model.Selector)
		}
	}
	return found
}

// offered finds an agent's model. An id alone may be any provider's, in that provider's
// spelling: a router lists claude-haiku-4-5 as anthropic/claude-haiku-4.5.
func offered(catalog []core.Model, name string) (selector string, ok bool) {
	if found := matches(catalog, name); len(found) > 0 {
		return found[0], true
	}
	dashed := strings.NewReplacer(".", "-").Replace
	i := slices.IndexFunc(catalog, func(m core.Model) bool { return strings.EqualFold(dashed(path.Base(m.Selector)), dashed(name)) })
	if i < 0 {
		return "", false
	}
	return catalog[i].Selector, true
}

// chain lists those of an agent's models that are available, and then the workspace's, or else the engine's own.
func (p *Planner) chain(ctx context.Context, as agent.Agent, request host.Request) ([]string, error) {
	engine, err := p.Engine(request)
	if err != nil || !engine.Abilities().Models || !engine.Abilities().Roles { // Able refuses the last
		return nil, err
	}
	catalog, err := engine.Models(ctx)
	last := request.Launch.Settings.Model
	if i := slices.IndexFunc(catalog, func(m core.Model) bool { return m.Default }); last == "" && i >= 0 {
		last = catalog[i].Selector
	}
	var chain []string
	for _, name := range append(slices.Clone(as.Models), last) {
		if selector, ok := offered(catalog, name); ok && !slices.Contains(chain, selector) {
			chain = append(chain, selector)
		}
	}
	return chain, err
}

// Free reports whether a session's model is known to cost nothing. It does not wait for a slow catalog.
func (p *Planner) Free(ctx context.Context, s core.Snapshot) bool {
	engine, err := p.EngineOf(s)
	if err != nil || !engine.Abilities().Cost {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	catalog, _ := engine.Models(ctx) // without one, no price is known
	return slices.ContainsFunc(catalog, func(m core.Model) bool { return m.Selector == s.Model && m.Free() })
}
