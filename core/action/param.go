package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"ompbot/core"
)

// The limits on arguments, in characters or entries.
const (
	MaxText = 100_000
	maxWord = 1000
	maxList = 50
)

// Param is one argument of an action. It is read from the tags of a struct field:
// json, help, need, at, long, of, in, range and default.
type Param struct {
	Name     string   `json:"name"`
	Help     string   `json:"help"`
	Type     Type     `json:"type"`
	Required bool     `json:"required,omitempty"`
	Position Position `json:"-"`
	// Long is set on text for an agent, which may run to pages.
	Long bool `json:"-"`
	// Refers says what the value names, if anything.
	Refers   Subject  `json:"-"`
	Choices  []string `json:"choices,omitempty"`
	Min, Max int      `json:"-"`
	Default  string   `json:"default,omitempty"`
	// Items describes each entry of a Tasks.
	Items []Param `json:"-"`

	field []int
}

// Type is the JSON type of a value.
type Type string

// The types.
const (
	String  Type = "string"
	Integer Type = "integer"
	Boolean Type = "boolean"
	Strings Type = "strings"
	Tasks   Type = "tasks"
)

// Position is where a value stands in a chat command. Any can also be given by name.
type Position string

// The positions.
const (
	Named    Position = ""     // --name value
	Leading  Position = "lead" // a bare word after the action
	Trailing Position = "text" // the rest of the command, as typed
)

// Subject is a kind of thing that arguments name, and that can be suggested.
type Subject string

// The subjects.
const (
	ASession   Subject = "session"
	AStored    Subject = "stored"
	AnApproval Subject = "approval"
	ASchedule  Subject = "schedule"
	AModel     Subject = "model"
	AWorkspace Subject = "workspace"
	AnAgent    Subject = "agent"
	AnEngine   Subject = "engine"
	ATopic     Subject = "topic"
	// ATime is a schedule's times, which in chat may open the trailing text.
	ATime Subject = "time"
)

func paramsOf(args reflect.Type) []Param {
	params := []Param{}
	for _, field := range reflect.VisibleFields(args) {
		if field.Anonymous {
			continue
		}
		tag := field.Tag.Get
		name, _, _ := strings.Cut(tag("json"), ",")
		p := Param{
			Name: name, Help: tag("help"), Required: tag("need") != "", Position: Position(tag("at")), Long: tag("long") != "",
			Refers: Subject(tag("of")), Choices: strings.Fields(tag("in")), Default: tag("default"), field: field.Index,
		}
		_, _ = fmt.Sscan(tag("range"), &p.Min, &p.Max)
		switch kind := field.Type.Kind(); {
		case kind == reflect.String:
			p.Type = String
		case kind == reflect.Pointer && field.Type.Elem().Kind() == reflect.Int:
			p.Type = Integer
		case kind == reflect.Slice && field.Type.Elem().Kind() == reflect.String:
			p.Type = Strings
		case kind == reflect.Slice:
			p.Type, p.Items = Tasks, paramsOf(field.Type.Elem())
		default:
			p.Type = Boolean
		}
		params = append(params, p)
	}
	return params
}

func decode[Args any](a Action, raw json.RawMessage, args *Args) error {
	if len(raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(args)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path := strings.Split(mismatch.Field, ".")
		name := path[len(path)-1]
		want := "of another type"
		if p, known := a.Param(name); known {
			want = map[Type]string{String: "a string", Integer: "a whole number", Boolean: "true or false", Strings: "a list of strings", Tasks: "a list of tasks"}[p.Type]
		}
		return core.Errorf(core.Invalid, "%s must be %s, not a JSON %s.", core.Typed(name), want, mismatch.Value)
	}
	if err != nil {
		return core.Errorf(core.Invalid, "`%s` cannot take these arguments: %s. See `/omp help %[1]s`.", a.Name, core.Line(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	return nil
}

// check fills in defaults, puts words into their usual form, and refuses what is missing or out of bounds.
func check(a Action, params []Param, args reflect.Value) error {
	for _, p := range params {
		value := args.FieldByIndex(p.field)
		var err error
		switch p.Type {
		case String:
			err = p.checkString(value)
		case Integer:
			err = p.checkInteger(value)
		case Strings, Tasks:
			err = p.checkList(a, value)
		case Boolean:
		}
		if err != nil {
			return err
		}
		if p.Required && value.Len() == 0 {
			example := strings.ReplaceAll(a.Example, "\n", " ⏎ ")
			return core.Errorf(core.Invalid, "`%s` needs its %s. For example: `/omp %[1]s %[3]s`", a.Name, p.Name, example)
		}
	}
	return nil
}

func (p Param) checkString(value reflect.Value) error {
	text, limit := strings.TrimSpace(value.String()), maxWord
	if p.Long {
		limit = MaxText
	}
	if count := utf8.RuneCountInString(text); count > limit {
		return core.Errorf(core.Invalid, "The %s has %d characters, and the limit is %d. Shorten it, or attach it as a file.", p.Name, count, limit)
	}
	switch {
	case text == "":
		text = p.Default
	case len(p.Choices) > 0:
		plain := strings.NewReplacer("-", "", "_", "", "–", "", "—", "").Replace
		i := slices.IndexFunc(p.Choices, func(choice string) bool { return strings.EqualFold(plain(choice), plain(text)) })
		if i < 0 {
			return core.Errorf(core.Invalid, "%s is not a value for `%s`. Use one of %s.", core.Typed(text), p.Name, core.Choices(p.Choices))
		}
		text = p.Choices[i]
	case p.Refers == ASession || p.Refers == AStored || p.Refers == AnApproval || p.Refers == ASchedule || p.Refers == ATopic || p.Refers == AnEngine:
		text = strings.ToLower(strings.Trim(text, "`"))
	}
	value.SetString(text)
	return nil
}

func (p Param) checkInteger(value reflect.Value) error {
	if value.IsNil() {
		fallback, _ := strconv.Atoi(p.Default)
		value.Set(reflect.ValueOf(&fallback))
	}
	if n := int(value.Elem().Int()); n < p.Min || n > p.Max {
		return core.Errorf(core.Invalid, "`%s` must be from %d to %d, not %d.", p.Name, p.Min, p.Max, n)
	}
	return nil
}

func (p Param) checkList(a Action, list reflect.Value) error {
	if list.Len() > maxList {
		return core.Errorf(core.Invalid, "There are %d %s, and the limit is %d.", list.Len(), p.Name, maxList)
	}
	for i := range list.Len() {
		if p.Type == Strings {
			if err := p.checkString(list.Index(i)); err != nil {
				return err
			}
		} else if err := check(a, p.Items, list.Index(i)); err != nil {
			return InTask(i, err)
		}
	}
	return nil
}

// InTask says which task of a batch a refusal is about. People count tasks from 1, and programs from 0.
func InTask(index int, err error) error {
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		return core.Errorf(refusal.Code, "Task %d (index %d): %s Nothing was started.", index+1, index, refusal.Message)
	}
	return err
}

// Written is the parameter as it stands in a chat command.
func (p Param) Written() string {
	if p.Position == Named {
		return "--" + p.Name
	}
	return strings.ToUpper(p.Name)
}

// Explained is the parameter's help with its choices, range and default, marked up as in a core.Error.
func (p Param) Explained() string {
	text := p.Help
	switch {
	case len(p.Choices) > 0:
		text += ": " + core.Choices(p.Choices)
	case p.Type == Integer:
		text += fmt.Sprintf(": %d to %d", p.Min, p.Max)
	}
	if p.Default != "" {
		text += " (default `" + p.Default + "`)"
	}
	return text
}
