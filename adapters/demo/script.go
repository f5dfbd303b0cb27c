package demo

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ompbot/adapters/scripted"
	"ompbot/core"
)

const (
	source  = "calendar.sh"
	runTest = "sh test.sh"
	buggy   = "  leap=$((year % 4 == 0 && year % 100 != 0))"
	mended  = "  leap=$((year % 4 == 0 && year % 100 != 0 || year % 400 == 0))"

	signature = "*I am a scripted demo model, and this is the only job I know, whatever you ask. " +
		"omp, its tools and your approvals are real. For real work, give omp a model and start ompbot without the demo.*"
)

// The steps of the job, each one tool call and one to-do.
const (
	reading = iota
	reproducing
	fixing
	confirming
)

var (
	todos = []string{"Read " + source, "Reproduce the failure", "Fix the leap year rule", "Run the test again"}

	// omp's read tool opens with the tag that an edit must quote, and numbers the lines.
	fileTag   = regexp.MustCompile(`\[` + regexp.QuoteMeta(source) + `#\w+\]`)
	buggyLine = regexp.MustCompile(`(?m)^(\d+):` + regexp.QuoteMeta(buggy) + `$`)
	check     = regexp.MustCompile(`(?m)^(ok|FAIL) +February `)
	// A call that a message or Stop cut short is worth making again.
	interrupted = regexp.MustCompile(`^(Skipped due to|Tool .*was aborted|Operation aborted)|Command (aborted|cancelled)`)
)

// job is how far the present task has got. The script keeps nothing between calls.
type job struct {
	// results has the tool's result for each step that was tried.
	results []string
	// aside is the last thing that the person said while it was under way.
	aside string
	// planned is set once there is a to-do list, and settled once none of it is open.
	planned, settled bool
}

// jobOf reads the conversation since the last answer.
func jobOf(messages []scripted.Message) job {
	var j job
	var calls []scripted.Call
	for _, m := range messages {
		switch {
		case m.Role == "assistant" && strings.Contains(m.Text, signature):
			j = job{}
		case m.Role == "assistant":
			calls = m.Calls
		case m.Role == "user" && len(j.results) > 0 && denied(j.results[len(j.results)-1]):
			// Stop reads as a denial with no answer after it. A new message takes the step up again.
			j.results = j.results[:len(j.results)-1]
		case m.Role == "user" && len(j.results) > 0:
			j.aside = m.Text
		case m.Role == "tool" && len(calls) > 0:
			j.record(calls[0], m.Text)
			calls = calls[1:]
		}
	}
	return j
}

func (j *job) record(call scripted.Call, result string) {
	switch {
	case interrupted.MatchString(result):
	case call.Name == "todo":
		j.planned, j.settled = true, call.Args["phase"] != nil
	default:
		j.results = append(j.results, result)
	}
}

func denied(result string) bool { return strings.HasPrefix(result, "Tool call denied") }

func script(_ context.Context, request scripted.Request) scripted.Reply {
	for _, tool := range []string{"read", "bash", "edit", "todo"} {
		if !slices.Contains(request.Tools, tool) {
			return scripted.Say("I can't do my job without the `" + tool + "` tool.\n\n" + signature)
		}
	}
	j := jobOf(request.Messages)
	report, fixed := j.report()
	switch {
	case report == "":
		return j.next()
	case j.planned && !j.settled:
		// omp would not let the turn end with to-dos open.
		return scripted.Use(settle(fixed))
	case j.aside != "":
		report += "\n\nI got your message, but a script cannot change course:\n\n> " + core.Line(j.aside, 200)
	}
	return scripted.Reply{Text: report + "\n\n" + signature, Chunk: 80}
}

// next ticks off the last step and takes the one after it.
func (j job) next() scripted.Reply {
	step := len(j.results)
	var text, intent string
	var call scripted.Call
	switch step {
	case reading:
		text, intent, call = "I'll start with the code under test.", "Reading "+source, scripted.Read(source)
	case reproducing:
		text, intent, call = "Let me see what the test says before I change anything.", "Running the test", scripted.Bash(runTest)
	case fixing:
		read := j.results[reading]
		line := buggyLine.FindStringSubmatch(read)[1]
		text, intent = "The rule leaves out every century, but those divisible by 400 are leap years.", "Fixing the leap year rule"
		call = scripted.Edit(fmt.Sprintf("%s\nPUT %s.=%s:\n+%s\n", fileTag.FindString(read), line, line, mended))
	case confirming:
		text, intent, call = "The fix is in. Now the same test again.", "Checking the fix", scripted.Bash(runTest)
	}
	call.Args["i"] = intent
	plan := todo("init", "list", []scripted.Args{{"phase": "Fix", "items": todos}})
	if step > reading {
		plan = todo("done", "task", todos[step-1])
	}
	return scripted.Reply{Text: text, Calls: []scripted.Call{plan, call}}
}

// settle ticks the list off, or takes it away when the job ended early.
func settle(fixed bool) scripted.Call {
	if fixed {
		return todo("done", "phase", "Fix")
	}
	return todo("rm", "phase", "Fix")
}

func todo(op, key string, value any) scripted.Call {
	return scripted.Call{Name: "todo", Args: scripted.Args{"i": "Updating the plan", "op": op, key: value}}
}

// report returns the answer, or "" while there is more to do.
func (j job) report() (answer string, fixed bool) {
	step := len(j.results) - 1
	if step < 0 {
		return "", false
	}
	result := j.results[step]
	passed, failed := tally(result)
	switch {
	case denied(result):
		outcome := "Nothing has changed."
		if step == confirming {
			outcome = "The fix is in `" + source + "`, but it is **not tested**."
		}
		return fmt.Sprintf("## Stopped\n\nYou denied the step “%s”, so I went no further. %s Reply here to try again.", todos[step], outcome), false
	case step == reading && fileTag.MatchString(result),
		step == reproducing && failed > 0 && buggyLine.MatchString(j.results[reading]),
		step == fixing && fileTag.MatchString(result) && strings.Contains(result, mended):
		return "", false
	case step == reproducing && passed > 0 && failed == 0:
		return fmt.Sprintf("## Nothing to fix\n\nAll %d checks in `test.sh` pass, so I changed nothing. "+
			"Start the demo again to get the bug back.", passed), false
	case step == confirming && passed > 0 && failed == 0:
		return j.success(), true
	}
	return fmt.Sprintf("## That did not go as scripted\n\nThe step “%s” gave this, and I don't know what to do with it:\n\n    %s",
		todos[step], strings.ReplaceAll(core.Head(strings.TrimSpace(result), 1000), "\n", "\n    ")), false
}

func (j job) success() string {
	passedBefore, failedBefore := tally(j.results[reproducing])
	passed, failed := tally(j.results[confirming])
	return fmt.Sprintf("## Fixed the leap year rule\n\n"+
		"`days_in_february` took every century for a common year, but **a year divisible by 400 is a leap year**. "+
		"I changed one line of `%s`, and left it uncommitted:\n\n```diff\n-%s\n+%s\n```\n\n"+
		"| `%s` | Passed | Failed |\n|---|--:|--:|\n| Before | %d | %d |\n| After | %d | %d |",
		source, buggy, mended, runTest, passedBefore, failedBefore, passed, failed)
}

// tally counts the checks in the test's output.
func tally(output string) (passed, failed int) {
	for _, match := range check.FindAllStringSubmatch(output, -1) {
		if match[1] == "ok" {
			passed++
		} else {
			failed++
		}
	}
	return passed, failed
}
