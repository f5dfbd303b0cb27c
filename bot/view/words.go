// Package view writes every message that the bot sends. It does no I/O.
package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"ompbot/bot/chat"
	"ompbot/core"
)

// View writes for one platform at one moment.
type View struct {
	Fits func(chat.Message) bool
	// Thread returns a session's thread, or nil.
	Thread func(core.SessionID) *core.Place
	Now    core.Time
}

func span(text string, style chat.Style) chat.Text {
	if text == "" {
		return nil
	}
	return chat.Text{{Text: text, Style: style}}
}

func plain(text string) chat.Text { return span(text, 0) }
func bold(text string) chat.Text  { return span(text, chat.Bold) }

func mono[S ~string](text S) chat.Text { return span(string(text), chat.Mono) }

// words reads the bot's own markup, in which `backticks` mark what can be typed.
func words(format string, args ...any) chat.Text {
	var text chat.Text
	for i, piece := range strings.Split(fmt.Sprintf(format, args...), "`") {
		text = append(text, span(piece, chat.Style(i%2)*chat.Mono)...)
	}
	return text
}

func moment(at core.Time) chat.Text {
	return chat.Text{{Text: at.Std().UTC().Format("Mon 2 Jan 15:04 UTC"), Time: at.Std()}}
}

// maxPings keeps a long access list from filling a message.
const maxPings = 20

func pings(ids []core.UserID) (text chat.Text) {
	for _, id := range ids[:min(len(ids), maxPings)] {
		text = append(text, chat.Span{Text: " "}, chat.Span{Text: "@" + string(id), Mention: id})
	}
	return text
}

func run(texts ...chat.Text) chat.Text { return slices.Concat(texts...) }

// join leaves out the texts that are empty.
func join(between string, texts ...chat.Text) (joined chat.Text) {
	for _, text := range texts {
		if len(joined) > 0 && len(text) > 0 {
			joined = append(joined, chat.Span{Text: between})
		}
		joined = append(joined, text...)
	}
	return joined
}

func dotted(texts ...chat.Text) chat.Text { return join(" · ", texts...) }

// page gathers blocks, leaving out those with nothing in them.
type page []chat.Block

func (p *page) add(block chat.Block, filled bool) {
	if filled {
		*p = append(*p, block)
	}
}

func (p *page) heading(text string) { p.add(chat.Heading{Text: plain(text)}, text != "") }
func (p *page) note(texts ...chat.Text) {
	p.add(chat.Note{Text: dotted(texts...)}, len(run(texts...)) > 0)
}

// say adds a paragraph with a line for each text.
func (p *page) say(lines ...chat.Text) {
	p.add(chat.Paragraph{Text: join("\n", lines...)}, len(run(lines...)) > 0)
}

func (p *page) quote(text string) {
	text = strings.TrimSpace(text)
	p.add(chat.Quote{Text: plain(text)}, text != "")
}

func (p *page) code(text, syntax string) {
	p.add(chat.Code{Text: text, Syntax: syntax}, strings.TrimSpace(text) != "")
}

func (p *page) list(texts ...chat.Text) {
	var items []chat.Item
	for _, text := range texts {
		items = append(items, chat.Item{Text: text})
	}
	p.add(chat.List{Items: items}, len(items) > 0)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func used(tokens int64, cost float64) chat.Text {
	return spent(core.Usage{TotalTokens: tokens, Cost: cost})
}

func spent(u core.Usage) chat.Text {
	switch {
	case u.TotalTokens == 0 && u.Cost == 0:
		return nil
	case u.TotalTokens == 0: // a subagent's tokens are not its parent's
		return plain(u.Price())
	}
	return plain(core.Short(u.TotalTokens) + " tokens · " + u.Price())
}

func lasted(d time.Duration) string {
	switch seconds := int(max(0, d.Seconds())); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh %02dm", seconds/3600, seconds/60%60)
	}
}

// visible spells out the characters that would hide, or reorder what is around them.
func visible(text string) string {
	var out strings.Builder
	for _, c := range text {
		hidden := !unicode.IsPrint(c) || unicode.In(c, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || c == '\u2800'
		if hidden && c != '\n' && c != '\t' {
			fmt.Fprintf(&out, "⟨U+%04X⟩", c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}
