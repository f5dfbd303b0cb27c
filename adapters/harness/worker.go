package harness

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	eventBuffer = 256
	// patience is how long an agent may take to answer.
	patience = 30 * time.Second
	// writingPace spaces out the reports of a message that is being written.
	writingPace = 200 * time.Millisecond
	maxDraft    = 8 << 20
)

// Driver speaks one protocol to one process. Its first three methods are called once each, in order.
type Driver interface {
	// Prepare furnishes the place, and returns further arguments and variables for the program.
	Prepare(place *Place) (args, env []string, err error)
	// Connect returns a function that reads the program's output to its end, reporting to the worker.
	Connect(w *Worker, child *process.Child) (listen func())
	// Open starts or resumes the session.
	Open(ctx context.Context) (Session, error)
	// Run gives the agent a message and returns once it has stopped. It calls accepted as soon as the agent has it.
	Run(ctx context.Context, message Message, accepted func()) Ending
	// Steer adds a message to the present Run, and reports false if it cannot.
	Steer(ctx context.Context, message Message) (bool, error)
	// Abort asks the present Run to end. It is repeated until that happens.
	Abort(ctx context.Context)
	// Configure and Transcript are those of core.Worker.
	Configure(ctx context.Context, settings core.Settings) (core.Settings, error)
	Transcript(ctx context.Context, subagent string, limit int) (core.Transcript, error)
}

// Session is what a driver has opened.
type Session struct {
	ID       core.AgentSessionID
	Settings core.Settings
	Models   []core.Model
}

// Worker implements core.Worker. Its other exported methods are for the driver to report with.
type Worker struct {
	agent  Agent
	place  *Place
	child  *process.Child
	driver Driver
	events chan core.Event
	// life ends when the worker is closed or its process has gone.
	life    context.Context
	end     context.CancelFunc
	closed  atomic.Bool // by its owner
	helpers sync.WaitGroup

	// mu is held while an event is sent, so that events and changes of state have one order.
	mu       sync.Mutex
	record   record
	turn     *turn
	requests map[core.RequestID]Settle
	draft    strings.Builder
	writing  *time.Timer
	gone     bool
	fault    core.Exited
}

func startWorker(agent Agent, place *Place, child *process.Child, driver Driver) *Worker {
	w := &Worker{
		agent: agent, place: place, child: child, driver: driver,
		events: make(chan core.Event, eventBuffer), requests: map[core.RequestID]Settle{},
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.helpers.Go(func() {
		<-w.life.Done()
		child.Stop(agent.Grace)
	})
	go w.run(driver.Connect(w, child)) // ends by closing Events, which is how its owner waits for it
	return w
}

func (w *Worker) run(listen func()) {
	listen()
	w.end()
	w.mu.Lock()
	w.gone = true
	exited, closed := w.fault, w.closed.Load()
	w.mu.Unlock()
	w.helpers.Wait()

	exited.Exit = w.child.Wait()
	if exited.Reason == "" && !closed {
		exited.Reason = w.agent.Title + " ended unexpectedly (" + DescribeExit(exited.Exit) + ")"
		if cause := Cause(w.child.Stderr()); cause != "" && exited.Exit.Signal == "" && exited.Exit.Code != 0 {
			exited.Reason += ": " + cause
		}
	}
	w.place.tidy()
	w.events <- exited
	close(w.events)
}

func (w *Worker) opened(session Session) core.Opened {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record = record{ID: session.ID, Dir: w.place.Launch.Dir, Settings: session.Settings}
	return core.Opened{ID: session.ID, File: w.place.recordFile(), Settings: session.Settings}
}

// Events implements core.Worker.
func (w *Worker) Events() <-chan core.Event { return w.events }

// Close implements core.Worker.
func (w *Worker) Close() {
	w.closed.Store(true)
	w.end()
}

// Configure implements core.Worker.
func (w *Worker) Configure(ctx context.Context, settings core.Settings) (got core.Settings, err error) {
	err = w.call(ctx, func(ctx context.Context) (err error) {
		got, err = w.driver.Configure(ctx, settings)
		return err
	})
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.record.Settings = got; w.record.UpdatedAt != 0 && !w.gone {
			_ = w.saveLocked() // failing that, the next turn does it
		}
	}
	return got, err
}

// Transcript implements core.Worker.
func (w *Worker) Transcript(ctx context.Context, subagent string, limit int) (got core.Transcript, err error) {
	err = w.call(ctx, func(ctx context.Context) (err error) {
		got, err = w.driver.Transcript(ctx, subagent, limit)
		return err
	})
	return got, err
}

// call bounds a request to the agent, and turns a failure of the connection into a refusal.
func (w *Worker) call(ctx context.Context, request func(context.Context) error) error {
	if w.life.Err() != nil {
		return w.errGone()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(w.life, cancel)()
	switch err := request(ctx); {
	case core.CodeOf(err) != core.Internal:
		return err
	case w.life.Err() != nil:
		return w.errGone()
	}
	return core.Errorf(core.OutcomeUnknown,
		"%s did not answer in time, so the request may still take effect. Check `status` before you try again.", w.agent.Title)
}

func (w *Worker) errGone() error {
	return core.Errorf(core.NotRunning, "%s is no longer running. Resume the session to carry on.", w.agent.Title)
}

func (w *Worker) saveLocked() error {
	w.record.Running, w.record.UpdatedAt = w.turn != nil, core.Now()
	return w.place.save(w.record)
}

// Go runs a helper that Exited waits for. Its context ends with the worker.
func (w *Worker) Go(helper func(context.Context)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.goLocked(helper)
}

func (w *Worker) goLocked(helper func(context.Context)) {
	if !w.gone {
		w.helpers.Go(func() { helper(w.life) })
	}
}

// Kill ends the process at once, for a fault that Exited will report.
func (w *Worker) Kill(fault core.Exited) {
	w.mu.Lock()
	w.fault = cmp.Or(w.fault, fault)
	w.mu.Unlock()
	w.end()
	w.child.Stop(0)
}

// Hangup ends a process whose connection broke. It is probably on its way out, so it gets a moment to say why.
func (w *Worker) Hangup() { w.child.Stop(time.Second) }

// Report passes on an event of the running turn. Outside one, it is dropped.
func (w *Worker) Report(event core.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if tuned, ok := event.(core.Tuned); ok {
		w.record.Settings.Model = tuned.Model
	}
	w.reportLocked(event)
}

func (w *Worker) reportLocked(event core.Event) {
	if w.turn != nil && !w.gone {
		w.events <- event
	}
}

// Write adds to the message that the agent is writing.
func (w *Worker) Write(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turn == nil || text == "" || w.draft.Len() > maxDraft {
		return
	}
	w.draft.WriteString(text)
	if w.writing != nil {
		return
	}
	w.writing = time.AfterFunc(writingPace, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.writing = nil; w.draft.Len() > 0 {
			w.reportLocked(core.Writing{Text: w.draft.String()})
		}
	})
}

// Spoke ends the message that the agent was writing, and reports what a model call used.
func (w *Worker) Spoke(used core.Usage, contextPercent float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spokeLocked(used, contextPercent)
}

// Answered reports the last message as an answer, after which the run goes on.
func (w *Worker) Answered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.turn; t != nil && t.said != "" {
		w.reportLocked(core.Answered{Text: t.said})
		t.said = ""
	}
}

func (w *Worker) spokeLocked(used core.Usage, contextPercent float64) {
	text := w.draft.String()
	if w.draft.Reset(); w.turn == nil || text == "" && used == (core.Usage{}) {
		return
	}
	if strings.TrimSpace(text) != "" {
		w.turn.said = text
	}
	w.reportLocked(core.Spoke{Text: text, Usage: used, ContextPercent: min(contextPercent, 100)})
}
