package agents

import (
	"fmt"
	"testing"
	"time"

	"ompbot/adapters/acp"
	"ompbot/adapters/harness"
	"ompbot/adapters/omp"
	"ompbot/adapters/opencode"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// Engine returns an engine in the sandbox, for use without the bot.
func Engine(t testing.TB, bot *rig.Bot, kind Kind) core.Engine {
	t.Helper()
	dataDir := t.TempDir()
	box, err := sandbox.New(sandbox.Options{Env: process.Environment(bot.Env, nil), DataDir: dataDir})
	if err != nil {
		t.Fatal(err)
	}
	options := harness.Options{Name: kind.Engine, Environ: bot.Env, DataDir: dataDir, Box: box}
	switch kind.Engine {
	case OMP.Engine:
		engine := omp.New(omp.Options{Environ: bot.Env, DataDir: dataDir, Box: box})
		t.Cleanup(engine.Close)
		return engine
	case OpenCode.Engine:
		return opencode.New(options)
	}
	return acp.New(options)
}

// Worker is one that a test drives itself.
type Worker struct {
	core.Worker
	core.Opened
	// Seen are the events so far.
	Seen []core.Event
	t    testing.TB
}

// Start starts a worker that may write its directory. It is ended with the test.
func Start(t testing.TB, engine core.Engine, launch core.Launch) *Worker {
	t.Helper()
	launch.ID, launch.Paths.Write = core.NewID[core.SessionID](core.SessionPrefix), append(launch.Paths.Write, launch.Dir)
	worker, opened, err := engine.Start(t.Context(), launch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		worker.Close()
		for range worker.Events() { //nolint:revive // it closes once the worker has gone
		}
	})
	return &Worker{Worker: worker, Opened: opened, t: t}
}

// Must fails the test on an error.
func (w *Worker) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Say sends a message.
func (w *Worker) Say(mode core.SendMode, text string, files ...core.File) {
	w.t.Helper()
	w.Must(w.Send(w.t.Context(), core.Prompt{Text: text, Mode: mode, Files: files}))
}

// Await returns the next event of one type. A request, or the end of a turn, on the way fails the test.
func Await[E core.Event](w *Worker) (wanted E) {
	w.t.Helper()
	for late := time.After(room.Patience); ; {
		select {
		case event := <-w.Events():
			w.Seen = append(w.Seen, event)
			switch event := event.(type) {
			case E:
				return event
			case core.Asked, core.TurnEnded, core.Exited, nil:
				w.t.Fatalf("got %T %+[1]v while waiting for %T, after:\n%s", event, wanted, w.history())
			default:
			}
		case <-late:
			w.t.Fatalf("no %T came after:\n%s", wanted, w.history())
		}
	}
}

// Saw lists the events of one type so far.
func Saw[E core.Event](w *Worker) (events []E) {
	for _, event := range w.Seen {
		if event, ok := event.(E); ok {
			events = append(events, event)
		}
	}
	return events
}

func (w *Worker) history() (text string) {
	for _, event := range w.Seen[max(0, len(w.Seen)-12):] {
		text += fmt.Sprintf("%T %+[1]v\n", event)
	}
	return text
}
