package process_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/process"
	"ompbot/core"
)

func shell(t *testing.T, script string) process.Spec {
	dir := t.TempDir()
	return process.Spec{Owner: process.OwnerOf(dir), Dir: dir, Argv: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func alive(pid string) bool {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return len(command) > 0
}

// family starts a program with children that are hard to catch, and returns their pids.
func family(t *testing.T, then string) (process.Spec, *process.Child, []string) {
	t.Helper()
	spec := shell(t, `read go; s='trap "" TERM HUP; echo $$; while :; do sleep 600; done'
		sh -c "$s" & nohup sh -c "$s" & (setsid sh -c "$s" &); (env -i setsid /bin/sh -c "$s" &); `+then)
	child, err := process.Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { child.Stop(0); child.Wait() })
	fmt.Fprintln(child)
	var pids []string
	for lines := bufio.NewScanner(child); len(pids) < 4 && lines.Scan(); {
		pids = append(pids, lines.Text())
	}
	if len(pids) != 4 || slices.ContainsFunc(pids, func(pid string) bool { return !alive(pid) }) {
		t.Fatalf("the children did not start: %q", pids)
	}
	return spec, child, pids
}

func TestNothingOutlivesTheChild(t *testing.T) {
	for _, c := range []struct {
		then  string
		grace time.Duration
		want  core.Exit
	}{
		{"read end; exit 3", time.Minute, core.Exit{Code: 3}},
		{"sleep 600", 0, core.Exit{Code: 137, Signal: "SIGKILL"}},
	} {
		_, child, pids := family(t, c.then)
		child.Stop(c.grace)
		if slices.ContainsFunc(pids, alive) {
			t.Errorf("%s: one of %v is alive", c.then, pids)
		}
		if _, err := io.ReadAll(child); err != nil {
			t.Error(err)
		}
		if exit := child.Wait(); exit != c.want {
			t.Errorf("%s: exit %+v", c.then, exit)
		}
	}
}

func TestOnlyOwnProcessesAreEnded(t *testing.T) {
	ours, _, ourPids := family(t, "read end")
	_, _, theirPids := family(t, "read end")
	sibling := shell(t, "true")
	sibling.Owner = ours.Owner
	if _, err := process.Run(t.Context(), sibling); err != nil {
		t.Fatal(err)
	}
	dead := func(pid string) bool { return !alive(pid) }
	if slices.ContainsFunc(ourPids, dead) {
		t.Fatal("a sibling's end killed our processes")
	}
	if n := process.Sweep(ours.Owner); n == 0 || slices.ContainsFunc(ourPids, alive) || slices.ContainsFunc(theirPids, dead) {
		t.Errorf("swept %d; ours %v, theirs %v", n, ourPids, theirPids)
	}
}

func TestRun(t *testing.T) {
	output, err := process.Run(t.Context(), shell(t, "sleep 600 & seq 100000; echo oops >&2; exit 2"))
	if failed, ok := errors.AsType[*process.ExitError](err); !ok || failed.Exit.Code != 2 {
		t.Errorf("error %v", err)
	}
	if len(output) != 16<<10 || !strings.HasSuffix(output, "100000\noops\n") {
		t.Errorf("%d bytes ending %q", len(output), core.Tail(output, 30))
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := process.Run(ctx, shell(t, "sleep 600")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error %v", err)
	}
	if _, err := process.Output(t.Context(), shell(t, "yes"), 100); err == nil || !strings.Contains(err.Error(), "more than 100 bytes") {
		t.Errorf("error %v", err)
	}
	if _, err := process.Run(t.Context(), process.Spec{Argv: []string{"sh"}}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("with no PATH: %v", err)
	}
}

func TestEnvironmentIsAnAllowList(t *testing.T) {
	allowed := []string{"PATH=/bin", "HOME=/h", "LC_ALL=C", "https_proxy=p", "GOFLAGS=-p=1", "OPENAI_API_KEY=k", "MINE=1"}
	withheld := []string{
		"SLACK_BOT_TOKEN=x", "DISCORD_TOKEN=x", "GITHUB_TOKEN=x", "GH_TOKEN=x", "SSH_AUTH_SOCK=x", "AWS_SECRET_ACCESS_KEY=x",
		"GOOGLE_APPLICATION_CREDENTIALS=x", "STRIPE_API_KEY=x", "MINE_TOO=x", "BUN_OPTIONS=x", "OMPBOT_PROCESS=1",
	}
	environ := slices.Concat(withheld, allowed)
	if got := process.Environment(environ, []string{"MINE"}); !slices.Equal(got, allowed) {
		t.Errorf("got %v", got)
	}
	if got := process.ProviderKeys(environ); !slices.Equal(got, []string{"OPENAI_API_KEY=k"}) {
		t.Errorf("got %v", got)
	}
}
