// Package command reads what people type, as the action table describes it. It forgives
// what phones do to a command, and leaves the free text as it was typed.
package command

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"ompbot/core"
	"ompbot/core/action"
	"ompbot/core/calendar"
)

// Line is a command whose parts have been told apart.
type Line struct {
	Action action.Action
	// Values holds each argument as text, by name.
	Values map[string]string
}

// The other names that people try: everyday words, and those of the MCP tools.
var (
	aliases = map[string]string{
		"": "help", "__help": "help", "_h": "help", "agents": "help agents", "stop": "cancel", "approve": "approvals approve", "deny": "approvals deny",
		"call_omo_agent": "agent", "background_output": "output",
	}
	optionAliases = map[string]string{"run_in_background": "background"}
)

// Parse reads all that follows "/omp".
func Parse(text string) (Line, error) {
	word, rest := cutWord(text)
	name := plain(word)
	if name == "/omp" { // pasted from a message or the manual
		word, rest = cutWord(rest)
		name = plain(word)
	}
	if alias, ok := aliases[name]; ok {
		return Parse(alias + " " + rest)
	}
	group := action.Group(name)
	switch {
	case len(group) == 0:
		return Line{}, unknownAction(word)
	case group[0].Name == name:
		return arguments(group[0], rest)
	}
	member, rest := cutWord(rest)
	var members []string
	for _, a := range group {
		if a.Name == name+" "+plain(cmp.Or(member, "list")) {
			return arguments(a, rest)
		}
		members = append(members, a.Name)
	}
	return Line{}, core.Errorf(core.Invalid, "There is no action %s. Use one of %s.", core.Typed(name+" "+member), core.Choices(members))
}

func unknownAction(word string) error {
	var words []string
	for _, name := range action.Names() {
		first, _, _ := strings.Cut(name, " ")
		words = append(words, first)
	}
	return core.Errorf(core.Invalid, "There is no action %s, so nothing was started.%s To give me a task, use `/omp start` and the task. `/omp help` lists the rest.",
		core.Typed(word), core.Hint(plain(word), words))
}

// Task reads the text as a start: perhaps some options, and then the prompt.
func Task(text string) (Line, error) {
	start, _ := action.Find("start")
	return arguments(start, text)
}

// Spoken reads a plain message. It is a command only when all of it parses as one with no
// free text, so that "list the endpoints" is not.
func Spoken(text string) (Line, bool) {
	text = strings.TrimRight(text, " .!") // a phone ends a sentence for its owner
	if inner, pasted := strings.CutPrefix(text, "`/omp "); pasted {
		text = strings.TrimSuffix(inner, "`")
	}
	line, err := Parse(text)
	if err != nil || trim(text) == "" {
		return Line{}, false
	}
	for _, p := range line.Action.Params {
		value, given := line.Values[p.Name]
		checked := p.Position == action.Trailing || p.Position == action.Leading && p.Refers != ""
		if given && checked && !p.Refers.Names(strings.ToLower(value)) {
			return Line{}, false
		}
		if !given && p.Required && p.Position == action.Trailing {
			return Line{}, false
		}
	}
	return line, true
}

// Addressed reads a plain message that opens with "agent" and one of these agents' names.
// No sentence does, and on Slack only a message can carry a file.
func Addressed(text string, agents []string) bool {
	word, rest := cutWord(text)
	name, _ := cutWord(rest)
	return plain(word) == "agent" && slices.Contains(agents, strings.ToLower(strings.Trim(name, "`"+punctuation)))
}

// punctuation may follow a name in a command that is written like a sentence.
const punctuation = ".,:;"

func arguments(a action.Action, text string) (Line, error) {
	line := Line{a, map[string]string{}}
	p, _ := line.textParam()
	for trim(text) != "" {
		if gap := strings.TrimSuffix(text, trim(text)); p.Type == action.Tasks && strings.ContainsFunc(gap, lineBreak) {
			return line, line.trailing(trim(text)) // options on a later line are that task's own
		}
		text = trim(text)
		word, rest := cutWord(text)
		name, isOption := optionName(a, word)
		var err error
		switch {
		case word == "--":
			return line, line.trailing(trim(rest))
		case isOption:
			text, err = line.option(name, text)
		default:
			var led bool
			if text, led = line.leading(text); !led {
				return line, line.trailing(text)
			}
		}
		if err != nil {
			return line, err
		}
	}
	return line, nil
}

// optionName recognises two hyphens, and the dash that a phone makes of them. One hyphen,
// which may open a sentence, counts only before a known name.
func optionName(a action.Action, word string) (string, bool) {
	bare := strings.TrimLeft(word, "-–—―−")
	name, _, _ := strings.Cut(bare, "=")
	name = plain(name)
	if bare == word || name == "" || !unicode.IsLetter([]rune(name)[0]) {
		return "", false
	}
	name = cmp.Or(optionAliases[name], name)
	_, known := a.Param(name)
	return name, known || word != "-"+bare
}

// option takes the option that opens text, and its value.
func (l Line) option(name, text string) (rest string, err error) {
	word, rest := cutWord(text)
	p, known := l.Action.Param(name)
	if negated, ok := l.Action.Param(strings.TrimPrefix(name, "no_")); !known && ok && negated.Type == action.Boolean {
		l.Values[negated.Name] = "false"
		return rest, nil
	}
	if !known {
		return "", l.unknownOption(name)
	}
	next, after := cutWord(rest)
	_, nextIsOption := optionName(l.Action, next)
	switch at := strings.IndexByte(word, '='); {
	case at >= 0:
		l.Values[name], rest = cutValue(text[at+1:])
	case p.Type == action.Boolean && (plain(next) == "true" || plain(next) == "false"):
		l.Values[name], rest = next, after
	case p.Type == action.Boolean:
		l.Values[name] = "true"
	case next == "" || nextIsOption:
		return "", core.Errorf(core.Invalid, "`--%s` needs a value. %s.", name, p.Help)
	default:
		l.Values[name], rest = cutValue(trim(rest))
	}
	return rest, nil
}

func (l Line) unknownOption(name string) error {
	var known []string
	for _, p := range l.Action.Params {
		if p.Position == action.Named {
			known = append(known, "--"+p.Name)
		}
	}
	options := "It takes none."
	if len(known) > 0 {
		options = "Its options are " + core.Choices(known) + "."
	}
	return core.Errorf(core.Invalid, "`%s` has no option %s.%s %s", l.Action.Name, core.Typed("--"+name), core.Hint("--"+name, known), options)
}

// leading gives the start of text to the first leading argument that wants it.
func (l Line) leading(text string) (rest string, ok bool) {
	word, rest := cutValue(text)
	_, hasText := l.textParam()
	for i, p := range l.Action.Params {
		_, given := l.Values[p.Name]
		switch {
		case p.Position != action.Leading:
		case p.Type == action.Strings:
			l.Values[p.Name] = strings.TrimSpace(l.Values[p.Name] + " " + strings.TrimRight(word, punctuation))
			return rest, true
		case given:
		case p.Refers == action.ATime:
			if when, after, ok := calendar.Cut(text); ok {
				word, rest = when, after
			}
			l.Values[p.Name] = word
			return rest, true
		case p.Refers == action.ASession && (hasText || l.hasLeadingAfter(i)) && !p.Refers.Names(word):
			// In a session's thread the id may be left out.
		case p.Refers != "":
			l.Values[p.Name] = strings.TrimRight(word, punctuation)
			return strings.TrimLeft(rest, punctuation), true
		default:
			l.Values[p.Name] = word
			return rest, true
		}
	}
	return text, false
}

func (l Line) hasLeadingAfter(i int) bool {
	return slices.ContainsFunc(l.Action.Params[i+1:], func(p action.Param) bool { return p.Position == action.Leading })
}

func (l Line) textParam() (action.Param, bool) {
	for _, p := range l.Action.Params {
		if p.Position == action.Trailing {
			return p, true
		}
	}
	return action.Param{}, false
}

func (l Line) trailing(text string) error {
	p, ok := l.textParam()
	_, given := l.Values[p.Name]
	switch {
	case text == "":
	case !ok || given:
		return core.Errorf(core.Invalid, "`%s` does not expect %s. Use it as `/omp %s`.", l.Action.Name, core.Typed(text), l.Action.Usage())
	default:
		l.Values[p.Name] = text
	}
	return nil
}

func blank(c rune) bool { return unicode.IsSpace(c) || c == '\u200b' || c == '\ufeff' }

func lineBreak(c rune) bool { return c == '\n' || c == '\r' || c == '\u2028' || c == '\u2029' }

func trim(text string) string { return strings.TrimLeftFunc(text, blank) }

func cutWord(text string) (word, rest string) {
	text = trim(text)
	if end := strings.IndexFunc(text, blank); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// quotes holds the marks of each style. The first of each is the plain one.
var quotes = []string{`"“”„«»`, `'‘’‚`, "`"}

// cutValue takes a word, or words in quotes of any style.
func cutValue(text string) (value, rest string) {
	for _, marks := range quotes {
		if inner := strings.TrimLeft(text, marks); inner != text {
			if end := strings.IndexAny(inner, marks); end >= 0 {
				return inner[:end], strings.TrimLeft(inner[end:], marks)
			}
		}
	}
	if end := strings.IndexFunc(text, blank); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// plain is a name as the table spells it.
func plain(word string) string {
	return strings.NewReplacer("-", "_", "–", "_", "‑", "_").Replace(strings.ToLower(word))
}
