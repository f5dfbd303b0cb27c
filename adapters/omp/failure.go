package omp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"ompbot/core"
)

const installHint = "Install it with `npm install -g @oh-my-pi/pi-coding-agent@18.2.3 bun@1.4.4`."

var (
	errGone   = core.Errorf(core.NotRunning, "omp is no longer running. Resume the session to carry on.")
	errSilent = core.Errorf(core.OutcomeUnknown, "omp did not answer in time, so the request may still take effect. Check `status` before you try again.")
)

// failure explains an omp that ended before it had done what it was started for.
func (e *Engine) failure(what string, exit core.Exit, stderr string) error {
	switch cause := causeIn(stderr); {
	case exit.Code == 127 && strings.Contains(stderr, "bun"):
		return core.Errorf(core.Unavailable, "omp is not installed completely: it needs `bun` on PATH. %s", installHint)
	case strings.Contains(stderr, "No models available"):
		return core.Errorf(core.Unavailable, "omp has no model to use. Give the bot a provider's key, such as `ANTHROPIC_API_KEY`, or run `omp` on its machine and log in.")
	case strings.HasPrefix(cause, `Model "`):
		return core.Errorf(core.Invalid, "%s. `models` lists the ones that you can use.", core.Head(strings.SplitN(cause, ". ", 2)[0], 200))
	default:
		return core.Errorf(core.Unavailable, "%s: %s", what, cmp.Or(cause, describeExit(exit)))
	}
}

func describeExit(exit core.Exit) string {
	if exit.Signal != "" {
		return "killed by " + exit.Signal
	}
	return fmt.Sprintf("exit code %d", exit.Code)
}

var (
	// Bun prints the source lines around an uncaught error, then a caret, the error and a stack.
	dumpLine  = regexp.MustCompile(`^\s*(\d+ \||\^|at |Bun v|$)`)
	errorLine = regexp.MustCompile(`^\w*[Ee]rror: `)
	localPath = regexp.MustCompile(`(^|[\s("'=])/(?:[^\s/"')]+/)+[^\s/"')]+`)
	dumpNote  = regexp.MustCompile(`(?m)^raw-http-request.*$`)
)

// causeIn picks the one line of standard error that says what went wrong.
func causeIn(stderr string) string {
	var first string
	for line := range strings.Lines(stderr) {
		if prefix := errorLine.FindString(line); prefix != "" {
			first = line[len(prefix):]
			break
		}
		if first == "" && len(line) < 400 && !dumpLine.MatchString(line) {
			first = line
		}
	}
	return core.Head(clean(first), 400)
}

// clean keeps of an error what is of use in a chat: no advice for omp's terminal,
// and no directories of the bot's machine.
func clean(message string) string {
	message, _, _ = strings.Cut(message, "\n\nUse /login")
	message = dumpNote.ReplaceAllString(message, "")
	return strings.TrimSpace(localPath.ReplaceAllStringFunc(message, func(match string) string {
		before, path, _ := strings.Cut(match, "/")
		if strings.HasPrefix(path, "v1") || strings.HasPrefix(path, "api/") { // a provider's route
			return match
		}
		return before + filepath.Base(path)
	}))
}
