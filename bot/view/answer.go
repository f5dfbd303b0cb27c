package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/markdown"
	"ompbot/core"
)

const (
	// maxParts is how many messages a text may take before it goes as a file.
	maxParts = 4
	// maxPartsBytes is a length that cannot fit in maxParts anywhere, so that it need not be tried.
	maxPartsBytes = 40_000
	// maxFallbackBytes bounds what is posted as messages where files are refused.
	maxFallbackBytes = 200_000
	// away is how long a turn takes before its requester has probably looked away.
	away = time.Minute
)

// Turn is an agent's answer, or the news that there is none.
func (v View) Turn(s core.Session, turn core.Turn, files bool) []chat.Message {
	facts := dotted(mono(s.ID), plain(s.Agent), plain(turn.Model), plain(lasted(turn.Took)), spentOn(turn.Outcome, turn.Usage))
	if turn.Took >= away && turn.Outcome != core.Aborted {
		facts = run(facts, pings([]core.UserID{s.Requester.ID}))
	}
	message := chat.Message{Summary: core.Line(turn.Text, 150)}
	reply := map[bool]string{false: "Reply", true: "Mention me"}[s.Visiting]
	var p page
	switch {
	case turn.Outcome == core.Errored:
		message.Summary, message.Tone = "Failed: "+s.Title, chat.Bad
		advice := words(" %s to try again, or change the model with `/omp configure %s`.", reply, s.ID)
		if s.Brief { // it closes with its turn, so there is nothing to configure
			advice = plain(" " + reply + " to try again.")
		}
		p.say(run(plain("❌ "), bold("The turn failed."), advice))
		p.quote(core.Head(turn.Error, 900))
	case turn.Outcome == core.Aborted:
		message.Summary, message.Tone = "Stopped: "+s.Title, chat.Quiet
		p.say(run(plain("⏹️ "), bold("Stopped"), plain(strings.TrimSuffix(" by "+turn.StoppedBy, " by ")+". "+reply+" to carry on.")))
	case message.Summary == "":
		message.Summary, message.Tone = "Done: "+s.Title, chat.Good
		p.say(run(plain("✅ "), bold("Done"), plain(map[bool]string{false: ", with nothing more to say.", true: ". Its answer is above."}[turn.Further])))
	default:
		if turn.Outcome == "" {
			facts = dotted(facts, plain("still working"))
		}
		return v.long(message, turn.Text, string(s.ID)+".md", facts, files)
	}
	p.note(facts)
	message.Blocks = p
	return []chat.Message{v.clip(message)}
}

// long sends Markdown in a few parts, or else as a file followed by its first part.
func (v View) long(message chat.Message, text, name string, footer chat.Text, files bool) []chat.Message {
	parts := func(limit int, footer chat.Text) []chat.Message {
		message.Blocks = markdown.Parse(core.Head(text, limit))
		return v.parts(message, footer)
	}
	if !files {
		if len(text) > maxFallbackBytes {
			footer = dotted(footer, words("cut short; `ompbot ctl output` has it all"))
		}
		return parts(maxFallbackBytes, footer)
	}
	if len(text) <= maxPartsBytes {
		if all := parts(maxPartsBytes, footer); len(all) <= maxParts {
			return all
		}
	}
	footer = dotted(words("This is the start; all of it is in `%s`", name), footer)
	for limit := 1500; ; limit /= 2 {
		if start := parts(limit, footer); len(start) == 1 || limit < 20 {
			return []chat.Message{upload("The whole text: "+name, name, text), start[0]}
		}
	}
}

// parts splits a message. The last part has its buttons and the footer, and the others a number.
func (v View) parts(message chat.Message, footer chat.Text) []chat.Message {
	framed := func(blocks []chat.Block, notes ...chat.Text) chat.Message {
		p := page(slices.Clip(blocks))
		p.note(notes...)
		part := message
		part.Blocks = p
		return part
	}
	split := markdown.Split(message.Blocks, func(blocks []chat.Block) bool { return v.Fits(framed(blocks, plain("999 of 999"), footer)) })
	if len(split) <= 1 {
		return []chat.Message{framed(message.Blocks, footer)}
	}
	var parts []chat.Message
	for i, blocks := range split {
		number := plain(fmt.Sprintf("%d of %d", i+1, len(split)))
		part := framed(blocks, number, footer)
		if i < len(split)-1 {
			part = framed(blocks, number)
			part.Buttons = nil
		}
		parts = append(parts, part)
	}
	return parts
}

func upload(summary, name, text string) chat.Message {
	return chat.Message{Summary: summary, File: &core.File{Name: name, MediaType: "text/plain; charset=utf-8", Data: []byte(text)}}
}

// Notice is a few of the bot's own words.
func (v View) Notice(notice core.Notice) []chat.Message {
	var p page
	p.say(run(words("%s", notice.Text), pings(notice.Ping)))
	p.quote(notice.Quote)
	p.code(notice.Output, "")
	return v.parts(chat.Message{Summary: summary(notice.Text), Tone: chat.Quiet, Blocks: p, Buttons: buttons(notice.Offers)}, nil)
}

// Apology stands in for news that the platform would not take.
func (v View) Apology(news core.News, why string) []chat.Message {
	advice := map[core.NewsKind]string{
		core.TurnNews:     fmt.Sprintf("An answer could not be posted. Read it with `/omp output %s`.", news.Session),
		core.ApprovalNews: "A request for approval could not be posted. Read it with `/omp approvals list`, or stop the session.",
	}[news.Kind]
	return v.Notice(core.Notice{Text: "⚠️ " + cmp.Or(advice, "A message could not be posted."), Quote: core.Head(why, 300)})
}

// Plain is blocks as text for a terminal or a file, with no control characters.
func Plain(blocks []chat.Block) string {
	flat := func(text chat.Text) string {
		var line strings.Builder
		for _, span := range text {
			line.WriteString(span.Text)
			if span.URL != "" && span.URL != span.Text {
				line.WriteString(" <" + span.URL + ">")
			}
		}
		return line.String()
	}
	indent := func(prefix, text string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) }
	var lines []string
	for _, block := range blocks {
		switch block := block.(type) {
		case chat.Heading:
			lines = append(lines, flat(block.Text))
		case chat.Paragraph:
			lines = append(lines, flat(block.Text))
		case chat.Note:
			lines = append(lines, flat(block.Text))
		case chat.Quote:
			lines = append(lines, indent("> ", flat(block.Text)))
		case chat.Code:
			lines = append(lines, indent("    ", block.Text))
		case chat.List:
			for _, item := range block.Items {
				mark := "- "
				if item.Number > 0 {
					mark = fmt.Sprintf("%d. ", item.Number)
				}
				lines = append(lines, strings.Repeat("  ", item.Depth)+mark+flat(item.Text))
			}
		}
	}
	return strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && (c < ' ' || c >= 0x7f && c < 0xa0) {
			return '\ufffd'
		}
		return c
	}, strings.Join(lines, "\n"))
}

func summary(markedUp string) string { return core.Line(strings.ReplaceAll(markedUp, "`", ""), 150) }

func buttons(offers []core.Offer) (all []chat.Button) {
	for _, offer := range offers {
		all = append(all, chat.Button{Label: offer.Label, Value: offer.Command})
	}
	return all
}

// spentOn does not let finished work look free because its engine counts nothing.
func spentOn(outcome core.Outcome, u core.Usage) chat.Text {
	if outcome == core.Completed && u == (core.Usage{}) {
		return plain("cost unknown")
	}
	return spent(u)
}
