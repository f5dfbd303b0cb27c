package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxDepth   = 6   // scripts within scripts that are parsed
	maxWrapped = 128 // words of a wrapped command that are compared with a rule
)

// Denies returns the deny rule that matches any command anywhere in the line.
//
// It looks inside substitutions, compound commands, wrappers and the scripts
// given to shells. It ignores the program's directory, other arguments and the
// order of flags, so "git push -f" denies `git -C x push origin -f`.
func (s Set) Denies(line string) (rule string, denied bool) {
	if len(s.Deny) == 0 {
		return "", false
	}
	commands := everyCommand(line, 0)
	for _, rule := range s.Deny {
		lead := strings.Fields(rule)
		if len(lead) > 0 && slices.ContainsFunc(commands, func(c command) bool { return c.deniedBy(lead) }) {
			return rule, true
		}
	}
	return "", false
}

// everyCommand returns all that a script may run, and errs towards too much.
func everyCommand(script string, depth int) (commands []command) {
	if len(script) > maxParsed || depth > maxDepth {
		return roughCommands(script)
	}
	file, err := parse(script)
	if err != nil {
		return roughCommands(script) // a shell runs the lines before the mistake
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.DeclClause:
			commands = append(commands, command{{text: n.Variant.Value}})
		case *syntax.Stmt:
			if call, ok := n.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				c := readCommand(call)
				commands = append(commands, c.unwrap()...)
				for _, inner := range c.scripts(n.Redirs) {
					commands = append(commands, everyCommand(inner, depth+1)...)
				}
			}
		}
		return true
	})
	return commands
}

// roughCommands splits text that cannot be parsed at the shell's punctuation.
func roughCommands(script string) (commands []command) {
	script = strings.NewReplacer(`"`, "", "'", "", "\\\n", "", `\`, "").Replace(script)
	for part := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		var c command
		for text := range strings.FieldsSeq(part) {
			if len(c) > 0 || !strings.Contains(text, "=") && !has("! { if then elif else while until do", text) {
				c = append(c, word{text: text})
			}
		}
		if len(c) > 0 {
			commands = append(commands, c.unwrap()...)
		}
	}
	return commands
}

// wrapped returns the words in which another command may start.
func (c command) wrapped() []word {
	name := c.program()
	if name == "command" && len(c) > 1 && has("-v -V", c[1].text) {
		return nil // only looks the name up
	}
	if wrappers[name] {
		return c[1:]
	}
	for i, w := range c {
		if has(launchers[name], w.text) {
			return c[i+1:]
		}
	}
	return nil
}

// unwrap returns c and each command that it may wrap. Trying every word as the
// start saves knowing each wrapper's flags.
func (c command) unwrap() []command {
	commands := []command{c}
	for rest := c.wrapped(); len(rest) > 0; rest = rest[1:] {
		commands = append(commands, rest[:min(len(rest), maxWrapped)])
	}
	return commands
}

// scripts returns the arguments and here-documents that c may hand to a shell.
func (c command) scripts(redirects []*syntax.Redirect) []string {
	words := c
	if !shells[c.program()] {
		words = c.wrapped()
	}
	i := slices.IndexFunc(words, func(w word) bool { return shells[toolName(w.text)] || has("-c -S", w.text) })
	if i < 0 {
		return nil
	}
	scripts := words[i+1:].texts()
	if words[i].text == "eval" {
		scripts = []string{strings.Join(scripts, " ")}
	}
	for _, r := range redirects {
		if r.Hdoc != nil {
			scripts = append(scripts, readWord(r.Hdoc).text)
		} else if r.Op == syntax.WordHdoc {
			scripts = append(scripts, readWord(r.Word).text)
		}
	}
	return scripts
}

// deniedBy reports whether c has the rule's program, its flags in any order and
// its other words in order. A subcommand must be in its place, so that
// "git push" does not deny `git stash push`.
func (c command) deniedBy(rule []string) bool {
	if baseName(c[0].text) != baseName(rule[0]) && c.program() != baseName(rule[0]) {
		return false
	}
	rest, placed := c[1:], subcommands[c.program()]
	for _, want := range rule[1:] {
		if isFlag(want) {
			if !c.hasFlag(want) {
				return false
			}
			continue
		}
		i := slices.IndexFunc(rest, func(w word) bool {
			return w.text == want || w.kind == glob && w.stem() != "" && strings.HasPrefix(want, w.stem())
		})
		if i < 0 || placed && !onlyOptions(rest[:i]) {
			return false
		}
		rest, placed = rest[i+1:], false
	}
	return true
}

// onlyOptions reports whether each word may be a flag, a flag's value or nothing.
func onlyOptions(words []word) bool {
	value := false
	for _, w := range words {
		if !value && !isFlag(w.text) && w.kind != dynamic && !strings.HasPrefix(w.text, "+") {
			return false
		}
		value = isFlag(w.text) && !strings.Contains(w.text, "=") && w.text != "--no-pager"
	}
	return true
}

// hasFlag reports whether c has a flag in any spelling; -rf is also -f -r.
func (c command) hasFlag(flag string) bool {
	style := hazards[c.program()].style
	found := func(flag string) bool {
		return slices.ContainsFunc(c[1:], func(w word) bool { return style.spells(w.text, flag) })
	}
	if name, value, ok := strings.Cut(flag, "="); ok {
		return found(name) && slices.ContainsFunc(c[1:], func(w word) bool {
			return w.text == value || strings.HasSuffix(w.text, "="+value)
		})
	}
	if flag[1] == '-' || style == whole {
		return found(flag)
	}
	return !strings.ContainsFunc(flag[1:], func(letter rune) bool { return !found("-" + string(letter)) })
}
