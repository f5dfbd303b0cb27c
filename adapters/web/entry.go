package web

import (
	"ompbot/bot/chat"
	"ompbot/core"
)

// entry is a message as it is stored and as the page gets it. assets/render.js has the same types.
type entry struct {
	ID     core.MessageID `json:"id"`
	Thread core.MessageID `json:"thread,omitempty"`
	At     core.Time      `json:"at"`
	// Own is set on the person's messages, and Accepted once the bot has carried one out.
	Own      bool `json:"own,omitempty"`
	Accepted bool `json:"accepted,omitempty"`
	Private  bool `json:"private,omitempty"`
	content
}

// content is what an edit replaces.
type content struct {
	Summary string    `json:"summary,omitempty"`
	Tone    chat.Tone `json:"tone,omitempty"`
	Blocks  []block   `json:"blocks,omitempty"`
	Buttons []button  `json:"buttons,omitempty"`
	Files   []file    `json:"files,omitempty"`
}

type block struct {
	Kind   string `json:"kind"`
	Spans  []span `json:"spans,omitempty"`
	Syntax string `json:"syntax,omitempty"`
	Items  []item `json:"items,omitempty"`
}

type item struct {
	Spans  []span `json:"spans"`
	Depth  int    `json:"depth,omitempty"`
	Number int    `json:"number,omitempty"`
}

type span struct {
	Text    string         `json:"text"`
	Style   chat.Style     `json:"style,omitempty"`
	URL     string         `json:"url,omitempty"`
	Mention core.UserID    `json:"mention,omitempty"`
	Thread  core.MessageID `json:"thread,omitempty"`
	Time    core.Time      `json:"time,omitempty"`
}

type button struct {
	Label string    `json:"label"`
	Value string    `json:"value"`
	Tone  chat.Tone `json:"tone,omitempty"`
	Ask   string    `json:"ask,omitempty"`
}

type file struct {
	Name string `json:"name"`
	Size int    `json:"size"`
}

func render(message chat.Message) content {
	c := content{Summary: message.Summary, Tone: message.Tone}
	for _, b := range message.Blocks {
		c.Blocks = append(c.Blocks, renderBlock(b))
	}
	for _, b := range message.Buttons {
		c.Buttons = append(c.Buttons, button{Label: b.Label, Value: b.Value, Tone: b.Tone, Ask: b.Ask})
	}
	if message.File != nil {
		c.Files = []file{{Name: message.File.Name, Size: len(message.File.Data)}}
	}
	return c
}

func renderBlock(from chat.Block) block {
	var b block
	switch from := from.(type) {
	case chat.Heading:
		b = block{Kind: "heading", Spans: renderText(from.Text)}
	case chat.Paragraph:
		b = block{Kind: "paragraph", Spans: renderText(from.Text)}
	case chat.Note:
		b = block{Kind: "note", Spans: renderText(from.Text)}
	case chat.Quote:
		b = block{Kind: "quote", Spans: renderText(from.Text)}
	case chat.Code:
		b = block{Kind: "code", Spans: []span{{Text: from.Text}}, Syntax: from.Syntax}
	case chat.List:
		b.Kind = "list"
		for _, i := range from.Items {
			b.Items = append(b.Items, item{Spans: renderText(i.Text), Depth: i.Depth, Number: i.Number})
		}
	}
	return b
}

func renderText(text chat.Text) []span {
	spans := make([]span, 0, len(text))
	for _, from := range text {
		if from.Mention != "" && from.Mention != core.Operator {
			continue
		}
		s := span{Text: from.Text, Style: from.Style, URL: from.URL, Mention: from.Mention}
		if from.Thread != nil && from.Thread.Conversation == Conversation {
			s.Thread = from.Thread.Thread
		}
		if !from.Time.IsZero() {
			s.Time = core.At(from.Time)
		}
		spans = append(spans, s)
	}
	return spans
}

// size is about the length of the content's JSON.
func (c content) size() int {
	size := len(c.Summary)
	add := func(spans []span) {
		for _, s := range spans {
			size += len(`{"text":"","style":1}`) + len(s.Text) + len(s.URL)
		}
	}
	for _, b := range c.Blocks {
		add(b.Spans)
		for _, i := range b.Items {
			add(i.Spans)
		}
	}
	return size
}
