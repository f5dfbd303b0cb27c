// Package action is the one table of what callers can do, and the one road to doing it.
// Chat commands, buttons, help, the command reference, MCP and the command line are all
// derived from the table.
package action

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"ompbot/core/access"
)

// Action is one thing that a caller can do.
type Action struct {
	// Name is one word, or two for a member of a group.
	Name string `json:"name"`
	// Help is one line of at most 100 characters.
	Help string `json:"help"`
	// Example is what follows the name in a typical command.
	Example string      `json:"example,omitempty"`
	Role    access.Role `json:"-"`
	// Audited is set when it changes something.
	Audited bool `json:"-"`
	// Slow is set when it can take minutes, which the messages after it must not wait for.
	Slow   bool    `json:"-"`
	Params []Param `json:"params"`

	// bind decodes the arguments, and returns them for checking, with the call that uses them.
	bind func(raw json.RawMessage) (args reflect.Value, run func(*Dispatcher, context.Context, Caller) (Result, error), err error)
}

// define completes an action from its function, whose argument struct gives the parameters.
func define[Args any](a Action, do func(*Dispatcher, context.Context, Caller, Args) (Result, error)) Action {
	a.Params = paramsOf(reflect.TypeFor[Args]())
	a.bind = func(raw json.RawMessage) (reflect.Value, func(*Dispatcher, context.Context, Caller) (Result, error), error) {
		args := new(Args)
		run := func(d *Dispatcher, ctx context.Context, c Caller) (Result, error) { return do(d, ctx, c, *args) }
		return reflect.ValueOf(args).Elem(), run, decode(a, raw, args)
	}
	return a
}

func lookUp(name, help, example string) Action {
	return Action{Name: name, Help: help, Example: example, Role: access.User}
}

func change(name, help, example string) Action {
	return Action{Name: name, Help: help, Example: example, Role: access.User, Audited: true}
}

func (a Action) needs(role access.Role) Action {
	a.Role = role
	return a
}

func (a Action) slow() Action {
	a.Slow = true
	return a
}

var (
	tableOnce sync.Once
	table     []Action
)

// Table lists every action, in the order that help shows them.
func Table() []Action {
	tableOnce.Do(func() { table = actions() })
	return table
}

func actions() []Action {
	type d = Dispatcher
	return []Action{
		define(change("start", "Start a worker on a task", "fix the login test"), (*d).start),
		define(change("start_many", "Start several workers at once, one task on each line", "--isolate\nfix the login test\n--thinking low update the changelog"), (*d).startMany),
		define(change("agent", "Ask a named agent", "oracle why is checkout slow?"), (*d).agent),
		define(lookUp("list", "List this conversation's live and recent sessions", ""), (*d).list),
		define(lookUp("status", "Show what a session is doing", "omp_k3f9x2ab"), (*d).status),
		define(lookUp("output", "Show a session's last answer, whole", "omp_k3f9x2ab"), (*d).output),
		define(lookUp("subagent", "Show the last messages of a session's subagent", "omp_k3f9x2ab Scout"), (*d).subagent),
		define(lookUp("wait", "Wait until sessions finish their turns", "omp_k3f9x2ab omp_7hq2mm4c --wait_for any"), (*d).wait),
		define(change("send", "Steer a session, queue a follow-up, or redirect it", "omp_k3f9x2ab --mode redirect try the cache instead"), (*d).send),
		define(change("configure", "Change a live session's model or thinking level", "omp_k3f9x2ab --thinking low"), (*d).configure),
		define(change("cancel", "Stop the running turn, and keep the session open", "omp_k3f9x2ab"), (*d).cancel),
		define(change("close", "End a session and free its slot; it can be resumed", "omp_k3f9x2ab"), (*d).close),
		define(lookUp("discover", "List stored sessions that can be resumed", ""), (*d).discover),
		define(change("resume", "Reopen a stored session", "omp_k3f9x2ab --continue"), (*d).resume),
		define(lookUp("models", "List the models, cheapest first", "--limit 5 sonnet"), (*d).models),

		define(lookUp("diff", "Post a session's changes in its thread", "omp_k3f9x2ab"), (*d).diff),
		define(change("check", "Run the workspace's check on a session's changes; that needs an approver", "omp_k3f9x2ab").slow(), (*d).check),
		define(lookUp("merge", "Commit a session's changes and merge them into its base, without pushing", "omp_k3f9x2ab").needs(access.Approver).slow(), (*d).merge),
		define(lookUp("pr", "Push a session's changes, and open or update its draft pull request", "omp_k3f9x2ab").needs(access.Approver).slow(), (*d).pr),

		define(lookUp("approvals list", "List the calls that wait for approval", ""), (*d).pending),
		define(lookUp("approvals approve", "Approve a call", "apr_5td2w7nf").needs(access.Approver), (*d).approve),
		define(lookUp("approvals deny", "Deny a call, with a reason for the agent if you like", "apr_5td2w7nf use the staging database").needs(access.Approver), (*d).deny),
		define(lookUp("approvals rules", "List the commands that are allowed or denied without asking", ""), (*d).rules),
		define(change("approvals revoke", "Make an always-allowed command ask again", "go test").needs(access.Approver), (*d).revoke),
		define(lookUp("approvals audit", "Show or export who asked for what, and who decided", "--format csv").needs(access.Approver), (*d).audit),

		define(change("digest now", "Post a digest of this conversation's work", ""), (*d).digestNow),
		define(change("digest add", "Post a digest on a schedule", "--tz Europe/Berlin weekdays 9:00"), (*d).addDigest),
		define(lookUp("digest list", "List the scheduled digests", ""), (*d).listDigests),
		define(change("digest remove", "Remove a scheduled digest", "sch_2mx7c4qa"), (*d).removeSchedule),

		define(change("schedule add", "Start a task on a schedule", "daily 6am update the dependencies"), (*d).addTask),
		define(lookUp("schedule list", "List the scheduled tasks", ""), (*d).listTasks),
		define(change("schedule remove", "Remove a scheduled task", "sch_2mx7c4qa"), (*d).removeSchedule),
		define(change("schedule run", "Run a scheduled task now, and lift its pause", "sch_2mx7c4qa"), (*d).runTask),

		define(lookUp("cost", "Show what has been spent, by day, person and model", "--days 30"), (*d).cost),
		define(change("admin extend", "Raise a budget that has run out by its own size", "2027-01-01/bot").needs(access.Admin), (*d).extend),
		define(change("admin stop", "Stop and close every worker, in all conversations", "").needs(access.Admin), (*d).stopAll),
		define(lookUp("runners", "List the machines that host workers, and their load", "").needs(access.Admin), (*d).runners),

		define(lookUp("help", "Explain the commands, one of them, or the agents", "start").needs(access.Anyone), (*d).help),
	}
}

// Find returns the action with exactly this name.
func Find(name string) (Action, bool) {
	i := slices.IndexFunc(Table(), func(a Action) bool { return a.Name == name })
	if i < 0 {
		return Action{}, false
	}
	return Table()[i], true
}

// Group returns the actions that a word names: one action, or the members of a group.
func Group(word string) []Action {
	return slices.DeleteFunc(slices.Clone(Table()), func(a Action) bool {
		return a.Name != word && !strings.HasPrefix(a.Name, word+" ")
	})
}

// Names lists the actions' names.
func Names() []string {
	var names []string
	for _, a := range Table() {
		names = append(names, a.Name)
	}
	return names
}

// Param returns the parameter with this name.
func (a Action) Param(name string) (Param, bool) {
	i := slices.IndexFunc(a.Params, func(p Param) bool { return p.Name == name })
	if i < 0 {
		return Param{}, false
	}
	return a.Params[i], true
}

// Usage is the shape of the action's chat command, after "/omp".
func (a Action) Usage() string {
	words, text := []string{a.Name}, ""
	for _, p := range a.Params {
		word := strings.ToUpper(p.Name)
		if !p.Required {
			word = "[" + word + "]"
		}
		switch p.Position {
		case Leading:
			words = append(words, word)
		case Trailing:
			text = word
		case Named:
		}
	}
	if slices.ContainsFunc(a.Params, func(p Param) bool { return p.Position == Named }) {
		words = append(words, "[options]")
	}
	return strings.TrimSpace(strings.Join(append(words, text), " "))
}
