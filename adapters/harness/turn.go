package harness

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"ompbot/core"
)

const (
	maxQueued = 32
	// abortPace is how often an abort is repeated, since one that comes as a run starts can be missed.
	abortPace = time.Second
	// carryOn follows a denial on an agent that stops at one.
	carryOn = "That call was denied, so it did not run. Carry on without it, or explain what you need."
)

// CutOff marks an answer that the model's limit on output has ended.
func CutOff(answer string) string {
	return strings.TrimSpace(answer + "\n\n⚠️ The model reached its output limit here, so this answer is not complete. Ask it to go on.")
}

// Ending is how a Run ended.
type Ending struct {
	// Error is the agent's reason for failing.
	Error string
	// Denied says that the agent stopped only because a call was denied.
	Denied bool
	// Advice is added to the message that follows a denial.
	Advice string
	// Dropped says that a failure left messages unread which the run had taken.
	Dropped bool
	// CutOff says that the model reached its output limit.
	CutOff bool
	// Lost says that the connection broke.
	Lost bool
}

// turn is one or more runs. The worker's lock guards it.
type turn struct {
	queue []Message
	// said is the last message of the present run.
	said string
	// interrupted says that the present run is to end, and cancelled that none is to follow.
	interrupted, cancelled bool
	// dropped are the requests that were withdrawn, and of which the agent has not been told.
	dropped []Settle
	// interrupt holds a signal while interrupted has not been acted on.
	interrupt chan struct{}
	// accepted closes once the agent has the first message, and ended after TurnEnded.
	accepted, ended chan struct{}
}

// Send implements core.Worker.
func (w *Worker) Send(ctx context.Context, prompt core.Prompt) error {
	return w.call(ctx, func(ctx context.Context) error {
		message, err := Compose(prompt, w.place.session)
		if err != nil {
			return err
		}
		w.mu.Lock()
		t := w.turn
		steer := t != nil && !t.interrupted && message.Mode == core.Steer
		w.mu.Unlock()
		if steer {
			if err := t.await(ctx, t.accepted); err != nil {
				return err
			}
			if taken, err := w.driver.Steer(ctx, message); taken || err != nil {
				return err
			}
		}
		return w.post(ctx, message)
	})
}

func (t *turn) await(ctx context.Context, moment <-chan struct{}) error {
	select {
	case <-moment:
	case <-t.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// post queues a message behind the running turn, or opens one with it.
func (w *Worker) post(ctx context.Context, message Message) error {
	w.mu.Lock()
	t := w.turn
	switch {
	case t == nil:
		t = &turn{interrupt: make(chan struct{}, 1), accepted: make(chan struct{}), ended: make(chan struct{})}
		w.turn = t
		if err := w.saveLocked(); err != nil {
			w.turn = nil
			w.mu.Unlock()
			return core.Errorf(core.Rejected, "The session could not be saved, so the message was not sent: %s", Clean(err.Error()))
		}
		w.reportLocked(core.TurnStarted{})
		w.goLocked(func(context.Context) { w.play(t, message) })
		w.mu.Unlock()
		return t.await(ctx, t.accepted)
	case t.cancelled:
		w.mu.Unlock()
		if err := t.await(ctx, t.ended); err != nil {
			return err
		}
		return w.post(ctx, message)
	}
	defer w.mu.Unlock()
	switch {
	case message.Mode == core.Redirect:
		t.queue = []Message{message}
		w.interruptLocked()
	case len(t.queue) >= maxQueued:
		return core.Errorf(core.Rejected, "%d messages are already waiting for this worker. Send it again after its next answer.", maxQueued)
	default:
		t.queue = append(t.queue, message)
	}
	return nil
}

// Cancel implements core.Worker. It returns once the turn has ended.
func (w *Worker) Cancel(ctx context.Context) error {
	return w.call(ctx, func(ctx context.Context) error {
		w.mu.Lock()
		t := w.turn
		if t == nil {
			w.mu.Unlock()
			return nil
		}
		t.cancelled, t.queue = true, nil
		w.interruptLocked()
		w.mu.Unlock()
		return t.await(ctx, t.ended)
	})
}

func (w *Worker) interruptLocked() {
	w.withdrawAllLocked()
	if !w.turn.interrupted {
		w.turn.interrupted = true
		w.turn.interrupt <- struct{}{}
	}
}

// play runs the turn's messages one after the other.
func (w *Worker) play(t *turn, message Message) {
	accepted := sync.OnceFunc(func() { close(t.accepted) })
	for more := true; more; {
		ending := w.runOne(t, message, accepted)
		if ending.Lost || w.life.Err() != nil {
			w.Hangup() // Exited tells the rest
			return
		}
		message, more = w.next(t, ending)
		w.dismiss(t)
	}
	close(t.ended)
}

// runOne sends the aborts itself, so that none can reach the run that follows.
func (w *Worker) runOne(t *turn, message Message, accepted func()) Ending {
	done := make(chan Ending, 1)
	go func() { done <- w.driver.Run(w.life, message, accepted) }()
	var again <-chan time.Time
	for {
		select {
		case ending := <-done:
			return ending
		case <-t.interrupt:
		case <-again:
		}
		ctx, cancel := context.WithTimeout(w.life, patience)
		w.driver.Abort(ctx)
		cancel()
		w.dismiss(t) // only now, or the agent would take it for a refusal and go on
		again = time.After(abortPace)
	}
}

// next reports the end of a run, and returns the message for another if the turn goes on.
func (w *Worker) next(t *turn, ending Ending) (Message, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.withdrawAllLocked()
	w.spokeLocked(core.Usage{}, 0)
	said, interrupted := t.said, t.interrupted
	if t.said, t.interrupted = "", false; ending.CutOff {
		said = CutOff(said)
	}
	select {
	case <-t.interrupt:
	default:
	}

	end := core.TurnEnded{Outcome: core.Completed, Text: said}
	switch {
	case t.cancelled:
		end.Outcome = core.Aborted
	case interrupted:
		return t.take(0), true
	case ending.Error != "":
		end.Outcome, end.Error = core.Errored, Clean(ending.Error)
		if len(t.queue) > 0 || ending.Dropped {
			end.Error += "\nThe messages that were queued behind it were not sent."
		}
	case ending.Denied:
		message := Message{Text: carryOn}
		// The reason for a denial comes as a steering message.
		if i := slices.IndexFunc(t.queue, func(m Message) bool { return m.Mode == core.Steer }); i >= 0 {
			message = t.take(i)
		}
		message.Text = strings.TrimSpace(message.Text + "\n\n" + ending.Advice)
		return message, true
	case len(t.queue) > 0:
		w.reportLocked(core.Answered{Text: said})
		return t.take(0), true
	}
	w.turn = nil
	_ = w.saveLocked() // failing that, the session looks interrupted
	if !w.gone {
		w.events <- end
	}
	return Message{}, false
}

func (t *turn) take(i int) Message {
	message := t.queue[i]
	t.queue = slices.Delete(t.queue, i, i+1)
	return message
}
