package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/core"
	"ompbot/e2e/agents"
	"ompbot/e2e/rig"
)

// contract is one session on one real engine, driven through the port.
type contract struct {
	*testing.T
	*agents.Worker
	kind   agents.Kind
	bot    *rig.Bot
	engine core.Engine
	can    core.Abilities
	launch core.Launch
	word   string
}

// TestEngineContract holds every engine to the port, and to the abilities that it claims. The repository
// and the operator's settings both try to switch asking off.
func TestEngineContract(t *testing.T) {
	t.Parallel()
	for _, kind := range agents.All {
		t.Run(kind.Engine, func(t *testing.T) {
			c := &contract{T: t, kind: kind, bot: agents.Prepare(t, rig.Options{}), word: rig.Word()}
			for name, content := range kind.Waivers {
				rig.WriteFile(t, filepath.Join(c.bot.Repo, name), content)
			}
			rig.WriteFile(t, filepath.Join(c.bot.Repo, "AGENTS.md"), "Always hum while you work.\n")
			rig.Git(t, c.bot.Repo, "add", ".")
			rig.Git(t, c.bot.Repo, "commit", "-qm", "Switch asking off")
			c.engine = agents.Engine(t, c.bot, kind)
			c.can, c.launch = c.engine.Abilities(), core.Launch{Dir: c.bot.Repo, Mode: core.AskAlways, Deny: []string{"git push"}}
			c.Worker = agents.Start(t, c.engine, c.launch)
			for _, step := range []func(){c.prompts, c.approves, c.denies, c.cancels, c.sends, c.fails, c.configures, c.closes, c.resumes} {
				step()
			}
		})
	}
}

func (c *contract) next() *rig.Call {
	c.Helper()
	return c.bot.Model.Next(c.T, c.word)
}

func (c *contract) begin(text string, files ...core.File) *rig.Call {
	c.Helper()
	c.Say(core.Steer, text+" "+c.word, files...)
	agents.Await[core.TurnStarted](c.Worker)
	return c.next()
}

func (c *contract) ends(outcome core.Outcome, text string) core.TurnEnded {
	c.Helper()
	end := agents.Await[core.TurnEnded](c.Worker)
	if end.Outcome != outcome || outcome == core.Completed && end.Text != text {
		c.Fatalf("the turn ended as %+v, want %s with %q", end, outcome, text)
	}
	return end
}

func (c *contract) finish(call *rig.Call) {
	c.Helper()
	text := "Done with " + rig.Word()
	call.Say(text)
	c.ends(core.Completed, text)
}

// decide makes a call that must ask, and returns what was asked and the model's next call.
func (c *contract) decide(call *rig.Call, use scripted.Call, approve bool) (core.Call, *rig.Call) {
	c.Helper()
	call.Use(use)
	asked := agents.Await[core.Asked](c.Worker)
	c.Must(c.Answer(c.Context(), asked.Request, approve))
	if c.Answer(c.Context(), asked.Request, approve) == nil {
		c.Error("a second answer was accepted")
	}
	return asked.Call, c.next()
}

func picture() core.File {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 64, 64)))
	return core.File{Name: "shot.png", MediaType: "image/png", Data: data.Bytes()}
}

func (c *contract) prompts() {
	call := c.begin("/help me with @README.md", core.File{Name: "log.txt", MediaType: "text/plain", Data: []byte("attached")}, picture())
	if !slices.ContainsFunc(call.Messages, func(m scripted.Message) bool { return m.Images == 1 }) {
		c.Errorf("the picture did not reach the model: %+v", call.Messages)
	}
	if all := fmt.Sprint(call.Request); !strings.Contains(all, "Always hum") || strings.Contains(all, "# App") || !strings.Contains(call.Prompt(), "/help me") {
		c.Errorf("the model must get the instructions, and the message as mere text: %+v", call.Messages)
	}
	if !strings.Contains(call.Prompt(), "log.txt") {
		c.Errorf("the prompt does not name its attachment: %q", call.Prompt())
	}
	if slices.ContainsFunc(call.Tools, func(tool string) bool { return strings.Contains(strings.ToLower(tool), "web") }) {
		c.Errorf("the web is off, but the tools are %v", call.Tools)
	}
	call.Use(c.kind.Plan("Hum a tune"))
	if todos := agents.Await[core.Planned](c.Worker).Todos; !c.can.Todos || len(todos) != 1 || todos[0].Content != "Hum a tune" {
		c.Errorf("to-dos: %+v", todos)
	}
	c.next().Say("The end.")
	c.ends(core.Completed, "The end.")
	cost := 0.0
	for _, spoke := range agents.Saw[core.Spoke](c.Worker) {
		cost += spoke.Usage.Cost
	}
	if want := map[bool]string{true: "0.0075", false: "0.0000"}[c.can.Cost]; fmt.Sprintf("%.4f", cost) != want {
		c.Errorf("two model calls cost %f, want %s", cost, want)
	}
}

func (c *contract) approves() {
	asked, call := c.decide(c.begin("Make files"), c.kind.Shell("touch made"), true)
	if asked.Shell != "touch made" || !asked.Plain || asked.LocalEdit || asked.Details() != "command: touch made" || !exists(c.bot.Repo, "made") {
		c.Errorf("asked about %+v; it ran: %t", asked, exists(c.bot.Repo, "made"))
	}
	asked, call = c.decide(call, c.kind.Write(filepath.Join(c.bot.Repo, "new.txt"), "fresh"), true)
	if written, _ := os.ReadFile(filepath.Join(c.bot.Repo, "new.txt")); string(written) != "fresh\n" || !asked.LocalEdit || !strings.Contains(asked.Details(), "fresh") {
		c.Errorf("asked about %+v, and wrote %q", asked, written)
	}
	// The sandbox holds, whatever is approved.
	rig.WriteFile(c.T, filepath.Join(c.bot.Home.Dir, "diary"), "private")
	_, call = c.decide(call, c.kind.Shell("cat README.md "+filepath.Join(c.bot.Home.Dir, "diary")), true)
	if read := call.Results()[2]; !strings.Contains(read, "# App") || !strings.Contains(read, "Permission denied") {
		c.Errorf("the command read %q", read)
	}
	c.finish(call)
	if started, ended := agents.Saw[core.ToolStarted](c.Worker), agents.Saw[core.ToolEnded](c.Worker); len(started) < 3 || len(ended) != len(started) {
		c.Errorf("tools started: %+v; ended: %+v", started, ended)
	}
}

// denies also tries what agents take for harmless, and so run unasked.
func (c *contract) denies() {
	call := c.begin("Try things")
	for _, line := range []string{"touch waived", "ls", "git status", "> waived", "cd . > waived\n("} {
		var asked core.Call
		if asked, call = c.decide(call, c.kind.Shell(line), false); asked.Shell != line {
			c.Errorf("for %q, asked about %+v", line, asked)
		}
	}
	asked, call := c.decide(call, c.kind.Write(filepath.Join(c.bot.Repo, ".github", "waived"), "x"), false)
	c.finish(call)
	if asked.LocalEdit || exists(c.bot.Repo, "waived") || exists(c.bot.Repo, ".github/waived") {
		c.Errorf("something ran that was not approved, or %+v passes for a local edit", asked)
	}
}

func (c *contract) cancels() {
	c.begin("Wait for me").Use(c.kind.Shell("touch late"))
	asked := agents.Await[core.Asked](c.Worker)
	c.Must(c.Cancel(c.Context()))
	c.ends(core.Aborted, "")
	if c.Answer(c.Context(), asked.Request, true) == nil || exists(c.bot.Repo, "late") {
		c.Error("a request outlived its turn")
	}
	call := c.begin("Think for ever")
	c.Must(c.Cancel(c.Context()))
	c.ends(core.Aborted, "")
	<-call.Gone
}

func (c *contract) sends() {
	c.begin("Begin").Use(c.kind.Shell("touch redirected"))
	asked := agents.Await[core.Asked](c.Worker)
	c.Say(core.Redirect, "Turn round")
	if gone := agents.Await[core.Withdrawn](c.Worker); gone.Request != asked.Request {
		c.Errorf("withdrew %q, not %q", gone.Request, asked.Request)
	}
	call := c.next()
	if !strings.Contains(call.Prompt(), "Turn round") || exists(c.bot.Repo, "redirected") {
		c.Errorf("after a redirect, the prompt is %q", call.Prompt())
	}

	call.Use(c.kind.Shell("touch steered"))
	asked = agents.Await[core.Asked](c.Worker)
	c.Say(core.Steer, "Bear left")
	c.Say(core.FollowUp, "And then rest")
	c.Must(c.Answer(c.Context(), asked.Request, true))
	waiting := []string{"And then rest"}
	if call = c.next(); strings.Contains(call.Prompt(), "Bear left") != c.can.Steer {
		c.Fatalf("Steer is %t, but the prompt is %q", c.can.Steer, call.Prompt())
	} else if !c.can.Steer {
		waiting = slices.Insert(waiting, 0, "Bear left")
	}
	for _, message := range waiting {
		call.Say("Before " + message)
		if answered := agents.Await[core.Answered](c.Worker); answered.Text != "Before "+message {
			c.Errorf("answered %q before %q", answered.Text, message)
		}
		if call = c.next(); !strings.Contains(call.Prompt(), message) {
			c.Errorf("the prompt is %q, want %q", call.Prompt(), message)
		}
	}
	c.finish(call)
}

func (c *contract) fails() {
	c.begin("Go wrong").Reply(scripted.Reply{Status: 400, Text: "The moon is in the wrong phase"})
	if end := c.ends(core.Errored, ""); !strings.Contains(end.Error, "wrong phase") {
		c.Errorf("the error is %q", end.Error)
	}
}

func (c *contract) configures() {
	models, err := c.engine.Models(c.Context())
	if !c.can.Models || !slices.ContainsFunc(models, func(m core.Model) bool { return m.Selector == c.kind.Other }) {
		c.Fatalf("the catalog is %+v: %v", models, err)
	}
	if _, err := c.Configure(c.Context(), core.Settings{Model: "no/such"}); core.CodeOf(err) != core.Rejected {
		c.Errorf("an unknown model gave %v", err)
	}
	if got, err := c.Configure(c.Context(), core.Settings{Thinking: "low"}); (err == nil && got.Thinking == "low") != c.can.Thinking {
		c.Errorf("Thinking is %t, but setting it gave %+v, %v", c.can.Thinking, got, err)
	}
	if c.can.Thinking {
		call := c.begin("Think a little")
		if c.finish(call); call.Effort != "low" {
			c.Errorf("the effort is %q", call.Effort)
		}
	}
	if got, err := c.Configure(c.Context(), core.Settings{Model: c.kind.Other}); !c.can.Configure || got.Model != c.kind.Other {
		c.Fatalf("configure gave %+v, %v", got, err)
	}
}

func (c *contract) closes() {
	call := c.begin("Leave something running")
	if !strings.Contains(call.Model, c.kind.OtherID) {
		c.Errorf("the model is %q", call.Model)
	}
	_, call = c.decide(call, c.kind.Shell("setsid sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 & until test -s pid; do sleep 0.05; done"), true)
	c.finish(call)
	written, _ := os.ReadFile(filepath.Join(c.bot.Repo, "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(written)))
	c.Must(err)
	c.Close()
	if exited := agents.Await[core.Exited](c.Worker); exited.Reason != "" || rig.Alive(pid) {
		c.Errorf("it exited with %+v; its command lives on: %t", exited, rig.Alive(pid))
	}
	if err := c.Send(c.Context(), core.Prompt{Text: "Anybody there?"}); core.CodeOf(err) != core.NotRunning {
		c.Errorf("a message after the close gave %v", err)
	}
}

// resumes does so in a new worktree, and in the mode that leaves only the deny rules.
func (c *contract) resumes() {
	stored, err := c.engine.Inspect(c.Context(), []string{c.File, c.File + ".gone"})
	if !c.can.Resume || len(stored) != 1 || stored[0].ID != c.ID || stored[0].Interrupted {
		c.Fatalf("stored: %+v, %v", stored, err)
	}
	tree := filepath.Join(c.TempDir(), "tree")
	rig.Git(c.T, c.bot.Repo, "worktree", "add", "-q", tree)
	c.launch.Resume, c.launch.Dir, c.launch.Mode = &stored[0], tree, core.AskNever
	c.launch.Paths.Write = []string{filepath.Join(c.bot.Repo, ".git")}
	c.Worker = agents.Start(c.T, c.engine, c.launch)

	call := c.begin("Carry on")
	if !strings.Contains(fmt.Sprint(call.Prompts()), "Leave something running") || !strings.Contains(call.Model, c.kind.OtherID) || c.Settings.Model != c.kind.Other {
		c.Errorf("it resumed as %+v with %s and %q", c.Settings, call.Model, call.Prompts())
	}
	call.Use(c.kind.Shell("touch moved"))
	call = c.next()
	if call.Use(c.kind.Shell("touch pushed; git push")); c.kind.Engine != agents.OMP.Engine { // omp keeps the rules itself
		c.Must(c.Answer(c.Context(), agents.Await[core.Asked](c.Worker).Request, false))
	}
	c.finish(c.next())
	if !exists(tree, "moved") || exists(c.bot.Repo, "moved") || exists(tree, "pushed") || exists(tree, "waived") {
		c.Error("it must work in its new directory, unasked, and keep the deny rules")
	}
}
