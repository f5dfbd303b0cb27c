package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ompbot/adapters/scripted"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

// TestNamedAgents has one slot, so each call also shows that the last one gave its slot back.
func TestNamedAgents(t *testing.T) {
	t.Parallel()
	bot := rig.Start(t, rig.Options{
		Slack: &slacksim.Options{}, Discord: &discordsim.Options{}, Limits: "workers: 1", App: "isolate: false",
		Config: `disabled_agents: [Momus]
agents:
  explore: {models: [absent, small]}
  hephaestus: {models: [sim/small, "tiny:free"]}
  auditor: {purpose: Finds security faults, prompt: Audit it.}`,
	})
	slack, discord := bot.Channel(t, "slack"), bot.Channel(t, "discord")
	refusesAgents(slack)
	refusesAgents(discord)
	explored := exploresAndFallsBack(t, slack)
	continuesAnAgent(t, explored)
	looked := looksAtFiles(t, slack)
	looked.Close() // only a start in its own conversation waits for it to leave
	looksAtFiles(t, discord)
	built := queuesInTheBackground(t, discord)

	bot.Stop(syscall.SIGTERM)
	bot.Run()
	for range 2 {
		built.Ask("Built it.", "output", "id", built.SessionID)
	}
	if whole := explored.Ask("It is in README.md.", "output", "id", explored.SessionID); whole.Has("Let me look") || !whole.Has(scripted.Big) {
		t.Errorf("want the last message alone, with its model:\n%s", whole.Text)
	}
	slack.Ask("was not found", "output", "id", built.SessionID)
	takesFilesInAReply(t, looked)
	takesFilesInAStart(t, discord)
}

func askAgent(c rig.Channel, name string, options ...string) rig.Session {
	c.T.Helper()
	word := rig.Word()
	c.Do("agent", append(options, "subagent_type", name, "prompt", "Look into "+word)...)
	return c.Session(word)
}

// answersWith ends an agent's turn.
func answersWith(s rig.Session, call *rig.Call, text string) room.Message {
	s.T.Helper()
	call.Say(text)
	s.CardShows("Done")
	s.Ask("answered with", "output", "id", s.SessionID)
	return s.Posted(text)
}

func refusesAgents(c rig.Channel) {
	if help := c.Ask("multimodal-looker", "help", "topic", "agents"); !help.Has("auditor", "Finds security faults") || help.Has("momus") {
		c.T.Errorf("help should list the added agent and not the disabled one:\n%s", help.Text)
	}
	// Each call is also wrong in the ways that are checked later.
	for name, want := range map[string]string{
		"Researcher": `Invalid agent type "Researcher". Only explore, librarian, oracle, hephaestus, metis, momus, multimodal-looker, auditor are allowed.`,
		"MOMUS":      `Agent "momus" is disabled via disabled_agents configuration. Remove it from disabled_agents in your config.yaml to use it.`,
		"oracle":     "session_id is not supported in background mode. Use run_in_background=false to continue an existing session.",
	} {
		c.Ask(want, "agent", "subagent_type", name, "background", "true", "session_id", "omp_00000000", "prompt", "never")
	}
	c.Ask("was not found", "agent", "subagent_type", "oracle", "session_id", "omp_00000000", "prompt", "never")
	huge := room.File{Name: "huge.png", MediaType: "image/png", Data: make([]byte, 10<<20+1)}
	archive := room.File{Name: "notes.txt", MediaType: "text/plain", Data: []byte("PK\x03\x04\x00\x00")}
	c.Private(func() { c.Room.Mention(c.T, c.As, c.ID, "", "agent multimodal-looker what is it?", huge) }, "huge.png is too large", "10 MB")
	c.Private(func() { c.Room.Mention(c.T, c.As, c.ID, "", "read this", archive) }, "notes.txt is not text")
	c.Ask("no sessions", "list")
}

func onlyReads(t *testing.T, call *rig.Call) {
	t.Helper()
	want := []string{"glob", "grep", "read"}
	if got := slices.Sorted(slices.Values(call.Tools)); !slices.Equal(got, want) {
		t.Errorf("its tools are %v, want %v", got, want)
	}
}

func exploresAndFallsBack(t *testing.T, c rig.Channel) rig.Session {
	s := askAgent(c, "EXPLORE")
	call := s.Next()
	if onlyReads(t, call); call.Model != "small" || !strings.Contains(call.System, "You are a scout") {
		t.Errorf("it began on %s, or without its prompt", call.Model)
	}
	call.Reply(scripted.Reply{Text: "Let me look.", Calls: []scripted.Call{
		scripted.Write("made", "x"), scripted.Bash("touch made"), scripted.Task("Helper", "touch made"), scripted.Read(s.Bot.Home.ModelURL + "/page"), scripted.Read("README.md"),
	}})
	call = s.Next()
	if results := strings.Join(call.Results(), "\n"); strings.Count(results, "not found") != 3 || !strings.Contains(results, "disabled") || !strings.Contains(results, "# App") {
		t.Errorf("want three unknown tools, no web, and the file; got:\n%s", results)
	}
	call.Reply(scripted.Reply{Status: http.StatusNotFound})
	if call = s.Next(); call.Model != "big" || len(call.Results()) != 5 || len(call.Prompts()) != 1 {
		t.Errorf("after the 404, %s got %d prompts and %d results", call.Model, len(call.Prompts()), len(call.Results()))
	}
	if answer := answersWith(s, call, "It is in README.md."); !answer.Has(s.SessionID, "explore", scripted.Big) {
		t.Errorf("the answer should name its session, agent and model:\n%s", answer.Text)
	}
	if exists(s.Bot.Repo, "made") || len(s.Posts("Approval needed")) > 0 {
		t.Error("a read-only agent wrote, or asked to")
	}
	return s
}

func continuesAnAgent(t *testing.T, first rig.Session) {
	first.Ask("is not a session of oracle", "agent", "subagent_type", "oracle", "session_id", first.SessionID, "prompt", "never")
	word := rig.Word()
	first.Do("agent", "subagent_type", "explore", "session_id", first.SessionID, "description", "More on "+word, "prompt", "and the tests?")
	s, call := first.Session(word), first.Next()
	heard(t, call, "It is in README.md.", "and the tests?")
	if onlyReads(t, call); !strings.Contains(call.System, "You are a scout") {
		t.Error("it lost its prompt")
	}
	if call.Reply(scripted.Reply{Status: http.StatusNotFound}); call.Model != "small" {
		t.Errorf("it continued on %s, not at the head of its chain", call.Model)
	}
	answersWith(s, first.Next(), "There are none.")
}

// pdfWith is a one-page PDF.
func pdfWith(text string) room.File {
	page := "BT /F1 12 Tf 72 720 Td (" + text + ") Tj ET"
	pdf, index := bytes.NewBufferString("%PDF-1.4\n"), "xref\n0 6\n0000000000 65535 f \n"
	for i, object := range []string{
		"<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>",
		"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
		fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(page), page), "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
	} {
		index += fmt.Sprintf("%010d 00000 n \n", pdf.Len())
		fmt.Fprintf(pdf, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(pdf, "%strailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", index, pdf.Len())
	return room.File{Name: "Q3 report (final)", MediaType: "application/octet-stream", Data: pdf.Bytes()}
}

// opensAttachment has the agent read the file that came with its last message, beside one image.
func opensAttachment(t *testing.T, s rig.Session, want string) *rig.Call {
	t.Helper()
	call := s.Next()
	path := regexp.MustCompile(`(?m)^- (/.*)$`).FindStringSubmatch(call.Prompt())
	if path == nil {
		t.Fatalf("the prompt names no file:\n%s", call.Prompt())
	}
	if call.Messages[len(call.Messages)-1].Images != 1 {
		t.Errorf("the image did not reach the model: %+v", call.Messages)
	}
	call.Use(scripted.Read(path[1]))
	call = s.Next()
	heard(t, call, want)
	return call
}

func looksAtFiles(t *testing.T, c rig.Channel) rig.Session {
	word := rig.Word()
	c.Room.Mention(t, c.As, c.ID, "", "Agent Multimodal-Looker: what do these say about "+word+"?", chart(t), pdfWith("Revenue rose by 12 percent"))
	s := c.Session(word)
	call := opensAttachment(t, s, "Revenue rose by 12 percent")
	if onlyReads(t, call); call.Model != "big" || !strings.Contains(call.System, "screenshots") {
		t.Errorf("it ran on %s, or without its prompt", call.Model)
	}
	answersWith(s, call, "It rose.")
	return s
}

func queuesInTheBackground(t *testing.T, c rig.Channel) rig.Session {
	builder := askAgent(c, "hephaestus", "background", "true")
	librarian := askAgent(c, "librarian", "background", "true")
	c.Room.Screen().Await(t, "the task's id", func(m room.Message) bool { return m.Has("Task ID: " + librarian.SessionID) })
	librarian.CardShows("Queued")
	c.Ask("is still queued", "output", "id", librarian.SessionID)
	c.Ask("slots are in use", "agent", "subagent_type", "oracle", "prompt", "never")

	builder.Next().Use(scripted.Bash("echo once >> built"))
	builder.Click(builder.Asks("echo once"), "Approve")
	for _, model := range []string{"small", "vendor/tiny:free"} {
		call := builder.Next()
		if call.Reply(scripted.Reply{Status: http.StatusUnauthorized}); call.Model != model {
			t.Errorf("it asked %s, want %s", call.Model, model)
		}
	}
	answersWith(builder, builder.Next(), "Built it.")
	if built, _ := os.ReadFile(filepath.Join(c.Bot.Repo, "built")); string(built) != "once\n" {
		t.Errorf("the command left %q", built)
	}

	call := librarian.Next()
	if got := slices.Sorted(slices.Values(call.Tools)); !slices.Equal(got, []string{"read", "web_search"}) {
		t.Errorf("the agent with the web has the tools %v", got)
	}
	docs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, "Public page ", len(r.URL.Path))
	}))
	defer docs.Close()
	call.Use(scripted.Read(docs.URL+"/a"), scripted.Read(docs.URL+"/bc"))
	if call = librarian.Next(); strings.Count(strings.Join(call.Results(), ""), "Public page") != 2 {
		t.Errorf("of two pages, it read: %q", call.Results())
	}
	for _, path := range []string{"README.md", filepath.Join(c.Bot.Repo, "README.md"), "/proc/self/environ", "file:///proc/self/environ", "~/.omp/agent/models.yml"} {
		call.Use(scripted.Read(docs.URL+"/a"), scripted.Read(path))
		if call = librarian.Next(); !strings.Contains(lastResult(call), "denied") {
			t.Errorf("the agent with the web read %s: %.300q", path, lastResult(call))
		}
	}
	answersWith(librarian, call, "The docs say so.")
	return builder
}

func takesFilesInAReply(t *testing.T, first rig.Session) {
	first.Reply("here is the log", chart(t), room.File{Name: "build.log", MediaType: "text/plain", Data: []byte("error: café is down\n")})
	s := first.Session(first.Word, first)
	call := opensAttachment(t, s, "café is down")
	heard(t, call, "It rose.")
	answersWith(s, call, "I see it.")
	s.Close()
}

func takesFilesInAStart(t *testing.T, c rig.Channel) {
	word := rig.Word()
	c.Bot.Discord.Run(t, discordsim.Invocation{
		User: c.As, Channel: c.ID, File: new(chart(t)), Command: room.Command{Action: "start", Options: map[string]string{"prompt": "Fix " + word}},
	})
	if call := c.Session(word).Next(); call.Messages[len(call.Messages)-1].Images != 1 {
		t.Errorf("the image did not reach the model: %+v", call.Messages)
	}
}
