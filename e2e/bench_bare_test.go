//go:build bench

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"ompbot/adapters/scripted"
	"ompbot/e2e/rig"
)

// bare is omp with the bot's flags, a fresh home, and no bot.
type bare struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	frames chan frame
}

type frame struct {
	Type, ID, Method string
	at               time.Time
}

func startBare(t *testing.T, bot *rig.Bot) *bare {
	home := t.TempDir()
	if err := scripted.WriteHome(home, bot.Home.ModelURL); err != nil {
		t.Fatal(err)
	}
	b := &bare{frames: make(chan frame, 1000), cmd: exec.Command("omp", "--mode", "rpc", "--cwd", bot.Repo, "--approval-mode", "always-ask",
		"--no-extensions", "--no-lsp", "--tools", "read,grep,glob,bash,edit,write,todo,task,eval", "--session-dir", filepath.Join(home, "sessions"))}
	b.cmd.Dir, b.cmd.Env = t.TempDir(), append(slices.Clone(bot.Env), "HOME="+home)
	b.stdin, _ = b.cmd.StdinPipe()
	stdout, _ := b.cmd.StdoutPipe()
	if err := b.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(b.frames)
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			f := frame{at: time.Now()}
			if !bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"message_`)) && json.Unmarshal(lines.Bytes(), &f) == nil {
				b.frames <- f
			}
		}
	}()
	return b
}

func (b *bare) prompt(text string) { fmt.Fprintf(b.stdin, `{"type":"prompt","message":%q}`+"\n", text) }

func (b *bare) approve(id string) {
	fmt.Fprintf(b.stdin, `{"type":"extension_ui_response","id":%q,"value":"Approve"}`+"\n", id)
}

// await returns the next frame of a type, or with a method.
func (b *bare) await(kind string) (f frame) {
	for f = range b.frames {
		if f.Type == kind || f.Method == kind {
			break
		}
	}
	return f
}

func (b *bare) stop() {
	_ = b.stdin.Close()
	b.await("the end")
	_ = b.cmd.Wait()
}
