package slack

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
)

// markup matches whatever mrkdwn could take for formatting, a quote or an emoji, for none
// of which it has an escape. An underscore inside a word is safe.
var markup = regexp.MustCompile("[*~`\n]|(^|[^a-zA-Z0-9])_|_($|[^a-zA-Z0-9])|:[\\w+-]+:|^\\s*>")

// smallPrint renders a note for a context block, which cannot hold rich text. It uses
// mrkdwn only where every string is safe in it, and returns nil if the note can be small
// only by losing a live part.
func (r renderer) smallPrint(text chat.Text) *slack.TextBlockObject {
	text = r.settle(text)
	var plain, marked strings.Builder
	safe := true
	for _, span := range text {
		plain.WriteString(span.Text)
		marked.WriteString(mrkdwn(span))
		safe = safe && !markup.MatchString(span.Text) && !strings.ContainsAny(span.URL, "| \n")
	}
	safe = safe && !markup.MatchString(plain.String())
	live := slices.ContainsFunc(text, func(s chat.Span) bool { return s.Mention != "" || s.URL != "" || !s.Time.IsZero() })
	styled := slices.ContainsFunc(text, func(s chat.Span) bool { return s.Style != 0 })
	switch {
	case (live || styled) && safe && marked.Len() <= maxTextObject:
		return &slack.TextBlockObject{Type: slack.MarkdownType, Text: marked.String(), Verbatim: true}
	case !live && plain.Len() > 0 && plain.Len() <= maxTextObject:
		return plainText(plain.String())
	}
	return nil
}

func mrkdwn(span chat.Span) string {
	text := escape(span.Text)
	switch {
	case groupID.MatchString(string(span.Mention)):
		return "<!subteam^" + string(span.Mention) + ">"
	case span.Mention != "":
		return "<@" + string(span.Mention) + ">"
	case span.URL != "":
		return "<" + escape(span.URL) + "|" + text + ">"
	case !span.Time.IsZero():
		return fmt.Sprintf("<!date^%d^%s|%s>", span.Time.Unix(), timeFormat, text)
	}
	// A mark counts only when it touches the words.
	words := strings.TrimSpace(text)
	marked := words
	for i, style := range []chat.Style{chat.Mono, chat.Strike, chat.Italic, chat.Bold} {
		if mark := "`~_*"[i : i+1]; span.Style&style != 0 && words != "" {
			marked = mark + marked + mark
		}
	}
	return strings.Replace(text, words, marked, 1)
}
