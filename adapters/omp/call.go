package omp

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"ompbot/adapters/harness"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// describeAll shows one call, or every one of several that omp's dialogs do not tell apart.
func describeAll(calls []*toolCall, dir string) core.Call {
	if len(calls) == 1 {
		return calls[0].describe(dir)
	}
	all := core.Call{Tool: calls[0].name, Arguments: []core.Argument{{
		Name:  "calls",
		Value: fmt.Sprintf("omp does not tell these %d calls apart, so approving may run any or all of them.", len(calls)),
	}}}
	for i, call := range calls {
		one := call.describe(dir)
		all.Delegates, all.LocalEdit = one.Delegates, one.LocalEdit && (i == 0 || all.LocalEdit)
		all.Shell = strings.TrimSpace(all.Shell + "\n" + one.Shell) // not plain, so a rule can only deny it
		for _, argument := range one.Arguments {
			argument.Name = fmt.Sprintf("call %d: %s", i+1, argument.Name)
			all.Arguments = append(all.Arguments, argument)
		}
	}
	return all
}

// describe leaves out no argument, whether or not we know what it does.
func (t *toolCall) describe(dir string) core.Call {
	list := harness.Arguments{Left: maps.Clone(t.args), Shown: []core.Argument{}}
	if stringOf(t.args["i"]) == t.intent {
		delete(list.Left, "i")
	}
	switch t.name {
	case "bash":
		list.Take("command", "command", "sh")
	case "write":
		list.Take("path", "path", "")
		list.Take("content", "content", harness.SyntaxOf(stringOf(t.args["path"])))
	case "edit":
		if diff := editDiff(list.Left, dir); diff != "" {
			list = harness.Arguments{Shown: []core.Argument{{Name: "diff", Value: diff, Syntax: "diff"}}}
		}
		list.Take("path", "path", "")
		list.Take("input", "input", "diff")
	case "eval":
		list.Take("code", "code", stringOf(t.args["language"]))
	case "task":
		takeTasks(&list)
	}
	list.TakeRest("")
	call := core.Call{Tool: t.name, Intent: t.intent, Arguments: list.Shown, Delegates: t.name == "task"}
	if t.name == "bash" {
		call.Shell, call.Plain = stringOf(t.args["command"]), t.plain(dir)
	}
	paths := t.written()
	call.LocalEdit = len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return !sandbox.Ordinary(dir, path) })
	return call
}

// plain reports whether a command runs with the worker's own directory and environment.
func (t *toolCall) plain(dir string) bool {
	for name, value := range t.args {
		switch {
		case name == "i", name == "command", name == "timeout":
		case slices.Contains([]string{"null", "false", `""`, "{}"}, string(value)): // some models fill in every argument
		case name == "cwd" && (stringOf(value) == dir || stringOf(value) == "."):
		default:
			return false
		}
	}
	return true
}

var (
	patchFile = regexp.MustCompile(`^(?:\[([^\[\]#]+)#[0-9A-Fa-f]{4}\]|\*\*\* (?:Add File|Update File|Move to): (.+))$`)
	patchBody = regexp.MustCompile(`^(?:\+|-|@@|PUT |CUT |$|\*\*\* (?:Begin Patch|End Patch|End of File)$)`)
	// omp forgives a header its indent, so such a line of context may be none.
	patchDoubt = regexp.MustCompile(`^\s*(?:\*\*\*|MV\b|REM\b|\[.*#)`)
)

// written lists all the files that a write or an edit can change, or none when that is not certain.
func (t *toolCall) written() (paths []string) {
	input, patched := t.args["input"]
	switch path := stringOf(t.args["path"]); {
	case t.name == "write", t.name == "edit" && !patched && t.args["edits"] == nil:
		return []string{path}
	case t.name != "edit" || path != "":
		return nil
	}
	for row := range strings.SplitSeq(stringOf(input), "\n") {
		switch file := patchFile.FindStringSubmatch(row); {
		case strings.Contains(row, "\r"):
			return nil
		case file != nil:
			paths = append(paths, file[1]+file[2])
		case !patchBody.MatchString(row) && (row[0] != ' ' || patchDoubt.MatchString(row)):
			return nil
		}
	}
	return paths
}

func takeTasks(l *harness.Arguments) {
	l.Take("task", "task", "")
	var tasks []arguments
	if json.Unmarshal(l.Left["tasks"], &tasks) != nil {
		return
	}
	delete(l.Left, "tasks")
	for i, task := range tasks {
		name := fmt.Sprintf("task %d", i+1)
		one := harness.Arguments{Left: task}
		one.Take("task", name, "")
		one.TakeRest(name + " ")
		l.Shown = append(l.Shown, one.Shown...)
	}
}
