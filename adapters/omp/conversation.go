package omp

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// writingPace is the least time between two Writing events.
const writingPace = 300 * time.Millisecond

var errBacklog = core.Errorf(core.Rejected, "omp has stopped taking requests. Close the session and resume it.")

// conversation is all that we know of one omp. One goroutine owns it.
type conversation struct {
	dir      string
	patience time.Duration
	// public, if set, matches all that it may read.
	public *regexp.Regexp

	events  chan<- core.Event
	backlog []core.Event // what did not fit in events; no frame is read until it has gone
	outbox  chan outgoing
	pending []request // oldest first
	serial  int

	draft     *draft
	nextDraft <-chan time.Time // set while it is too soon for another Writing

	file     string // the session's
	stored   bool   // omp has written it, or will at the next abort
	prompted bool
	model    wireModel
	thinking string

	turn
	approvals
	children map[string]*child
}

// request is a command that omp has not answered.
type request struct {
	id, kind string
	done     func(result)
}

func newConversation(events chan<- core.Event, dir string, patience time.Duration) *conversation {
	return &conversation{
		dir: dir, patience: patience, events: events,
		outbox: make(chan outgoing, maxPending), draft: newDraft(), children: map[string]*child{},
	}
}

// run returns when frames closes. It takes jobs even while nobody receives events.
func (c *conversation) run(frames <-chan *frame, jobs <-chan func(*conversation)) {
	for {
		if len(c.backlog) > 0 {
			select {
			case c.events <- c.backlog[0]:
				c.backlog = slices.Delete(c.backlog, 0, 1)
			case job := <-jobs:
				job(c)
			}
			continue
		}
		drafted := c.draft.changed
		if c.nextDraft != nil {
			drafted = nil
		}
		select {
		case f, ok := <-frames:
			if !ok {
				return
			}
			c.handle(f)
		case job := <-jobs:
			job(c)
		case <-drafted:
			c.sampleDraft()
		case <-c.nextDraft:
			c.nextDraft = nil
		case <-c.tick:
			c.ticked()
		case <-c.overdue:
			c.checkStalled()
		}
	}
}

func (c *conversation) handle(f *frame) {
	switch f.Type {
	case "response":
		c.responded(f)
	case "prompt_result":
		c.promptEnded(f)
	case "extension_ui_request":
		c.dialogOpened(f)
	case "agent_start":
		c.agentStarted()
	case "agent_end":
		c.agentEnded(f.IsTerminal == nil || *f.IsTerminal)
	case "turn_start":
		c.working("Thinking")
	case "message_start":
		c.messageStarted(f.Message)
	case "message_end":
		c.messageEnded(f.Message)
	case "tool_execution_start":
		c.toolStarted(f)
	case "tool_execution_end":
		c.toolEnded(f)
	case "subagent_lifecycle", "subagent_progress":
		c.childChanged(f.Payload)
	case "auto_compaction_start":
		c.compacting()
	case "auto_retry_start":
		c.retrying(f)
	case "auto_retry_end":
		c.retried(f)
	case "retry_fallback_applied":
		c.fellBack(f.To)
	case "model_changed":
		c.refresh(ignore)
	}
}

func (c *conversation) emit(event core.Event) {
	if len(c.backlog) == 0 {
		select {
		case c.events <- event:
			return
		default:
		}
	}
	c.backlog = append(c.backlog, event)
}

// post queues a command, and reports whether there was room.
func (c *conversation) post(out outgoing) bool {
	select {
	case c.outbox <- out:
		return true
	default:
		return false
	}
}

func (c *conversation) newID() string {
	c.serial++
	return "r" + strconv.Itoa(c.serial)
}

// request sends a command. done runs when omp answers, even if the caller has given up by then.
func (c *conversation) request(cmd command, done func(result)) {
	if cmd.ID == "" {
		cmd.ID = c.newID()
	}
	if len(c.pending) >= maxPending || !c.post(outgoing{command: cmd}) {
		done(result{err: errBacklog})
		return
	}
	c.pending = append(c.pending, request{cmd.ID, cmd.Type, done})
}

func ignore(result) {}

func (c *conversation) responded(f *frame) {
	// The refusal of an unknown command has no id.
	i := slices.IndexFunc(c.pending, func(r request) bool { return r.id == f.ID || f.ID == "" && r.kind == f.Command })
	if i < 0 {
		if !f.Success && (f.Command == "prompt" || f.Command == "abort_and_prompt") {
			c.promptFailed(harness.Clean(string(f.Error)))
		}
		return
	}
	done := c.pending[i].done
	c.pending = slices.Delete(c.pending, i, i+1)
	if f.Success {
		done(result{data: f.Data})
	} else {
		done(result{err: core.Errorf(core.Rejected, "omp refused: %s", core.Head(cmp.Or(harness.Clean(string(f.Error)), "it gave no reason"), 1000))})
	}
}

// greet sets up the stream and asks for the state. Not every omp knows the first three commands.
func (c *conversation) greet(thinking string, done func(result)) {
	c.request(command{Type: "negotiate_protocol", ProtocolVersion: 2}, ignore)
	c.request(command{Type: "set_subagent_subscription", Level: "progress"}, ignore)
	c.request(command{Type: "set_event_filter", Events: json.RawMessage("null"), MessageUpdates: "delta"}, ignore)
	c.request(command{Type: "get_state"}, func(r result) {
		s := decodeState(r.data)
		c.model, c.file, c.stored = s.Model, s.SessionFile, s.MessageCount > 0
		c.thinking = cmp.Or(thinking, s.settings().Thinking)
		if plan := planned(s.TodoPhases); len(plan.Todos) > 0 {
			c.emit(plan)
		}
		done(r)
	})
}

func (c *conversation) setModel(selector string, done func(result)) {
	provider, id, _ := strings.Cut(selector, "/")
	c.request(command{Type: "set_model", Provider: provider, ModelID: id}, func(r result) {
		if r.err == nil {
			c.model = wireModel{Provider: provider, ID: id}
			decode(r.data, &c.model)
		}
		done(r)
	})
}

func (c *conversation) setThinking(level string, done func(result)) {
	c.request(command{Type: "set_thinking_level", Level: level}, func(r result) {
		if r.err == nil {
			c.thinking = level
		}
		done(r)
	})
}

// refresh learns the model and the thinking level in force; omp's events do not name them.
func (c *conversation) refresh(done func(result)) {
	c.request(command{Type: "get_state"}, func(r result) {
		s := decodeState(r.data)
		if c.tuned(s.Model); r.err == nil && c.thinking != "auto" { // omp reports what auto has chosen
			c.thinking = s.settings().Thinking
		}
		done(r)
	})
}

// fellBack reports the new model at once; the state, which has its window, may come after the turn.
func (c *conversation) fellBack(selector string) {
	selector = withoutThinking(selector)
	if provider, id, _ := strings.Cut(selector, "/"); selector != c.model.selector() {
		c.tuned(wireModel{Provider: provider, ID: id})
	}
}

func (c *conversation) tuned(model wireModel) {
	if model.ID == "" {
		return
	}
	if model.selector() != c.model.selector() {
		c.emit(core.Tuned{Model: model.selector()})
	}
	c.model = model
}

func (c *conversation) sampleDraft() {
	if text := c.draft.take(); text != "" && c.open {
		c.working("Writing")
		c.emit(core.Writing{Text: text})
		c.nextDraft = time.After(writingPace)
	}
}
