// Command standin speaks omp's protocol with no model behind it. It stands in where real omp
// cannot serve: in benchmarks and soaks with hundreds of workers, and for frames that omp never sends.
//
// The end of a prompt says what to do:
//
//	run WORD          asks for approval, and then appends WORD to ran.log
//	later run WORD    does so once there is a file called go
//	work, slow work   uses a tool every 300 ms, or every 3 s, until it is stopped
//	leave a child     starts a process that ignores TERM in a session of its own, and answers with its id
//	garbage, huge     writes what the name says
//
// Anything else is echoed. It refuses the thinking level "minimal".
package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const model = `{"provider":"sim","id":"big","selector":"sim/big","name":"Big","contextWindow":200000,"cost":{"input":3,"output":15}}`

type command struct {
	ID, Type, Message, Value, Level string
}

type agent struct {
	id, file, dir string
	// word is what waits for approval, and later what waits for the file. working is set during "work".
	word, later      string
	working, running bool
	serial           int
	pace             time.Duration
}

func main() {
	switch os.Args[1] {
	case "--version":
		fmt.Println("omp/18.2.3")
	case "config":
		fmt.Println(`{"tools.approvalMode":{"value":"yolo"},"tools.approval":{"value":{}},"bash.patterns":{"value":[]},"disabledProviders":{"value":[]}}`)
	case "models":
		fmt.Println(`{"models":[` + model + `]}`)
	case "linger":
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
		fmt.Println(os.Getpid())
		time.Sleep(10 * time.Minute)
	default:
		newAgent().serve()
	}
}

func flag(name string) string {
	if i := slices.Index(os.Args, name); i >= 0 {
		return os.Args[i+1]
	}
	return ""
}

func newAgent() *agent {
	a := &agent{id: strings.ToLower(rand.Text()), file: flag("--resume"), dir: flag("--cwd")}
	if a.file == "" {
		a.file = filepath.Join(flag("--session-dir"), a.id+".jsonl")
	} else if data, err := os.ReadFile(a.file); err == nil {
		a.id = regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(string(data))[1]
	}
	return a
}

func (a *agent) serve() {
	commands := make(chan command)
	go func() {
		defer close(commands)
		for decoder := json.NewDecoder(bufio.NewReader(os.Stdin)); ; {
			var c command
			if decoder.Decode(&c) != nil {
				return
			}
			commands <- c
		}
	}()
	fmt.Println(`{"type":"ready","protocolVersion":1,"supportedProtocolVersions":[1,2]}`)
	for {
		var tick <-chan time.Time
		if a.working {
			tick = time.After(a.pace)
		}
		select {
		case c, open := <-commands:
			if !open {
				return
			}
			a.obey(c)
		case <-tick:
			a.step()
		}
	}
}

func (a *agent) step() {
	if a.later == "" {
		a.serial++
		fmt.Printf(`{"type":"tool_execution_start","toolCallId":"c%d","toolName":"read","args":{"path":"file%[1]d.go"}}`+"\n", a.serial)
		a.endTool(false)
	} else if _, err := os.Stat(filepath.Join(a.dir, "go")); err == nil {
		a.ask(a.later)
		a.later, a.working = "", false
	}
}

func (a *agent) obey(c command) {
	data := "null"
	switch c.Type {
	case "extension_ui_response":
		a.decided(c.Value == "Approve")
		return
	case "set_thinking_level":
		if c.Level == "minimal" {
			fmt.Printf(`{"id":%q,"type":"response","command":%q,"success":false,"error":"Not that level"}`+"\n", c.ID, c.Type)
			return
		}
	case "get_state":
		data = fmt.Sprintf(`{"sessionId":%q,"sessionFile":%q,"thinkingLevel":"high","model":%s}`, a.id, a.file, model)
	case "abort", "abort_and_prompt":
		if a.word = ""; a.running {
			a.answer("", "aborted")
		}
	case "prompt":
		if c.Message == "/retry" {
			data = `{"agentInvoked":false}`
		}
	}
	fmt.Printf(`{"id":%q,"type":"response","command":%q,"success":true,"data":%s}`+"\n", c.ID, c.Type, data)
	if c.Message != "" && data == "null" {
		a.prompted(c.Message)
	}
}

var (
	repeated = regexp.MustCompile(`(?s)Make this call again.*?command: (run \S+)`)
	denied   = regexp.MustCompile(`(?s)do not make it again.*?command: run (\S+)`)
	asked    = regexp.MustCompile(`\brun (\S+)$`)
)

func (a *agent) prompted(text string) {
	if !a.running {
		fmt.Println(`{"type":"agent_start"}`)
	}
	a.running = true
	fmt.Printf(`{"type":"message_end","message":{"role":"user","content":[{"type":"text","text":%s}]}}`+"\n", quote(text))
	if again := repeated.FindStringSubmatch(text); again != nil {
		text = again[1]
	}
	switch run := asked.FindStringSubmatch(text); {
	case a.word != "":
	case denied.MatchString(text):
		a.answer("Skipped "+denied.FindStringSubmatch(text)[1], "stop")
	case run != nil && strings.HasSuffix(text, "later "+run[0]):
		a.later, a.working, a.pace = run[1], true, 20*time.Millisecond
	case run != nil:
		a.ask(run[1])
	case strings.HasSuffix(text, "work"):
		a.working, a.pace = true, 300*time.Millisecond
		if strings.HasSuffix(text, "slow work") {
			a.pace *= 10
		}
	case strings.HasSuffix(text, "leave a child"):
		a.answer("Left child "+leaveChild(), "stop")
	case strings.HasSuffix(text, "garbage"):
		fmt.Println("\x00not a frame\n{\"type\":\n[]")
		a.answer("Still here.", "stop")
	case strings.HasSuffix(text, "huge"):
		a.answer(strings.Repeat("x", 60<<20), "stop")
	default:
		a.answer("Echo: "+text[strings.LastIndexByte(text, '\n')+1:], "stop")
	}
}

// leaveChild returns the child's process id, once it ignores TERM.
func leaveChild() string {
	child := exec.Command(os.Args[0], "linger")
	child.Env, child.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		panic(err)
	}
	pid, _ := bufio.NewReader(out).ReadString('\n')
	return strings.TrimSpace(pid)
}

func (a *agent) ask(word string) {
	a.word, a.serial = word, a.serial+1
	args := fmt.Sprintf(`{"command":"run %s"}`, word)
	a.say(fmt.Sprintf(`{"type":"toolCall","id":"c%d","name":"bash","arguments":%s}`, a.serial, args), "toolUse")
	fmt.Printf(`{"type":"extension_ui_request","id":"d%d","method":"select","title":"Allow tool: bash\nCommand: run %s","options":["Approve","Deny"]}`+"\n", a.serial, word)
	fmt.Printf(`{"type":"tool_execution_start","toolCallId":"c%d","toolName":"bash","args":%s}`+"\n", a.serial, args)
}

func (a *agent) decided(approved bool) {
	if a.word == "" {
		return
	}
	text := "Skipped " + a.word
	if approved {
		text = "Ran " + a.word
		appendTo(filepath.Join(a.dir, "ran.log"), a.word)
	}
	a.word = ""
	a.endTool(!approved)
	a.answer(text, "stop")
}

func (a *agent) endTool(failed bool) {
	fmt.Printf(`{"type":"tool_execution_end","toolCallId":"c%d","result":{"content":[]},"isError":%t}`+"\n", a.serial, failed)
}

func (a *agent) answer(text, stop string) {
	a.say(fmt.Sprintf(`{"type":"text","text":%s}`, quote(text)), stop)
	a.working, a.running = false, false
	fmt.Println(`{"type":"agent_end","isTerminal":true}`)
}

func (a *agent) say(block, stop string) {
	if _, err := os.Stat(a.file); err != nil {
		appendTo(a.file, fmt.Sprintf(`{"type":"session","version":3,"id":%q,"timestamp":"2027-01-01T00:00:00.000Z","cwd":%q}`, a.id, a.dir))
	}
	fmt.Printf(`{"type":"message_end","message":{"role":"assistant","provider":"sim","model":"big","stopReason":%q,"content":[%s],`+
		`"usage":{"input":1000,"output":50,"totalTokens":1050,"cost":{"total":0.25}}}}`+"\n", stop, block)
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func appendTo(path, line string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(file, line)
		_ = file.Close()
	}
	if err != nil {
		panic(err)
	}
}
