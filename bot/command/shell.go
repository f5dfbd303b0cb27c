package command

import (
	"slices"
	"strings"

	"ompbot/core/action"
)

// Join makes one command of a shell's words. It keeps what the shell's quotes said: that a
// value is one value, that each task of a batch is one task, and where a text ends.
func Join(words []string) string {
	words = quoteValues(words)
	first := slices.IndexFunc(words, prose)
	if first <= 0 {
		return strings.Join(words, " ")
	}
	end := first
	for end < len(words) && prose(words[end]) {
		end++
	}
	head, err := Parse(strings.Join(words[:first], " "))
	p, _ := head.textParam()
	if _, begun := head.Values[p.Name]; err != nil || begun || end < len(words) && !strings.HasPrefix(words[end], "--") {
		return strings.Join(words, " ")
	}
	between := " "
	if p.Type == action.Tasks {
		between = "\n"
	}
	return strings.Join(slices.Concat(words[:first], words[end:]), " ") + between + strings.Join(words[first:end], between)
}

// prose reports whether a word is several words, and is not an option's value.
func prose(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.ContainsFunc(word, blank) && !takesValue(name)
}

// quoteValues joins each value that has spaces in it to its option, in quotes that it does not hold.
func quoteValues(words []string) (quoted []string) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		name, value, attached := strings.Cut(word, "=")
		if !attached && i+1 < len(words) {
			value = words[i+1]
		}
		if takesValue(name) && strings.ContainsFunc(value, blank) {
			mark := quotes[max(0, slices.IndexFunc(quotes, func(marks string) bool { return !strings.ContainsAny(value, marks) }))][:1]
			if word = name + "=" + mark + value + mark; !attached {
				i++
			}
		}
		quoted = append(quoted, word)
	}
	return quoted
}

func takesValue(word string) bool {
	name, isOption := strings.CutPrefix(word, "--")
	return isOption && slices.ContainsFunc(action.Table(), func(a action.Action) bool {
		p, known := a.Param(plain(name))
		return known && p.Type != action.Boolean
	})
}

// Lift takes one of the calling program's own flags out of a shell's words, unless it is part
// of the command's text. The value is that of a flag that is valued.
func Lift(words []string, flag string, valued bool) (rest []string, value string, found bool) {
	for i, word := range words {
		name, value, attached := strings.Cut(word, "=")
		if name != flag || attached && !valued {
			continue
		}
		end := i + 1
		if valued && !attached && end < len(words) {
			value, end = words[end], end+1
		}
		if _, err := Parse(Join(words[:i+1])); err != nil {
			return slices.Concat(words[:i], words[end:]), value, true
		}
	}
	return words, "", false
}
