package omp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ompbot/core"
)

// TestMain lets the test binary stand in for omp, as a pipe to the test that started it.
func TestMain(m *testing.M) {
	address := os.Getenv("PUPPET")
	switch {
	case address == "":
		os.Exit(m.Run())
	case os.Args[1] == "config":
		fmt.Print(`{"tools.approvalMode":{"value":"yolo"},"tools.approval":{"value":{}},"bash.patterns":{"value":[]},"disabledProviders":{"value":[]}}`)
		syscall.Exit(0)
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		syscall.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, conn)
	fmt.Fprintf(os.Stderr, "12 | %s\n     ^\nerror: out of cheese in /srv/omp/cli.js\n  at main\n", strings.Repeat("var a=1;", 9000))
	syscall.Exit(7)
}

// puppet is a worker whose omp is played by the test. Hanging up makes that omp crash.
type puppet struct {
	*probe
	conn     net.Conn
	commands *json.Decoder
}

func newPuppet(t *testing.T) *puppet {
	t.Helper()
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	engine := New(Options{Command: os.Args[0], DataDir: t.TempDir(), ExtraEnv: []string{"PUPPET"},
		Environ: []string{"HOME=" + t.TempDir(), "PUPPET=" + listener.Addr().String()}})
	engine.patience = stuck

	p := new(puppet)
	greeted := make(chan struct{})
	go func() {
		defer close(greeted)
		if p.conn, err = listener.Accept(); err != nil {
			return
		}
		p.commands = json.NewDecoder(p.conn)
		for cmd := (command{}); cmd.Type != "get_state" && p.commands.Decode(&cmd) == nil; {
			p.ack(cmd, `{"sessionId":"s1","model":{"provider":"sim","id":"big"}}`)
		}
	}()
	p.probe = start(t, engine, core.Launch{})
	<-greeted
	t.Cleanup(func() { p.conn.Close() })
	return p
}

func (p *puppet) say(lines ...string) { fmt.Fprintln(p.conn, strings.Join(lines, "\n")) }

func (p *puppet) ack(cmd command, data string) {
	p.say(fmt.Sprintf(`{"id":%q,"type":"response","command":%q,"success":true,"data":%s}`, cmd.ID, cmd.Type, data))
}

func (p *puppet) expect(kind string) (cmd command) {
	p.t.Helper()
	p.must(p.conn.SetReadDeadline(time.Now().Add(stuck)))
	p.must(p.commands.Decode(&cmd))
	equal(p.t, cmd.Type, kind)
	return cmd
}

// during makes a call while the test plays omp's side of it.
func (p *puppet) during(call func() error, play func()) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	play()
	return <-done
}

func (p *puppet) prompt() (cmd command) {
	p.t.Helper()
	p.must(p.during(func() error { return p.Send(p.t.Context(), core.Prompt{Text: "hi"}) }, func() {
		cmd = p.expect("prompt")
		p.ack(cmd, "null")
	}))
	return cmd
}

// impatient shortens the waits that the conversation sets for itself.
func (p *puppet) impatient() {
	p.Worker.(*worker).jobs <- func(c *conversation) { c.patience = time.Millisecond }
}

const (
	runStart = `{"type":"agent_start"}`
	runEnd   = `{"type":"agent_end"}`
)

func answer(text string) string {
	return fmt.Sprintf(`{"type":"message_end","message":{"role":"assistant","stopReason":"stop","content":[{"type":"text","text":%q}]}}`, text)
}

func chunked(id, line string, size int) (lines []string) {
	parts := slices.Collect(slices.Chunk([]byte(line), size))
	for i, part := range parts {
		lines = append(lines, fmt.Sprintf(`{"type":"rpc_chunk","chunkId":%q,"index":%d,"count":%d,"byteLength":%d,"data":%q}`,
			id, i, len(parts), len(line), base64.StdEncoding.EncodeToString(part)))
	}
	return lines
}

func approval(id, title string) string {
	return fmt.Sprintf(`{"type":"extension_ui_request","id":%q,"method":"select","title":%q,"options":["Approve","Approve for session","Deny"]}`, id, title)
}

func toolStart(id, name, args string) string {
	return fmt.Sprintf(`{"type":"tool_execution_start","toolCallId":%q,"toolName":%q,"args":%s}`, id, name, args)
}

func TestGarbageAndNewerFramesArePassedOver(t *testing.T) {
	p := newPuppet(t)
	cmd := p.prompt()
	p.say("hello from an extension", "", "\xff\x00", `{"type":"agent_end"`, `[1]`, `{"type":7}`, runStart, `{"type":"queue_update"}`,
		`{"type":"message_end","message":{"role":"custom","content":"plain"}}`, `{"type":"message_end","message":"odd"}`,
		`{"type":"message_update","messageId":"m","assistantMessageEvent":{"type":"text_delta","delta":"So \"far\""}}`)
	equal(t, next[core.Writing](p.probe).Text, `So "far"`)
	p.say(chunked("torn", answer("torn"), 20)[:2]...)
	p.say(chunked("whole", answer("done é"), 7)...)
	p.say(`{"type":"agent_end","yielded":true}`, `{"type":"session_settled"}`,
		fmt.Sprintf(`{"type":"prompt_result","id":%q,"agentInvoked":true,"status":"completed"}`, cmd.ID))
	equal(t, next[core.TurnEnded](p.probe), completed("done é"))

	cmd = p.prompt()
	p.say(fmt.Sprintf(`{"type":"prompt_result","id":%q,"agentInvoked":true,"status":"error","error":{"message":"no quota"}}`, cmd.ID))
	equal(t, next[core.TurnEnded](p.probe), core.TurnEnded{Outcome: core.Errored, Error: "no quota"})
}

func TestRunsThatPauseRetryOrBeginUnasked(t *testing.T) {
	p := newPuppet(t)
	p.prompt()
	p.say(runStart, `{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"500 down"}}`,
		`{"type":"auto_retry_start","attempt":1,"maxAttempts":10,"delayMs":464.06,"errorMessage":"500 down"}`)
	equal(t, next[core.Working](p.probe).Activity, "Retrying (1 of 10): 500 down")
	p.say(runStart, answer("for now"), `{"type":"agent_end","isTerminal":false}`)
	equal(t, next[core.Answered](p.probe).Text, "for now")
	p.say(runStart, runEnd)
	equal(t, next[core.TurnEnded](p.probe), completed(""))

	p.say(runStart, answer(""), `{"type":"auto_retry_end","success":false,"finalError":"only empty answers"}`, runEnd)
	equal(t, next[core.TurnEnded](p.probe), core.TurnEnded{Outcome: core.Errored, Error: "only empty answers"})
}

func TestARunAfterACancelIsAborted(t *testing.T) {
	p := newPuppet(t)
	p.prompt()
	p.must(p.during(func() error { return p.Cancel(t.Context()) }, func() { p.ack(p.expect("abort"), "null") }))
	equal(t, next[core.TurnEnded](p.probe).Outcome, core.Aborted)
	p.say(runStart, approval("d1", "Allow tool: bash\nCommand: ls"))
	p.expect("abort")
	equal(t, p.expect("extension_ui_response").Cancelled, true)
	p.end()
	equal(t, len(all[core.TurnStarted](p.probe)), 1)
}

func TestATurnThatOmpGivesUpEnds(t *testing.T) {
	p := newPuppet(t)
	p.impatient()
	p.prompt()
	p.ack(p.expect("get_state"), `{"isStreaming":true}`)
	p.ack(p.expect("get_state"), `{"isStreaming":false}`)
	contains(t, next[core.TurnEnded](p.probe).Error, "did not start")

	p.say(runStart, answer("all there is"), `{"type":"agent_end","isTerminal":false}`)
	p.ack(p.expect("get_state"), `{"hasPendingAsyncWork":true}`)
	p.ack(p.expect("get_state"), `{}`)
	equal(t, next[core.TurnEnded](p.probe), completed(""))
}

func TestSilenceIsOutcomeUnknown(t *testing.T) {
	p := newPuppet(t)
	p.Worker.(*worker).patience = 200 * time.Millisecond
	var cmd command
	refused(t, p.during(func() error { return p.Send(t.Context(), core.Prompt{Text: "hi"}) }, func() { cmd = p.expect("prompt") }), core.OutcomeUnknown)
	p.ack(cmd, "null")
	next[core.TurnStarted](p.probe)
}

func TestConfigureSaysHowFarItGot(t *testing.T) {
	p := newPuppet(t)
	configure := func() error {
		_, err := p.Configure(t.Context(), core.Settings{Model: "sim/vendor/tiny", Thinking: "low"})
		return err
	}
	outcome := func(err error) string {
		partial, ok := errors.AsType[*core.PartialError](err)
		equal(t, ok, true)
		return fmt.Sprint(partial.Applied, " ", partial.FailedStep, " ", core.CodeOf(partial.Cause))
	}
	equal(t, outcome(p.during(configure, func() {
		set := p.expect("set_model")
		equal(t, set.Provider+" "+set.ModelID, "sim vendor/tiny")
		p.ack(set, "null")
		p.expect("set_thinking_level")
		p.say(`{"type":"response","command":"set_thinking_level","success":false,"error":"Unknown command"}`)
	})), "[model] thinking rejected")
	equal(t, outcome(p.during(configure, func() {
		p.ack(p.expect("set_model"), "null")
		p.ack(p.expect("set_thinking_level"), "null")
		p.expect("get_state")
		p.conn.Close()
	})), "[model thinking] snapshot not_running")
	equal(t, next[core.Exited](p.probe), core.Exited{Exit: core.Exit{Code: 7}, Reason: "omp ended unexpectedly (exit code 7): out of cheese in cli.js"})
}

func TestDialogs(t *testing.T) {
	p := newPuppet(t)
	p.prompt()
	p.say(runStart, `{"type":"extension_ui_request","id":"w","method":"setWidget"}`,
		`{"type":"extension_ui_request","id":"c","method":"confirm","title":"Allow tool: bash","message":"Sure?"}`)
	next[core.Declined](p.probe)
	equal(t, p.expect("extension_ui_response"), command{Type: "extension_ui_response", ID: "c", Cancelled: true})

	// A request does not outlive the call that it shows.
	p.say(approval("d1", "Allow tool: deploy"), toolStart("decoy", "deploy", `{"to":"staging"}`))
	first := next[core.Asked](p.probe)
	p.say(`{"type":"tool_execution_end","toolCallId":"decoy"}`, toolStart("real", "deploy", `{"to":"production"}`))
	equal(t, next[core.Withdrawn](p.probe).Request, first.Request)
	second := next[core.Asked](p.probe)
	equal(t, second.Call.Arguments, []core.Argument{{Name: "to", Value: "production"}})
	refused(t, p.Answer(t.Context(), first.Request, true), core.Rejected)
	p.must(p.Answer(t.Context(), second.Request, true))
	equal(t, p.expect("extension_ui_response"), command{Type: "extension_ui_response", ID: "d1", Value: "Approve"})

	p.say(toolStart("ls", "bash", `{"command":"ls"}`), approval("d2", "Allow tool: bash\nCommand: ls"), `{"type":"extension_ui_request","method":"cancel","targetId":"d2"}`)
	equal(t, next[core.Asked](p.probe).Request, next[core.Withdrawn](p.probe).Request)

	// A dialog that fits no call is denied.
	p.impatient()
	p.say(approval("d3", "Allow tool: bash\nCommand: rm x"))
	next[core.Declined](p.probe)
	equal(t, p.expect("extension_ui_response"), command{Type: "extension_ui_response", ID: "d3", Cancelled: true})
}

func TestAnswerWorksWhileEventsAreNotRead(t *testing.T) {
	p := newPuppet(t)
	p.prompt()
	p.say(runStart, toolStart("ls", "bash", `{"command":"ls"}`), approval("d", "Allow tool: bash\nCommand: ls"))
	asked := next[core.Asked](p.probe)
	p.say(slices.Repeat([]string{`{"type":"subagent_lifecycle","payload":{"id":"Kid"}}`}, 2*eventBuffer)...)
	p.say(runEnd)
	for len(p.Events()) < eventBuffer {
		p.Worker.(*worker).jobs <- func(*conversation) {}
	}
	p.must(p.Answer(t.Context(), asked.Request, true))
	next[core.TurnEnded](p.probe)
	equal(t, len(all[core.Delegated](p.probe)), 2*eventBuffer)
}

func TestAHugeFrameEndsOnlyWhatItMust(t *testing.T) {
	p := newPuppet(t)
	flood := func(head string) {
		fmt.Fprint(p.conn, head)
		megabyte := []byte(strings.Repeat("x", 1<<20))
		for range 60 {
			_, _ = p.conn.Write(megabyte)
		}
		p.say(`"}`)
	}
	flood(`{"type":"tool_execution_update","text":"`)
	refused(t, p.during(func() error { _, err := p.Transcript(t.Context(), "Kid", 1); return err }, func() {
		head := fmt.Sprintf(`{"id":%q,"type":"response","data":"xx`, p.expect("get_subagent_messages").ID)
		p.say(fmt.Sprintf(`{"type":"rpc_chunk","chunkId":"c","index":0,"count":240,"byteLength":60000000,"data":%q}`, base64.StdEncoding.EncodeToString([]byte(head))))
	}), core.Rejected, "too large")
	p.prompt()
	flood(`{"type":"message_end","text":"`)
	contains(t, next[core.Exited](p.probe).Reason, "more than 16 MiB")
}
