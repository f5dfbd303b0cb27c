package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"ompbot/core"
)

// reader is the state of one pass over a file.
type reader struct {
	config   Config
	dir      string
	getenv   func(string) (string, bool)
	mistakes []Mistake
	// later holds the checks that need the whole file.
	later []func()
	// tokens and tokenVariables give the key that uses a token, or a variable for one.
	tokens, tokenVariables map[string]string
}

// A value is what stands after a key or in a list.
type value struct {
	*reader
	node *yaml.Node
	key  string
	line int
	// failed is shared by a value's copies, so that it has at most one mistake.
	failed *bool
}

func (r *reader) at(node *yaml.Node, key string) value {
	v := value{reader: r, node: node, key: key, line: node.Line, failed: new(bool)}
	if node.Alias != nil {
		v.node = node.Alias
	}
	return v
}

// fail records the value's first mistake. The arguments must hold no text of a value.
func (v value) fail(format string, args ...any) {
	if !*v.failed {
		v.mistakes = append(v.mistakes, Mistake{Line: v.line, Key: v.key, Problem: fmt.Sprintf(format, args...)})
	}
	*v.failed = true
}

func (v value) isNull() bool { return v.node.Kind == yaml.ScalarNode && v.node.ShortTag() == "!!null" }

func (v value) isEmpty() bool {
	return v.isNull() || v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0
}

// fields says how to read each key of a section.
type fields map[string]func(value)

// into reads a key with a parser. A parser that meets a mistake records it and returns anything.
func into[T any](target *T, parse func(value) T) func(value) {
	return func(v value) { *target = parse(v) }
}

func section(known fields) func(value) { return func(v value) { v.fields(known) } }

func optional[T any](parse func(value) T) func(value) *T {
	return func(v value) *T { return new(parse(v)) }
}

// list reads a list, taking a single value for a list of one.
func list[T any](parse func(value) T) func(value) []T {
	return func(v value) []T {
		switch {
		case v.isNull():
			return nil
		case v.node.Kind != yaml.SequenceNode:
			return []T{parse(v)}
		}
		items := make([]T, len(v.node.Content))
		for i, node := range v.node.Content {
			items[i] = parse(v.at(node, v.key))
		}
		return items
	}
}

// entries visits a mapping, and reports whether it is one. Mistakes in a name belong to the section.
func (v value) entries(example string, visit func(name, entry value)) bool {
	if v.node.Kind != yaml.MappingNode && !v.isNull() {
		v.fail("Expected keys here, such as `%s: ...`, each with a space after its colon.", example)
		return false
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		name := v.at(pair[0], v.key)
		folded := strings.ToLower(name.node.Value)
		if first, ok := lines[folded]; ok {
			name.fail("This key is already on line %d. Keep one of the two.", first)
			continue
		}
		lines[folded] = name.line
		entry := v.at(pair[1], strings.TrimPrefix(v.key+"."+name.node.Value, "."))
		entry.line = name.line
		visit(name, entry)
	}
	return true
}

// fields reads a section that has fixed keys.
func (v value) fields(known fields, required ...string) {
	keys := slices.Sorted(maps.Keys(known))
	example := slices.Concat(required, keys)[0]
	var seen []string
	isSection := v.entries(example, func(name, entry value) {
		key := name.node.Value
		if read, ok := known[key]; ok {
			read(entry)
		} else {
			key = unknownKey(name, entry, keys)
		}
		seen = append(seen, key)
	})
	missing := slices.DeleteFunc(required, func(key string) bool { return slices.Contains(seen, key) })
	if isSection && len(missing) > 0 {
		v.fail("Add `%s`, indented under it.", strings.Join(missing, "` and `"))
	}
}

// A key that looks otherwise may be a token that lost its place.
var plainKey = regexp.MustCompile(`^[A-Za-z_ -]{1,15}$`)

// unknownKey reports a key, and returns the one that was probably meant.
func unknownKey(name, entry value, keys []string) string {
	typed := name.node.Value
	before, _, glued := strings.Cut(typed, ":")
	meant := core.Nearest(before, keys)
	switch choices := strings.Join(keys, ", "); {
	case strings.ContainsAny(typed, curlyQuotes):
		name.fail(straightenQuotes)
	case typed == "<<":
		name.fail("Merge keys (`<<`) are not supported. Write the keys out.")
	case glued && meant != "":
		name.fail("Put a space after the colon of `%s:`.", meant)
	case meant != "":
		name.fail("Unknown key %q. Did you mean `%s`?", typed, meant)
	case plainKey.MatchString(typed) && !entry.isNull():
		name.fail("Unknown key %q. Check its indentation; the keys here are %s.", typed, choices)
	default:
		name.fail("Unknown key. Check its indentation; the keys here are %s.", choices)
	}
	return meant
}

var nameShape = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// isName counts by itself, since a counted pattern of all letters takes megabytes.
func isName(text string) bool {
	return nameShape.MatchString(text) && utf8.RuneCountInString(text) <= 40
}

const nameRule = "A name is up to 40 letters, digits, `-`, `_` and `.`, and starts with a letter or digit."

// named reads a section whose keys are names that the operator chose.
func named(read func(name string, v value)) func(value) {
	return func(v value) {
		v.entries("name", func(name, entry value) {
			if isName(name.node.Value) {
				read(name.node.Value, entry)
			} else {
				name.fail(nameRule)
			}
		})
	}
}
