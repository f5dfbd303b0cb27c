package markdown

import (
	"bytes"
	"regexp"
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Markup past these limits stays as text. They keep parsing linear, because each
// container is visited for every line, and each mark may scan the rest of its block.
const (
	maxNesting = 16
	maxMarks   = 500
)

// grammar leaves out HTML and link definitions, both of which would hide text.
var grammar = parser.NewParser(
	parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 100),
		util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(shallow{parser.NewListParser()}, 300),
		util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(shallow{parser.NewBlockquoteParser()}, 800),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	),
	parser.WithInlineParsers(
		util.Prioritized(taskBox{extension.NewTaskCheckBoxParser()}, 0),
		util.Prioritized(rationed{parser.NewCodeSpanParser()}, 100),
		util.Prioritized(rationed{parser.NewLinkParser()}, 200),
		util.Prioritized(rationed{parser.NewAutoLinkParser()}, 300),
		util.Prioritized(identifiers{}, 400),
		util.Prioritized(rationed{parser.NewEmphasisParser()}, 500),
		util.Prioritized(rationed{extension.NewStrikethroughParser()}, 500),
		util.Prioritized(bareAddress{rationed{extension.NewLinkifyParser()}}, 999),
	),
	parser.WithParagraphTransformers(util.Prioritized(tables{}, 200)),
)

// shallow opens no container deeper than maxNesting.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	if depth > maxNesting {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

var marksKey = parser.NewContextKey()

// rationed stops parsing after maxMarks attempts in one block.
type rationed struct{ parser.InlineParser }

func (r rationed) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	marks, _ := pc.Get(marksKey).(int)
	if marks >= maxMarks {
		return nil
	}
	pc.Set(marksKey, marks+1)
	return r.InlineParser.Parse(parent, block, pc)
}

func (r rationed) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	pc.Set(marksKey, nil)
	if closer, ok := r.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, block, pc)
	}
}

// bareAddress links only what is spelt out as a web address.
type bareAddress struct{ parser.InlineParser }

func (b bareAddress) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, _ := block.PeekLine()
	if !bytes.HasPrefix(line, []byte("http")) && !bytes.HasPrefix(line[1:], []byte("http")) {
		return nil
	}
	return b.InlineParser.Parse(parent, block, pc)
}

// taskBox leaves the link in "- [x](address)" alone.
type taskBox struct{ parser.InlineParser }

func (b taskBox) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if line, _ := block.PeekLine(); len(line) > 3 && !util.IsSpace(line[3]) {
		return nil
	}
	return b.InlineParser.Parse(parent, block, pc)
}

var (
	dunder        = regexp.MustCompile(`^__[a-z][a-z0-9_]{0,40}?__`)
	fileExtension = regexp.MustCompile(`^\.[a-z{*]`)
)

// identifiers keeps the marks in names, sums and paths, which Markdown would take for styles:
// __init__, a*b*c, src/**/*.go, ~/bin.
type identifiers struct{}

func (identifiers) Trigger() []byte { return []byte("*_~") }

func (identifiers) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	rest := bytes.TrimLeft(line, string(line[:1]))
	run := len(line) - len(rest)
	before, after := block.PrecendingCharacter(), ' '
	if len(rest) > 0 {
		after = rune(rest[0])
	}
	switch name := dunder.Find(line); {
	case name != nil:
		run = len(name)
	case run > 3, line[0] == '~' && run != 2:
	case line[0] == '*' && (alphanumeric(before) || before == ')') && (alphanumeric(after) || after == '('):
	case before == '/' && after == '/':
	case run == 1 && (before == '/' || after == '/' || fileExtension.Match(rest)):
	default:
		return nil
	}
	block.Advance(run)
	return ast.NewTextSegment(segment.WithStop(segment.Start + run))
}

// alphanumeric leaves out other scripts, some of which put no spaces around emphasis.
func alphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && util.IsAlphaNumeric(byte(r))
}
