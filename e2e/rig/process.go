package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"ompbot/e2e/room"
)

// Binary is the built program, and StandIn a program that plays omp with no model. Main sets them.
var Binary, StandIn string

// Main builds the program, with the race detector if the tests have it, and runs the tests.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "ompbot-build-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	Binary, StandIn = filepath.Join(dir, "ompbot"), filepath.Join(dir, "standin", "standin")
	for _, args := range [][]string{{Binary, fmt.Sprint("-race=", race), "ompbot/cmd/ompbot"}, {StandIn, "ompbot/e2e/standin"}} {
		build := exec.Command("go", append([]string{"build", "-o"}, args...)...)
		if !race || args[0] == StandIn {
			build.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if out, err := build.CombinedOutput(); err != nil {
			fmt.Printf("build %v: %v\n%s", args, err, out)
			return 1
		}
	}
	return m.Run()
}

// Process is one run of the program.
type Process struct {
	cmd *exec.Cmd
	// exited closes when it has ended.
	exited chan struct{}

	mu      sync.Mutex
	output  bytes.Buffer
	changed chan struct{}
}

// Launch starts the program. If it is still running when the test ends, it is stopped.
func Launch(t testing.TB, dir string, env []string, args ...string) *Process {
	t.Helper()
	return launch(t, Binary, dir, env, args...)
}

func launch(t testing.TB, program, dir string, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(program, args...), exited: make(chan struct{}), changed: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, env, p, p
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() {
		p.Signal(os.Interrupt)
		p.Wait(t)
		if bytes.Contains([]byte(p.Output()), []byte("DATA RACE")) {
			t.Error("the race detector found a race")
		}
		if t.Failed() {
			t.Logf("%s %v printed:\n%s", filepath.Base(program), args, p.Output())
		}
	})
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.changed = make(chan struct{})
	return p.output.Write(data)
}

// Output is all that it has printed, on both streams.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// PID is its process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Await waits until the output matches a regular expression, and returns the submatches.
func (p *Process) Await(t testing.TB, pattern string) []string {
	t.Helper()
	for deadline, over := time.After(room.Patience), false; ; {
		p.mu.Lock()
		changed := p.changed
		p.mu.Unlock()
		if match := regexp.MustCompile(pattern).FindStringSubmatch(p.Output()); match != nil {
			return match
		}
		if over {
			t.Fatalf("ompbot never printed %q", pattern)
		}
		select {
		case <-changed:
		case <-p.exited:
			over = true
		case <-deadline:
			over = true
		}
	}
}

// Signal does nothing once it has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns its exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(room.Patience):
		p.Signal(os.Kill)
		<-p.exited
		t.Error("ompbot did not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}
