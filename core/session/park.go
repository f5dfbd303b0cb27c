package session

import (
	"fmt"
	"slices"
	"strings"

	"ompbot/core"
)

// blocked reports whether the worker does nothing but wait for people.
func (s *state) blocked() bool {
	waiting := 0
	for _, r := range s.requests {
		switch {
		case r.delivering:
			return false
		case r.asker != "":
			waiting++
		}
	}
	return waiting > 0 && len(s.ActiveTools) <= waiting && s.sending == 0
}

// parkAt counts from the newest request, so that a worker woken for a message gets its full time.
func (s *state) parkAt() core.Time {
	var newest core.Time
	for _, r := range s.requests {
		newest = max(newest, r.askedAt)
	}
	return newest.Add(s.policy.ParkAfter)
}

func (s *state) remindAt(r request) core.Time {
	return r.RequestedAt.Add(min(s.policy.ParkAfter, s.policy.ApprovalTimeout) / 2)
}

// park sends the worker away and keeps its requests open.
func (m *move) park() {
	if m.phase == up {
		m.Replayable = !m.mixed && m.blocked() // a replay repeats every call of the batch
	}
	m.phase = parking
	for i := range m.requests {
		m.requests[i].asker = ""
	}
}

// dropHeld ends the decisions that a woken worker has not asked for again. They would only wake it once more.
func (m *move) dropHeld() {
	m.requests = slices.DeleteFunc(m.requests, func(r request) bool {
		if r.Held {
			m.abandon(r, core.Dropped, "")
		}
		return r.Held
	})
}

func (m *move) expire() {
	for i, r := range m.requests {
		if r.pending() && m.now >= r.ExpiresAt {
			m.decide(&m.requests[i], core.Expired, core.Person{Name: "the timeout"}, "")
		}
	}
	m.requests = slices.DeleteFunc(m.requests, func(r request) bool { return !r.Open() && !r.delivering })
}

// remind sends one reminder for all the requests that wait when the first falls due.
func (m *move) remind() {
	waits := func(r request) bool { return r.pending() && !r.Reminded }
	first := slices.IndexFunc(m.requests, waits)
	if first < 0 || m.now < m.remindAt(m.requests[first]) {
		return
	}
	m.notice(core.Notice{
		Text: fmt.Sprintf("Reminder: `%s` is still waiting for a decision on the request above.", m.ID),
		Ping: slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Ping, m.policy.Remind)))),
	})
	for i, r := range m.requests {
		if waits(r) {
			m.requests[i].Reminded = true
			m.change.Approvals = append(m.change.Approvals, m.requests[i].Approval)
		}
	}
}

// wakePrompts bring a parked worker back to where it was.
func (s *state) wakePrompts() []core.Prompt {
	var text strings.Builder
	text.WriteString("This session was paused while the tool calls below waited for approval. None of them ran.\n")
	for _, r := range s.requests {
		todo := "Make this call again now, with exactly the same arguments."
		if r.Verdict == core.Denied {
			todo = strings.TrimSpace("A person denied this call, so do not make it again. " + r.Reason)
		}
		fmt.Fprintf(&text, "\n%s\nTool: %s\n%s\n", todo, r.Call.Tool, r.Call.Details())
	}
	text.WriteString("\nThen carry on with the task.")
	prompts := []core.Prompt{{Text: text.String(), Mode: core.Steer, Replay: s.Replayable}}
	for _, unread := range s.Unread {
		prompts = append(prompts, core.Prompt{Text: unread.Text, Mode: unread.Mode})
	}
	return prompts
}
