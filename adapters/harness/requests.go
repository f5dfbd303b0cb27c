package harness

import (
	"context"

	"ompbot/core"
	"ompbot/core/rules"
)

// Modes are those that a worker can be held to when its agent asks about every command and edit.
// Inherit is not among them: what the agent's own settings allowed would pass the deny rules by.
var Modes = []core.ApprovalMode{core.AskAlways, core.AskToRun, core.AskNever}

// Settle gives the agent the verdict on one request: Approved, Denied or Dropped.
type Settle func(ctx context.Context, verdict core.Verdict) error

// Ask handles a request of the agent's. What the approval mode waives is approved here,
// unless a deny rule matches, and the rest is reported. Settle is called at most once.
func (w *Worker) Ask(id core.RequestID, call core.Call, settle Settle) {
	launch := w.place.Launch
	_, denied := rules.Set{Deny: launch.Deny}.Denies(call.Shell)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.turn == nil:
		w.goLocked(func(ctx context.Context) { _ = settle(ctx, core.Dropped) })
	case w.turn.interrupted:
		w.turn.dropped = append(w.turn.dropped, settle)
	case !denied && (launch.Mode == core.AskNever || launch.Mode == core.AskToRun && call.LocalEdit):
		w.goLocked(func(ctx context.Context) { _ = settle(ctx, core.Approved) })
	default:
		w.requests[id] = settle
		w.reportLocked(core.Asked{Request: id, Call: call})
	}
}

// Answer implements core.Worker.
func (w *Worker) Answer(ctx context.Context, request core.RequestID, approve bool) error {
	return w.call(ctx, func(ctx context.Context) error {
		w.mu.Lock()
		settle := w.requests[request]
		delete(w.requests, request)
		w.mu.Unlock()
		switch {
		case settle == nil:
			return core.Errorf(core.Rejected, "%s no longer waits for that answer.", w.agent.Title)
		case approve:
			return settle(ctx, core.Approved)
		}
		return settle(ctx, core.Denied)
	})
}

// Withdraw reports that the agent itself has given up a request.
func (w *Worker) Withdraw(id core.RequestID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.requests[id] != nil {
		delete(w.requests, id)
		w.reportLocked(core.Withdrawn{Request: id})
	}
}

func (w *Worker) withdrawAllLocked() {
	for id, settle := range w.requests {
		w.turn.dropped = append(w.turn.dropped, settle)
		w.reportLocked(core.Withdrawn{Request: id})
	}
	clear(w.requests)
}

// dismiss tells the agent of the requests that were withdrawn. One left open would block later ones.
func (w *Worker) dismiss(t *turn) {
	w.mu.Lock()
	dropped := t.dropped
	t.dropped = nil
	w.mu.Unlock()
	for _, settle := range dropped {
		_ = settle(w.life, core.Dropped)
	}
}
