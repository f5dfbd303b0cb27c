package chat

import (
	"time"

	"ompbot/core"
)

// Message is what the bot says, for any platform. Every string in it is plain text,
// whoever wrote it, and an adapter must render it so: no string can ping, link, unfurl,
// format or close a code block. All that is live has a typed field, which only the
// bot's own code fills in.
type Message struct {
	// Summary is one line for notifications. It is never empty.
	Summary string
	// Tone is set on cards and notices, and is Plain on an agent's answer.
	Tone    Tone
	Blocks  []Block
	Buttons []Button
	// File makes the message an upload. It then has a Summary and nothing else.
	File *core.File
}

// Tone is a message's mood, for platforms that can colour one.
type Tone string

// The tones.
const (
	Plain     Tone = ""
	Active    Tone = "active"
	Attention Tone = "attention"
	Good      Tone = "good"
	Bad       Tone = "bad"
	Quiet     Tone = "quiet"
)

// Block is a part of a message that starts on a new line. None is empty.
//
//sumtype:decl
type Block interface{ block() }

// Heading is a line in bold.
type Heading struct{ Text Text }

// Paragraph is prose. It may hold line breaks.
type Paragraph struct{ Text Text }

// Note is the bot's small print. An agent's Markdown never becomes one.
type Note struct{ Text Text }

// Quote is somebody else's words. It may hold line breaks.
type Quote struct{ Text Text }

// Code is shown in a fixed font, exactly as it is.
type Code struct {
	Text string
	// Syntax is empty or a plain word, such as "diff".
	Syntax string
}

// List has a bullet or a number before each item.
type List struct{ Items []Item }

// Item is one entry of a list.
type Item struct {
	Text Text
	// Depth is 0 at the top level, and at most 4.
	Depth int
	// Number is 0 for a bullet.
	Number int
}

func (Heading) block()   {}
func (Paragraph) block() {}
func (Note) block()      {}
func (Quote) block()     {}
func (Code) block()      {}
func (List) block()      {}

// Text is a run of spans.
type Text []Span

// Span is a piece of text with at most one of URL, Mention, Thread and Time.
// Text is never empty: it is what to show where the live part cannot be.
type Span struct {
	Text  string
	Style Style
	// URL is an http or https address that Text links to, with no preview.
	URL string
	// Mention is a person or group to ping. An adapter leaves out the span when the
	// id belongs to another platform. No other span pings.
	Mention core.UserID
	// Thread is a thread that Text links to.
	Thread *core.Place
	// Time is shown in the reader's own zone.
	Time time.Time
}

// Style is a set of type styles.
type Style uint8

// The styles.
const (
	Bold Style = 1 << iota
	Italic
	Strike
	Mono
)

// Button sends its Value back in a Click.
type Button struct {
	Label string
	// Value has at most 100 ASCII characters, and is unique in its message.
	Value string
	// Tone is Good for the expected choice, Bad for a destructive one, and else Plain.
	Tone Tone
	// Ask is a short question. When it is set, a press first asks the person for a
	// line of text, which comes back in the Click.
	Ask string
}
