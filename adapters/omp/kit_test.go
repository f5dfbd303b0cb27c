package omp

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/e2e/omphome"
)

// stuck only keeps a broken test from hanging.
const stuck = 2 * time.Minute

// rig is an engine on real omp, whose model does what the test has planned for each prompt.
type rig struct {
	*Engine
	home *omphome.Home
	data string

	mu       sync.Mutex
	plans    map[string]scripted.Script
	requests []scripted.Request
}

func newRig(t *testing.T, environ ...string) *rig {
	t.Helper()
	r := &rig{plans: map[string]scripted.Script{}, data: t.TempDir()}
	r.home = omphome.New(t, r.reply)
	r.Engine = New(Options{Environ: append(r.home.Env, environ...), ExtraEnv: []string{"NAMED_EXTRA"}, DataDir: r.data})
	r.patience = stuck
	t.Cleanup(r.Close)
	return r
}

func (r *rig) reply(ctx context.Context, request scripted.Request) scripted.Reply {
	r.mu.Lock()
	r.requests = append(r.requests, request)
	var script scripted.Script
	for word, plan := range r.plans {
		if strings.Contains(request.Prompt(), word) {
			script = plan
		}
	}
	r.mu.Unlock()
	if script == nil {
		return scripted.Say("heard: " + request.Prompt())
	}
	return script(ctx, request)
}

// plan returns a prompt that makes the model follow the script.
func (r *rig) plan(script scripted.Script) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	word := fmt.Sprintf("plan-%d-go", len(r.plans))
	r.plans[word] = script
	return word
}

// calling returns a prompt that makes the model call the tools, and then answer with their results.
func (r *rig) calling(calls ...scripted.Call) string {
	return r.plan(func(_ context.Context, request scripted.Request) scripted.Reply {
		if results := request.Results(); len(results) > 0 {
			return scripted.Say(strings.Join(results, "\n"))
		}
		return scripted.Use(calls...)
	})
}

// holding returns a prompt whose answer begins, and ends only on release.
func (r *rig) holding(start, end string) (prompt string, release func()) {
	released := make(chan struct{})
	return r.plan(func(ctx context.Context, _ scripted.Request) scripted.Reply {
		return scripted.Reply{Text: start, Stream: func(yield func(string) bool) {
			select {
			case <-released:
				yield(end)
			case <-ctx.Done():
			}
		}}
	}), func() { close(released) }
}

func (r *rig) lastRequest() scripted.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[len(r.requests)-1]
}

// probe drives one worker, and checks the order of its events as it reads them.
type probe struct {
	core.Worker
	t      *testing.T
	opened core.Opened
	dir    string
	seen   []core.Event
	inTurn bool
}

func start(t *testing.T, engine *Engine, launch core.Launch) *probe {
	t.Helper()
	if launch.ID == "" {
		launch.ID = core.NewID[core.SessionID](core.SessionPrefix)
	}
	if launch.Dir == "" {
		launch.Dir = t.TempDir()
	}
	worker, opened, err := engine.Start(t.Context(), launch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		worker.Close()
		for range worker.Events() {
		}
	})
	return &probe{Worker: worker, t: t, opened: opened, dir: launch.Dir}
}

// run is a subtest on the same worker.
func (p *probe) run(name string, test func(t *testing.T)) {
	parent := p.t
	defer func() { p.t = parent }()
	if !parent.Run(name, func(t *testing.T) { p.t, p.seen = t, nil; test(t) }) {
		parent.FailNow() // the worker is in an unknown state
	}
}

func (p *probe) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *probe) send(mode core.SendMode, text string) {
	p.t.Helper()
	p.must(p.Send(p.t.Context(), core.Prompt{Text: text, Mode: mode}))
}

func (p *probe) read() core.Event {
	p.t.Helper()
	select {
	case event, ok := <-p.Events():
		if !ok {
			p.t.Fatalf("events closed after %.200v", p.seen)
		}
		p.seen = append(p.seen, event)
		switch event.(type) {
		case core.TurnStarted, core.TurnEnded:
			if _, starts := event.(core.TurnStarted); starts == p.inTurn {
				p.t.Fatalf("turns do not pair up: %.200v", p.seen)
			}
			p.inTurn = !p.inTurn
		default:
		}
		return event
	case <-time.After(stuck):
		p.t.Fatalf("no event after %.200v", p.seen)
		return nil
	}
}

// next reads up to an event of this type. It may not pass a request or the end of a turn.
func next[E core.Event](p *probe) E {
	p.t.Helper()
	for {
		event := p.read()
		if wanted, ok := event.(E); ok {
			return wanted
		}
		switch event.(type) {
		case core.Asked, core.TurnEnded:
			p.t.Fatalf("got %#v while waiting for %T; before it: %.200v", event, *new(E), p.seen)
		default:
		}
	}
}

func all[E core.Event](p *probe) (events []E) {
	for _, event := range p.seen {
		if wanted, ok := event.(E); ok {
			events = append(events, wanted)
		}
	}
	return events
}

// turn runs a turn that asks nothing.
func (p *probe) turn(text string) core.TurnEnded {
	p.t.Helper()
	p.send(core.Steer, text)
	return next[core.TurnEnded](p)
}

// decide runs a turn that asks once.
func (p *probe) decide(text string, approve bool) (core.Call, core.TurnEnded) {
	p.t.Helper()
	p.send(core.Steer, text)
	asked := next[core.Asked](p)
	p.must(p.Answer(p.t.Context(), asked.Request, approve))
	return asked.Call, next[core.TurnEnded](p)
}

func (p *probe) end() core.Exited {
	p.t.Helper()
	p.Close()
	return next[core.Exited](p)
}

func (p *probe) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.dir, name))
	return err == nil
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		t.Fatalf("no %q in %q", parts[i], core.Head(text, 3000))
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(text, part) }); i >= 0 {
		t.Fatalf("%q is in %q", parts[i], core.Head(text, 3000))
	}
}

func refused(t *testing.T, err error, code core.Code, parts ...string) {
	t.Helper()
	if core.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want %s", err, core.CodeOf(err), code)
	}
	contains(t, err.Error(), parts...)
}

func completed(text string) core.TurnEnded {
	return core.TurnEnded{Outcome: core.Completed, Text: text}
}
