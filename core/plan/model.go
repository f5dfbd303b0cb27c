package plan

import (
	"context"
	"slices"
	"strings"
	"time"

	"ompbot/core"
	"ompbot/core/agent"
)

// Model turns a selector, or an id that only one provider has, into an exact selector.
// It never guesses: the wrong model can cost a hundred times more.
func (p *Planner) Model(ctx context.Context, typed string) (string, error) {
	catalog, err := p.Engine.Models(ctx)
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
		return "", core.Errorf(core.Invalid, "There is no model %s.%s See them all with `/omp models`.", core.Typed(typed), core.Hint(typed, selectors))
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

// chain lists those of an agent's models that are available, and then the workspace's.
func (p *Planner) chain(ctx context.Context, as agent.Agent, ws core.Workspace) ([]string, error) {
	catalog, err := p.Engine.Models(ctx)
	var chain []string
	for _, name := range append(slices.Clone(as.Models), ws.Model) {
		if found := matches(catalog, name); len(found) > 0 && !slices.Contains(chain, found[0]) {
			chain = append(chain, found[0])
		}
	}
	return chain, err
}

// Free reports whether a session's model is known to cost nothing. It does not wait for a slow catalog.
func (p *Planner) Free(ctx context.Context, s core.Snapshot) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	catalog, _ := p.Engine.Models(ctx) // without one, no price is known
	return p.Engine.Abilities().Cost && slices.ContainsFunc(catalog, func(m core.Model) bool { return m.Selector == s.Model && m.Free() })
}
