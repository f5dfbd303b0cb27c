package omp

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ompbot/core"
)

const (
	approvalTitle = "Allow tool: "
	// shownBytes is how much of a value a dialog's title is sure to hold.
	shownBytes = 1000
	// settleTime lets the events that a dialog has overtaken arrive, when it could mean several calls.
	settleTime = 40 * time.Millisecond
	// maxOpen bounds the calls and the dialogs that are tracked at once.
	maxOpen = 512
)

// approvals pairs omp's dialogs with tool calls. A dialog names no call, shows only a part
// of it, and overtakes the events that say which calls have started and ended. So a
// request stands for every started call that its dialogs could mean, and when those
// change, it is withdrawn and asked again.
type approvals struct {
	calls   []*toolCall // of the last assistant message, until they end
	dialogs []*dialog
	asks    []*ask
	tick    <-chan time.Time // set while there are dialogs
}

type toolCall struct {
	id, name, intent string
	args             arguments
	started          bool
	decided          bool // its own dialog has been answered
}

// dialog is one of omp's questions that no request stands for yet.
type dialog struct {
	id, tool, title string
	waited          time.Duration // counted in ticks, so that a stall of our own does not add to it
}

type ask struct {
	id      core.RequestID
	calls   []*toolCall
	dialogs []*dialog
}

// announce notes the calls that the model has made, before any of them starts.
func (c *conversation) announce(blocks content) {
	c.calls = slices.DeleteFunc(c.calls, func(call *toolCall) bool { return !call.started })
	for _, b := range blocks {
		if b.Type == "toolCall" && len(c.calls) < maxOpen {
			c.calls = append(c.calls, &toolCall{id: b.ID, name: toolName(b.Name), args: b.Arguments})
		}
	}
}

// toolName is the name that dialogs use. Some models know the edit tool by another.
func toolName(name string) string {
	if name == "apply_patch" {
		return "edit"
	}
	return name
}

func (c *conversation) toolStarted(f *frame) {
	if !c.open {
		return
	}
	i := slices.IndexFunc(c.calls, func(call *toolCall) bool { return call.id == f.ToolCallID && !call.started })
	if i < 0 {
		if i = len(c.calls); i >= 2*maxOpen {
			c.cancel(ignore) // a call that we cannot track could be approved in another's name
			return
		}
		c.calls = append(c.calls, new(toolCall))
	}
	// These arguments are the ones that run: omp has checked and converted them by now.
	call := &toolCall{id: f.ToolCallID, name: toolName(f.ToolName), intent: f.Intent, args: f.Args, started: true}
	c.calls[i], c.activity = call, ""
	c.emit(core.ToolStarted{ID: call.id, Name: call.name, Summary: call.summary()})
	c.match()
}

func (c *conversation) toolEnded(f *frame) {
	i := slices.IndexFunc(c.calls, func(call *toolCall) bool { return call.id == f.ToolCallID && call.started })
	if i < 0 {
		return
	}
	if call := c.calls[i]; f.IsError && !call.decided && isBlocked(f.Result.Content) {
		c.emit(core.Blocked{Call: call.describe(c.dir)})
	}
	c.calls = slices.Delete(c.calls, i, i+1)
	c.match()
	c.emit(core.ToolEnded{ID: f.ToolCallID, Failed: f.IsError})
	if phases := f.Result.Details.Phases; f.ToolName == "todo" && phases != nil {
		c.emit(planned(phases))
	}
}

// isBlocked reports whether a failed call's result says that a deny rule stopped it.
func isBlocked(result content) bool {
	return strings.Contains(result.text(), "Blocked by bash pattern")
}

func (c *conversation) dialogOpened(f *frame) {
	heading, _, _ := strings.Cut(f.Title, "\n")
	tool, isApproval := strings.CutPrefix(heading, approvalTitle)
	isApproval = isApproval && f.Method == "select" && slices.Contains(f.Options, "Approve") && slices.Contains(f.Options, "Deny")
	switch {
	case f.Method == "cancel":
		c.forget(f.TargetID)
	case isApproval && (c.stopped || c.interrupting()):
		c.dismiss(f.ID)
	case isApproval && len(c.dialogs)+len(c.asks) < maxOpen:
		c.dialogs = append(c.dialogs, &dialog{id: f.ID, tool: tool, title: f.Title})
		c.match()
	case slices.Contains([]string{"select", "confirm", "input", "editor"}, f.Method):
		c.dismiss(f.ID)
		c.emit(core.Declined{})
	}
}

// forget drops a dialog that omp has taken back.
func (c *conversation) forget(id string) {
	is := func(d *dialog) bool { return d.id == id }
	c.reopen(func(a *ask) bool { return slices.ContainsFunc(a.dialogs, is) })
	c.dialogs = slices.DeleteFunc(c.dialogs, is)
	c.match()
}

// reopen withdraws requests, and puts their dialogs back to be matched.
func (c *conversation) reopen(stale func(*ask) bool) {
	c.asks = slices.DeleteFunc(c.asks, func(a *ask) bool {
		if !stale(a) {
			return false
		}
		c.emit(core.Withdrawn{Request: a.id})
		for _, d := range a.dialogs {
			d.waited = 0
		}
		c.dialogs = append(c.dialogs, a.dialogs...)
		return true
	})
}

// match brings the requests in line with the calls, and denies a dialog that fits none.
func (c *conversation) match() {
	c.reopen(func(a *ask) bool {
		started, _ := c.candidates(a.dialogs[0])
		return !slices.Equal(started, a.calls)
	})
	var fresh []*ask
	c.dialogs = slices.DeleteFunc(c.dialogs, func(d *dialog) bool {
		started, possible := c.candidates(d)
		same := slices.IndexFunc(fresh, func(a *ask) bool { return slices.Equal(a.calls, started) })
		switch {
		case same >= 0:
			fresh[same].dialogs = append(fresh[same].dialogs, d)
		case len(started) > 0 && (possible == 1 || d.waited >= settleTime):
			fresh = append(fresh, &ask{id: core.RequestID(c.newID()), calls: started, dialogs: []*dialog{d}})
		case len(started) == 0 && d.waited >= c.patience/10:
			c.dismiss(d.id)
			c.emit(core.Declined{})
		default:
			return false
		}
		return true
	})
	if len(c.dialogs) == 0 {
		c.tick = nil
	} else if c.tick == nil {
		c.tick = time.After(settleTime)
	}
	for _, a := range fresh {
		if c.asks = append(c.asks, a); !c.screen(a) {
			c.emit(core.Asked{Request: a.id, Call: describeAll(a.calls, c.dir)})
		}
	}
}

func (c *conversation) ticked() {
	c.tick = nil
	for _, d := range c.dialogs {
		d.waited += settleTime
	}
	c.match()
}

// candidates returns the started calls that a dialog could mean, and how many
// it could mean with those that are yet to start.
func (c *conversation) candidates(d *dialog) (started []*toolCall, possible int) {
	for _, call := range c.calls {
		if call.name == d.tool && !call.decided && call.fits(d.title) {
			if possible++; call.started {
				started = append(started, call)
			}
		}
	}
	return started, possible
}

// fits is false only when omp cannot have given this call's dialog that title.
func (t *toolCall) fits(title string) bool {
	var label, value string
	switch t.name {
	case "bash":
		label, value = "\nCommand: ", stringOf(t.args["command"])
	case "write":
		label, value = "\nPath: ", stringOf(t.args["path"])
	default:
		return true
	}
	return !strings.Contains(title, label) || strings.Contains(title+"\n", label+(value + "\n")[:min(len(value)+1, shownBytes)])
}

// answer reports success once the replies are in omp's pipe; omp acknowledges none.
func (c *conversation) answer(id core.RequestID, approve bool, done func(result)) {
	i := slices.IndexFunc(c.asks, func(a *ask) bool { return a.id == id })
	if i < 0 {
		done(result{err: core.Errorf(core.Rejected, "omp is no longer waiting for that decision.")})
		return
	}
	a := c.asks[i]
	if cap(c.outbox)-len(c.outbox) < len(a.dialogs) {
		done(result{err: errBacklog})
		return
	}
	c.asks = slices.Delete(c.asks, i, i+1)
	if len(a.dialogs) >= len(a.calls) {
		for _, call := range a.calls {
			call.decided = true
		}
	}
	for n, d := range a.dialogs {
		out := outgoing{command: command{Type: "extension_ui_response", ID: d.id, Value: "Deny"}}
		if approve {
			out.command.Value = "Approve"
		}
		if n == len(a.dialogs)-1 {
			out.written = done
		}
		c.post(out)
	}
}

func (c *conversation) dismiss(id string) {
	c.post(outgoing{command: command{Type: "extension_ui_response", ID: id, Cancelled: true}})
}

func (c *conversation) dismissDialogs() {
	c.reopen(func(*ask) bool { return true })
	for _, d := range c.dialogs {
		c.dismiss(d.id)
	}
	c.dialogs, c.tick = nil, nil
}

// dropCalls settles what a run has left open.
func (c *conversation) dropCalls() {
	c.dismissDialogs()
	for _, call := range c.calls {
		if call.started {
			c.emit(core.ToolEnded{ID: call.id, Failed: true})
		}
	}
	c.calls = nil
}

func (t *toolCall) summary() string {
	text := func(name string) string { return stringOf(t.args[name]) }
	if t.name == "edit" {
		return cmp.Or(text("path"), strings.Join(patchedPaths(text("input")), ", "), t.intent)
	}
	return cmp.Or(text("command"), text("pattern"), text("path"), text("query"), t.intent)
}
