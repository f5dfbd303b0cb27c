package markdown

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"ompbot/bot/chat"
)

// Split packs blocks, in order, into parts that fit, filling each before it starts the next.
// It cuts only a block that cannot fit by itself: between items, else lines, else words, else
// characters. Nothing is lost but a piece that would be all white space. If some blocks fit,
// so must any start of them. What cannot be made to fit is returned as a part of its own.
func Split(blocks []chat.Block, fits func([]chat.Block) bool) [][]chat.Block {
	if len(blocks) == 0 {
		return nil
	}
	if fits(blocks) {
		return [][]chat.Block{blocks}
	}
	p := packer{fits: fits}
	pack(&p, blocks, func(run []chat.Block) []chat.Block { return run }, p.cut)
	p.next()
	return p.parts
}

type packer struct {
	fits  func([]chat.Block) bool
	parts [][]chat.Block
	open  []chat.Block
}

func (p *packer) takes(blocks ...chat.Block) bool { return p.fits(slices.Concat(p.open, blocks)) }

func (p *packer) next() {
	if len(p.open) > 0 {
		p.parts, p.open = append(p.parts, p.open), nil
	}
}

// pack adds runs of whole units, and hands one that is too large for any part to cut.
func pack[Unit any](p *packer, units []Unit, wrap func([]Unit) []chat.Block, cut func(Unit)) {
	for len(units) > 0 {
		n := longest(len(units), 1, func(n int) bool { return p.takes(wrap(units[:n])...) })
		if n > 0 {
			p.open = append(p.open, wrap(units[:n:n])...)
		}
		if units = units[n:]; len(units) == 0 {
			return
		}
		if len(p.open) > 0 && p.fits(wrap(units[:1])) {
			p.next()
			continue
		}
		cut(units[0])
		units = units[1:]
	}
}

// longest returns the largest n up to limit that is ok, or 0. It tries nothing much larger
// than the answer or the guess, so a long text is not measured again for each of its parts.
func longest(limit, guess int, ok func(n int) bool) int {
	good, bad := 0, min(guess, limit)
	for ok(bad) {
		if bad == limit {
			return limit
		}
		good, bad = bad, min(2*bad, limit)
	}
	return good + sort.Search(bad-good-1, func(i int) bool { return !ok(good + i + 1) })
}

func (p *packer) cut(block chat.Block) {
	switch block := block.(type) {
	case chat.Heading:
		p.flow(block.Text, func(t chat.Text, _ bool) chat.Block { return chat.Heading{Text: t} })
	case chat.Paragraph:
		p.flow(block.Text, func(t chat.Text, _ bool) chat.Block { return chat.Paragraph{Text: t} })
	case chat.Note:
		p.flow(block.Text, func(t chat.Text, _ bool) chat.Block { return chat.Note{Text: t} })
	case chat.Quote:
		p.flow(block.Text, func(t chat.Text, _ bool) chat.Block { return chat.Quote{Text: t} })
	case chat.Code:
		p.flow(chat.Text{{Text: block.Text}}, func(t chat.Text, _ bool) chat.Block {
			return chat.Code{Text: plain(t), Syntax: block.Syntax}
		})
	case chat.List:
		pack(p, block.Items, func(run []chat.Item) []chat.Block { return []chat.Block{chat.List{Items: run}} }, p.cutItem)
	}
}

func (p *packer) cutItem(item chat.Item) {
	p.flow(item.Text, func(t chat.Text, first bool) chat.Block {
		if first {
			return chat.List{Items: []chat.Item{{Text: t, Depth: item.Depth, Number: item.Number}}}
		}
		return chat.Paragraph{Text: t}
	})
}

// flow pours a text into the open part and as many more as it needs.
func (p *packer) flow(words chat.Text, wrap func(piece chat.Text, first bool) chat.Block) {
	r := newRope(words)
	for from, first := 0, true; from < len(r.text); {
		to := from + longest(len(r.text)-from, 1024, func(n int) bool {
			piece := r.slice(from, r.runeStart(from+n))
			return len(piece) == 0 || p.takes(wrap(piece, first))
		})
		if to < len(r.text) {
			to = r.boundary(from, r.runeStart(to), len(p.open) == 0)
		}
		if to == from && len(p.open) == 0 {
			to = len(r.text)
		}
		if piece := r.slice(from, to); !blank(plain(piece)) {
			p.open, first = append(p.open, wrap(piece, first)), false
		}
		if from = to; from < len(r.text) {
			p.next()
		}
	}
}

// rope is a text that can be cut at byte offsets.
type rope struct {
	spans  chat.Text
	starts []int
	text   string
}

func newRope(spans chat.Text) rope {
	starts := make([]int, len(spans)+1)
	for i, span := range spans {
		starts[i+1] = starts[i] + len(span.Text)
	}
	return rope{spans: spans, starts: starts, text: plain(spans)}
}

func (r rope) spanAt(offset int) int { return sort.SearchInts(r.starts, offset+1) - 1 }

func (r rope) runeStart(offset int) int {
	for start := offset; start >= 0 && start < len(r.text) && offset-start < utf8.UTFMax; start-- {
		if utf8.RuneStart(r.text[start]) {
			return start
		}
	}
	return offset
}

// slice never cuts a mention, a thread or a time: each goes whole to the piece where it starts.
func (r rope) slice(from, to int) chat.Text {
	var piece chat.Text
	for i := r.spanAt(from); from < to && r.starts[i] < to; i++ {
		span, start := r.spans[i], r.starts[i]
		if span.Mention == "" && span.Thread == nil && span.Time.IsZero() {
			span.Text = r.text[max(from, start):min(to, r.starts[i+1])]
		} else if start < from {
			continue
		}
		piece = append(piece, span)
	}
	return piece
}

// boundary returns the best place to cut at or before limit. Unless it must cut, it returns
// from rather than break a word.
func (r rope) boundary(from, limit int, must bool) int {
	if limit <= from {
		return from
	}
	window := r.text[from:limit]
	for _, separator := range []string{"\n", " "} {
		if i := strings.LastIndex(window, separator); i >= 0 && !blank(window[:i]) {
			if cut := r.beforeLink(from + i + 1); cut > from {
				return cut
			}
		}
		// A line that a part of its own could hold is better left whole.
		if !must && strings.Contains(r.text[limit:], "\n") {
			return from
		}
	}
	if !must {
		return from
	}
	if cut := r.beforeLink(limit); cut > from && cut < limit {
		return cut
	}
	cut := from
	for state := -1; ; {
		var cluster string
		cluster, _, _, state = uniseg.FirstGraphemeClusterInString(r.text[cut:min(len(r.text), limit+utf8.UTFMax)], state)
		if cut+len(cluster) > limit {
			break
		}
		cut += len(cluster)
	}
	if cut == from {
		return limit
	}
	return cut
}

// beforeLink moves a cut that would part a link from the host after it to the link's start.
func (r rope) beforeLink(cut int) int {
	i := r.spanAt(cut)
	if r.spans[i].URL == "" {
		if i == 0 || r.spans[i-1].URL == "" || !strings.HasPrefix(r.spans[i].Text, " (") ||
			strings.Contains(r.text[r.starts[i]:cut], ")") {
			return cut
		}
		i--
	}
	for i > 0 && r.spans[i-1].URL == r.spans[i].URL {
		i--
	}
	return r.starts[i]
}
