package omp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// shellOmp is an engine whose omp is a shell script.
func shellOmp(t *testing.T, script string) *Engine {
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"omp": "#!/bin/sh\n" + script})
	return New(Options{Environ: []string{"PATH=" + dir, "HOME=" + dir}, DataDir: t.TempDir()})
}

func TestMissingOmpSaysHowToInstallIt(t *testing.T) {
	e := New(Options{Environ: []string{"PATH=" + t.TempDir()}, DataDir: t.TempDir()})
	_, _, startErr := e.Start(t.Context(), core.Launch{})
	_, modelsErr := e.Models(t.Context())
	_, printErr := e.Fingerprint("/")
	_, historyErr := e.History(t.Context(), "/")
	_, inspectErr := e.Inspect(t.Context(), nil)
	for _, err := range []error{startErr, modelsErr, printErr, historyErr, inspectErr, e.Warm(t.Context())} {
		refused(t, err, core.Unavailable, "omp is not installed", "npm install -g @oh-my-pi/pi-coding-agent@18.2.3 bun@1.4.4")
	}
}

func TestStartFailuresNameTheirCause(t *testing.T) {
	const config = `[ "$1" = config ] && echo '{"tools.approvalMode":{"value":"x"},"tools.approval":{"value":{}},"bash.patterns":{"value":[]},"disabledProviders":{"value":[]}}' && exit` + "\n"
	for script, want := range map[string]string{
		`echo '{}'`: "approval rules could not be read",
		`echo "env: 'bun': No such file" >&2; exit 127`:       "needs `bun`",
		config + `echo "No models available" >&2; exit 1`:     "no model to use",
		config + `echo "Error: unknown flag: -x" >&2; exit 2`: "omp could not start: unknown flag: -x",
		config + `kill -9 $$`:                                 "killed by SIGKILL",
	} {
		e := shellOmp(t, script)
		_, _, err := e.Start(t.Context(), core.Launch{ID: "omp_x", Dir: t.TempDir()})
		refused(t, err, core.Unavailable, want)
		equal(t, names(t, e.launches), nil)
	}
	_, _, err := shellOmp(t, config).Start(t.Context(), core.Launch{ID: "omp_x", Dir: t.TempDir(), Mode: "always_ask"})
	refused(t, err, core.Invalid, "always_ask")
	equal(t, settings{mode: "misspelt"}.approvalMode(core.Inherit), core.AskAlways)
}

func TestFingerprintFollowsInstructionsAndSettings(t *testing.T) {
	e, parent := shellOmp(t, ""), t.TempDir()
	dir := filepath.Join(parent, "repo")
	changes := func(in, name string) bool {
		before, _ := e.Fingerprint(dir)
		writeFiles(t, in, map[string]string{name: "x"})
		after, _ := e.Fingerprint(dir)
		return before != after
	}
	equal(t, []bool{
		changes(dir, "main.go"), changes(dir, "AGENTS.md"), changes(parent, "AGENTS.md"),
		changes(dir, ".agents/skills/a/SKILL.md"), changes(e.operator.AgentDir, "config.yml"),
	}, []bool{false, true, true, true, true})
}

func TestSweepRemovesOnlyWhatIsLeftOver(t *testing.T) {
	e := shellOmp(t, "")
	writeFiles(t, e.launches, map[string]string{"1/overlay.yml": ""})
	writeFiles(t, e.sessions, map[string]string{"omp_used/s.jsonl": ""})
	if err := errors.Join(os.Mkdir(e.sessions+"/omp_empty", 0o700), os.Mkdir(e.sessions+"/other", 0o700), e.Sweep()); err != nil {
		t.Fatal(err)
	}
	equal(t, names(t, filepath.Dir(e.sessions)), []string{"sessions"})
	equal(t, names(t, e.sessions), []string{"omp_used", "other"})
}

func TestRouterPricesAreUnknown(t *testing.T) {
	models, _ := parseCatalog([]byte(`{"models":[
		{"provider":"openrouter","id":"a/b","cost":{"input":-1000000,"output":-1000000},"contextWindow":null},
		{"provider":"openrouter","id":"openrouter/auto","cost":{"input":0,"output":0}},
		{"provider":"openrouter","id":"a/c"},
		{"provider":"openrouter","id":"a/b:free","cost":{"input":0,"output":0}}]}`))
	var prices []*core.Price
	for _, model := range models {
		prices = append(prices, model.Price)
	}
	equal(t, prices, []*core.Price{nil, nil, nil, {}})
}

func TestCatalogLoadsOnceAndRefreshesBehindTheScenes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, loads := shellOmp(t, ""), 0
		defer e.Close()
		e.catalog = harness.NewCache(func(context.Context) ([]core.Model, error) {
			loads++
			time.Sleep(time.Second)
			return []core.Model{{ContextWindow: loads}}, nil
		})
		edition := func() int {
			models, _ := e.Models(t.Context())
			return models[0].ContextWindow
		}
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { edition() })
		}
		callers.Wait()
		time.Sleep(catalogLife + time.Second)
		equal(t, []int{edition(), edition()}, []int{1, 1})
		e.background.Wait()
		equal(t, edition(), 2)
		writeFiles(t, e.operator.AgentDir, map[string]string{"models.yml": "changed"})
		equal(t, edition(), 3)
	})
}

func TestUpdatesAreSkippedWithoutBeingKept(t *testing.T) {
	update := `{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":"ab","partial":"` + strings.Repeat("x", 200<<10) + "\"}}\n"
	in, draft := strings.NewReader(strings.Repeat(update, 100)), newDraft()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := newReader(in, draft).next()
	runtime.ReadMemStats(&after)
	equal(t, errors.Is(err, io.EOF), true)
	equal(t, draft.take(), strings.Repeat("ab", 100))
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("skipping 20 MB allocated %d bytes", used)
	}
}

// FuzzReader checks that no output breaks the conversation, unpairs its turns, or hides the line after it.
func FuzzReader(f *testing.F) {
	f.Add([]byte(strings.Join(append(chunked("c", answer("hi"), 30), runStart, runEnd), "\n")))
	f.Add([]byte(runStart + "\n" + approval("d", "Allow tool: task") + "\n" + toolStart("t", "task", `{"tasks":[{"task":1},null]}`)))
	f.Add([]byte(`{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":"\ud83d`))
	f.Add([]byte(`{"type":"subagent_progress","payload":{"progress":{"id":"Kid","recentTools":[{}]}}}`))
	f.Add([]byte(`{"type":"response","command":"prompt","success":false,"error":{"message":"x"}}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, output []byte) {
		c := newConversation(nil, dir, stuck)
		last := new(frame)
		for in := newReader(iotest.HalfReader(bytes.NewReader(fmt.Appendf(nil, "%s\n%s\n", output, `{"type":"turn_start","id":"last"}`))), c.draft); ; {
			next, err := in.next()
			if errors.Is(err, errHugeFrame) {
				return
			}
			if err != nil {
				break
			}
			last = next
			c.handle(next)
		}
		equal(t, last.ID, "last")
		open := false
		for _, event := range c.backlog {
			_, starts := event.(core.TurnStarted)
			if _, ends := event.(core.TurnEnded); starts || ends {
				equal(t, starts, !open)
				open = starts
			}
		}
	})
}
