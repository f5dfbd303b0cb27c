package harness

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ompbot/core"
)

// Arguments lays out a call for an approver, by moving its arguments from Left to Shown.
type Arguments struct {
	Left  map[string]json.RawMessage
	Shown []core.Argument
}

// ArgumentsOf reads a call's input. One that is no object becomes a single argument.
func ArgumentsOf(input string) *Arguments {
	a := &Arguments{Shown: []core.Argument{}}
	if json.Unmarshal([]byte(input), &a.Left) != nil && input != "" {
		a.Left = map[string]json.RawMessage{"input": []byte(input)}
	}
	return a
}

// Drop takes an argument out without showing it, and returns it as text.
func (a *Arguments) Drop(key string) string {
	defer delete(a.Left, key)
	return gjson.ParseBytes(a.Left[key]).String()
}

// Show adds an argument that was made from others.
func (a *Arguments) Show(name, value, syntax string) {
	if !languageName.MatchString(syntax) {
		syntax = ""
	}
	a.Shown = append(a.Shown, core.Argument{Name: name, Value: value, Syntax: syntax})
}

var languageName = regexp.MustCompile(`^[a-z0-9]{1,12}$`)

// Take shows an argument under a name, if the call has it, and returns it as text.
func (a *Arguments) Take(key, name, syntax string) string {
	raw, ok := a.Left[key]
	if !ok {
		return ""
	}
	value := a.Drop(key)
	if raw[0] != '"' {
		var indented bytes.Buffer
		_ = json.Indent(&indented, raw, "", "  ")
		value, syntax = indented.String(), ""
		if raw[0] == '{' || raw[0] == '[' {
			syntax = "json"
		}
	}
	a.Show(name, value, syntax)
	return value
}

// TakeRest shows all that are left, whether or not we know what they do.
func (a *Arguments) TakeRest(prefix string) []core.Argument {
	for _, key := range slices.Sorted(maps.Keys(a.Left)) {
		a.Take(key, prefix+key, "")
	}
	return a.Shown
}

// TakePath shows a path as people know it: from dir, if it lies there. It returns the path as it was given.
func (a *Arguments) TakePath(key, dir string) string {
	path := a.Drop(key)
	a.Show("path", Shorten(path, dir), "")
	return path
}

// Shorten leaves dir out of the start of a path.
func Shorten(path, dir string) string { return strings.TrimPrefix(path, dir+"/") }

// SyntaxOf is the language of a code block that shows a file.
func SyntaxOf(path string) string { return strings.TrimPrefix(filepath.Ext(path), ".") }
