package omp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	// exitGrace is how long omp gets to save its session and end its commands by itself.
	exitGrace   = 5 * time.Second
	eventBuffer = 256
	// maxPending bounds both the commands that wait to be written and those that wait for an answer.
	maxPending = 256
	// transcriptBytes is how much of the end of a subagent's file is asked for.
	transcriptBytes = 4 << 20
)

// worker implements core.Worker. Its methods hand jobs to the one goroutine that owns
// the conversation; two more read and write the pipes, so that it never blocks on omp.
type worker struct {
	child    *process.Child
	place    place
	patience time.Duration

	events  chan core.Event
	jobs    chan func(*conversation)
	closing context.Context
	close   context.CancelFunc
	gone    chan struct{} // closed when no job will be taken or answered any more
}

// result is how a job ended.
type result struct {
	data json.RawMessage
	err  error
}

// outgoing is a command on its way. written, if set, is called from the writing goroutine.
type outgoing struct {
	command command
	written func(result)
}

func startWorker(child *process.Child, place place, patience time.Duration, log *slog.Logger) *worker {
	w := &worker{
		child: child, place: place, patience: patience,
		events: make(chan core.Event, eventBuffer), jobs: make(chan func(*conversation)), gone: make(chan struct{}),
	}
	w.closing, w.close = context.WithCancel(context.Background())
	go w.run(log) // ends by closing Events, which is how its owner waits for it
	return w
}

func (w *worker) run(log *slog.Logger) {
	c := newConversation(w.events, w.place.work, w.patience)
	if w.place.screened {
		c.public = publicReads(w.place.session)
	}
	frames := make(chan *frame)
	var fault error
	var helpers sync.WaitGroup
	helpers.Go(func() {
		defer close(frames)
		fault = w.read(frames, c.draft)
	})
	helpers.Go(func() { w.write(c.outbox) })
	helpers.Go(func() {
		<-w.closing.Done()
		w.child.Stop(exitGrace)
	})

	c.run(frames, w.jobs)
	asked := w.closing.Err() != nil
	close(w.gone)
	close(c.outbox)
	w.close()
	if fault != nil {
		w.child.Stop(0)
	}
	helpers.Wait()

	exited := core.Exited{Exit: w.child.Wait()}
	if fault != nil {
		exited.Reason = fault.Error() + ", so it was stopped"
	} else if !asked || exited.Exit.Code != 0 && exited.Exit.Signal == "" {
		exited.Reason = strings.TrimSuffix("omp ended unexpectedly ("+harness.DescribeExit(exited.Exit)+"): "+harness.Cause(w.child.Stderr()), ": ")
	}
	log.Debug("omp ended", "code", exited.Exit.Code, "signal", exited.Exit.Signal)
	w.place.tidy(c.prompted)
	for _, event := range append(c.backlog, exited) {
		w.events <- event
	}
	close(w.events)
}

func (w *worker) read(frames chan<- *frame, draft *draft) error {
	for in := newReader(w.child, draft); ; {
		f, err := in.next()
		if errors.Is(err, errHugeFrame) {
			return err
		}
		if err != nil {
			return nil
		}
		frames <- f
	}
}

func (w *worker) write(outbox <-chan outgoing) {
	for out := range outbox {
		line, err := json.Marshal(out.command)
		if err == nil {
			_, err = w.child.Write(append(line, '\n'))
		}
		if err != nil {
			err = errGone
		}
		if out.written != nil {
			out.written(result{err: err})
		}
	}
}

// job runs in the conversation's goroutine. It, or what it sets going, calls done at most once.
type job func(c *conversation, done func(result))

// await runs a job and waits for its result, for as long as ctx allows.
func (w *worker) await(ctx context.Context, job job) (json.RawMessage, error) {
	if w.closing.Err() != nil {
		return nil, errGone
	}
	results := make(chan result, 1)
	select {
	case w.jobs <- func(c *conversation) { job(c, func(r result) { results <- r }) }:
	case <-w.gone:
		return nil, errGone
	}
	failure := errGone
	select {
	case r := <-results:
		return r.data, r.err
	case <-ctx.Done():
		failure = errSilent
	case <-w.gone:
	}
	select {
	case r := <-results:
		return r.data, r.err
	default:
		return nil, failure
	}
}

func (w *worker) do(ctx context.Context, job job) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, core.Errorf(core.Rejected, "The request was given up before it reached omp. Try again.")
	}
	ctx, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	return w.await(ctx, job)
}

func (w *worker) Events() <-chan core.Event { return w.events }

func (w *worker) Close() { w.close() }

func (w *worker) Send(ctx context.Context, prompt core.Prompt) error {
	if w.closing.Err() != nil {
		return errGone
	}
	cmd, err := promptCommand(prompt, w.place.session)
	if err != nil {
		return err
	}
	send := (*conversation).send
	if prompt.Replay {
		send = (*conversation).replay
	}
	_, err = w.do(ctx, func(c *conversation, done func(result)) { send(c, cmd, done) })
	return err
}

func (w *worker) Answer(ctx context.Context, request core.RequestID, approve bool) error {
	_, err := w.do(ctx, func(c *conversation, done func(result)) { c.answer(request, approve, done) })
	return err
}

func (w *worker) Cancel(ctx context.Context) error {
	_, err := w.do(ctx, (*conversation).cancel)
	return err
}

func (w *worker) Configure(ctx context.Context, settings core.Settings) (core.Settings, error) {
	if err := checkSettings(settings, core.Rejected); err != nil {
		return core.Settings{}, err
	}
	var applied []string
	failed := func(step string, err error) (core.Settings, error) {
		if len(applied) > 0 {
			err = &core.PartialError{Applied: applied, FailedStep: step, Cause: err}
		}
		return core.Settings{}, err
	}
	if settings.Model != "" {
		if _, err := w.do(ctx, func(c *conversation, done func(result)) { c.setModel(settings.Model, done) }); err != nil {
			return failed("model", err)
		}
		applied = append(applied, "model")
	}
	if settings.Thinking != "" {
		if _, err := w.do(ctx, func(c *conversation, done func(result)) { c.setThinking(settings.Thinking, done) }); err != nil {
			return failed("thinking", err)
		}
		applied = append(applied, "thinking")
	}
	data, err := w.do(ctx, (*conversation).refresh)
	if err != nil {
		return failed("snapshot", err)
	}
	return decodeState(data).settings(), nil
}

func (w *worker) Transcript(ctx context.Context, subagent string, limit int) (core.Transcript, error) {
	data, err := w.do(ctx, func(c *conversation, done func(result)) {
		get := command{Type: "get_subagent_messages", SubagentID: subagent}
		if info, err := os.Stat(cmp.Or(c.children[subagent], &child{}).file); err == nil {
			get.FromByte = max(info.Size()-transcriptBytes, 0)
		}
		c.request(get, done)
	})
	if err != nil {
		return core.Transcript{}, err
	}
	return parseTranscript(data, limit), nil
}
