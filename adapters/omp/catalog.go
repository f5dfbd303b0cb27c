package omp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"ompbot/core"
)

const (
	catalogLife = 10 * time.Minute
	// emptyLife is short because a login shows in no file that we watch.
	emptyLife = 5 * time.Second
)

// Models implements core.Engine. An old catalog is served while a new one loads.
func (e *Engine) Models(ctx context.Context) ([]core.Model, error) {
	stamp, err := e.stamp()
	if err != nil {
		return nil, err
	}
	entry, err := e.catalog.Get(ctx, stamp, time.Time{})
	if err == nil && len(entry.Value) == 0 && time.Since(entry.At) > emptyLife {
		entry, err = e.catalog.Get(ctx, stamp, entry.At)
	}
	if err != nil {
		return nil, err
	}
	if renewed := e.catalog.Renew(entry, catalogLife); renewed != nil {
		e.background.Go(func() {
			if _, err := e.catalog.Get(e.life, stamp, renewed.At); err != nil && e.life.Err() == nil {
				e.log.Warn("could not refresh the model catalog", "error", err)
			}
		})
	}
	return slices.Clone(entry.Value), nil
}

func (e *Engine) readCatalog(ctx context.Context) ([]core.Model, error) {
	output, err := e.query(ctx, "models", "--json", "--no-extensions")
	if err != nil {
		return nil, err
	}
	models, err := parseCatalog(output)
	var roles struct{ Default string }
	operator, _ := e.operatorSettings(ctx) // a start says why they cannot be read
	_ = json.Unmarshal(operator.pinned["modelRoles"], &roles)
	for i, model := range models {
		models[i].Default = model.Selector == withoutThinking(roles.Default)
	}
	return models, err
}

func parseCatalog(output []byte) ([]core.Model, error) {
	var catalog struct{ Models []wireModel }
	if err := json.Unmarshal(output, &catalog); err != nil {
		return nil, core.Errorf(core.Unavailable, "omp's list of models could not be read. Check `omp models --json` on the bot's machine.")
	}
	models := make([]core.Model, len(catalog.Models))
	for i, m := range catalog.Models {
		models[i] = core.Model{
			Selector: m.selector(), Provider: m.Provider, Name: cmp.Or(m.Name, m.ID),
			ContextWindow: int(m.ContextWindow), Price: m.price(), Images: slices.Contains(m.Input, "image"),
		}
	}
	return models, nil
}

type wireModel struct {
	Provider, ID, Name string
	ContextWindow      float64
	Input              []string
	Cost               *core.Price
}

func (m wireModel) selector() string {
	if m.ID == "" {
		return ""
	}
	return m.Provider + "/" + m.ID
}

// price is nil for a router, which lists a negative price or none but charges that of the model it picks.
func (m wireModel) price() *core.Price {
	if m.Cost == nil || m.Cost.Input < 0 || m.Cost.Output < 0 {
		return nil
	}
	router := m.ID == "auto" || strings.HasSuffix(m.ID, "/auto") || strings.HasPrefix(m.ID, "openrouter/")
	if *m.Cost == (core.Price{}) && router && !strings.HasSuffix(m.ID, "free") {
		return nil
	}
	return m.Cost
}
