package view

import (
	"cmp"
	"fmt"
	"strings"

	"ompbot/bot/chat"
	"ompbot/bot/markdown"
	"ompbot/core"
	"ompbot/core/action"
	"ompbot/core/host"
)

// Result is a private answer, in at most four messages.
func (v View) Result(result action.Result) []chat.Message {
	message := chat.Message{Summary: summary(result.Header().Text), Tone: chat.Quiet}
	if answer, ok := result.(*action.Answer); ok && answer.Output != "" {
		message.Tone = chat.Plain
		return v.long(message, answer.Output, string(answer.Session.ID)+".md", words("%s", answer.Text), true)
	}
	message.Blocks, message.Buttons = v.Blocks(result), resumeButtons(result)
	parts := v.parts(message, nil)
	if export := result.Header().Export; export != nil {
		return append(parts[:min(len(parts), maxParts-1)], chat.Message{Summary: message.Summary, File: export})
	}
	if len(parts) > maxParts {
		return []chat.Message{parts[0], upload("All of it: "+message.Summary, strings.ReplaceAll(result.Header().Action, " ", "-")+".txt", Plain(message.Blocks))}
	}
	return parts
}

// Refusal says why nothing was done. Its buttons, if any, are ways forward.
func (v View) Refusal(text string, buttons ...chat.Button) []chat.Message {
	var p page
	p.say(words("%s", text))
	parts := v.parts(chat.Message{Summary: summary(text), Tone: chat.Attention, Blocks: p, Buttons: buttons}, nil)
	return parts[:min(len(parts), maxParts)]
}

const maxButtons = 5

func resumeButtons(result action.Result) (buttons []chat.Button) {
	offer := func(label, id string) {
		if len(buttons) < maxButtons && len(id) <= 64 {
			buttons = append(buttons, chat.Button{Label: "Resume " + label, Value: "resume " + id})
		}
	}
	switch result := result.(type) {
	case *action.Sessions:
		reopened := map[core.AgentSessionID]bool{"": true}
		for _, s := range result.Sessions {
			if s.Status.Ended() && !reopened[s.AgentSessionID] && result.Action == "list" {
				offer(string(s.ID), string(s.ID))
			}
			reopened[s.AgentSessionID] = true
		}
	case *action.History:
		for _, found := range result.Sessions {
			if id := cmp.Or(string(found.ID), string(found.Stored.ID)); found.LiveID == "" {
				offer(core.Head(id, 19), id)
			}
		}
	default:
	}
	return buttons
}

// Blocks is all of a result.
func (v View) Blocks(result action.Result) []chat.Block {
	var p page
	if _, status := result.(*action.Status); !status {
		p.say(words("%s", result.Header().Text))
	}
	switch result := result.(type) {
	case *action.Done:
		if result.Waited {
			p = append(p, v.status(*result.Session)...)
		} else if result.Session != nil && result.Session.Status.Ended() {
			p.worktree(result.Session.Worktree)
		}
	case *action.Status:
		p = v.status(result.Session)
	case *action.Answer:
		p = append(p, markdown.Parse(result.Output)...)
		p.quote(result.Session.Error)
	case *action.Sessions:
		v.sessions(&p, result)
	case *action.History:
		v.history(&p, result)
	case *action.Catalog:
		p.list(each(result.Models, model)...)
	case *action.Transcript:
		for _, message := range result.Transcript.Messages {
			p.note(plain(message.Role), mono(message.ToolName))
			p.quote(message.Text)
		}
	case *action.Approvals:
		for _, a := range result.Approvals {
			p.say(dotted(run(plain("✋ "), mono(a.ID)), mono(visible(a.Call.Tool)), v.link(a.Session, string(a.Session)), moment(a.RequestedAt)))
			p = append(p, arguments(a.Call, 0)...)
		}
	case *action.Rules:
		p.list(rules(result)...)
	case *action.Audit:
		if result.Export == nil {
			p.list(each(result.Entries, auditLine)...)
		}
	case *action.Schedules:
		for _, s := range result.Schedules {
			p.schedule(s)
		}
	case *action.Runners:
		p.list(each(result.Runners, runner)...)
	case *action.Diff:
		p.changes(result.Changes)
	case *action.Cost:
		p.cost(result)
	case *action.Digest:
		p = v.digest(result.Digest)
	case *action.Help:
		p.help(result)
	case *action.Head:
	}
	return p
}

func runner(r host.Runner) chat.Text {
	load := fmt.Sprintf("%d of %d slots", r.Used, r.Total)
	if r.Waiting > 0 {
		load += fmt.Sprintf(", %d waiting", r.Waiting)
	}
	return dotted(mono(r.Name), plain(r.State), plain(load), plain(strings.Join(r.Workspaces, ", ")), plain(r.Version))
}

func each[T any](items []T, line func(T) chat.Text) (lines []chat.Text) {
	for _, item := range items {
		lines = append(lines, line(item))
	}
	return lines
}

func (v View) status(s core.Snapshot) (p page) {
	look := lookOf(s)
	p.heading(s.Title)
	p.say(dotted(run(plain(look.icon+" "), bold(look.word)), plain(string(s.Status)), plain(s.Activity), v.link(s.ID, "open its thread")))
	p.progress(s, 50, 8)
	for _, pending := range s.PendingApprovals {
		p.say(run(plain("✋ "), mono(pending.ID), plain(" waits to use "), mono(pending.Tool), plain(". Decide in its thread.")))
	}
	if s.Status.Settled() {
		p.quote(core.Head(s.Result, 1000))
	} else {
		p.quote(s.LastText)
	}
	if s.Error != "" {
		p.say(bold("Error"))
		p.quote(s.Error)
	}
	p.say(v.shipping(s.Shipping)...)
	p.worktree(s.Worktree)
	var thinking, context chat.Text // not every engine reports them
	if s.Thinking != "" {
		thinking = plain("thinking " + s.Thinking)
	}
	if s.ContextPercent > 0 {
		context = words("context %.0f%% full at the last model call", max(1, s.ContextPercent))
	}
	p.note(mono(s.Dir), thinking, context,
		plain(fmt.Sprintf("%d approved, %d denied, %d expired", s.Approvals.Approved, s.Approvals.Denied, s.Approvals.Expired)), mono(s.AgentSessionID))
	p.note(v.facts(s)...)
	return p
}

func (v View) sessions(p *page, result *action.Sessions) {
	p.say(each(result.Sessions, v.stateRow)...)
	p.say(each(result.Errors, func(e action.TaskError) chat.Text {
		return words("❌ Task %d (index %d): %s", e.Index+1, e.Index, e.Error)
	})...)
	if len(result.Sessions) > 1 {
		p.note(spent(result.Usage))
	}
}

func (v View) history(p *page, result *action.History) {
	for _, found := range result.Sessions {
		title, small := bold(core.Head(cmp.Or(found.Title, "Untitled"), 80)), []chat.Text{mono(found.Stored.ID), plain("source " + found.Source), moment(found.UpdatedAt)}
		if found.ID != "" {
			title = dotted(v.link(found.ID, core.Head(found.Title, 80)), mono(found.ID))
		}
		switch {
		case found.LiveID != "":
			small = append(small, plain("open now"))
		case found.Interrupted:
			small = append(small, plain("⚠️ its last turn is unfinished"))
		}
		if found.ActiveElsewhere {
			small = append(small, plain("may be open in a terminal"))
		}
		p.say(title, dotted(append(small, mono(found.Branch))...))
	}
}

func model(m core.Model) chat.Text {
	price := "price unknown"
	switch {
	case m.Free():
		price = "FREE"
	case m.Price != nil:
		price = fmt.Sprintf("$%.4g in, $%.4g out", m.Price.Input, m.Price.Output)
	}
	var window chat.Text
	if m.ContextWindow > 0 {
		window = plain(core.Short(int64(m.ContextWindow)) + " context")
	}
	return dotted(mono(m.Selector), plain(m.Name), window, plain(price))
}

func rules(result *action.Rules) []chat.Text {
	fromConfig := func(verdict string) func(string) chat.Text {
		return func(rule string) chat.Text { return run(mono(rule), plain(" is "+verdict+" by the config")) }
	}
	return append(append(each(result.Deny, fromConfig("denied")), each(result.Allow, fromConfig("allowed"))...),
		each(result.Grants, func(g core.Grant) chat.Text {
			return run(mono(g.Prefix), plain(" was allowed by "+g.By+", "), moment(g.At))
		})...)
}

func auditLine(e core.AuditEntry) chat.Text {
	var asked chat.Text
	if e.Requester.Name != "" {
		asked = plain("asked by " + e.Requester.Name)
	}
	return dotted(moment(e.At), run(plain(e.Action+" "), bold(e.Outcome)), words("%s", e.Actor.Name), asked, mono(e.Subject), mono(core.Line(visible(core.Head(e.Detail, 200)), 80)))
}

func (p *page) help(help *action.Help) {
	for _, agent := range help.Agents {
		limits := map[bool]string{true: "read-only", false: "works behind approvals"}[agent.ReadOnly]
		p.say(dotted(mono(agent.Name), plain(agent.Purpose), span(limits, chat.Italic)))
	}
	if !help.Detailed {
		p.say(each(help.Actions, func(a action.Action) chat.Text { return dotted(mono(a.Name), plain(a.Help)) })...)
		return
	}
	for _, a := range help.Actions {
		p.say(mono("/omp "+a.Usage()), plain(a.Help+"."))
		p.list(each(a.Params, func(param action.Param) chat.Text { return words("`%s` %s", param.Written(), param.Explained()) })...)
		if a.Example != "" {
			p.code("/omp "+a.Name+" "+a.Example, "")
		}
	}
}
