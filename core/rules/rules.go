// Package rules decides which shell lines need no person's approval.
//
// A rule is the leading words of a command, such as "go test". Allowing is
// strict: a line that is in any doubt goes to a person. Denying is eager, but
// it reads only the line, so it cannot see what a script or a variable holds.
package rules

import (
	"regexp"
	"slices"
	"strings"

	"ompbot/core"
)

const (
	maxRule    = 200      // bytes in a rule
	maxPrefix  = 40       // characters in a suggested rule
	maxLine    = 4 << 10  // bytes in a line that rules may allow
	maxParsed  = 64 << 10 // bytes in a line that Denies parses
	maxNesting = 1000     // opening brackets and operators in a line that is parsed
)

// Set holds rules. Each is leading words, such as "go test". An allow rule that
// Check refuses matches nothing.
type Set struct{ Allow, Deny []string }

// Allows reports whether every command in the line is literal and allowed, and
// none is denied; rule names the rules used, comma-separated.
//
// A flag that names a program, a config, an output file or another directory
// passes only as part of the rule. A wrapper, such as sh or timeout, passes only
// if the rule is the whole command, arguments included.
func (s Set) Allows(line string) (rule string, allowed bool) {
	commands, ok := plainCommands(line)
	if !ok {
		return "", false
	}
	if _, denied := s.Denies(line); denied {
		return "", false
	}
	var used []string
	for _, c := range commands {
		i := slices.IndexFunc(s.Allow, c.allowedBy)
		if i < 0 {
			return "", false
		}
		if !slices.Contains(used, s.Allow[i]) {
			used = append(used, s.Allow[i])
		}
	}
	return strings.Join(used, ", "), true
}

func (c command) allowedBy(rule string) bool {
	lead := strings.Fields(rule)
	if len(lead) > len(c) {
		return false
	}
	for i, text := range lead {
		if c[i].kind != literal || c[i].text != text {
			return false
		}
	}
	if Check(rule) != nil {
		return false
	}
	if wrappers[c.program()] || scripted[c.program()] {
		return len(lead) > 1 && len(lead) == len(c)
	}
	return !c.exceeds(len(lead))
}

// Prefix suggests the rule for an "always allow" button: ok only if
// Set{Allow: {prefix}}.Allows(line). It suggests nothing that plainly runs any
// code, destroys files or uses the network.
func Prefix(line string) (prefix string, ok bool) {
	commands, ok := plainCommands(line)
	if !ok {
		return "", false
	}
	prefix = commands[0].prefix()
	if len(prefix) > maxPrefix || slices.ContainsFunc(commands, func(c command) bool { return c.prefix() != prefix }) {
		return "", false
	}
	if _, ok := (Set{Allow: []string{prefix}}).Allows(line); !ok {
		return "", false
	}
	return prefix, true
}

// prefix returns the program and its subcommands, or "" if they are unfit for a button.
func (c command) prefix() string {
	name := c.program()
	if wrappers[name] || scripted[name] {
		return ""
	}
	for n := 1; ; n++ {
		if neverSuggested[name] || !plainWord.MatchString(c[n-1].text) {
			return ""
		}
		if !subcommands[name] && !targets[name] {
			return strings.Join(c[:n].texts(), " ")
		}
		if n == len(c) || isFlag(c[n].text) || strings.ContainsAny(c[n].text, "+=") {
			return ""
		}
		if has(hazards[name].words, c[n].text) {
			return ""
		}
		if name == "bun" && c[n].text != "test" {
			return "" // bun runs other words as scripts
		}
		name += " " + c[n].text
	}
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:@%+=,-]+$`)

// Check refuses a rule that is not plain literal words.
func Check(rule string) error {
	const fix = "Write the leading words of one command, such as `go test`"
	words := strings.FieldsFunc(rule, func(r rune) bool { return r == ' ' })
	switch {
	case len(words) == 0:
		return core.Errorf(core.Invalid, "The rule is empty. %s.", fix)
	case len(rule) > maxRule:
		return core.Errorf(core.Invalid, "The rule is longer than %d bytes. %s.", maxRule, fix)
	case strings.Contains(rule, "*"):
		return core.Errorf(core.Invalid, "The rule %q has a wildcard. %s; it covers the arguments that follow.", rule, fix)
	case !visible(rule) || slices.ContainsFunc(words, func(w string) bool { return !plainWord.MatchString(w) }):
		return core.Errorf(core.Invalid, "The rule %q is not plain words. %s, with no quotes or shell syntax.", rule, fix)
	case isFlag(words[0]) || strings.Contains(words[0], "="):
		return core.Errorf(core.Invalid, "The rule %q does not start with a program. %s.", rule, fix)
	}
	return nil
}
