package markdown

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"

	"ompbot/bot/chat"
)

// A link past these sizes, in bytes, is written out, so that it and its host fit any message.
const (
	maxAddress = 1000
	maxLabel   = 300
)

var escape = regexp.MustCompile(`\\[[:punct:]]|&#?[[:alnum:]]{1,32};`)

// inline converts a block's content. It returns nil for a blank one.
func inline(source []byte, block ast.Node, style chat.Style) chat.Text {
	_, cell := block.(*gfm.TableCell)
	line := spans{source: source, cell: cell, unlinked: cell}
	line.children(block, style)
	if words := line.text(); !blank(plain(words)) {
		return words
	}
	return nil
}

// spans gathers text, joining neighbours that look the same.
type spans struct {
	source []byte
	cell   bool
	// unlinked is set where nothing can be a link, so that addresses are written out.
	unlinked bool

	done  chat.Text
	open  strings.Builder
	style chat.Style
}

func (s *spans) write(words string, style chat.Style) {
	if style != s.style && words != "" {
		s.text()
		s.style = style
	}
	s.open.WriteString(words)
}

// text ends the open span, and returns all so far.
func (s *spans) text() chat.Text {
	if s.open.Len() > 0 {
		s.done = append(s.done, chat.Span{Text: s.open.String(), Style: s.style})
		s.open.Reset()
	}
	return s.done
}

func (s *spans) children(parent ast.Node, style chat.Style) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			s.write(unescape(node.Value(s.source)), style)
			if node.SoftLineBreak() || node.HardLineBreak() {
				s.write("\n", style)
			}
		case *ast.CodeSpan:
			s.code(node, style)
		case *ast.Emphasis:
			if node.Level == 1 {
				s.children(node, style|chat.Italic)
			} else {
				s.children(node, style|chat.Bold)
			}
		case *gfm.Strikethrough:
			s.children(node, style|chat.Strike)
		case *gfm.TaskCheckBox:
			if node.IsChecked {
				s.write("☑ ", style)
			} else {
				s.write("☐ ", style)
			}
		case *ast.AutoLink:
			s.link(nil, string(node.Label(s.source)), style)
		case *ast.Link:
			s.labelled(node, node.Destination, node.Title, style)
		case *ast.Image:
			s.labelled(node, node.Destination, node.Title, style)
		}
	}
}

func (s *spans) code(code *ast.CodeSpan, style chat.Style) {
	for node := code.FirstChild(); node != nil; node = node.NextSibling() {
		if line, ok := node.(*ast.Text); ok {
			words := strings.ReplaceAll(string(line.Value(s.source)), "\n", " ")
			if s.cell {
				words = strings.ReplaceAll(words, `\|`, "|")
			}
			s.write(words, style|chat.Mono)
		}
	}
}

func (s *spans) labelled(link ast.Node, address, title []byte, style chat.Style) {
	label := spans{source: s.source, cell: s.cell, unlinked: true}
	label.children(link, style)
	s.link(label.text(), unescape(address), style)
	if len(title) > 0 {
		s.write(` "`+unescape(title)+`"`, style)
	}
}

// link writes a label and then where it leads: the host of a live link, or else the whole address.
func (s *spans) link(label chat.Text, address string, style chat.Style) {
	if blank(plain(label)) {
		label = chat.Text{{Text: address, Style: style}}
	}
	words, target := plain(label), address
	host := webHost(address)
	fair := words == address || len(words) <= maxLabel && !strings.ContainsFunc(words, misleading)
	if host != "" && fair && !s.unlinked {
		target = host
		s.text()
		for _, span := range label {
			span.URL = address
			s.done = append(s.done, span)
		}
	} else {
		for _, span := range label {
			s.write(span.Text, span.Style)
		}
	}
	if words != address && target != "" {
		s.write(" ("+target+")", 0)
	}
}

// webHost returns the host of an http or https address, or "" if it is unfit to be a link.
// A user name or a letter from another script could make it pass for another host.
func webHost(address string) string {
	if len(address) > maxAddress || strings.ContainsFunc(address, misleading) || strings.Contains(address, " ") {
		return ""
	}
	u, err := url.Parse(address)
	if err != nil || u.User != nil || u.Hostname() == "" ||
		!strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") ||
		strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return ""
	}
	return u.Host
}

// misleading reports a character that could move or reverse the text after it.
func misleading(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func unescape(source []byte) string {
	return escape.ReplaceAllStringFunc(string(source), func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		// HTML would read the start of "&notes;" as an entity, and leave the rest.
		if char := html.UnescapeString(match); char == ";" || !strings.HasSuffix(char, ";") {
			return char
		}
		return match
	})
}
