package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"ompbot/core"
	"ompbot/core/action"
	"ompbot/core/agent"
)

// ompActions are those of the table that the omp tool offers. None decides an approval.
var ompActions = []string{
	"models", "start", "start_many", "wait", "status", "subagent", "list", "send", "configure", "cancel", "close", "discover", "resume",
}

type tool struct {
	name, description string
	schema            *jsonschema.Schema
	run               func(*call, context.Context) (action.Result, error)
}

func tools(agents []agent.Agent) []tool {
	task := action.Param{Name: "task_id", Type: action.String, Help: "The id that call_omo_agent returned"}
	required := task
	required.Required = true
	return []tool{
		ompTool(),
		agentTool(agents),
		{"background_output", "Reads a background task's result or its progress. Reading does not consume it.", object([]action.Param{
			required,
			{Name: "block", Type: action.Boolean, Help: "Wait until the task has finished"},
			{Name: "timeout", Type: action.Integer, Min: 1, Max: 600_000, Default: "60000", Help: "How long to block, in milliseconds"},
		}), (*call).output},
		{"background_cancel", "Cancels a queued or running background task.", object([]action.Param{
			task, {Name: "all", Type: action.Boolean, Help: "Cancel all of your unfinished tasks"},
		}), (*call).cancel},
	}
}

func agentTool(agents []agent.Agent) tool {
	lines := []string{"Asks a named agent, and returns its answer with a session_id that continues it. Write the prompt in English. The agents:"}
	for _, a := range agents {
		kind := map[bool]string{true: "read-only", false: "writes and runs commands, which people approve"}[a.ReadOnly]
		lines = append(lines, fmt.Sprintf("- %s (%s): %s", a.Name, kind, a.Purpose))
	}
	a, _ := action.Find("agent")
	params := slices.Clone(a.Params)
	for i, p := range params {
		switch p.Name {
		case "subagent_type":
			params[i].Help = "One of the agents, in any letter case"
		case "background":
			params[i].Name, params[i].Required = "run_in_background", true
		case "description":
			params[i].Required = true
		}
	}
	return tool{"call_omo_agent", strings.Join(lines, "\n"), object(params), (*call).agent}
}

// ompTool joins the actions' parameters in one flat schema, which every model can follow.
func ompTool() tool {
	lines := []string{"Starts and controls coding workers. Prefer a cheap model for a simple task. The actions, with their parameters (* is required):"}
	params := []action.Param{{Name: "action", Type: action.String, Required: true, Choices: ompActions, Help: "What to do"}}
	// These mean something else to each action that has them.
	params = append(params,
		action.Param{Name: "id", Type: action.String, Help: "A session's id, such as omp_k3f9x2ab"},
		action.Param{Name: "limit", Type: action.Integer, Min: 1, Help: "How many to show"})
	for _, name := range ompActions {
		a, _ := action.Find(name)
		var names []string
		for _, p := range a.Params {
			names = append(names, p.Name+map[bool]string{true: "*"}[p.Required])
			p.Required = false
			if i := slices.IndexFunc(params, func(other action.Param) bool { return other.Name == p.Name }); i < 0 {
				params = append(params, p)
			} else if p.Default != params[i].Default {
				params[i].Max, params[i].Default = max(params[i].Max, p.Max), "" // it differs from action to action
			}
		}
		lines = append(lines, fmt.Sprintf("- %s(%s): %s.", name, strings.Join(names, ", "), a.Help))
	}
	return tool{"omp", strings.Join(lines, "\n"), object(params), (*call).omp}
}

func object(params []action.Param) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, p := range params {
		property := &jsonschema.Schema{Type: string(p.Type), Description: p.Explained()}
		switch p.Type {
		case action.Strings:
			property.Type, property.Items = "array", &jsonschema.Schema{Type: "string"}
		case action.Tasks:
			property.Type, property.Items, property.Description = "array", object(p.Items), "The tasks; each may override the batch's options"
		default:
		}
		for _, choice := range p.Choices {
			property.Enum = append(property.Enum, choice)
		}
		if schema.Properties[p.Name] = property; p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	return schema
}

// call is one use of a tool.
type call struct {
	actions Dispatcher
	caller  action.Caller
	args    map[string]json.RawMessage
	fence   fence
}

// dropEmpty removes the blanks with which models fill in parameters that they do not mean.
func (c *call) dropEmpty() {
	maps.DeleteFunc(c.args, func(_ string, value json.RawMessage) bool {
		return slices.Contains([]string{"null", `""`, "[]"}, string(value))
	})
}

// take removes an argument, and decodes it if it was given.
func take[T any](c *call, name string, into *T) error {
	raw, given := c.args[name]
	if delete(c.args, name); given && json.Unmarshal(raw, into) != nil {
		return core.Errorf(core.Invalid, "`%s` must be %s.", name, map[string]string{"bool": "true or false", "int": "a whole number", "string": "a string"}[fmt.Sprintf("%T", *into)])
	}
	return nil
}

// leftOver refuses the arguments that have not been taken.
func (c *call) leftOver() error {
	if len(c.args) == 0 {
		return nil
	}
	return core.Errorf(core.Invalid, "This tool has no argument %s. See its schema.", core.Typed(slices.Min(slices.Collect(maps.Keys(c.args)))))
}

func dispatch[Args any](ctx context.Context, c *call, name string, args Args) (action.Result, error) {
	raw, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	return c.actions.Dispatch(ctx, c.caller, action.Call{Action: name, Args: raw})
}

func (c *call) omp(ctx context.Context) (action.Result, error) {
	var name string
	if err := take(c, "action", &name); err != nil || !slices.Contains(ompActions, name) {
		return nil, core.Errorf(core.Invalid, "`action` must be one of %s.", core.Choices(ompActions))
	}
	a, _ := action.Find(name)
	maps.DeleteFunc(c.args, func(key string, value json.RawMessage) bool {
		_, applies := a.Param(key)
		return string(value) == "0" || !applies && string(value) == "false"
	})
	return dispatch(ctx, c, name, c.args)
}

func (c *call) agent(ctx context.Context) (action.Result, error) {
	var background bool
	switch _, given := c.args["run_in_background"]; {
	case !given:
		return nil, core.Errorf(core.Invalid, "`run_in_background` is required: true returns a task id at once, and false waits for the result.")
	case c.args["description"] == nil:
		return nil, core.Errorf(core.Invalid, "`description` is required: a title of three to five words, which people see in chat.")
	}
	if err := take(c, "run_in_background", &background); err != nil {
		return nil, err
	}
	c.args["background"] = json.RawMessage(fmt.Sprint(background))
	result, err := dispatch(ctx, c, "agent", c.args)
	if launched, ok := result.(*action.Done); ok && err == nil {
		launched.Text = fmt.Sprintf("Task launched successfully. Task ID: %s\n\nUse background_output(task_id=\"%[1]s\") to check status.", launched.Session.ID)
	}
	return result, err
}

type target struct {
	ID      string `json:"id"`
	Wait    bool   `json:"wait,omitempty"`
	Timeout int    `json:"timeout_seconds,omitempty"`
}

func (c *call) output(ctx context.Context) (action.Result, error) {
	task, milliseconds := target{}, 60_000
	if err := cmp.Or(take(c, "task_id", &task.ID), take(c, "block", &task.Wait), take(c, "timeout", &milliseconds), c.leftOver()); err != nil {
		return nil, err
	}
	if task.ID == "" {
		return nil, core.Errorf(core.Invalid, "`task_id` is required: the id that call_omo_agent returned.")
	}
	task.Timeout = (min(max(milliseconds, 1), 600_000) + 999) / 1000
	return dispatch(ctx, c, "output", task)
}

func (c *call) cancel(ctx context.Context) (action.Result, error) {
	var task target
	var all bool
	var found action.Result
	err := cmp.Or(take(c, "taskId", &task.ID), take(c, "task_id", &task.ID), take(c, "all", &all), c.leftOver())
	switch {
	case err != nil:
	case all:
		found, err = dispatch(ctx, c, "list", struct{}{})
	case task.ID == "":
		err = core.Errorf(core.Invalid, "Give `task_id`, or `all: true`.")
	default:
		found, err = dispatch(ctx, c, "status", task)
	}
	if err != nil {
		return nil, err
	}
	result := &action.Sessions{Sessions: []core.Snapshot{}}
	for _, s := range action.SessionsOf(found) {
		if s.Status.Settled() && !all {
			return nil, core.Errorf(core.Conflict, "Task `%s` cannot be cancelled, because it is already %s.", s.ID, s.Status)
		}
		if s.Status.Settled() || all && (s.Agent == "" || s.Requester.ID != c.caller.Person.ID) {
			continue
		}
		closed, err := dispatch(ctx, c, "close", target{ID: string(s.ID)})
		if err != nil {
			return nil, err
		}
		result.Sessions = append(result.Sessions, action.SessionsOf(closed)...)
	}
	result.Head = action.Head{Action: "cancel", Text: fmt.Sprintf("Cancelled %d. Each can be continued with its id as session_id.", len(result.Sessions))}
	if len(result.Sessions) == 0 {
		result.Text = "You have no unfinished tasks."
	}
	return result, nil
}
