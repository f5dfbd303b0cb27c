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
		all.Delegates = one.Delegates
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
	return core.Call{Tool: t.name, Intent: t.intent, Arguments: list.shown, Delegates: t.name == "task"}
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
