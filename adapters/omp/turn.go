package omp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"ompbot/adapters/harness"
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
	overdue    <-chan time.Time // set while the turn waits for a run to begin
	runs       int              // how many have begun
	replaying  func(result)     // ends a replay when its run begins

	retryAt  time.Time // omp looks idle until then
	activity string
	last     reply
	lost     string // why a message failed after omp had accepted it
}

const noReason = "The model's provider failed, and gave no reason."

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
	// A queued steer would start its own run first, and omp would then refuse the new prompt.
	if redirect && c.queued() {
		c.abort(c.startOver)
		cmd.Type, cmd.StreamingBehavior = "prompt", "steer"
	} else if redirect {
		c.unread = 0 // a prompt that has not begun its run is dropped
	}
	cmd.ID = c.newID()
	wasStopped := c.stopped
	c.prompted, c.stopped = true, false
	c.unread++
	c.request(cmd, func(r result) {
		if cmd.Type == "abort_and_prompt" {
			c.startOver(r)
		}
		if redirect {
			c.redirects--
		}
		if r.err == nil {
			c.accepted(cmd.ID, r)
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

// replay has omp raise the calls that were cancelled before it closed, with no model call.
// It ends only once their run has begun, so that no later message starts one first.
func (c *conversation) replay(fallback command, done func(result)) {
	c.prompted = true
	id, runs := c.newID(), c.runs
	c.request(command{ID: id, Type: "prompt", Message: new("/retry")}, func(r result) {
		var data frame
		switch decode(r.data, &data); {
		case r.err != nil || data.AgentInvoked != nil && !*data.AgentInvoked:
			c.send(fallback, done)
		case c.runs != runs:
			done(r)
		default:
			c.accepted(id, r)
			c.replaying = done
		}
	})
}

// startOver forgets the run that a redirect has aborted.
func (c *conversation) startOver(r result) {
	if r.err == nil {
		c.deliverAnswer()
		c.dropCalls()
		c.running, c.last = false, reply{}
	}
}

func (c *conversation) accepted(id string, r result) {
	c.lastPrompt = id
	c.startTurn()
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
	c.abort(func(r result) {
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
	c.dismissDialogs()
}

// abort also empties omp's queues, which its own command leaves alone: a steer would start a
// run by itself, and a follow-up would come back later. Only reopening the session does that.
func (c *conversation) abort(done func(result)) {
	reopen := c.queued() && c.stored && c.file != ""
	c.unread = 0
	c.request(command{Type: "abort"}, done)
	if reopen {
		c.request(command{Type: "switch_session", SessionPath: c.file}, func(r result) { c.running = c.running && r.err != nil })
		// Reopening brings back the file's settings, and those given as flags are not in it.
		c.setModel(c.model.selector(), ignore)
		c.setThinking(c.thinking, ignore)
	}
}

// queued reports whether a message waits in omp behind another.
func (c *conversation) queued() bool { return c.unread > 1 || c.unread == 1 && c.running }

func (c *conversation) interrupting() bool { return c.aborts > 0 || c.redirects > 0 }

func (c *conversation) agentStarted() {
	c.running, c.stored, c.overdue, c.retryAt = true, true, nil, time.Time{}
	c.runs++
	switch {
	case c.aborts > 0:
	case c.stopped:
		c.cancel(ignore)
	default:
		c.startTurn()
	}
	if c.replaying != nil {
		c.replaying(result{})
		c.replaying = nil
	}
}

func (c *conversation) agentEnded(terminal bool) {
	switch {
	case !c.running: // the end of a run that an abort has already settled
	case !terminal:
		c.deliverAnswer()
		c.working("Waiting for background work")
		c.overdue = time.After(c.patience / 10)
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
		c.last = reply{stop: f.Status, fail: harness.Clean(string(f.Error))}
	case f.Status == "" && (f.AgentInvoked == nil || *f.AgentInvoked):
		return
	}
	c.unread = max(c.unread-1, 0)
	c.endTurn()
}

// checkStalled ends a turn that omp has silently given up: it can drop a message that
// it has accepted, and after compacting it can announce a further run that never comes.
func (c *conversation) checkStalled() {
	c.overdue = nil
	prompt, runs := c.lastPrompt, c.runs
	c.request(command{Type: "get_state"}, func(r result) {
		switch s := decodeState(r.data); {
		case !c.open || runs != c.runs:
		case r.err != nil || s.IsStreaming || s.IsCompacting || s.HasPendingAsyncWork || prompt != c.lastPrompt || c.interrupting(),
			time.Now().Before(c.retryAt):
			c.overdue = time.After(c.patience)
		case c.running:
			c.running = false
			c.endTurn()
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
		ended.Outcome, ended.Error = core.Errored, cmp.Or(c.lost, c.last.fail, noReason)
	}
	c.open, c.overdue, c.last = false, nil, reply{}
	c.emit(ended)
}

// compacting does not hold an answer back for a summary, which can take minutes. If omp goes on afterwards, that is a new turn.
func (c *conversation) compacting() {
	if c.last.stop == "stop" && c.last.text != "" && c.unread == 0 && !c.interrupting() {
		c.running = false
		c.endTurn()
	} else if c.last.stop == "stop" {
		c.deliverAnswer()
	}
	c.working("Compacting the context")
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
		if c.open && c.last.stop == "error" {
			c.emit(core.Answered{Error: cmp.Or(c.last.fail, noReason)})
		}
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
	c.last = reply{text: m.Content.text(), stop: m.StopReason, fail: harness.Clean(m.ErrorMessage)}
	if c.announce(m.Content); len(c.calls) > 0 && c.last.final() {
		c.last.stop = "toolUse"
	}
	spoke := core.Spoke{Text: c.last.text, Usage: m.usage()}
	if window := c.model.ContextWindow; window > 0 {
		spoke.ContextPercent = min(100*float64(spoke.Usage.TotalTokens)/window, 100)
	}
	if c.last.stop == "length" {
		c.last.text = harness.CutOff(c.last.text)
	}
	if c.open || spoke.Usage != (core.Usage{}) {
		c.emit(spoke)
	}
}

func (c *conversation) retrying(f *frame) {
	c.retryAt = time.Now().Add(time.Duration(f.DelayMs)*time.Millisecond + c.patience)
	c.working(fmt.Sprintf("Retrying (%d of %d): %s", f.Attempt, f.MaxAttempts, harness.Clean(f.ErrorMessage)))
}

// retried catches a model that only ever answered with nothing, which omp ends like a success.
func (c *conversation) retried(f *frame) {
	if !f.Success && c.running && c.last.text == "" && c.last.stop != "aborted" {
		c.last.stop, c.last.fail = "error", cmp.Or(c.last.fail, harness.Clean(f.FinalError))
	}
}

func (c *conversation) working(activity string) {
	if c.open && activity != c.activity {
		c.activity = activity
		c.emit(core.Working{Activity: activity})
	}
}
