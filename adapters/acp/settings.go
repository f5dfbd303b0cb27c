package acp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"ompbot/core"
)

// choices are the settings that an agent offers.
type choices struct{ model, thinking choice }

type choice struct {
	// id is the config option's. It is empty for a model that is set in the older way.
	id, current   string
	values, names []string
}

// learn reads the choices in a reply, and keeps the old ones if it has none.
func (s *session) learn(reply gjson.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read := func(id, current string, options gjson.Result, key string) choice {
		c := choice{id: id, current: current}
		for _, option := range options.Array() {
			c.values, c.names = append(c.values, option.Get(key).Str), append(c.names, option.Get("name").Str)
		}
		return c
	}
	if models := reply.Get("models"); models.Exists() {
		s.choices.model = read("", models.Get("currentModelId").Str, models.Get("availableModels"), "modelId")
	}
	if reply.Get("configOptions").IsArray() {
		s.choices.thinking = choice{}
	}
	for _, option := range reply.Get("configOptions").Array() {
		switch c := read(option.Get("id").Str, option.Get("currentValue").Str, option.Get("options"), "value"); option.Get("category").Str {
		case "model":
			s.choices.model = c
		case "thought_level":
			s.choices.thinking = c
		}
	}
}

func (s *session) offered() choices {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.choices
}

// catalog names the models "engine/id", as an agent has only one provider.
func (s *session) catalog() (models []core.Model) {
	offered := s.offered().model
	for i, id := range offered.values {
		models = append(models, core.Model{Selector: s.name + "/" + id, Provider: s.name, Name: cmp.Or(offered.names[i], id), Images: s.images})
	}
	return models
}

func (s *session) settings() (now core.Settings) {
	offered := s.offered()
	if offered.model.current != "" {
		now.Model = s.name + "/" + offered.model.current
	}
	now.Thinking = strings.Replace(offered.thinking.current, "none", "off", 1)
	return now
}

// tune gives a session that has just opened the launch's settings.
func (s *session) tune(ctx context.Context, opened gjson.Result) (core.Settings, error) {
	s.learn(opened)
	if !s.abilities.Configure {
		return s.settings(), nil
	}
	want := s.launch.Settings
	if s.setup.model != "" {
		// The agent has taken the repository's choice, if there is one.
		want.Model = cmp.Or(want.Model, s.name+"/"+s.setup.model)
	}
	got, err := s.Configure(ctx, want)
	if core.CodeOf(err) == core.Rejected {
		err = core.Errorf(core.Invalid, "%v", err)
	}
	return got, err
}

// Configure implements harness.Driver.
func (s *session) Configure(ctx context.Context, want core.Settings) (core.Settings, error) {
	moves := want.Model != "" && want.Model != s.settings().Model
	if moves {
		if err := s.setModel(ctx, want.Model); err != nil {
			return core.Settings{}, err
		}
	}
	if want.Thinking != "" && want.Thinking != "auto" && want.Thinking != s.settings().Thinking {
		if err := s.setThinking(ctx, want.Thinking); err != nil {
			if moves && core.CodeOf(err) != core.Internal {
				err = &core.PartialError{Applied: []string{"model"}, FailedStep: "thinking", Cause: err}
			}
			return core.Settings{}, err
		}
	}
	return s.settings(), nil
}

func (s *session) setModel(ctx context.Context, selector string) error {
	offered := s.offered().model
	id, ours := strings.CutPrefix(selector, s.name+"/")
	// The operator's own model need not be on the agent's list.
	if !ours || !slices.Contains(offered.values, id) && id != s.setup.model && s.launch.Resume == nil {
		return core.Errorf(core.Rejected, "%s has no model %s. `models --engine %s` lists the ones that you can use.", s.Title, core.Typed(selector), s.name)
	}
	method, params := sdk.AgentMethodSessionSetConfigOption, object{"sessionId": s.id, "configId": offered.id, "value": id}
	if offered.id == "" {
		method, params = "session/set_model", object{"sessionId": s.id, "modelId": id}
	}
	reply, err := s.call(ctx, method, params)
	if err == nil {
		s.mu.Lock()
		s.choices.model.current = id
		s.mu.Unlock()
		s.learn(reply)
	}
	return err
}

func (s *session) setThinking(ctx context.Context, level string) error {
	offered, value := s.offered().thinking, strings.Replace(level, "off", "none", 1)
	if !slices.Contains(offered.values, value) {
		return core.Errorf(core.Rejected, "%s has no thinking level `%s` for this model. Use one of %s.",
			s.Title, core.Line(level, 40), core.Choices(append([]string{"auto"}, offered.values...)))
	}
	reply, err := s.call(ctx, sdk.AgentMethodSessionSetConfigOption, object{"sessionId": s.id, "configId": offered.id, "value": value})
	s.learn(reply)
	return err
}
