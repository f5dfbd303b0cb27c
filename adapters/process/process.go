// Package process starts programs for workers, and makes sure that nothing they
// start outlives them. Every such program is started by Start.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ompbot/core"
)

// drainTime ends a read after the exit, in case a process that we may not kill holds the pipe.
const drainTime = time.Second

// Spec says what to run.
type Spec struct {
	Owner Owner
	Dir   string
	// Argv[0] is looked up in the PATH of Env.
	Argv []string
	// Env is the whole environment; see Environment.
	Env []string
	// Fence, if set, confines the program and all that it starts.
	Fence *Fence
	// Tame says that nothing it starts leaves its process group, which spares a search of all processes at its end.
	Tame bool
}

// Child is a running program. Read it to the end, and then call Wait.
type Child struct {
	stdin, stdout *os.File
	process       *os.Process
	stderr        tail
	exited        chan struct{}
	exit          core.Exit
	helpers       sync.WaitGroup
}

// Start runs a program in a session of its own. A missing program gives exec.ErrNotFound.
func Start(spec Spec) (*Child, error) { return start(spec, false) }

func start(spec Spec, combined bool) (*Child, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("no program to run")
	}
	path, err := LookPath(spec.Argv[0], spec.Env)
	if err != nil {
		return nil, err
	}
	// Closing a nil file does no harm, so the failures can be checked together.
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)

	mark := newMark(spec.Owner)
	cmd := &exec.Cmd{
		Path: path, Args: spec.Argv, Dir: spec.Dir, Env: append(slices.Clip(spec.Env), mark.variable()),
		Stdin: childIn, Stdout: childOut, Stderr: childErr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if combined {
		cmd.Stderr = childOut
	}
	if err = cmp.Or(inErr, outErr, errErr); err == nil {
		widen(childOut)
		if spec.Fence != nil {
			err = spec.Fence.start(cmd)
		} else {
			err = cmd.Start()
		}
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, fmt.Errorf("start %s: %w", spec.Argv[0], err)
	}
	brand(cmd.Process.Pid, mark)

	c := &Child{stdin: stdin, stdout: stdout, process: cmd.Process, exited: make(chan struct{})}
	c.helpers.Go(func() {
		defer stderr.Close()
		_, _ = io.CopyBuffer(&c.stderr, struct{ io.Reader }{stderr}, make([]byte, 4<<10))
	})
	c.helpers.Go(func() {
		_ = cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if !spec.Tame {
			sweep(mark.is)
		}
		stdin.Close()
		c.exit = exitOf(cmd.ProcessState)
		_ = stdout.SetReadDeadline(time.Now().Add(drainTime))
		_ = stderr.SetReadDeadline(time.Now().Add(drainTime))
		close(c.exited)
	})
	return c, nil
}

// Read reads standard output.
func (c *Child) Read(p []byte) (int, error) {
	select {
	case <-c.exited:
		_ = c.stdout.SetReadDeadline(time.Now().Add(drainTime))
	default:
	}
	n, err := c.stdout.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// Write writes to standard input. It blocks while the pipe is full, until Stop or the exit.
func (c *Child) Write(p []byte) (int, error) { return c.stdin.Write(p) }

// Stop closes standard input, kills the program if it is still there after grace,
// and returns once it and all that it started have gone.
func (c *Child) Stop(grace time.Duration) {
	c.stdin.Close()
	select {
	case <-c.exited:
	case <-time.After(grace):
		_ = c.process.Kill()
		<-c.exited
	}
}

// Wait returns once the program and all that it started have gone, and discards unread output.
func (c *Child) Wait() core.Exit {
	c.helpers.Wait()
	c.stdout.Close()
	return c.exit
}

// Stderr returns the end of standard error. Call it after Wait.
func (c *Child) Stderr() string { return c.stderr.String() }

// LookPath finds a program in the PATH of env, passing over relative entries.
func LookPath(name string, env []string) (string, error) {
	dirs := slices.DeleteFunc(filepath.SplitList(Getenv(env, "PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func exitOf(state *os.ProcessState) core.Exit {
	if state == nil {
		return core.Exit{Code: -1}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return core.Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return core.Exit{Code: state.ExitCode()}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
