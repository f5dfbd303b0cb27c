package command

import (
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/core/action"
)

// Filled takes a command whose options a platform has already told apart.
func Filled(filled chat.Filled) (Line, error) {
	a, ok := action.Find(filled.Command)
	if !ok {
		return Line{}, unknownAction(filled.Command)
	}
	line := Line{a, map[string]string{}}
	for name, value := range filled.Options {
		if _, known := a.Param(name); !known {
			return line, line.unknownOption(name)
		}
		line.Values[name] = value
	}
	return line, nil
}

// About names the session that the command is about, unless it names one itself.
func (l Line) About(id core.SessionID) {
	var first string
	for _, p := range l.Action.Params {
		if p.Refers == action.ASession || p.Refers == action.AStored && p.Required {
			if _, given := l.Values[p.Name]; given {
				return
			}
			if first == "" {
				first = p.Name
			}
		}
	}
	if first != "" && id != "" {
		l.Values[first] = string(id)
	}
}

// Call gives each value its type.
func (l Line) Call() (action.Call, error) {
	args := map[string]json.RawMessage{}
	for name, text := range l.Values {
		p, _ := l.Action.Param(name)
		var err error
		if args[name], err = typed(p, text); err != nil {
			return action.Call{}, err
		}
	}
	raw, err := json.Marshal(args)
	return action.Call{Action: l.Action.Name, Args: raw}, err
}

func typed(p action.Param, text string) (json.RawMessage, error) {
	switch p.Type {
	case action.Integer:
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return nil, core.Errorf(core.Invalid, "`--%s` takes a whole number from %d to %d, not %s.", p.Name, p.Min, p.Max, core.Typed(text))
		}
		return json.Marshal(n)
	case action.Boolean:
		on, ok := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[plain(text)]
		if !ok {
			return nil, core.Errorf(core.Invalid, "`--%s` takes `true` or `false`, not %s.", p.Name, core.Typed(text))
		}
		return json.Marshal(on)
	case action.Strings:
		return json.Marshal(strings.FieldsFunc(text, func(c rune) bool { return c == ',' || blank(c) }))
	case action.Tasks:
		return tasks(p, text)
	default:
		return json.Marshal(text)
	}
}

var bullet = regexp.MustCompile(`^([-–*•◦]|\d{1,2}[.)])$`)

// tasks reads one task from each line that is not blank. A pasted list may keep its bullets or numbers.
func tasks(p action.Param, text string) (json.RawMessage, error) {
	task := action.Action{Name: "start_many", Params: p.Items}
	list := []json.RawMessage{}
	for row := range strings.FieldsFuncSeq(text, lineBreak) {
		if row = strings.TrimFunc(row, blank); row == "" {
			continue
		}
		if word, rest := cutWord(row); bullet.MatchString(word) {
			row = rest
		}
		line, err := arguments(task, row)
		var call action.Call
		if err == nil {
			call, err = line.Call()
		}
		if err != nil {
			return nil, action.InTask(len(list), err)
		}
		list = append(list, call.Args)
	}
	return json.Marshal(list)
}

// Menu describes the actions for platforms that register commands.
func Menu() []chat.Command {
	var menu []chat.Command
	for _, a := range action.Table() {
		entry := chat.Command{Name: a.Name, Help: a.Help}
		for _, p := range a.Params {
			option := chat.Option{Name: p.Name, Help: p.Help, Kind: chat.Word, Required: p.Required, Choices: p.Choices, Suggested: p.Refers != ""}
			switch {
			case p.Type == action.Integer:
				option.Kind = chat.Number
			case p.Type == action.Boolean:
				option.Kind = chat.Switch
			case p.Position == action.Trailing && p.Long:
				option.Kind = chat.Prose
			}
			entry.Options = append(entry.Options, option)
		}
		menu = append(menu, entry)
	}
	return menu
}

// New returns a command with no arguments yet, for an action that the table has.
func New(name string) Line {
	a, _ := action.Find(name)
	return Line{a, map[string]string{}}
}

// With returns a copy of the command with one more argument.
func (l Line) With(name, value string) Line {
	l.Values = maps.Clone(l.Values)
	l.Values[name] = value
	return l
}
