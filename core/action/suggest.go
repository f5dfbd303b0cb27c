package action

import (
	"context"
	"slices"

	"ompbot/core"
	"ompbot/core/access"
)

// Suggestion is a value that an argument could have, and what it stands for.
type Suggestion struct{ Value, About string }

const maxSuggestions = 25

// Suggest completes an argument from what the caller may see. A fault gives no suggestions.
func (d *Dispatcher) Suggest(ctx context.Context, caller Caller, subject Subject, typed string) []Suggestion {
	if d.role(caller) < access.User && subject != ATopic {
		return nil
	}
	found := slices.DeleteFunc(d.candidates(ctx, caller, subject), func(s Suggestion) bool { return !has(s.Value+"\n"+s.About, typed) })
	return found[:min(len(found), maxSuggestions)]
}

func (d *Dispatcher) candidates(ctx context.Context, caller Caller, subject Subject) (found []Suggestion) {
	add := func(value, about string) { found = append(found, Suggestion{value, about}) }
	switch subject {
	case ASession, AStored:
		snapshots, _, _ := d.listed(ctx, caller)
		for _, s := range snapshots {
			if subject == ASession || s.Status.Ended() {
				add(string(s.ID), string(s.Status)+" · "+s.Title)
			}
		}
	case AnApproval:
		for _, live := range d.Board.Live(caller.scope()) {
			for _, pending := range live.PendingApprovals {
				add(string(pending.ID), pending.Tool+" · "+live.Title)
			}
		}
	case ASchedule:
		schedules, _ := d.Clock.List(ctx, caller.scope())
		for _, s := range schedules {
			add(string(s.ID), s.When+" "+s.Title)
		}
	case AModel:
		catalog, _ := d.catalog(ctx, caller, "")
		for _, model := range slices.SortedFunc(slices.Values(catalog), cheaper) {
			add(model.Selector, model.Name)
		}
	case AWorkspace:
		for _, ws := range d.Planner.Usable(caller.Place.Conversation) {
			add(ws.Name, "")
		}
	case AnEngine:
		for _, name := range d.Planner.Machines.Engines("").Names() {
			add(name, "")
		}
	case AnAgent:
		for _, agent := range d.Planner.Agents.Enabled() {
			add(agent.Name, agent.Purpose)
		}
	case ATopic:
		for _, topic := range topics() {
			add(topic, "")
		}
	case ATime:
		for _, when := range []string{"weekdays 9:00", "daily 6am", "mondays 8:00", "hourly"} {
			add(when, "")
		}
	}
	return found
}

// Names reports whether a word has the shape of the subject's values. It tells a command
// in a plain message from a sentence that opens with the same word.
func (s Subject) Names(word string) bool {
	prefix := map[Subject]string{ASession: core.SessionPrefix, AStored: core.SessionPrefix, AnApproval: "apr_", ASchedule: "sch_"}[s]
	return prefix != "" && has(word, prefix) || s == ATopic && (word == "agents" || len(Group(word)) > 0)
}
