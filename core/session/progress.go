package session

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ompbot/core"
)

// The bounds of a snapshot, in characters or entries.
const (
	maxName      = 200
	maxLine      = 300
	maxLastText  = 500
	maxError     = 2000
	maxTools     = 8
	maxActive    = 32
	maxTodos     = 50
	maxSubagents = 20
)

// heard is an event from the worker.
type heard struct {
	event core.Event
	// number is 0 unless the event came from a runner.
	number uint64
	// approval and grants are for an Asked: an unused id, and the conversation's standing grants.
	approval core.ApprovalID
	grants   []core.Grant
	// unpriced is for a Spoke or a Delegated whose model has no known price.
	unpriced bool
}

func (in heard) apply(m *move) error {
	m.Link.Heard = max(m.Link.Heard, in.number)
	switch event := in.event.(type) {
	case core.Reached:
		m.Unreachable, m.urgent = !event.OK, true
	case core.Evicted:
		m.evict()
	case core.Exited:
		m.exited(event)
	case core.Spoke:
		m.spoke(event, in.unpriced)
	case core.Delegated:
		m.delegated(event.Subagent, in.unpriced)
	default:
		// A worker that is leaving aborts its calls and its turn, which is no news.
		if m.phase == up {
			m.progress(in)
		}
	}
	return nil
}

func (m *move) progress(in heard) {
	switch event := in.event.(type) {
	case core.TurnStarted:
		m.beginTurn()
	case core.TurnEnded:
		m.endTurn(event)
	case core.Answered:
		if event.Error != "" {
			m.notice(core.Notice{Text: "The model's provider failed, and the agent has gone on to the next message:", Quote: m.text(event.Error, maxError)})
		} else {
			m.answer(core.Turn{Text: event.Text})
		}
		m.markRead(core.Steer, len(m.Unread))
		m.markRead(core.FollowUp, 1)
	case core.Working:
		m.doing = m.line(event.Activity, maxLine)
	case core.Writing:
		m.doing, m.LastText = "Writing", core.Tail(m.policy.Redactor.Partial(event.Text), maxLastText)
	case core.Tuned:
		m.Model = core.Head(event.Model, maxName)
	case core.ToolStarted:
		m.toolStarted(event)
	case core.ToolEnded:
		m.toolEnded(event)
	case core.Planned:
		m.planned(event.Todos)
	case core.Asked:
		m.asked(event, in.approval, in.grants)
	case core.Withdrawn:
		m.withdraw(event.Request)
	case core.Blocked:
		m.refused(event.Call)
	case core.Declined:
		m.DeclinedPrompts++
	default:
	}
}

func (m *move) beginTurn() {
	if m.turn {
		return
	}
	m.turn, m.TurnStartedAt, m.before = true, m.now, m.Usage
	m.doing, m.LastText, m.Result, m.Error, m.stoppedBy = "Thinking", "", "", "", ""
}

func (m *move) endTurn(event core.TurnEnded) {
	m.dropRequests(core.Dropped, m.stoppedBy)
	m.abandonChildren()
	m.turn, m.ActiveTools, m.Unread = false, nil, nil
	m.LastTurn, m.Error = event.Outcome, m.text(event.Error, maxError)
	m.TurnEndedAt, m.quietSince = m.now, m.now
	if m.Worked && m.Usage == (core.Usage{}) { // an empty entry says that its engine counts nothing
		m.change.Spend = append(m.change.Spend, core.Spend{Conversation: m.Conversation, Session: m.ID, Person: m.Requester, Model: m.Model})
	}
	m.answer(core.Turn{Outcome: event.Outcome, Text: event.Text, Error: m.Error, StoppedBy: m.stoppedBy})
	if event.Outcome == core.Aborted {
		m.noteBudget(m.stoppedBy)
	}
}

func (m *move) answer(turn core.Turn) {
	turn.Text = m.text(turn.Text, core.MaxAnswer)
	turn.Model, turn.Took = m.Model, m.now.Sub(m.TurnStartedAt)
	turn.Usage = core.Usage{
		TotalTokens: m.Usage.TotalTokens - m.before.TotalTokens, Cost: m.Usage.Cost - m.before.Cost, Unpriced: m.Usage.Unpriced - m.before.Unpriced,
	}
	if turn.Further = m.Result != ""; turn.Text != "" {
		// A turn's result is all its answers, since the last may only reply to a reminder or a word of thanks.
		m.AnsweredWith = m.Model
		m.Result = core.Head(strings.TrimPrefix(m.Result+"\n\n"+turn.Text, "\n\n"), core.MaxResult)
	}
	m.tell(core.News{Kind: core.TurnNews, Turn: &turn})
}

// markRead forgets the oldest count unread messages of one mode.
func (m *move) markRead(mode core.SendMode, count int) {
	m.Unread = slices.DeleteFunc(slices.Clone(m.Unread), func(u core.Unread) bool {
		if u.Mode != mode || count == 0 {
			return false
		}
		count--
		return true
	})
}

func (m *move) exited(event core.Exited) {
	if m.phase == up {
		m.Error = m.text(cmp.Or(event.Reason, "The agent's process ended by itself."), maxError)
		m.end(core.Crashed, "")
	}
	if event.Tampered {
		m.change.Audit = append(m.change.Audit, core.AuditEntry{
			At: m.now, Conversation: m.Conversation, Action: "approval", Outcome: "answered outside the bot; worker ended",
			Subject: string(m.ID), Requester: m.Requester, Detail: m.text(event.Reason, maxError),
		})
	}
	if m.phase != parking {
		m.Exit = &event.Exit
	}
	m.gone()
}

func (m *move) spoke(event core.Spoke, unpriced bool) {
	m.mixed = false
	if unpriced {
		event.Usage.Cost, event.Usage.Unpriced = 0, event.Usage.TotalTokens
	}
	if event.Text != "" {
		m.LastText = core.Tail(m.policy.Redactor.Text(event.Text), maxLastText)
	}
	m.Worked = m.Worked || event.Text != "" || event.Usage.TotalTokens > 0
	m.ContextPercent = cmp.Or(event.ContextPercent, m.ContextPercent)
	m.Usage = m.Usage.Plus(event.Usage)
	m.charge(m.Model, event.Usage)
}

func (m *move) charge(model string, used core.Usage) {
	if used.TotalTokens > 0 || used.Cost > 0 {
		m.change.Spend = append(m.change.Spend, core.Spend{
			Conversation: m.Conversation, Session: m.ID, Person: m.Requester, Model: model,
			Tokens: used.TotalTokens, Unpriced: used.Unpriced, Cost: used.Cost,
		})
	}
}

func (m *move) toolStarted(event core.ToolStarted) {
	m.ActiveTools = last(maxActive, m.ActiveTools, core.Tool{
		ID: core.Head(event.ID, maxName), Name: m.line(event.Name, maxName),
		Summary: m.line(event.Summary, maxLine), StartedAt: m.now,
	})
}

func (m *move) toolEnded(event core.ToolEnded) {
	i := slices.IndexFunc(m.ActiveTools, func(t core.Tool) bool { return t.ID == core.Head(event.ID, maxName) })
	if i < 0 {
		return
	}
	tool := m.ActiveTools[i]
	m.mixed = true
	tool.Failed, tool.EndedAt = event.Failed, m.now
	m.ActiveTools = slices.Delete(slices.Clone(m.ActiveTools), i, i+1)
	m.RecentTools = last(maxTools, m.RecentTools, tool)
	m.doing = "Thinking"
	if len(m.ActiveTools) == 0 {
		m.markRead(core.Steer, len(m.Unread))
	}
}

// last returns a new list with item added, and only its newest limit entries.
func last[T any](limit int, list []T, item T) []T {
	return append(slices.Clone(list[max(0, len(list)+1-limit):]), item)
}

func (m *move) planned(todos []core.Todo) {
	m.Todos = nil
	for _, todo := range todos[:min(len(todos), maxTodos)] {
		m.Todos = append(m.Todos, core.Todo{
			Phase: m.line(todo.Phase, maxName), Content: m.line(todo.Content, maxLine), Status: m.line(todo.Status, maxName),
		})
	}
}

// delegated adds a child's new cost to the session's. Its tokens are counted differently
// from the parent's, so they go only to the ledger.
func (m *move) delegated(child core.Subagent, unpriced bool) {
	child = m.bounded(child)
	if was := m.children[child.ID]; child.Usage.Cost > was.Cost || child.Usage.Tokens > was.Tokens {
		more := core.Usage{TotalTokens: max(0, child.Usage.Tokens-was.Tokens), Cost: max(0, child.Usage.Cost-was.Cost)}
		if unpriced {
			more.Unpriced = more.TotalTokens
		}
		m.Usage.Cost += more.Cost
		m.charge(cmp.Or(child.Model, m.Model), more)
		children := map[string]core.SubagentUsage{}
		maps.Copy(children, m.children)
		children[child.ID] = child.Usage
		m.children = children
	}
	m.Subagents = slices.Clone(m.Subagents)
	if i := slices.IndexFunc(m.Subagents, func(s core.Subagent) bool { return s.ID == child.ID }); i >= 0 {
		m.Subagents[i] = child
		return
	}
	if len(m.Subagents) == maxSubagents {
		i := max(0, slices.IndexFunc(m.Subagents, func(s core.Subagent) bool { return !working(s) }))
		m.Subagents = slices.Delete(m.Subagents, i, i+1)
	}
	m.Subagents = append(m.Subagents, child)
}

func (m *move) bounded(child core.Subagent) core.Subagent {
	for _, name := range []*string{&child.ID, &child.Agent, &child.Status, &child.ParentToolCallID, &child.Model} {
		*name = m.line(*name, maxName)
	}
	child.Description, child.Activity = m.line(child.Description, maxLine), m.line(child.Activity, maxLine)
	child.LastText, child.Error = m.text(child.LastText, maxLastText), m.text(child.Error, maxLastText)
	child.RecentTools = slices.Clone(child.RecentTools[:min(len(child.RecentTools), maxTools)])
	for i, tool := range child.RecentTools {
		child.RecentTools[i].Name = m.line(tool.Name, maxName)
	}
	return child
}

func working(child core.Subagent) bool { return child.Status == "running" || child.Status == "pending" }

// abandonChildren keeps a card from showing children at work after their turn.
func (m *move) abandonChildren() {
	m.Subagents = slices.Clone(m.Subagents)
	for i, child := range m.Subagents {
		if working(child) {
			m.Subagents[i].Status, m.Subagents[i].EndedAt = "aborted", m.now
		}
	}
}
