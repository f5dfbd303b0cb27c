// Package markdown turns an agent's Markdown into chat blocks, and packs blocks into messages.
package markdown

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"ompbot/bot/chat"
)

// maxDepth is the deepest that a chat.Item can be.
const maxDepth = 4

var (
	plainWord  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_+#-]{0,19}$`)
	itemNumber = regexp.MustCompile(`^\s*(\d{1,9})[.)]`)
)

// Parse converts untrusted GitHub-flavoured Markdown, in time and memory linear in its size.
// What chat cannot show, such as HTML, stays as text. The result has no Note, no empty block
// or span, and nothing live but web links, each of which shows where it leads.
func Parse(source string) []chat.Block {
	source = strings.ToValidUTF8(source, "\uFFFD")
	// goldmark can miss the last character of a line that has no end.
	d := document{source: []byte(strings.TrimSuffix(source, "\n") + "\n")}
	d.children(grammar.Parse(text.NewReader(d.source)), nesting{})
	d.endList()
	if bare := strings.TrimSpace(source); len(d.blocks) == 0 && bare != "" {
		return []chat.Block{chat.Paragraph{Text: chat.Text{{Text: bare}}}}
	}
	return d.blocks
}

// document flattens Markdown's tree into a row of blocks.
type document struct {
	source []byte
	blocks []chat.Block
	// items is the list being gathered.
	items []chat.Item
	// marker is a list item that has begun and has no text yet.
	marker *chat.Item
}

// nesting says what a node lies in.
type nesting struct {
	quoted bool
	lists  int
}

func (d *document) children(parent ast.Node, in nesting) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Heading:
			if in == (nesting{}) {
				if title := inline(d.source, node, 0); len(title) > 0 {
					d.add(chat.Heading{Text: title})
				}
			} else {
				d.prose(inline(d.source, node, chat.Bold), in)
			}
		case *ast.Blockquote:
			d.children(node, nesting{quoted: true, lists: in.lists})
		case *ast.List:
			d.list(node, in)
		case *ast.FencedCodeBlock:
			d.fence(node, in)
		case *ast.CodeBlock:
			d.code(string(node.Lines().Value(d.source)), "", in)
		case *gfm.Table:
			d.code(align(d.source, node), "", in)
		case *ast.ThematicBreak:
			d.prose(chat.Text{{Text: "———"}}, in)
		default:
			d.prose(inline(d.source, node, 0), in)
		}
	}
}

func (d *document) list(list *ast.List, in nesting) {
	d.bareMarker(in)
	inner := nesting{quoted: in.quoted, lists: in.lists + 1}
	number := -1
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		d.marker = &chat.Item{Depth: min(in.lists, maxDepth)}
		if list.IsOrdered() {
			// A number stays as it was written, unless it fails to count up.
			number = max(number+1, d.writtenNumber(item))
			d.marker.Number = number
			if number == 0 {
				d.marker.Text = chat.Text{{Text: "0. "}}
			}
		}
		d.children(item, inner)
		d.bareMarker(inner)
	}
	if in.lists == 0 {
		d.endList()
	}
}

func (d *document) writtenNumber(item ast.Node) int {
	match := itemNumber.FindSubmatch(d.source[min(max(item.Pos(), 0), len(d.source)):])
	if match == nil {
		return item.Parent().(*ast.List).Start
	}
	number, _ := strconv.Atoi(string(match[1]))
	return number
}

// bareMarker keeps the number of an item that does not open with prose, such as the answer "42.".
func (d *document) bareMarker(in nesting) {
	marker := d.marker
	d.marker = nil
	if marker != nil && (marker.Number > 0 || marker.Text != nil) {
		d.endList()
		d.prose(chat.Text{{Text: strconv.Itoa(marker.Number) + "."}}, in)
	}
}

func (d *document) prose(words chat.Text, in nesting) {
	if len(words) == 0 {
		return
	}
	marker := d.marker
	d.marker = nil
	switch {
	case in.quoted:
		d.quote(words, marker)
	case marker != nil:
		marker.Text = append(marker.Text, words...)
		d.items = append(d.items, *marker)
	case len(d.items) > 0 && d.items[len(d.items)-1].Depth == min(in.lists-1, maxDepth):
		last := &d.items[len(d.items)-1]
		last.Text = append(append(last.Text, chat.Span{Text: "\n"}), words...)
	default:
		d.add(chat.Paragraph{Text: words})
	}
}

// quote adds a line to the quotation. A quotation cannot hold a list, so markers become text.
func (d *document) quote(words chat.Text, marker *chat.Item) {
	d.endList()
	var quote chat.Quote
	if last := len(d.blocks) - 1; last >= 0 {
		if open, ok := d.blocks[last].(chat.Quote); ok {
			d.blocks = d.blocks[:last]
			quote.Text = append(open.Text, chat.Span{Text: "\n"})
		}
	}
	if marker != nil {
		bullet := "• "
		if marker.Number > 0 {
			bullet = strconv.Itoa(marker.Number) + ". "
		}
		quote.Text = append(quote.Text, chat.Span{Text: strings.Repeat("  ", marker.Depth) + bullet})
		quote.Text = append(quote.Text, marker.Text...)
	}
	quote.Text = append(quote.Text, words...)
	d.add(quote)
}

func (d *document) fence(fence *ast.FencedCodeBlock, in nesting) {
	var info, syntax string
	if fence.Info != nil {
		info = strings.TrimSpace(string(fence.Info.Value(d.source)))
	}
	if word, _, _ := strings.Cut(info, " "); plainWord.MatchString(word) {
		syntax = word
	}
	content := string(fence.Lines().Value(d.source))
	// More than a language after the fence, such as a file's name, is worth reading.
	if info != "" && (info != syntax || blank(content)) {
		d.prose(chat.Text{{Text: info, Style: chat.Mono}}, in)
	}
	d.code(content, syntax, in)
}

func (d *document) code(content, syntax string, in nesting) {
	if blank(content) {
		return
	}
	d.bareMarker(in)
	line, crlf := strings.CutSuffix(content, "\r\n")
	if !crlf {
		line = strings.TrimSuffix(content, "\n")
	}
	d.add(chat.Code{Text: line, Syntax: syntax})
}

func (d *document) add(block chat.Block) {
	d.endList()
	d.blocks = append(d.blocks, block)
}

func (d *document) endList() {
	if len(d.items) > 0 {
		d.blocks = append(d.blocks, chat.List{Items: d.items})
		d.items = nil
	}
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func plain(words chat.Text) string {
	var out strings.Builder
	for _, span := range words {
		out.WriteString(span.Text)
	}
	return out.String()
}
