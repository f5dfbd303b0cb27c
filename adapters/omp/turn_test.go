package omp

import (
	"bytes"
	"context"
	"fmt"
	picture "image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/core"
)

func TestTurns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := start(t, r.Engine, core.Launch{Mode: core.AskNever, Settings: core.Settings{Model: scripted.Big, Thinking: "low"}})
	equal(t, p.opened.Settings, core.Settings{Model: scripted.Big, Thinking: "low"})

	p.run("a cancel right after the first prompt ends the turn", func(t *testing.T) {
		held, _ := r.holding("never", "")
		p.send(core.Steer, held)
		p.must(p.Cancel(t.Context()))
		equal(t, next[core.TurnEnded](p).Outcome, core.Aborted)
	})

	p.run("an answer streams, and is counted", func(t *testing.T) {
		held, release := r.holding("Hello", ", world")
		p.send(core.Steer, held)
		if len(p.Events()) == 0 {
			t.Fatal("Send returned before TurnStarted")
		}
		equal(t, next[core.Writing](p).Text, "Hello")
		release()
		spoke := next[core.Spoke](p)
		equal(t, fmt.Sprintf("%s %d %d %.5f %.3f", spoke.Text, spoke.Usage.Input, spoke.Usage.Output, spoke.Usage.Cost, spoke.ContextPercent),
			"Hello, world 1000 50 0.00375 0.525")
		equal(t, next[core.TurnEnded](p), completed("Hello, world"))
	})

	for _, mode := range []core.SendMode{core.FollowUp, core.Steer} {
		p.run("both answers arrive once with a "+string(mode), func(t *testing.T) {
			held, release := r.holding("first", " answer")
			p.send(core.Steer, held)
			next[core.Writing](p)
			p.send(mode, "and then")
			release()
			contains(t, next[core.TurnEnded](p).Text, "heard: ", "and then")
			equal(t, all[core.Answered](p), []core.Answered{{Text: "first answer"}})
		})
	}

	p.run("a redirect is the same turn", func(t *testing.T) {
		held, _ := r.holding("wrong way", "")
		p.send(core.Steer, held)
		next[core.Writing](p)
		p.send(core.Redirect, "this way")
		equal(t, next[core.TurnEnded](p), completed("heard: this way"))
		equal(t, all[core.Answered](p), nil)
	})

	p.run("a redirect replaces what is queued", func(t *testing.T) {
		held, _ := r.holding("wrong way", "")
		p.send(core.Steer, held)
		next[core.Writing](p)
		p.send(core.Steer, "a little left")
		p.send(core.FollowUp, "then right")
		p.send(core.Redirect, "turn back")
		equal(t, next[core.TurnEnded](p), completed("heard: turn back"))
	})

	p.run("every mode starts a turn when idle", func(t *testing.T) {
		for _, mode := range []core.SendMode{core.FollowUp, core.Redirect} {
			p.send(mode, string(mode))
			equal(t, next[core.TurnEnded](p), completed("heard: "+string(mode)))
		}
	})

	p.run("a cancel drops what is queued", func(t *testing.T) {
		held, _ := r.holding("busy", "")
		p.send(core.Steer, held)
		next[core.Writing](p)
		p.send(core.Steer, r.calling(scripted.Bash("touch steered")))
		p.send(core.FollowUp, r.calling(scripted.Bash("touch followed")))
		p.must(p.Cancel(t.Context()))
		equal(t, next[core.TurnEnded](p).Outcome, core.Aborted)
		equal(t, p.turn("afresh"), completed("heard: afresh"))
		equal(t, p.has("steered") || p.has("followed"), false)
		contains(t, strings.Join(r.lastRequest().Prompts(), " "), "this way")
	})

	p.run("a provider's error ends the turn, without local paths", func(t *testing.T) {
		ended := p.turn(r.plan(func(context.Context, scripted.Request) scripted.Reply {
			return scripted.Reply{Status: 400, Text: "no such parameter"}
		}))
		equal(t, ended.Outcome, core.Errored)
		contains(t, ended.Error, "400", "no such parameter")
		lacks(t, ended.Error, r.home.Dir, "raw-http")
	})

	p.run("text is never a command or a file", func(t *testing.T) {
		writeFiles(t, p.dir, map[string]string{"private.txt": "PRIVATE-CONTENT"})
		for _, mode := range []core.SendMode{core.Steer, core.Redirect} {
			for _, text := range []string{"/model", "@private.txt `@private.txt` (@\"private.txt\")\u00a0@" + p.dir + "/private.txt"} {
				p.send(mode, text)
				contains(t, strings.ReplaceAll(next[core.TurnEnded](p).Text, "\u200b", ""), "heard: ", text)
				lacks(t, fmt.Sprint(r.lastRequest()), "PRIVATE-CONTENT")
			}
		}
	})

	p.run("attachments reach the agent", func(t *testing.T) {
		var shot bytes.Buffer
		p.must(png.Encode(&shot, picture.NewGray(picture.Rect(0, 0, 64, 64))))
		p.must(p.Send(t.Context(), core.Prompt{Text: "look", Files: []core.File{
			{Name: "shot.png", MediaType: "image/png", Data: shot.Bytes()},
			{Name: "../../my notes.txt", MediaType: "text/plain", Data: []byte("NOTES")},
		}}))
		_, path, _ := strings.Cut(next[core.TurnEnded](p).Text, "\n- ")
		messages := r.lastRequest().Messages
		equal(t, messages[len(messages)-1].Images, 1)
		contains(t, path, filepath.Dir(p.opened.File)+"/attachments/", "/my_notes.txt")
		contains(t, p.turn(r.calling(scripted.Read(path))).Text, "NOTES")
	})

	p.run("to-dos and tools are reported", func(t *testing.T) {
		p.turn(r.calling(
			scripted.Call{Name: "todo", Args: scripted.Args{"i": "plan", "op": "init", "list": []scripted.Args{{"phase": "Fix", "items": []string{"look"}}}}},
			scripted.Call{Name: "todo", Args: scripted.Args{"i": "tick", "op": "done", "task": "look"}},
			scripted.Bash("exit 3"),
		))
		equal(t, all[core.Planned](p), []core.Planned{
			{Todos: []core.Todo{{Phase: "Fix", Content: "look", Status: "in_progress"}}},
			{Todos: []core.Todo{{Phase: "Fix", Content: "look", Status: "completed"}}},
		})
		started := all[core.ToolStarted](p)[2]
		equal(t, started.Name+" "+started.Summary, "bash exit 3")
		equal(t, all[core.ToolEnded](p)[2], core.ToolEnded{ID: started.ID, Failed: true})
	})

	p.run("a subagent is followed, and can be read afterwards", func(t *testing.T) {
		work := r.plan(func(_ context.Context, request scripted.Request) scripted.Reply {
			if len(request.Results()) == 0 {
				return scripted.Reply{Text: "child at work", Calls: []scripted.Call{scripted.Bash("echo from-child")}}
			}
			return scripted.Use(scripted.Yield("child result"))
		})
		contains(t, p.turn(r.calling(scripted.Task("Kid", work))).Text, "child result")
		updates := all[core.Delegated](p)
		kid := updates[len(updates)-1].Subagent
		equal(t, fmt.Sprint(kid.ID, " ", kid.Agent, " ", kid.Status, " ", kid.Model, " ", kid.ToolCalls, " ", kid.Usage.Tokens, " ", kid.LastText),
			"Kid task completed sim/big 2 2100 child result")
		equal(t, kid.ParentToolCallID, all[core.ToolStarted](p)[0].ID)
		equal(t, kid.RecentTools[1].Name, "bash")
		equal(t, kid.Usage.Cost > 0 && kid.StartedAt > 0 && kid.EndedAt >= kid.StartedAt && kid.Description != "", true)
		for _, spoke := range all[core.Spoke](p) {
			equal(t, spoke.Usage.TotalTokens, 1050)
		}

		transcript, err := p.Transcript(t.Context(), "Kid", 3)
		p.must(err)
		equal(t, len(transcript.Messages), 3)
		equal(t, transcript.Messages[0], core.TranscriptMessage{Role: "assistant", Text: "child at work"})
		contains(t, transcript.Messages[1].ToolName+" "+transcript.Messages[1].Text, "bash from-child")
		equal(t, transcript.FromByte == 0 && transcript.NextByte > 0 && !transcript.Reset, true)
		_, err = p.Transcript(t.Context(), "Nobody", 3)
		refused(t, err, core.Rejected, "Nobody")
	})

	p.run("a cancel stops a subagent", func(t *testing.T) {
		working, hungUp := make(chan struct{}), make(chan struct{})
		p.send(core.Steer, r.calling(scripted.Task("Slow", r.plan(func(ctx context.Context, request scripted.Request) scripted.Reply {
			if request.IsSubagent() {
				close(working)
				<-ctx.Done()
				close(hungUp)
			}
			return scripted.Say("label")
		}))))
		<-working
		p.must(p.Cancel(t.Context()))
		equal(t, next[core.TurnEnded](p).Outcome, core.Aborted)
		<-hungUp
	})

	p.run("settings change in the middle of a turn", func(t *testing.T) {
		held, release := r.holding("on big", "")
		p.send(core.Steer, held)
		next[core.Writing](p)
		_, err := p.Configure(t.Context(), core.Settings{Model: "sim/bg"})
		refused(t, err, core.Rejected, "sim/bg")
		_, err = p.Configure(t.Context(), core.Settings{Thinking: "lots"})
		refused(t, err, core.Rejected, "lots")
		settings, err := p.Configure(t.Context(), core.Settings{Thinking: "max"})
		p.must(err)
		equal(t, settings, core.Settings{Model: scripted.Big, Thinking: "xhigh"})
		settings, err = p.Configure(t.Context(), core.Settings{Model: scripted.Free})
		p.must(err)
		equal(t, settings.Model, scripted.Free)
		p.send(core.FollowUp, "which")
		release()
		next[core.TurnEnded](p)
		equal(t, r.lastRequest().Model, "vendor/tiny:free")
		equal(t, all[core.Tuned](p), nil)
	})

	p.run("an answer too long for one line arrives whole", func(t *testing.T) {
		var long strings.Builder
		for n := uint64(1); long.Len() < 1200<<10; n++ {
			fmt.Fprintf(&long, "%x é ", n*0x9e3779b97f4a7c15)
		}
		long.WriteString("end")
		ended := p.turn(r.plan(func(context.Context, scripted.Request) scripted.Reply { return scripted.Say(long.String()) }))
		text := ended.Text
		for _, answered := range all[core.Answered](p) { // omp may compact after it, and so go on
			text += answered.Text
		}
		equal(t, ended.Outcome, core.Completed)
		equal(t, text == long.String(), true)
	})

	equal(t, p.end(), core.Exited{})
	refused(t, p.Send(t.Context(), core.Prompt{Text: "late"}), core.NotRunning)
	stored, err := r.Inspect(t.Context(), []string{p.opened.File})
	p.must(err)
	equal(t, stored[0].ID, p.opened.ID)
	info, err := os.Stat(filepath.Dir(p.opened.File))
	p.must(err)
	equal(t, info.Mode().Perm(), 0o700)
}
