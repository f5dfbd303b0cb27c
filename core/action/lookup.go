package action

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ompbot/core"
)

// recent is how many ended sessions a list has.
const recent = 10

func (d *Dispatcher) status(ctx context.Context, _ Caller, args Target) (Result, error) {
	found, err := d.Board.Session(ctx, args.ID)
	return &Status{Head: Head{Text: fmt.Sprintf("`%s` is %s.", found.ID, found.Status)}, Session: found.Snapshot}, err
}

func (d *Dispatcher) list(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	snapshots, live, err := d.listed(ctx, caller)
	text := fmt.Sprintf("%d live, %d recently ended.", live, len(snapshots)-live)
	if len(snapshots) == 0 {
		text = "There are no sessions here yet. Start one with `/omp start` and a task."
	}
	return sessionsOf(text, snapshots), err
}

// listed returns the live sessions, and then the recently ended.
func (d *Dispatcher) listed(ctx context.Context, caller Caller) (snapshots []core.Snapshot, live int, err error) {
	sessions := d.Board.Live(caller.scope())
	ended, err := d.Records.Ended(ctx, caller.scope(), recent)
	for _, s := range append(sessions, ended...) {
		if !slices.ContainsFunc(snapshots, func(seen core.Snapshot) bool { return seen.ID == s.ID }) {
			snapshots = append(snapshots, s.Snapshot)
		}
	}
	return snapshots, len(sessions), err
}

type subagentArgs struct {
	Target
	SubagentID string `json:"subagent_id" at:"lead" need:"yes" help:"The subagent, as status shows it"`
	Limit      *int   `json:"limit" range:"1 50" default:"20" help:"How many messages to show"`
}

func (d *Dispatcher) subagent(ctx context.Context, _ Caller, args subagentArgs) (Result, error) {
	parent, err := d.Board.Session(ctx, args.ID)
	if err != nil {
		return nil, err
	}
	if !d.Planner.Abilities(parent.Snapshot).Subagents {
		return nil, core.Errorf(core.Invalid, "%s does not report subagents. `/omp status %s` shows its own tools.", core.Typed(parent.Engine), args.ID)
	}
	var children []string
	for _, child := range parent.Subagents {
		if children = append(children, child.ID); strings.EqualFold(child.ID, args.SubagentID) {
			args.SubagentID = child.ID
		}
	}
	transcript, err := d.Sessions.Transcript(ctx, args.ID, args.SubagentID, *args.Limit)
	if core.CodeOf(err) == core.Rejected {
		return nil, core.Errorf(core.Rejected, "`%s` has no transcript for %s.%s `/omp status %[1]s` lists its subagents.",
			args.ID, core.Typed(args.SubagentID), core.Hint(args.SubagentID, children))
	}
	text := fmt.Sprintf("The last %d messages of %s in `%s`.", len(transcript.Messages), core.Typed(args.SubagentID), args.ID)
	return &Transcript{Head: Head{Text: text}, ID: args.ID, SubagentID: args.SubagentID, Transcript: transcript}, unconfirmed(args.ID, err)
}

type modelsArgs struct {
	Query    string `json:"query" at:"text" help:"Part of a selector or a name"`
	Provider string `json:"provider" help:"Only this provider's models"`
	FreeOnly bool   `json:"free_only" help:"Only models that cost nothing"`
	Limit    *int   `json:"limit" range:"1 200" default:"30" help:"How many to show"`
	EngineChoice
}

// catalog lists an engine's models. With none named, it is that of the conversation's first workspace.
func (d *Dispatcher) catalog(ctx context.Context, caller Caller, name string) ([]core.Model, error) {
	if usable := d.Planner.Usable(caller.Place.Conversation); name == "" && len(usable) > 0 {
		name = usable[0].Engine
	}
	engine, err := d.Planner.Machines.Engines("").Get(cmp.Or(name, core.DefaultEngine))
	if err != nil {
		return nil, err
	}
	if !engine.Abilities().Models {
		return nil, core.Errorf(core.Invalid, "%s chooses its own model, and lists none. Try another `--engine`.", core.Typed(name))
	}
	return engine.Models(ctx)
}

func (d *Dispatcher) models(ctx context.Context, caller Caller, args modelsArgs) (Result, error) {
	catalog, err := d.catalog(ctx, caller, args.Engine)
	if err != nil {
		return nil, err
	}
	found := []core.Model{}
	for _, m := range catalog {
		if has(m.Selector+"\n"+m.Name, args.Query) && (args.Provider == "" || strings.EqualFold(m.Provider, args.Provider)) && (m.Free() || !args.FreeOnly) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, cheaper)
	result := &Catalog{Models: found[:min(len(found), *args.Limit)], Total: len(found)}
	switch {
	case len(catalog) == 0:
		result.Text = "No model has credentials. Whoever runs ompbot can set a provider's key, or log in to the agent on its machine."
	case len(found) == 0:
		result.Text = fmt.Sprintf("None of the %d models matches. Try fewer words, or `/omp models` alone.", len(catalog))
	case found[0].Price == nil:
		result.Text = fmt.Sprintf("%d of %d models. Pass one to `--model`.", len(result.Models), len(found))
	default:
		result.Text = fmt.Sprintf("%d of %d models, cheapest first, in dollars per million tokens. Pass one to `--model`.", len(result.Models), len(found))
	}
	if slices.ContainsFunc(result.Models, core.Model.Free) {
		result.Text += " A free route can be withdrawn at any time."
	}
	return result, nil
}

func has(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// cheaper puts unknown prices last.
func cheaper(a, b core.Model) int {
	price := func(m core.Model) float64 {
		if m.Price == nil {
			return 1e18
		}
		return m.Price.Input + m.Price.Output
	}
	return cmp.Or(cmp.Compare(price(a), price(b)), cmp.Compare(a.Selector, b.Selector))
}

type helpArgs struct {
	Topic string `json:"topic" at:"text" of:"topic" help:"An action, or agents"`
}

func (d *Dispatcher) help(_ context.Context, _ Caller, args helpArgs) (Result, error) {
	topic := strings.ReplaceAll(args.Topic, "-", "_")
	switch {
	case topic == "":
		return &Help{Actions: Table(), Head: Head{
			Text: "Give me a task with `/omp start`, or by mentioning me. Reply in its thread to steer it. `/omp help start` explains one command.",
		}}, nil
	case topic == "agents":
		return &Help{Agents: d.Planner.Agents.Enabled(), Head: Head{Text: "Ask one with `/omp agent NAME` and your question."}}, nil
	case len(Group(topic)) == 0:
		return nil, core.Errorf(core.Invalid, "There is no action %s.%s See `/omp help`.", core.Typed(topic), core.Hint(topic, topics()))
	}
	return &Help{Actions: Group(topic), Detailed: true, Head: Head{Text: "Options come before the text."}}, nil
}

func topics() []string { return append(Names(), "agents") }
