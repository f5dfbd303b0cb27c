package session

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ompbot/core"
	"ompbot/core/redact"
	"ompbot/core/rules"
)

// Policy is the operator's settings for all sessions.
type Policy struct {
	IdleClose time.Duration
	// Drain is how long running turns get to finish when the bot stops.
	Drain time.Duration

	ApprovalTimeout time.Duration
	ParkAfter       time.Duration
	// Decline refuses every call that would need a person.
	Decline bool
	// Required is how many different people must approve a call.
	Required         int
	ExcludeRequester bool
	// Remind lists whom to call on when an approval has waited long.
	Remind []core.UserID

	Redactor redact.Redactor
}

// TwoPeople reports whether a call needs somebody besides whoever asked for it.
func (p Policy) TwoPeople() bool { return p.Required > 1 || p.ExcludeRequester }

// phase is what the session's worker is doing. The runner makes it so.
type phase int

const (
	parked    phase = iota // no worker
	queued                 // waiting for a slot
	launching              // has a slot
	up
	detached // the bot is stopping, and leaves the worker on its runner
	parking  // the worker is leaving, and its approvals stay
	closing  // the worker is leaving for good
	tidying  // the worktree is being released
	over
)

// state is one session. Only step changes it.
type state struct {
	core.Session
	policy *Policy
	rules  rules.Set

	phase    phase
	requests []request
	// turn is set from TurnStarted to TurnEnded, and stays set while parked.
	turn bool
	// mixed says that a call of the model's last message has ended, so that they cannot all be replayed.
	mixed bool
	// sending counts messages on their way to the worker.
	sending    int
	draining   bool
	quietSince core.Time
	doing      string
	stoppedBy  string
	// before is the usage when the turn began.
	before core.Usage
	// children holds what each subagent has been charged for, also after it leaves the snapshot.
	children map[string]core.SubagentUsage
}

// effects is what a step asks of the runner, beyond its phase.
type effects struct {
	// refusal is the answer to the caller. The state is then unchanged.
	refusal error
	change  core.Change
	// answers go to the worker only once change is stored.
	answers []answer
	// urgent is set when the change must be stored before anybody sees the new state.
	urgent bool
	// later says that the input only made way for itself, and must be given again.
	later bool
}

// move is a step in the making.
type move struct {
	state
	effects
	now core.Time
}

// step applies one input. It does no I/O, and leaves s as it was.
func step(s state, in input, now core.Time) (state, effects) {
	m := &move{state: s, now: now}
	m.requests = slices.Clone(s.requests)
	if err := in.apply(m); err != nil {
		return s, effects{refusal: err}
	}
	m.advance()
	m.describe()
	if m.Status != s.Status || m.phase != s.phase || len(m.change.Approvals)+len(m.change.News)+len(m.change.Audit) > 0 {
		m.urgent = true
	}
	return m.state, m.effects
}

// advance takes the transitions that follow from the state itself, whatever the input was.
func (m *move) advance() {
	switch {
	case m.phase == parked && len(m.requests) == 0:
		m.Error = "Its request for approval expired or was withdrawn, so it did not finish."
		m.end(core.ClosedIdle, "")
	case m.phase == parked && !m.draining && slices.ContainsFunc(m.requests, request.held):
		m.phase = queued
	case m.phase == up && m.draining && m.detachable():
		m.phase = detached
	case m.phase == up && m.quiet() && m.draining:
		m.end(core.ClosedShutdown, "")
	case m.phase == up && m.quiet() && m.Brief:
		m.end(core.ClosedDone, "")
	case m.phase == up && m.draining && m.blocked():
		m.park()
	}
}

// waits reports whether any request is still open.
func (s *state) waits() bool {
	return slices.ContainsFunc(s.requests, func(r request) bool { return r.Open() })
}

func (s *state) quiet() bool { return !s.turn && s.sending == 0 }

// end sends the worker away for good, if there is one.
func (m *move) end(why core.Ending, by string) {
	if m.phase >= closing {
		return
	}
	m.Ending, m.EndedBy = why, by
	if by != "" {
		m.dropRequests(core.Dropped, by)
	} else {
		m.dropRequests(core.Undelivered, "")
	}
	if m.turn || m.phase == queued || m.phase == launching {
		m.LastTurn, m.TurnEndedAt = core.Aborted, m.now
		m.noteBudget(by)
		if why == core.Crashed || why == core.ClosedShutdown {
			m.LastTurn = core.Interrupted
		}
	}
	if by == "" && len(m.Unread) > 0 {
		var unread []string
		for _, message := range m.Unread {
			unread = append(unread, message.Text)
		}
		m.notice(core.Notice{Text: "The worker ended before it had read this. Send it again if it still matters:", Quote: core.Head(strings.Join(unread, "\n"), maxError)})
	}
	m.Unread = nil
	if m.phase == parked {
		m.phase = tidying
		return
	}
	m.phase = closing
}

// noteBudget gives a reason to a stop that no person chose, which marks the session as needing one.
func (m *move) noteBudget(by string) {
	if by == core.TheBudget {
		m.Error = "A budget ran out, so it did not finish."
	}
}

// gone follows the worker's exit, or a start that failed.
func (m *move) gone() {
	m.ActiveTools, m.doing, m.Unreachable = nil, "", false
	m.abandonChildren()
	if m.phase == parking {
		m.phase = parked
		return
	}
	m.phase = tidying
}

// describe derives the snapshot's summary fields.
func (m *move) describe() {
	m.UpdatedAt = m.now
	m.PendingApprovals = nil
	for _, r := range m.requests {
		if r.pending() || r.delivering {
			m.PendingApprovals = append(m.PendingApprovals, r.brief)
		}
	}
	m.Status, m.Activity = m.status()
	if len(m.PendingApprovals) > 0 && m.phase != queued {
		m.Activity = "Waiting for approval: " + m.PendingApprovals[0].Tool
	}
}

func (s *state) status() (core.Status, string) {
	switch {
	case s.phase == over && s.Ending == core.Crashed:
		return core.Failed, ""
	case s.phase == over:
		return core.Closed, ""
	case s.phase >= closing && (s.Status == core.Idle || s.answered()):
		return core.Idle, ""
	case s.phase >= closing:
		return s.Status, "Closing"
	case s.phase == queued && s.turn:
		return core.Parked, "Waiting for a free slot"
	case s.phase == queued:
		return core.Queued, "Waiting for a free slot"
	case s.phase == parked:
		return core.Parked, ""
	case s.phase == launching:
		return core.Starting, ""
	case s.quiet():
		return core.Idle, ""
	case len(s.ActiveTools) > 0:
		return core.Running, "Using " + s.ActiveTools[len(s.ActiveTools)-1].Name
	}
	return core.Running, s.doing
}

// answered reports whether a named agent has said all that there is to wait for. With a
// worktree it has not, because what is kept of that is part of its result.
func (s *state) answered() bool {
	return s.Ending == core.ClosedDone && s.Agent != "" && s.Worktree == nil
}

// deadline is when the next tick is due, or zero.
func (s *state) deadline() core.Time {
	var due []core.Time
	if s.phase == up && s.quiet() {
		due = append(due, s.quietSince.Add(s.policy.IdleClose))
	}
	if s.phase == up && s.blocked() {
		due = append(due, s.parkAt())
	}
	for _, r := range s.requests {
		if r.pending() {
			due = append(due, r.ExpiresAt)
			if !r.Reminded {
				due = append(due, s.remindAt(r))
			}
		}
	}
	if len(due) == 0 {
		return 0
	}
	return slices.Min(due)
}

// tell queues news for the session's thread.
func (m *move) tell(news core.News) {
	if news.Key == "" {
		m.Told++
		news.Key = fmt.Sprintf("%s-%d", m.ID, m.Told)
	}
	news.Session, news.Place = m.ID, core.Place{Conversation: m.Conversation}
	m.change.News = append(m.change.News, news)
}

func (m *move) notice(notice core.Notice) {
	m.tell(core.News{Kind: core.NoticeNews, Notice: &notice})
}

// text and line make an engine's string safe to keep: masked first, and then cut.
func (s *state) text(raw string, limit int) string {
	return core.Head(s.policy.Redactor.Text(raw), limit)
}

func (s *state) line(raw string, limit int) string {
	return core.Line(s.policy.Redactor.Text(raw), limit)
}
