package rules

import (
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// kind says how much the shell may change a word, from least to most.
type kind int

const (
	literal kind = iota
	home         // holds a tilde that expands
	glob         // may become several file names
	dynamic      // may become anything
)

// word is one argument, less its quotes.
type word struct {
	text string
	kind kind
}

// stem returns what every expansion of a glob starts with.
func (w word) stem() string {
	if i := strings.IndexAny(w.text, "*?["); i >= 0 {
		return w.text[:i]
	}
	return w.text
}

// command is a program and its arguments. It is never empty.
type command []word

func (c command) program() string { return toolName(c[0].text) }

func (c command) texts() []string {
	texts := make([]string, len(c))
	for i, w := range c {
		texts[i] = w.text
	}
	return texts
}

// baseName drops a program's directory, and its case, which macOS ignores.
func baseName(program string) string { return strings.ToLower(path.Base(program)) }

// toolName is a program's name in the tables: /usr/bin/python3.12 is python.
func toolName(program string) string {
	name := baseName(program)
	if short := strings.TrimRight(name, "0123456789.-"); short != "" {
		return short
	}
	return name
}

func isFlag(text string) bool { return len(text) > 1 && text[0] == '-' }

// parse refuses a line that may nest so deeply that the parser's stack would
// take hundreds of megabytes.
func parse(line string) (*syntax.File, error) {
	nesting := 0
	for _, opener := range "({[|&" {
		nesting += strings.Count(line, string(opener))
	}
	if nesting > maxNesting {
		return nil, errors.New("too many brackets and operators")
	}
	return syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
}

// visible reports whether a reader sees every character of text.
func visible(text string) bool {
	const brailleBlank = '\u2800'
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && !unicode.IsPrint(r) || r == brailleBlank ||
			unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	})
}

// plainCommands returns the commands of a line that holds only simple commands,
// lists and pipes. Comments and continued lines are not plain, because parsers
// disagree on where they end.
func plainCommands(line string) (commands []command, ok bool) {
	if len(line) > maxLine || !visible(line) || strings.Contains(line+"\n", "\\\n") {
		return nil, false
	}
	file, err := parse(line)
	if err != nil {
		return nil, false
	}
	ok = true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.File, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			ok = ok && n.Cmd != nil && !n.Negated && !n.Background
		case *syntax.BinaryCmd:
			ok = ok && n.Op != syntax.PipeAll
		case *syntax.Redirect:
			ok = ok && n.Op == syntax.DplOut && n.N != nil && n.N.Value == "2" && n.Word.Lit() == "1"
		case *syntax.CallExpr:
			commands = append(commands, readCommand(n))
		case *syntax.Word:
			ok = ok && readWord(n).kind != dynamic
		default:
			ok = false
		}
		return ok
	})
	return commands, ok && len(commands) > 0
}

func readCommand(call *syntax.CallExpr) command {
	c := make(command, len(call.Args))
	for i, arg := range call.Args {
		c[i] = readWord(arg)
	}
	return c
}

// These match a word's shape: its text with each quoted character blanked out.
var (
	dynamicShape = regexp.MustCompile(`\$.|\{.*(,|\.\.).*\}`)
	globShape    = regexp.MustCompile(`[*?]|\[.`)
	homeShape    = regexp.MustCompile(`(^|[=:])~`)
)

// readWord removes quotes as the shell does, and leaves out what is unknown
// until the line runs.
func readWord(w *syntax.Word) word {
	var r wordReader
	r.read(w.Parts, false)
	result := word{text: r.text.String()}
	switch shape := r.shape.String(); {
	case r.dynamic || dynamicShape.MatchString(shape):
		result.kind = dynamic
	case globShape.MatchString(shape):
		result.kind = glob
	case homeShape.MatchString(shape):
		result.kind = home
	}
	return result
}

type wordReader struct {
	text, shape strings.Builder
	dynamic     bool
}

func (r *wordReader) read(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			r.unescape(p.Value, quoted)
		case *syntax.SglQuoted:
			text := p.Value
			if p.Dollar {
				r.dynamic = true
				if decoded, err := strconv.Unquote(`"` + text + `"`); err == nil {
					text = decoded
				}
			}
			r.add(text, true)
		case *syntax.DblQuoted:
			r.dynamic = r.dynamic || p.Dollar
			r.read(p.Parts, true)
		default:
			r.dynamic = true
		}
	}
}

func (r *wordReader) unescape(text string, quoted bool) {
	for i := 0; i < len(text); i++ {
		escaped := text[i] == '\\' && i+1 < len(text) && (!quoted || strings.Contains("$`\"\\", text[i+1:i+2]))
		if escaped {
			i++
		}
		r.add(text[i:i+1], quoted || escaped)
	}
}

func (r *wordReader) add(text string, quoted bool) {
	r.text.WriteString(text)
	if quoted {
		text = strings.Repeat("_", len(text))
	}
	r.shape.WriteString(text)
}
