package slack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// Slack refuses blocks from about 11,000 characters on, and does not say how it counts.
	maxBlockBytes = 10_000
	maxBlocks     = 50
	maxButtons    = 25
	maxLabel      = 75
	maxURL        = 3000
	maxTextObject = 3000
	// maxSummary stays under the 4,000 bytes of an edit's text even if all of it is escaped.
	maxSummary = 300

	defaultSite = "https://slack.com/"
	timeFormat  = "{date_short_pretty} {time}"
)

// longestSite stands in for the workspace's address, so that Fits gives the same answer
// before and after that is known.
var longestSite = strings.Repeat("x", 96)

// Fits reports whether Slack takes the message, by measuring what would be sent.
func (a *Adapter) Fits(message chat.Message) bool {
	if message.File != nil {
		return len(message.File.Data) <= maxFileBytes
	}
	for _, r := range []renderer{{site: longestSite}, {site: longestSite, editing: true}} {
		blocks := r.blocks(message)
		if len(blocks) > maxBlocks || len(message.Buttons) > maxButtons {
			return false
		}
		if payload, err := json.Marshal(blocks); err != nil || len(payload) > maxBlockBytes {
			return false
		}
	}
	return true
}

// renderer turns messages into Block Kit. Strings go into rich text elements, which Slack
// does not parse.
type renderer struct {
	site string
	// editing spells out web addresses instead of linking them, because an edit cannot
	// turn previews off, and a preview makes Slack fetch the address.
	editing bool
}

func (a *Adapter) renderer() renderer {
	if self := a.self.Load(); self != nil {
		return renderer{site: self.site}
	}
	return renderer{site: defaultSite}
}

// options are the arguments that a post, an edit and a private message share.
func (r renderer) options(message chat.Message) slack.MsgOption {
	return slack.MsgOptionCompose(
		slack.MsgOptionText(fallback(message), false), slack.MsgOptionBlocks(r.blocks(message)...),
		slack.MsgOptionParse(false), slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
}

// reply is options for a reply address.
func (r renderer) reply(message chat.Message) *slack.WebhookMessage {
	return &slack.WebhookMessage{
		Text: fallback(message), Blocks: &slack.Blocks{BlockSet: r.blocks(message)},
		Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false),
	}
}

// fallback is the line that a notification shows.
func fallback(message chat.Message) string { return escape(summary(message)) }

func summary(message chat.Message) string {
	return cmp.Or(core.Line(message.Summary, maxSummary), "…")
}

func (r renderer) blocks(message chat.Message) []slack.Block {
	var blocks []slack.Block
	for _, block := range message.Blocks {
		if rendered := r.block(block); rendered != nil {
			blocks = append(blocks, rendered)
		}
	}
	if len(blocks) == 0 {
		blocks = append(blocks, plainLine("", summary(message)))
	}
	if len(message.Buttons) > 0 {
		blocks = append(blocks, buttons(message.Buttons))
	}
	return blocks
}

func plainLine(id, text string) slack.Block {
	return slack.NewRichTextBlock(id, slack.NewRichTextSection(slack.NewRichTextSectionTextElement(text, nil)))
}

// block returns nil when there is nothing to show, as Slack refuses an empty block.
func (r renderer) block(block chat.Block) slack.Block {
	var parts []slack.RichTextElement
	switch block := block.(type) {
	case chat.Heading:
		parts = r.section(block.Text, chat.Bold)
	case chat.Paragraph:
		parts = r.section(block.Text, 0)
	case chat.Note:
		if small := r.smallPrint(block.Text); small != nil {
			return slack.NewContextBlock("", small)
		}
		parts = r.section(block.Text, 0)
	case chat.Quote:
		if spans := r.spans(block.Text, 0); len(spans) > 0 {
			parts = append(parts, &slack.RichTextQuote{Type: slack.RTEQuote, Elements: spans})
		}
	case chat.Code:
		if spans := r.spans(chat.Text{{Text: block.Text}}, 0); len(spans) > 0 {
			parts = append(parts, &slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: spans, Language: block.Syntax})
		}
	case chat.List:
		parts = r.lists(block.Items)
	}
	if len(parts) == 0 {
		return nil
	}
	return slack.NewRichTextBlock("", parts...)
}

func (r renderer) section(text chat.Text, style chat.Style) []slack.RichTextElement {
	spans := r.spans(text, style)
	if len(spans) == 0 {
		return nil
	}
	return []slack.RichTextElement{slack.NewRichTextSection(spans...)}
}

// lists makes one of Slack's flat lists for each run of items that share a depth and count on.
func (r renderer) lists(items []chat.Item) []slack.RichTextElement {
	var lists []slack.RichTextElement
	var list *slack.RichTextList
	for _, item := range items {
		section := r.section(item.Text, 0)
		if section == nil {
			continue
		}
		style, offset := slack.RTEListBullet, 0
		if item.Number > 0 {
			style, offset = slack.RTEListOrdered, item.Number-1
		}
		if list == nil || list.Style != style || list.Indent != item.Depth ||
			item.Number > 0 && offset != list.Offset+len(list.Elements) {
			list = &slack.RichTextList{Type: slack.RTEList, Style: style, Indent: item.Depth, Offset: offset}
			lists = append(lists, list)
		}
		list.Elements = append(list.Elements, section...)
	}
	return lists
}

func (r renderer) spans(text chat.Text, base chat.Style) []slack.RichTextSectionElement {
	var elements []slack.RichTextSectionElement
	for _, span := range r.settle(text) {
		style := richStyle(span.Style | base)
		switch {
		case groupID.MatchString(string(span.Mention)):
			elements = append(elements, slack.NewRichTextSectionUserGroupElement(string(span.Mention)))
		case span.Mention != "":
			elements = append(elements, slack.NewRichTextSectionUserElement(string(span.Mention), nil))
		case span.URL != "":
			elements = append(elements, slack.NewRichTextSectionLinkElement(span.URL, span.Text, style))
		case !span.Time.IsZero():
			elements = append(elements, slack.NewRichTextSectionDateElement(span.Time.Unix(), timeFormat, nil, &span.Text))
		default:
			elements = append(elements, slack.NewRichTextSectionTextElement(span.Text, style))
		}
	}
	return elements
}

// settle leaves live only what can be live here, and turns threads into addresses.
func (r renderer) settle(text chat.Text) chat.Text {
	settled := make(chat.Text, 0, len(text))
	for _, span := range text {
		id := string(span.Mention)
		switch {
		case span.Text == "", id != "" && !userID.MatchString(id) && !groupID.MatchString(id):
			continue
		case span.Thread != nil && span.Thread.Conversation.Platform() == Platform:
			span.URL = r.link(*span.Thread)
		case span.URL != "" && (r.editing || len(span.URL) > maxURL):
			if span.Text != span.URL {
				span.Text += " (" + span.URL + ")"
			}
			span.URL = ""
		}
		settled = append(settled, span)
	}
	return settled
}

func (r renderer) link(place core.Place) string {
	link := r.site + "archives/" + place.Conversation.Channel()
	if place.Thread != "" {
		link += "/p" + strings.Replace(string(place.Thread), ".", "", 1)
	}
	return link
}

func richStyle(style chat.Style) *slack.RichTextSectionTextStyle {
	if style == 0 {
		return nil
	}
	return &slack.RichTextSectionTextStyle{
		Bold: style&chat.Bold != 0, Italic: style&chat.Italic != 0, Strike: style&chat.Strike != 0, Code: style&chat.Mono != 0,
	}
}

func buttons(buttons []chat.Button) slack.Block {
	styles := map[chat.Tone]slack.Style{chat.Good: slack.StylePrimary, chat.Bad: slack.StyleDanger}
	elements := make([]slack.BlockElement, len(buttons))
	for i, button := range buttons {
		label := plainText(core.Line(button.Label, maxLabel))
		id := fmt.Sprint("b", i)
		if button.Ask != "" {
			id += askMark + core.Line(button.Ask, 200)
		}
		elements[i] = slack.NewButtonBlockElement(id, button.Value, label).WithStyle(styles[button.Tone])
	}
	return slack.NewActionBlock("", elements...)
}

func plainText(text string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: text, Emoji: new(false)}
}
