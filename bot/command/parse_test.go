package command_test

import (
	"encoding/json"
	"strings"
	"testing"

	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/core/action"
)

func read(text string) string {
	line, err := command.Parse(text)
	var call action.Call
	if err == nil {
		call, err = line.Call()
	}
	if err != nil {
		return err.Error()
	}
	return call.Action + " " + string(call.Args)
}

func TestParse(t *testing.T) {
	for want, spellings := range map[string][]string{
		`start {"isolate":true,"model":"sim/small","prompt":"fix “it” --now"}`: {
			"start --model sim/small --isolate fix “it” --now",
			"  Start\u00a0—model “sim/small” –Isolate\r\nfix “it” --now",
			"\ufeffSTART --model=sim/small --isolate true -- fix “it” --now",
			"start -model ‘sim/small’ --isolate=Yes fix “it” --now",
		},
		`start {"isolate":false,"prompt":"-v fails"}`:                        {"start --no-isolate -v fails", "start --isolate=false -v fails"},
		`start {"cwd":"my dir","prompt":"- one\n- two"}`:                     {"start --cwd \"my dir\" - one\n- two", "start --cwd=„my dir“ - one\n- two"},
		`send {"id":"omp_1","message":"go on","mode":"follow-up"}`:           {"send omp_1 --mode follow-up go on", "send --mode follow-up omp_1 go on", "send `omp_1` --mode follow-up go on"},
		`wait {"ids":["omp_1","omp_2"],"timeout_seconds":5}`:                 {"wait omp_1 omp_2 --timeout-seconds 5", "wait omp_1,omp_2 --timeout_seconds=5", "wait omp_1, --timeout_seconds 5 omp_2"},
		`cancel {"id":"omp_1"}`:                                              {"stop omp_1", "Cancel omp_1", "/omp cancel omp_1.", "cancel `omp_1`."},
		`help {}`:                                                            {"", " help ", "--help", "/omp"},
		`digest list {}`:                                                     {"digest", "Digest LIST"},
		`digest add {"tz":"Asia/Tokyo","when":"0 9 * * 1-5"}`:                {"digest add --tz Asia/Tokyo 0 9 * * 1-5"},
		`schedule add {"prompt":"run it","when":"weekdays 9:00"}`:            {"schedule add weekdays 9:00 run it", `schedule add --when "weekdays 9:00" run it`},
		`agent {"background":true,"prompt":"why?","subagent_type":"oracle"}`: {"agent oracle --background why?", "agent --background oracle: why?", "call_omo_agent oracle, --run-in-background why?"},
		`start_many {"isolate":true,"tasks":[{"model":"a/b","prompt":"one"},{"prompt":"two"}]}`: {
			"start_many --isolate\n--model a/b one\ntwo", "start-many --isolate\r\n• --model a/b one\r\n\r\n• two\r\n",
			"start_many --isolate\r1. --model a/b one\r2) two", "start_many --isolate\u2028--model a/b one\u2028two",
		},
	} {
		for _, text := range spellings {
			if got := read(text); got != want {
				t.Errorf("%q\n got %s\nwant %s", text, got, want)
			}
		}
	}
}

func TestMistakesNameTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"statsu":                     "Did you mean `status`?",
		"fix the login test":         "use `/omp start`",
		"digest later":               "`digest now`, `digest add`",
		"start --modle x y":          "Did you mean `--model`?",
		"start --model":              "`--model` needs a value",
		"start --model --isolate x":  "`--model` needs a value",
		"start --isolate=perhaps x":  "`true` or `false`",
		"models --limit many":        "from 1 to 200",
		"status omp_1 please":        "`/omp status ID`",
		"start_many a\n--bogus b\nc": "Task 2 (index 1)",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q in it", text, got, want)
		}
	}
}

func TestOnlyABareCommandIsSpoken(t *testing.T) {
	for text, want := range map[string]bool{
		"cancel": true, "Stop.": true, "status omp_k3f9x2ab": true, "help agents": true, "configure --thinking low": true, "digest now": true,
		"`/omp resume omp_k3f9x2ab`": true, "admin extend 2027-01-01/bot": true,
		"list the endpoints": false, "status please": false, "help me": false, "wait a moment": false, "start": false, "start over": false,
		"close it": false, "models are wrong": false, "send it": false, "resume work": false, "": false, "...": false,
	} {
		if _, got := command.Spoken(text); got != want {
			t.Errorf("Spoken(%q) = %v", text, got)
		}
	}
}

func TestAMessageCanAddressAnAgent(t *testing.T) {
	for text, want := range map[string]bool{
		"agent oracle why?": true, "Agent Oracle: why?": true, "agent tests are failing": false, "ask oracle why": false, "agent": false,
	} {
		if got := command.Addressed(text, []string{"oracle"}); got != want {
			t.Errorf("Addressed(%q) = %v", text, got)
		}
	}
}

func TestAShellsWords(t *testing.T) {
	for words, want := range map[string]string{
		"status omp_1":                              `status {"id":"omp_1"}`,
		"start|fix it|--wait|--cwd|my dir":          `start {"cwd":"my dir","prompt":"fix it","wait":true}`,
		"start|fix|the test|--wait":                 `start {"prompt":"fix the test --wait"}`,
		"start_many|one a|--model a/b two b|--wait": `start_many {"tasks":[{"prompt":"one a"},{"model":"a/b","prompt":"two b"}],"wait":true}`,
		`agent|metis|--description=it's "odd"|why`:  `agent {"description":"it's \"odd\"","prompt":"why","subagent_type":"metis"}`,
		"schedule|add|weekdays 9:00|run|it":         `schedule add {"prompt":"run it","when":"weekdays 9:00"}`,
		"list|--json":                               `lifted list {}`,
		"start|--json|fix it":                       `lifted start {"prompt":"fix it"}`,
		"start|fix it|--json":                       `lifted start {"prompt":"fix it"}`,
		"start|add|support|for|--json":              `start {"prompt":"add support for --json"}`,
	} {
		rest, _, lifted := command.Lift(strings.Split(words, "|"), "--json", false)
		if got := map[bool]string{true: "lifted "}[lifted] + read(command.Join(rest)); got != want {
			t.Errorf("%s\n got %s\nwant %s", words, got, want)
		}
	}
	if rest, value, _ := command.Lift([]string{"list", "--config", "c.yaml"}, "--config", true); len(rest) != 1 || value != "c.yaml" {
		t.Errorf("lifted %q, and left %q", value, rest)
	}
}

func TestEveryExampleParses(t *testing.T) {
	for _, a := range action.Table() {
		if got := read(a.Name + " " + a.Example); !strings.HasPrefix(got, a.Name+" {") {
			t.Errorf("the example of %s gave %s", a.Name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, a := range action.Table() {
		f.Add(a.Name + " " + a.Example)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line, err := command.Parse(text)
		var call action.Call
		if err == nil {
			call, err = line.Call()
		}
		if err != nil && core.CodeOf(err) != core.Invalid || err == nil && !json.Valid(call.Args) {
			t.Fatalf("%q gave %s, %v", text, call.Args, err)
		}
		if prompt := line.Values["prompt"]; !strings.Contains(text, prompt) {
			t.Fatalf("the prompt %q is not as it was typed in %q", prompt, text)
		}
	})
}
