package harness_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// puppet is a driver whose program is a shell script, and whose runs the test ends.
type puppet struct {
	harness.Driver
	prepare func(*harness.Place)
	worker  *harness.Worker
	output  chan string
	runs    chan harness.Message
	endings chan harness.Ending
	aborts  chan struct{}
}

func (p *puppet) Prepare(place *harness.Place) (args, env []string, err error) {
	if p.prepare != nil {
		p.prepare(place)
	}
	return nil, nil, nil
}

func (p *puppet) Connect(w *harness.Worker, child *process.Child) func() {
	p.worker = w
	return func() {
		output, _ := io.ReadAll(child)
		p.output <- string(output)
	}
}

func (*puppet) Open(context.Context) (harness.Session, error) { return harness.Session{ID: "one"}, nil }

func (p *puppet) Run(ctx context.Context, message harness.Message, accepted func()) harness.Ending {
	accepted()
	p.runs <- message
	select {
	case ending := <-p.endings:
		return ending
	case <-ctx.Done():
		return harness.Ending{Lost: true}
	}
}

func (*puppet) Steer(context.Context, harness.Message) (bool, error) { return false, nil }
func (p *puppet) Abort(context.Context)                              { p.aborts <- struct{}{} }

func start(t *testing.T, p *puppet, options harness.Options, launch core.Launch) (core.Worker, core.Opened) {
	t.Helper()
	p.output, p.runs, p.endings, p.aborts = make(chan string, 1), make(chan harness.Message, 1), make(chan harness.Ending), make(chan struct{}, 100)
	options.Name, options.Environ = "puppet", []string{"PATH=" + os.Getenv("PATH")}
	if options.DataDir == "" {
		options.DataDir = t.TempDir()
	}
	launch.ID, launch.Dir = core.NewID[core.SessionID](core.SessionPrefix), t.TempDir()
	w, opened, err := harness.NewProgram(harness.Agent{Title: "Puppet", Command: "cat"}, options, nil).Launch(t.Context(), launch, p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.Close()
		await[core.Exited](w)
	})
	return w, opened
}

func await[E core.Event](w core.Worker) (none E) {
	for event := range w.Events() {
		if wanted, ok := event.(E); ok {
			return wanted
		}
	}
	return none
}

func send(t *testing.T, w core.Worker, text string) {
	t.Helper()
	if err := w.Send(t.Context(), core.Prompt{Text: text}); err != nil {
		t.Fatal(err)
	}
}

func TestWhatEachModeWaives(t *testing.T) {
	calls := []core.Call{{Tool: "local", LocalEdit: true}, {Tool: "outside"}, {Tool: "run", Shell: "make"}, {Tool: "push", Shell: "make && git push"}}
	for mode, want := range map[core.ApprovalMode][]string{
		core.AskAlways: {"local", "outside", "run", "push"}, core.Inherit: {"local", "outside", "run", "push"},
		core.AskToRun: {"outside", "run", "push"}, core.AskNever: {"push"},
	} {
		p := &puppet{}
		w, _ := start(t, p, harness.Options{}, core.Launch{Mode: mode, Deny: []string{"git push"}})
		send(t, w, "go")
		verdicts := make(chan core.Verdict, len(calls))
		for _, call := range calls {
			p.worker.Ask(core.RequestID(call.Tool), call, func(_ context.Context, v core.Verdict) error { verdicts <- v; return nil })
		}
		var asked []string
		for !slices.Contains(asked, "push") {
			asked = append(asked, await[core.Asked](w).Call.Tool)
		}
		if !slices.Equal(asked, want) {
			t.Errorf("%s asked about %v, want %v", mode, asked, want)
			continue
		}
		for range len(calls) - len(want) {
			if verdict := <-verdicts; verdict != core.Approved {
				t.Errorf("%s waived a call with %q", mode, verdict)
			}
		}
	}
}

func TestTheQueueIsBoundedAndItsLossIsTold(t *testing.T) {
	p := &puppet{}
	w, _ := start(t, p, harness.Options{}, core.Launch{})
	for range 1 + 32 {
		send(t, w, "more")
	}
	if err := w.Send(t.Context(), core.Prompt{Text: "too much"}); core.CodeOf(err) != core.Rejected {
		t.Errorf("a full queue gave %v", err)
	}
	p.endings <- harness.Ending{Error: "out of credit"}
	if end := await[core.TurnEnded](w); end.Outcome != core.Errored || !strings.Contains(end.Error, "out of credit\nThe messages that were queued") {
		t.Errorf("the turn ended as %+v", end)
	}
}

func TestAMissedAbortIsRepeated(t *testing.T) {
	p := &puppet{}
	w, _ := start(t, p, harness.Options{}, core.Launch{})
	send(t, w, "go")
	send(t, w, "queued")
	cancelled := make(chan error)
	go func() { cancelled <- w.Cancel(t.Context()) }()
	<-p.aborts
	late := make(chan core.Verdict, 1)
	p.worker.Ask("late", core.Call{}, func(_ context.Context, v core.Verdict) error { late <- v; return nil })
	<-p.aborts
	p.endings <- harness.Ending{}
	if err, verdict, end := <-cancelled, <-late, await[core.TurnEnded](w); err != nil || verdict != core.Dropped || end.Outcome != core.Aborted {
		t.Errorf("cancel gave %v, the late request was %q, and the turn ended as %+v", err, verdict, end)
	}
}

func TestOnlyAPromptedSessionLeavesFiles(t *testing.T) {
	for _, prompted := range []bool{false, true} {
		dataDir := t.TempDir()
		if err := os.MkdirAll(filepath.Join(dataDir, "engines/puppet/omp_oldspare/state"), 0o700); err != nil {
			t.Fatal(err)
		}
		w, opened := start(t, &puppet{}, harness.Options{DataDir: dataDir}, core.Launch{})
		var want []string
		if prompted {
			send(t, w, "go")
			want = []string{filepath.Dir(opened.File)}
		}
		w.Close()
		await[core.Exited](w)
		sessions, _ := filepath.Glob(filepath.Join(dataDir, "engines/puppet/*"))
		if homes, _ := filepath.Glob(filepath.Join(dataDir, "launches/*")); !slices.Equal(sessions, want) || len(homes) > 0 {
			t.Errorf("prompted: %t; left: %v and %v", prompted, sessions, homes)
		}
	}
}

func TestOnlyALoginThatRefreshesCanBeWritten(t *testing.T) {
	own, dataDir := t.TempDir(), t.TempDir()
	logins := map[string]string{"key": `{"key": "plain-key-value"}`, "oauth": `{"refreshToken": "refresh-value", "accessToken": "access-value"}`}
	box, err := sandbox.New(sandbox.Options{Env: []string{"HOME=" + own, "PATH=" + os.Getenv("PATH")}, DataDir: dataDir})
	if err != nil {
		t.Fatal(err)
	}
	p := &puppet{prepare: func(place *harness.Place) {
		for name, content := range logins {
			_ = os.WriteFile(filepath.Join(own, name), []byte(content), 0o600)
			place.LendLogin(name, filepath.Join(own, name))
		}
	}}
	var masked []string
	start(t, p, harness.Options{
		DataDir: dataDir, Box: box, Command: "sh", Args: []string{"-c", "for f in key oauth; do test -n \"$(cat $f)\" && echo read $f; echo >> $f && echo wrote $f; done"},
		Learn: func(secrets ...core.Secret) { masked = append(masked, secrets[0].Reveal()) },
	}, core.Launch{})
	if slices.Sort(masked); <-p.output != "read key\nread oauth\nwrote oauth\n" || !slices.Equal(masked, []string{"access-value", "plain-key-value", "refresh-value"}) {
		t.Errorf("the logins were not lent as they should be; masked: %v", masked)
	}
}
