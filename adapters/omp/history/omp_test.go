package history

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"ompbot/adapters/process"
	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/e2e/omphome"
)

// TestRealOMP reads what omp itself writes, while it runs as a worker and as a person's own.
func TestRealOMP(t *testing.T) {
	long := "" // omp takes text that repeats for a model in a loop
	for i := 0; len(long) < 2*window; i++ {
		long += fmt.Sprintf("%x ", sha256.Sum256(fmt.Append(nil, i)))
	}
	home := omphome.New(t, func(_ context.Context, r scripted.Request) scripted.Reply {
		if r.Prompt() == "explain it" {
			return scripted.Say(long)
		}
		return scripted.Use(scripted.Write("file", long))
	})
	dir := realPath(t.TempDir())
	list := func() core.Stored {
		t.Helper()
		sessions, err := List(t.Context(), home.AgentDir, home.Dir, dir)
		if len(sessions) != 1 || err != nil {
			t.Fatalf("got %+v, %v", sessions, err)
		}
		return sessions[0]
	}
	run := func(prompt, until string, argv ...string) *process.Child {
		t.Helper()
		omp, err := process.Start(process.Spec{Dir: dir, Env: home.Env, Argv: append(argv, "--mode", "rpc", "--approval-mode", "always-ask")})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { omp.Stop(0); omp.Wait() })
		defer time.AfterFunc(3*time.Minute, func() { omp.Stop(0) }).Stop()
		fmt.Fprintf(omp, `{"type":"prompt","message":%q}`+"\n", prompt)
		for frames := bufio.NewReader(omp); ; {
			if frame, err := frames.ReadString('\n'); err != nil {
				omp.Wait()
				t.Fatalf("omp ended: %v\n%s", err, omp.Stderr())
			} else if strings.Contains(frame, until) {
				return omp
			}
		}
	}

	worker := run("explain it", `"type":"agent_end"`, "omp")
	if got := list(); got.ActiveElsewhere {
		t.Errorf("our own worker counts: %+v", got)
	}
	worker.Stop(time.Minute)
	first := list()
	if first.Title != "explain it" || first.Dir != dir || first.Interrupted || !strings.Contains(first.File, string(first.ID)) {
		t.Errorf("after a whole turn: %+v", first)
	}

	person := run("write it down", `"method":"select"`, "env", "-u", workerVariable, "omp", "--resume", first.File)
	t.Setenv("HOME", home.Dir)
	// omp may ask before it has stored the call.
	var content []byte
	for poll, deadline := time.Tick(10*time.Millisecond), time.Now().Add(time.Minute); !bytes.Contains(content, []byte(`"toolCall"`)) || !bytes.HasSuffix(content, []byte("\n")); <-poll {
		var err error
		if content, err = os.ReadFile(first.File); err != nil || time.Now().After(deadline) {
			t.Fatalf("omp did not store its call: %v", err)
		}
	}
	private := write(t, t.TempDir()+"/other.jsonl", strings.ReplaceAll(string(content), string(first.ID), "another-id"))
	got, err := Inspect(t.Context(), []string{first.File, private})
	if len(got) != 2 || err != nil || !got[0].ActiveElsewhere || got[1].ActiveElsewhere || !list().ActiveElsewhere {
		t.Errorf("while a person has the first open: %+v, %v", got, err)
	}
	for _, c := range foreignClients(home.Dir) { // Stop closes its input first, on which omp may end the turn
		_ = syscall.Kill(c.PID, syscall.SIGKILL)
	}
	person.Stop(0)
	if got := list(); !got.Interrupted || got.ActiveElsewhere {
		t.Errorf("after a kill during an approval: %+v", got)
	}
}
