package omp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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

var languageName = regexp.MustCompile(`^[a-z0-9]{1,12}$`)

// describe leaves out no argument, whether or not we know what it does.
func (t *toolCall) describe(dir string) core.Call {
	list := argumentList{left: maps.Clone(t.args), shown: []core.Argument{}}
	if stringOf(t.args["i"]) == t.intent {
		delete(list.left, "i")
	}
	switch t.name {
	case "bash":
		list.take("command", "sh")
	case "write":
		list.take("path", "")
		list.take("content", strings.TrimPrefix(filepath.Ext(stringOf(t.args["path"])), "."))
	case "edit":
		if diff := editDiff(list.left, dir); diff != "" {
			list = argumentList{shown: []core.Argument{{Name: "diff", Value: diff, Syntax: "diff"}}}
		}
		list.take("path", "")
		list.take("input", "diff")
	case "eval":
		list.take("code", stringOf(t.args["language"]))
	case "task":
		list.takeTasks()
	}
	list.takeRest("")
	call := core.Call{Tool: t.name, Intent: t.intent, Arguments: list.shown, Delegates: t.name == "task"}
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

// argumentList moves arguments from left to shown.
type argumentList struct {
	left  arguments
	shown []core.Argument
}

func (l *argumentList) take(key, syntax string) { l.takeAs(key, key, syntax) }

func (l *argumentList) takeAs(key, name, syntax string) {
	raw, ok := l.left[key]
	if !ok {
		return
	}
	delete(l.left, key)
	argument := core.Argument{Name: name, Value: stringOf(raw)}
	if raw[0] != '"' {
		var indented bytes.Buffer
		_ = json.Indent(&indented, raw, "", "  ")
		argument.Value, syntax = indented.String(), ""
		if raw[0] == '{' || raw[0] == '[' {
			syntax = "json"
		}
	}
	if languageName.MatchString(syntax) {
		argument.Syntax = syntax
	}
	l.shown = append(l.shown, argument)
}

func (l *argumentList) takeRest(prefix string) {
	for _, key := range slices.Sorted(maps.Keys(l.left)) {
		l.takeAs(key, prefix+key, "")
	}
}

func (l *argumentList) takeTasks() {
	l.take("task", "")
	var tasks []arguments
	if json.Unmarshal(l.left["tasks"], &tasks) != nil {
		return
	}
	delete(l.left, "tasks")
	for i, task := range tasks {
		name := fmt.Sprintf("task %d", i+1)
		one := argumentList{left: task}
		one.takeAs("task", name, "")
		one.takeRest(name + " ")
		l.shown = append(l.shown, one.shown...)
	}
}
