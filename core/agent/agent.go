// Package agent holds the named agents. Each is data: a purpose, a prompt, its tools and its models.
package agent

import (
	"cmp"
	"embed"
	"maps"
	"slices"
	"strings"

	"ompbot/core"
)

//go:embed prompts
var prompts embed.FS

// Agent is one named agent.
type Agent struct {
	Name    string `json:"name"`
	Purpose string `json:"purpose"`
	Prompt  string `json:"-"`
	// ReadOnly leaves it no shell, no writes and no subagents.
	ReadOnly bool `json:"readOnly"`
	Web      bool `json:"web"`
	// Models are tried in order. Each is a selector, or a model's id under any provider.
	Models   []string `json:"models"`
	Thinking string   `json:"thinking,omitempty"`
}

// Outside reports whether it works in an empty directory: an agent that reads the web
// unasked must have nothing private to send there.
func (a Agent) Outside() bool { return a.ReadOnly && a.Web }

func builtIn() []Agent {
	// Each chain has a model from each of three makers, so that any one key or login serves it.
	quick := []string{"claude-haiku-4-5", "gpt-5.6-luna", "gemini-3.8-flash"}
	able := []string{"claude-sonnet-5", "gpt-5.6-terra", "gemini-3.1-pro-preview"}
	deep := []string{"gpt-5.6-sol", "claude-opus-5", "gemini-3.1-pro-preview"}
	agents := []Agent{
		{Name: "explore", Purpose: "Finds code and patterns in the repository", ReadOnly: true, Models: quick},
		{Name: "librarian", Purpose: "Researches outside documentation and projects", ReadOnly: true, Web: true, Models: quick},
		{Name: "oracle", Purpose: "Advises on design and on hard bugs", ReadOnly: true, Models: deep, Thinking: "high"},
		{Name: "hephaestus", Purpose: "Carries a change through, builds and infrastructure too", Models: able, Thinking: "medium"},
		{Name: "metis", Purpose: "Finds the gaps in a request, and plans it", ReadOnly: true, Models: deep, Thinking: "high"},
		{Name: "momus", Purpose: "Reviews code or a plan", ReadOnly: true, Models: deep, Thinking: "high"},
		{Name: "multimodal-looker", Purpose: "Reads images, diagrams and PDFs", ReadOnly: true, Models: able},
	}
	for i, agent := range agents {
		prompt, _ := prompts.ReadFile("prompts/" + agent.Name + ".md") // a test holds that each is there
		agents[i].Prompt = string(prompt)
	}
	return agents
}

// Edit changes an agent or adds one. What is empty or nil stays as it is.
type Edit struct {
	Purpose, Prompt string
	ReadOnly, Web   *bool
	Models          []string
	Thinking        string
}

func (e Edit) apply(a Agent) Agent {
	a.Purpose, a.Prompt, a.Thinking = cmp.Or(e.Purpose, a.Purpose), cmp.Or(e.Prompt, a.Prompt), cmp.Or(e.Thinking, a.Thinking)
	a.ReadOnly, a.Web = *cmp.Or(e.ReadOnly, &a.ReadOnly), *cmp.Or(e.Web, &a.Web)
	if e.Models != nil {
		a.Models = e.Models
	}
	return a
}

// Roster is all the agents, the disabled ones too.
type Roster struct {
	agents   []Agent
	disabled []string
	file     string
}

// NewRoster applies the edits to the built-in agents. An added agent is read-only unless it
// says otherwise. Names are in lower case, and file is the config's, for refusals.
func NewRoster(edits map[string]Edit, disabled []string, file string) Roster {
	agents := builtIn()
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Name == name }); i >= 0 {
			agents[i] = edits[name].apply(agents[i])
		} else {
			agents = append(agents, edits[name].apply(Agent{Name: name, ReadOnly: true}))
		}
	}
	return Roster{agents, disabled, file}
}

// Names lists every agent.
func (r Roster) Names() []string {
	names := make([]string, len(r.agents))
	for i, agent := range r.agents {
		names[i] = agent.Name
	}
	return names
}

// Enabled lists the agents that can be called.
func (r Roster) Enabled() []Agent {
	return slices.DeleteFunc(slices.Clone(r.agents), func(a Agent) bool { return slices.Contains(r.disabled, a.Name) })
}

// Find matches a name in any letter case. Programs rely on the wording of its refusals.
func (r Roster) Find(name string) (Agent, error) {
	i := slices.IndexFunc(r.agents, func(a Agent) bool { return strings.EqualFold(a.Name, name) })
	switch {
	case i < 0:
		return Agent{}, core.Errorf(core.Invalid, `Invalid agent type "%s". Only %s are allowed.`, core.Line(name, 100), strings.Join(r.Names(), ", "))
	case slices.Contains(r.disabled, r.agents[i].Name):
		return Agent{}, core.Errorf(core.Forbidden,
			`Agent "%s" is disabled via disabled_agents configuration. Remove it from disabled_agents in your %s to use it.`, r.agents[i].Name, r.file)
	}
	return r.agents[i], nil
}
