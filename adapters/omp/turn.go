package omp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"ompbot/core"
)

// turn maps omp's runs onto the user's turns. The two differ: a run can pause, restart,
// begin unasked or never begin, and a redirect is two runs but one turn.
type turn struct {
	open    bool // TurnStarted has gone out, and TurnEnded has not
	running bool // omp has begun a run, and not ended it for good
	// stopped holds from a cancel until the next message. Any run in that time is aborted.
	stopped bool
	// aborts and redirects count those commands that omp has not answered.
	aborts, redirects int
	// unread counts messages that we have sent and the agent has not yet been shown.
	unread     int
	lastPrompt string           // the id of the last message that omp accepted
	overdue    <-chan time.Time // set while an accepted message has not begun a run

	activity string
	last     reply
	lost     string // why a message failed after omp had accepted it
}

// reply is the turn's last assistant message.
type reply struct {
	text       string // empty once Answered has carried it
	stop, fail string
}

func (r reply) final() bool { return r.stop == "stop" || r.stop == "length" }

func (c *conversation) send(cmd command, done func(result)) {
	redirect := cmd.Type == "abort_and_prompt"
	if redirect {
		c.redirects++
	}
	cmd.ID = c.newID()
	wasStopped := c.stopped
	c.prompted, c.stopped = true, false
	c.unread++
	c.request(cmd, func(r result) {
		if redirect {
			c.redirects--
		}
		if r.err == nil {
			c.accepted(cmd.ID, redirect, r)
		} else {
			c.unread, c.stopped = max(c.unread-1, 0), c.stopped || wasStopped
			if redirect && !c.running && !c.interrupting() {
				c.endTurn() // its end was held back for the replacement
			}
		}
		done(r)
	})
	if redirect {
		c.dismissDialogs()
	}
}

func (c *conversation) accepted(id string, redirect bool, r result) {
	c.lastPrompt = id
	c.startTurn()
	if redirect {
		c.deliverAnswer()
		c.dropCalls()
		c.running, c.last = false, reply{}
	}
	if !c.running {
		c.overdue = time.After(c.patience)
	}
	var data frame
	if decode(r.data, &data); data.AgentInvoked != nil && !*data.AgentInvoked {
		data.ID = id
		c.promptEnded(&data)
	}
}

// cancel aborts the run. omp does not answer until every open dialog has been answered.
func (c *conversation) cancel(done func(result)) {
	c.stopped = true
	c.aborts++
	c.request(command{Type: "abort"}, func(r result) {
		c.aborts--
		if r.err == nil {
			c.running = false
			if !c.last.final() {
				c.last.stop = "aborted"
			}
			c.endTurn()
		} else if c.aborts == 0 {
			c.stopped = false
		}
		done(r)
	})
	// An abort leaves omp's queues alone: a steer would start a run by itself, and a
	// follow-up would come back after the next message. Reopening the session empties them.
	if c.unread > 0 && c.stored && c.file != "" {
		c.unread = 0
		c.request(command{Type: "switch_session", SessionPath: c.file}, func(r result) { c.running = c.running && r.err != nil })
	}
	c.dismissDialogs()
}

func (c *conversation) interrupting() bool { return c.aborts > 0 || c.redirects > 0 }

func (c *conversation) agentStarted() {
	c.running, c.stored, c.overdue = true, true, nil
	switch {
	case c.aborts > 0:
	case c.stopped:
		c.cancel(ignore)
	default:
		c.startTurn()
	}
}

func (c *conversation) agentEnded(terminal bool) {
	switch {
	case !c.running: // the end of a run that an abort has already settled
	case !terminal:
		c.deliverAnswer()
		c.working("Waiting for background work")
	case c.redirects > 0:
		c.running = false
	default:
		c.running = false
		c.endTurn()
	}
}

// promptFailed handles a second response to a message. If no run has begun, none will.
func (c *conversation) promptFailed(reason string) {
	c.unread = max(c.unread-1, 0)
	if c.stopped {
		return
	}
	c.startTurn()
	c.lost = cmp.Or(reason, "omp could not take the message.")
	if !c.running && !c.interrupting() {
		c.endTurn()
	}
}

// promptEnded handles omp's word that it is done with a message. That is news only if no run began.
func (c *conversation) promptEnded(f *frame) {
	if f.ID != c.lastPrompt || !c.open || c.running || c.interrupting() {
		return
	}
	switch {
	case f.Status == "error" || f.Status == "aborted":
		c.last = reply{stop: f.Status, fail: clean(string(f.Error))}
	case f.Status == "" && (f.AgentInvoked == nil || *f.AgentInvoked):
		return
	}
	c.unread = max(c.unread-1, 0)
	c.endTurn()
}

// checkStarted ends a turn whose message omp accepted and then dropped without a word.
func (c *conversation) checkStarted() {
	c.overdue = nil
	prompt := c.lastPrompt
	c.request(command{Type: "get_state"}, func(r result) {
		switch s := decodeState(r.data); {
		case !c.open || c.running || prompt != c.lastPrompt:
		case r.err != nil || s.IsStreaming || s.IsCompacting:
			c.overdue = time.After(c.patience)
		default:
			c.promptFailed("omp accepted the message but did not start on it. Send it again.")
		}
	})
}

func (c *conversation) startTurn() {
	if !c.open {
		c.open, c.activity, c.last, c.lost = true, "", reply{}, ""
		c.emit(core.TurnStarted{})
	}
}

func (c *conversation) endTurn() {
	if !c.open {
		return
	}
	c.dropCalls()
	ended := core.TurnEnded{Outcome: core.Completed, Text: c.last.text}
	switch {
	case c.last.stop == "aborted" || c.aborts > 0 && !c.last.final():
		ended.Outcome = core.Aborted
	case c.last.stop == "error" || c.lost != "":
		ended.Outcome, ended.Error = core.Errored, cmp.Or(c.lost, c.last.fail, "The model's provider failed, and gave no reason.")
	}
	c.open, c.overdue, c.last = false, nil, reply{}
	c.emit(ended)
}

// deliverAnswer hands over a finished answer once it is clear that the turn goes on.
func (c *conversation) deliverAnswer() {
	if c.open && c.last.final() && strings.TrimSpace(c.last.text) != "" {
		c.emit(core.Answered{Text: c.last.text})
		c.last.text = ""
	}
}

func (c *conversation) messageStarted(m message) {
	if m.Role == "user" {
		c.unread = max(c.unread-1, 0)
	}
	if m.Role == "user" || m.Role == "assistant" {
		c.deliverAnswer()
		c.last = reply{}
	}
}

func (c *conversation) messageEnded(m message) {
	if m.Role != "assistant" {
		return
	}
	c.deliverAnswer()
	c.last = reply{text: m.Content.text(), stop: m.StopReason, fail: clean(m.ErrorMessage)}
	if c.announce(m.Content); len(c.calls) > 0 && c.last.final() {
		c.last.stop = "toolUse"
	}
	spoke := core.Spoke{Text: c.last.text, Usage: m.usage()}
	if window := c.model.ContextWindow; window > 0 {
		spoke.ContextPercent = min(100*float64(spoke.Usage.TotalTokens)/window, 100)
	}
	if c.open || spoke.Usage != (core.Usage{}) {
		c.emit(spoke)
	}
}

func (c *conversation) retrying(f *frame) {
	c.working(fmt.Sprintf("Retrying (%d of %d): %s", f.Attempt, f.MaxAttempts, clean(f.ErrorMessage)))
}

// retried catches a model that only ever answered with nothing, which omp ends like a success.
func (c *conversation) retried(f *frame) {
	if !f.Success && c.running && c.last.text == "" && c.last.stop != "aborted" {
		c.last.stop, c.last.fail = "error", cmp.Or(c.last.fail, clean(f.FinalError))
	}
}

func (c *conversation) working(activity string) {
	if c.open && activity != c.activity {
		c.activity = activity
		c.emit(core.Working{Activity: activity})
	}
}
