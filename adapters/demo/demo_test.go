package demo_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/demo"
	"ompbot/adapters/omp"
	"ompbot/adapters/process"
	"ompbot/core"
	"ompbot/e2e/room"
)

func start(t *testing.T, dir string) *demo.Demo {
	t.Helper()
	d, err := demo.Start(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func passes(d *demo.Demo) bool {
	test := exec.Command("sh", "test.sh")
	test.Dir = d.Repo
	return test.Run() == nil
}

// session is real omp in the demo's repository.
type session struct {
	t      *testing.T
	worker core.Worker
}

func open(t *testing.T, d *demo.Demo) session {
	engine := omp.New(omp.Options{Environ: d.Env, DataDir: t.TempDir()})
	t.Cleanup(engine.Close)
	worker, _, err := engine.Start(t.Context(), core.Launch{ID: "omp_demo0001", Dir: d.Repo, Mode: "always-ask"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		worker.Close()
		for range worker.Events() {
		}
	})
	return session{t, worker}
}

func (s session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// turn sends a prompt, meets each request for approval with the next move, and checks the answer.
func (s session) turn(prompt string, moves []string, want ...string) {
	s.t.Helper()
	ctx := s.t.Context()
	s.must(s.worker.Send(ctx, core.Prompt{Text: prompt}))
	for deadline := time.After(room.Patience); ; {
		var event core.Event
		select {
		case event = <-s.worker.Events():
		case <-deadline:
			s.t.Fatalf("%q never ended", prompt)
		}
		switch event := event.(type) {
		case core.Asked:
			if len(moves) == 0 || !strings.HasSuffix(moves[0], " "+event.Call.Tool) {
				s.t.Fatalf("%q asked for %+v, with %v to go", prompt, event.Call, moves)
			}
			switch move, _, _ := strings.Cut(moves[0], " "); move {
			case "stop":
				s.must(s.worker.Cancel(ctx))
			case "redirect":
				s.must(s.worker.Send(ctx, core.Prompt{Text: "start over", Mode: core.Redirect}))
			case "steer":
				s.must(s.worker.Send(ctx, core.Prompt{Text: "use Rust", Mode: core.Steer}))
				fallthrough
			default:
				s.must(s.worker.Answer(ctx, event.Request, move != "deny"))
			}
			moves = moves[1:]
		case core.TurnEnded:
			if len(moves) > 0 || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(event.Text, part) }) {
				s.t.Fatalf("%q ended with %v to go: %+v", prompt, moves, event)
			}
			return
		case core.Exited:
			s.t.Fatalf("omp exited: %+v", event)
		default:
		}
	}
}

func TestRealOmpFixesTheBug(t *testing.T) {
	d := start(t, t.TempDir())
	s := open(t, d)

	s.turn("hello", []string{"deny bash"}, "You denied", "Nothing has changed", "scripted demo model")
	s.turn("again", []string{"redirect bash", "steer bash", "deny edit"}, "Fix the leap year rule", "> use Rust")
	s.turn("again", []string{"approve bash", "stop edit"})
	if passes(d) {
		t.Fatal("the test passes before the fix")
	}
	s.turn(demo.Example, []string{"approve edit", "steer bash"}, "Fixed", "| Before | 3 | 1 |", "| After | 4 | 0 |", "> use Rust")
	if !passes(d) {
		t.Fatal("the test fails after the fix")
	}
	s.turn("write a poem", []string{"approve bash"}, "Nothing to fix", "scripted demo model")

	s.must(os.WriteFile(filepath.Join(d.Repo, "calendar.sh"), []byte("days_in_february() { echo 30; }\n"), 0o600))
	s.turn("again", []string{"approve bash"}, "did not go as scripted", "has 28 days, not 30")
}

func TestANewDemoHasTheBugAndNoNetwork(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(start(t, dir).Repo, "test.sh"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	d := start(t, dir)
	if passes(d) {
		t.Error("the bug is not back")
	}

	proxy, err := url.Parse(process.Getenv(d.Env, "HTTPS_PROXY"))
	if err != nil {
		t.Fatal(err)
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}
	response, err := client.Get(proxy.String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("the proxy answered %s", response.Status)
	}
}
