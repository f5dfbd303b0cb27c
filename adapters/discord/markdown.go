package discord

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"ompbot/bot/chat"
	"ompbot/core"
)

// gap is a zero-width space. It parts marks that must not join, where a backslash would show.
const gap = "\u200b"

var (
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n")
	marks      = strings.NewReplacer(
		`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "|", `\|`, "`", "\\`", "<", `\<`, "[", `\[`, "]", `\]`,
		"@everyone", "@"+gap+"everyone", "@here", "@"+gap+"here",
	)
	// opener finds what makes a line a heading, a quote, a list item or small print.
	opener = regexp.MustCompile(`^([\s\pZ]*)([#>+-])|^([\s\pZ]*\d+)([.)](?:[\s\pZ]|$))`)
	// colons finds what could make an address a link, or a word an emoji.
	colons    = regexp.MustCompile(`:\S+`)
	invite    = regexp.MustCompile(`(?i)(discord(?:app)?)(\.(?:gg|com|new|gift)/)`)
	inWord    = regexp.MustCompile(`([a-zA-Z0-9])\\_([a-zA-Z0-9])`)
	backticks = regexp.MustCompile("``+")
	syntax    = regexp.MustCompile(`^[a-z0-9+#-]{1,20}$`)
	webLink   = regexp.MustCompile(`^https?://[^/\s]`)
	notInLink = regexp.MustCompile("[^!-~]|[<>()\\\\`\"*|]")
)

// escape makes one line of text show as it is.
func escape(line string) string {
	line = opener.ReplaceAllString(marks.Replace(line), `$1$3\$2$4`)
	line = colons.ReplaceAllStringFunc(line, func(found string) string {
		if strings.HasPrefix(found, ":/") || strings.Count(found, ":") > 1 {
			return strings.ReplaceAll(found, ":", `\:`)
		}
		return found
	})
	return invite.ReplaceAllString(line, "${1}"+gap+"$2")
}

// partBackticks puts gaps in each run of at least so many backticks.
func partBackticks(text string, least int) string {
	return backticks.ReplaceAllStringFunc(text, func(run string) string {
		if len(run) < least {
			return run
		}
		return strings.Repeat("`"+gap, len(run)-1) + "`"
	})
}

func fenced(code chat.Code) string {
	// In an "ansi" block, escape codes could hide a part of the text.
	if !syntax.MatchString(code.Syntax) || code.Syntax == "ansi" {
		code.Syntax = ""
	}
	text := partBackticks(code.Text, 3)
	if strings.TrimSpace(text) == "" {
		text = gap + text
	}
	return "```" + code.Syntax + "\n" + text + "\n```"
}

// styled writes one line in a style. Code takes no other, as its text could close the marks.
func styled(line string, style chat.Style) string {
	text := strings.TrimSpace(line)
	switch {
	case text == "" || style == 0:
		return escape(line)
	case style&chat.Mono != 0 && strings.Contains(line, "`"):
		return "``" + gap + partBackticks(line, 2) + gap + "``"
	case style&chat.Mono != 0:
		return "`" + line + "`"
	}
	// Marks only count when they touch the text.
	before := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
	after := line[len(before)+len(text):]
	if text = escape(text); strings.ContainsAny(text[len(text)-1:], "*~") {
		text += gap
	}
	if style&chat.Strike != 0 {
		text = "~~" + text + "~~"
	}
	if style&chat.Italic != 0 {
		text = "*" + text + "*"
	}
	if style&chat.Bold != 0 {
		text = "**" + text + "**"
	}
	return before + text + after
}

// linked writes a link in angle brackets, which stop its preview.
func linked(span chat.Span) string {
	target := "<" + notInLink.ReplaceAllStringFunc(span.URL, func(char string) (encoded string) {
		for _, b := range []byte(char) {
			encoded += fmt.Sprintf("%%%02X", b)
		}
		return encoded
	}) + ">"
	label := strings.Join(strings.Fields(span.Text), " ")
	switch {
	case label == span.URL || label == "":
		return target
	case strings.Contains(label, "://"): // Discord will not hide one address behind another
		return styled(label, span.Style) + " (" + target + ")"
	case strings.ContainsAny(label, `[]\`):
		span.Style &^= chat.Mono
	}
	// Some clients show the backslashes in a label, and an underscore inside a word needs none there.
	return "[" + inWord.ReplaceAllString(styled(label, span.Style), "${1}_$2") + "](" + target + ")"
}

// names resolves the live spans of one message.
type names struct {
	// mention gives the markup that pings an id, or "" when it cannot be pinged from here.
	mention func(id string) string
	// thread gives a thread's address, or "".
	thread func(core.Place) string
}

// writer turns blocks into Discord's Markdown, and notes who they mention.
type writer struct {
	names
	pings []string
}

func (w *writer) blocks(blocks []chat.Block, airy bool) string {
	var out strings.Builder
	var previous chat.Block
	for _, block := range blocks {
		text := w.block(block)
		if text == "" {
			continue
		}
		if previous != nil {
			out.WriteString("\n")
			if airy && wantsAir(previous, block) {
				out.WriteString("\n")
			}
		}
		out.WriteString(text)
		previous = block
	}
	return strings.TrimSpace(out.String())
}

// wantsAir reports whether a blank line goes between two blocks. Code has margins of its own.
func wantsAir(above, below chat.Block) bool {
	switch above.(type) {
	case chat.Code, chat.Heading:
		return false
	case chat.Paragraph, chat.Note, chat.Quote, chat.List:
	}
	_, code := below.(chat.Code)
	_, note := below.(chat.Note)
	return !code && !note
}

func (w *writer) block(block chat.Block) string {
	switch block := block.(type) {
	case chat.Heading:
		return w.text(block.Text, chat.Bold)
	case chat.Paragraph:
		return w.text(block.Text, 0)
	case chat.Note:
		return prefixed(w.text(block.Text, 0), "-# ", "-# ")
	case chat.Quote:
		return prefixed(w.text(block.Text, 0), "> ", "> ")
	case chat.Code:
		return fenced(block)
	case chat.List:
		var items []string
		for _, item := range block.Items {
			indent, bullet := strings.Repeat("  ", item.Depth), "- "
			if item.Number > 0 {
				bullet = fmt.Sprintf("%d. ", item.Number)
			}
			items = append(items, prefixed(w.text(item.Text, 0), indent+bullet, indent+"  "))
		}
		return strings.Join(items, "\n")
	}
	return ""
}

func prefixed(text, first, others string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			line = gap // a bare prefix would show
		}
		lines[i], first = first+line, others
	}
	return strings.Join(lines, "\n")
}

// text escapes neighbouring spans of one style together, so that no markup can form across them.
func (w *writer) text(spans chat.Text, base chat.Style) string {
	var out, run strings.Builder
	var style chat.Style
	write := func(markup string) {
		if done := out.String(); done != "" && markup != "" && strings.ContainsAny(done[len(done)-1:], "*~`") && strings.ContainsAny(markup[:1], "*~`") {
			out.WriteString(gap)
		}
		out.WriteString(markup)
	}
	flush := func() {
		lines := strings.Split(lineBreaks.Replace(run.String()), "\n")
		for i, line := range lines {
			lines[i] = styled(line, style)
		}
		write(strings.Join(lines, "\n"))
		run.Reset()
	}
	for _, span := range spans {
		if span.Mention != "" && !isID(string(span.Mention)) {
			continue
		}
		span.Style |= base
		live := w.live(span)
		if live != "" || span.Style != style {
			flush()
		}
		if style = span.Style; live == "" {
			run.WriteString(span.Text)
		}
		write(live)
	}
	flush()
	return out.String()
}

// live is a span's markup, or "" when it shows as its text.
func (w *writer) live(span chat.Span) string {
	switch {
	case span.Mention != "":
		mention := w.mention(string(span.Mention))
		if mention != "" {
			w.pings = append(w.pings, mention)
		}
		return mention
	case !span.Time.IsZero():
		return fmt.Sprintf("<t:%d:f>", span.Time.Unix())
	case span.Thread != nil && span.Thread.Conversation.Platform() == Platform:
		span.URL = w.thread(*span.Thread)
	}
	if webLink.MatchString(span.URL) {
		return linked(span)
	}
	return ""
}
