package rules

import (
	"regexp"
	"slices"
	"strings"
)

// hazard lists the arguments by which a tool does more than its name suggests.
type hazard struct {
	style style
	flags string         // a long flag that ends in * covers all that start so
	words string         // subcommands
	args  *regexp.Regexp // matches the arguments, each after a space
}

// style is how a tool reads its flags.
type style int

const (
	getopt style = iota // -abc is -a -b -c, and --long may be cut short
	whole               // -name is --name, and is never joined or cut short
	loose               // getopt, and -long and --no-long may also be --long
)

var separators = strings.NewReplacer("-", "", "_", "")

// flagName reduces --dry-run=x, --dryRun and --dry_run.key to one name.
func flagName(flag string) string {
	name := strings.TrimPrefix(strings.TrimLeft(flag, "-"), "test.") // go test's long spelling
	if i := strings.IndexAny(name, "=."); i >= 0 {
		name = name[:i]
	}
	if len(name) == 1 {
		return name
	}
	return strings.ToLower(separators.Replace(name))
}

// spells reports whether a tool may read arg as flag.
func (s style) spells(arg, flag string) bool {
	if !isFlag(arg) {
		return false
	}
	flag, family := strings.CutSuffix(flag, "*")
	long := arg[1] == '-'
	if s != whole && len(flag) == 2 {
		return !long && strings.Contains(arg[1:], flag[1:]) || s == loose && flagName(arg) == flag[1:]
	}
	if s == getopt && !long {
		return false
	}
	got, want := flagName(arg), flagName(flag)
	for {
		cutShort := s != whole && got != "" && (long || len(got) > 1) && strings.HasPrefix(want, got)
		if got == want || cutShort || family && strings.HasPrefix(got, want) {
			return true
		}
		if s != loose || !strings.HasPrefix(got, "no") {
			return false
		}
		got = got[len("no"):]
	}
}

// exceeds reports whether the words after the first n, which a rule spells out,
// may make c do what the rule does not say.
func (c command) exceeds(n int) bool {
	if slices.ContainsFunc(c[n:], func(w word) bool { return w.kind == glob && !startsName.MatchString(w.stem()) }) {
		return true
	}
	if c.program() == "git" && c.hasGitOption(n) {
		return true
	}
	// Any word of the rule may be the tool, as in "python -m pytest", but
	// the "test" of "go test" is not the shell's.
	for i := range n {
		name := c[i:].program()
		tool, listed := hazards[name]
		if i > 0 && (!listed || name == "test") {
			continue
		}
		flags, words := anyTool+" "+tool.flags, tool.words
		if i+1 < n && !isFlag(c[i+1].text) {
			words = "" // the rule names the subcommand
		}
		for _, sub := range slices.Compact(slices.Sorted(slices.Values(c[i+1:].texts()))) {
			more := hazards[name+" "+sub]
			flags, words = flags+" "+more.flags, words+" "+more.words
		}
		for _, w := range c[n:] {
			// Only a glob under a directory can never become a subcommand.
			if w.kind == glob && listed && (tool.args != nil || !strings.Contains(w.stem(), "/")) {
				return true
			}
			if has(words, w.text) || tool.style.spellsAny(w.text, flags) {
				return true
			}
		}
		if tool.args != nil && tool.args.MatchString(" "+strings.Join(c[n:].texts(), " ")) {
			return true
		}
	}
	return false
}

// startsName matches the stem of a glob that cannot become a flag.
var startsName = regexp.MustCompile(`^[^-+@]`)

func (s style) spellsAny(arg, flags string) bool {
	if name, _, _ := strings.Cut(arg, "="); !isFlag(arg) || has(harmless, name) {
		return false
	}
	return slices.ContainsFunc(strings.Fields(flags), func(flag string) bool { return s.spells(arg, flag) })
}

// hasGitOption reports whether an option before git's subcommand comes after
// the first n words. Nearly all of them name a config, a program or a directory.
func (c command) hasGitOption(n int) bool {
	for i := 1; i < len(c) && isFlag(c[i].text); i++ {
		if i >= n && !has("--no-pager --version", c[i].text) {
			return true
		}
		if has("-c -C --git-dir --work-tree --namespace --config-env --attr-source", c[i].text) {
			i++
		}
	}
	return false
}

// has reports whether text is one of the words in list.
func has(list, text string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == text {
			return true
		}
	}
	return false
}
