package harness

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"ompbot/core"
)

// DescribeExit says how a process ended.
func DescribeExit(exit core.Exit) string {
	if exit.Signal != "" {
		return "killed by " + exit.Signal
	}
	return fmt.Sprintf("exit code %d", exit.Code)
}

var (
	// Bun prints the source lines around an uncaught error, then a caret, the error and a stack.
	dumpLine  = regexp.MustCompile(`^\s*(\d+ \||\^|at |Bun v|WARNING: |$)`)
	errorLine = regexp.MustCompile(`^\w*[Ee]rror: `)
	localPath = regexp.MustCompile(`(^|[\s("'=])/(?:[^\s/"')]+/)+[^\s/"')]+`)
	colour    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	dumpNote  = regexp.MustCompile(`(?m)^raw-http-request.*$`)
)

// Cause picks the one line of standard error that says what went wrong.
func Cause(stderr string) string {
	var first string
	for line := range strings.Lines(colour.ReplaceAllString(stderr, "")) {
		if prefix := errorLine.FindString(line); prefix != "" {
			first = line[len(prefix):]
			break
		}
		if first == "" && len(line) < 400 && !dumpLine.MatchString(line) {
			first = line
		}
	}
	return core.Head(strings.TrimSuffix(Clean(first), ":"), 400) // what follows a colon may be a whole config file
}

// Clean keeps of an error what is of use in a chat: no advice for the agent's terminal,
// and no directories of the bot's machine.
func Clean(message string) string {
	message, _, _ = strings.Cut(message, "\n\nUse /login")
	message = dumpNote.ReplaceAllString(colour.ReplaceAllString(message, ""), "")
	return strings.TrimSpace(localPath.ReplaceAllStringFunc(message, func(match string) string {
		before, path, _ := strings.Cut(match, "/")
		if strings.HasPrefix(path, "v1") || strings.HasPrefix(path, "api/") { // a provider's route
			return match
		}
		return before + filepath.Base(path)
	}))
}
