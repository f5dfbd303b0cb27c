package omp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"ompbot/adapters/scripted"
	"ompbot/core"
)

func bashWith(command, key string, value any) scripted.Call {
	call := scripted.Bash(command)
	call.Args[key] = value
	return call
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := start(t, r.Engine, core.Launch{Mode: core.AskAlways})

	p.run("a command is shown whole, and runs only when approved", func(t *testing.T) {
		command := "echo " + strings.Repeat("é😀", 1500) + " >/dev/null; touch $NAME"
		prompt := r.calling(bashWith(command, "env", scripted.Args{"NAME": "made"}))
		call, ended := p.decide(prompt, false)
		equal(t, call, core.Call{Tool: "bash", Intent: "Running a command", Shell: command, Arguments: []core.Argument{
			{Name: "command", Value: command, Syntax: "sh"}, {Name: "env", Value: "{\n  \"NAME\": \"made\"\n}", Syntax: "json"},
		}})
		contains(t, ended.Text, "denied")
		equal(t, p.has("made"), false)
		p.decide(prompt, true)
		equal(t, p.has("made"), true)
		refused(t, p.Answer(t.Context(), all[core.Asked](p)[0].Request, true), core.Rejected)
	})

	p.run("two open requests are answered apart", func(t *testing.T) {
		p.send(core.Steer, r.calling(scripted.Bash("touch a"), scripted.Bash("touch ab")))
		for _, asked := range []core.Asked{next[core.Asked](p), next[core.Asked](p)} {
			p.must(p.Answer(t.Context(), asked.Request, asked.Call.Arguments[0].Value == "touch ab"))
		}
		next[core.TurnEnded](p)
		equal(t, []bool{p.has("a"), p.has("ab")}, []bool{false, true})
	})

	p.run("calls that look alike are shown together", func(t *testing.T) {
		same := ": " + strings.Repeat("x", 2500)
		p.send(core.Steer, r.calling(scripted.Bash(same+"; touch one"), scripted.Bash(same+"; touch two")))
		for p.inTurn || len(p.seen) == 0 {
			if asked, ok := p.read().(core.Asked); ok {
				contains(t, fmt.Sprint(asked.Call), "touch one", "touch two")
				p.must(p.Answer(t.Context(), asked.Request, true))
			}
		}
		equal(t, p.has("one") && p.has("two"), true)
	})

	p.run("a call that fails unasked does not stand in for the next", func(t *testing.T) {
		broken := scripted.Call{Name: "write", Args: scripted.Args{"i": "x", "path": "note.md"}}
		call, _ := p.decide(r.calling(broken, scripted.Write("note.md", "real\n")), true)
		equal(t, call.Arguments, []core.Argument{{Name: "path", Value: "note.md"}, {Name: "content", Value: "real\n", Syntax: "md"}})
	})

	p.run("eval and task say what they will do", func(t *testing.T) {
		call, _ := p.decide(r.calling(scripted.Call{Name: "eval", Args: scripted.Args{"language": "js", "code": "1+1"}}), false)
		equal(t, call.Arguments, []core.Argument{{Name: "code", Value: "1+1", Syntax: "js"}, {Name: "language", Value: "js"}})
		call, _ = p.decide(r.calling(scripted.Task("Kid", "tidy up")), false)
		equal(t, call.Delegates, true)
		contains(t, fmt.Sprint(call.Arguments), "{task 1 tidy up }", "{task 1 name Kid }", "{context Part of")
	})

	p.run("stop and redirect work while a request is open", func(t *testing.T) {
		p.send(core.Steer, r.calling(scripted.Bash("touch stopped")))
		asked := next[core.Asked](p)
		p.must(p.Cancel(t.Context()))
		equal(t, next[core.Withdrawn](p).Request, asked.Request)
		equal(t, next[core.TurnEnded](p).Outcome, core.Aborted)
		refused(t, p.Answer(t.Context(), asked.Request, true), core.Rejected)

		p.send(core.Steer, r.calling(scripted.Bash("touch stopped")))
		asked = next[core.Asked](p)
		p.send(core.Redirect, "never mind")
		equal(t, next[core.Withdrawn](p).Request, asked.Request)
		equal(t, next[core.TurnEnded](p), completed("heard: never mind"))
		equal(t, p.has("stopped"), false)
	})

	const source = "package sum\n\nfunc Sum(a, b int) int {  \n\tif a == 0 {\n\t\treturn b\n\t}\n\treturn a - b\n}\n"
	for i, edit := range []struct {
		ops    string
		isDiff bool
	}{
		{"PUT 7.=7:\n+\treturn a + b", true},
		{"CUT 4.=6\nPUT <1:\n+// Package sum adds.", true},
		{"PUT >$:\n+\n+var Zero = 0\nPUT >4:\n+\t\tprintln(b)", true},
		{"PUT 4.=6:\n+\tif b == 0 {\n+\t\treturn a\n+\t}\nPUT >6:\n+\ta++", true},
		{"PUT 7.=7:\n+\treturn a + b\n+}", false},
		{"PUT >5:\n+\ta++", false},
		{"PUT 4*:\n+\ta++", false},
		{"PUT 7.=7:\n+\treturn 0\nMV moved.go", false},
		{"REM", false},
	} {
		p.run("an edit shows the change that it makes, or else itself", func(t *testing.T) {
			name := fmt.Sprintf("sum%d.go", i)
			writeFiles(t, p.dir, map[string]string{name: source})
			header := "[" + name + "#" + contentTag(source) + "]"
			contains(t, p.turn(r.calling(scripted.Read(name))).Text, header)
			patch := header + "\n" + edit.ops + "\n"
			call, _ := p.decide(r.calling(scripted.Edit(patch)), true)
			want := core.Argument{Name: "input", Value: patch, Syntax: "diff"}
			if edit.isDiff {
				after, err := os.ReadFile(filepath.Join(p.dir, name))
				p.must(err)
				want = core.Argument{Name: "diff", Value: udiff.Unified(name, name, source, string(after)), Syntax: "diff"}
			}
			equal(t, call.Arguments, []core.Argument{want})
		})
	}

	p.run("closing with a request open runs nothing", func(t *testing.T) {
		p.send(core.Steer, r.calling(scripted.Bash("touch closed")))
		next[core.Asked](p)
		equal(t, p.end(), core.Exited{})
		equal(t, p.has("closed"), false)
	})
}

func TestDiffsAreMadeOnlyWhenSafeAndCertain(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	const text = "one\ntwo\ntwo\n"
	writeFiles(t, dir, map[string]string{"a.txt": text})
	writeFiles(t, outside, map[string]string{"secret": text})
	if err := os.Symlink(filepath.Join(outside, "secret"), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	diff := func(args string) string {
		var parsed arguments
		decode([]byte(args), &parsed)
		return editDiff(parsed, dir)
	}
	patch := func(path, tag, more string) string {
		return fmt.Sprintf(`{"input":"[%s#%s]\nPUT 1.=1:\n+1"%s}`, path, tag, more)
	}
	tag := contentTag(text)
	contains(t, diff(patch("a.txt", tag, "")), "-one\n+1\n")
	contains(t, diff(`{"path":"a.txt","old_string":"one","new_string":"1"}`), "-one\n+1\n")
	contains(t, diff(`{"path":"a.txt","old_string":"two","new_string":"2","replace_all":true}`), "+2\n+2\n")
	for _, args := range []string{
		patch("a.txt", "0000", ""), patch("a.txt", tag, `,"more":1`), patch("link", tag, ""), patch(outside+"/secret", tag, ""),
		`{"path":"a.txt","old_string":"two","new_string":"2"}`, `{"path":"a.txt","old_string":"One","new_string":"1"}`,
	} {
		if got := diff(args); got != "" {
			t.Errorf("%s gave\n%s", args, got)
		}
	}
}

func FuzzApplyHunks(f *testing.F) {
	f.Add("a\n\tb\nc\n", "PUT 2.=2:\n+\tx\nCUT 3.=3\nPUT <1:\n+y\nPUT >$:\n+z")
	f.Fuzz(func(t *testing.T, old, section string) {
		changed, ok := applyHunks(old, section)
		for row := range strings.SplitSeq(section, "\n") {
			if added, isBody := strings.CutPrefix(row, "+"); ok && isBody {
				contains(t, changed, added+"\n")
			}
		}
	})
}
