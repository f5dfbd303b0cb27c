package discordsim

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Reading is Markdown as Discord's client shows it.
type Reading struct {
	// Text has the markup rendered away, and no zero-width spaces.
	Text string
	// Live names each piece of markup that took effect, such as "bold" or "link".
	Live []string

	// mentions are ids, with "&" before a role's. previews are the links that can unfurl.
	mentions, previews []string
}

// Read renders Markdown by Discord's rules: the first rule that matches at a position wins.
func Read(markdown string) Reading {
	var r reader
	r.read(markdown, true)
	r.Text = strings.ReplaceAll(r.out.String(), "\u200b", "")
	return r.Reading
}

var (
	linePrefix = regexp.MustCompile(`^( *)(-#|#{1,3}|>>>|>|[-*]|\d+\.) `)
	escaped    = regexp.MustCompile(`^\\([^0-9A-Za-z\s])`)
	codeBlock  = regexp.MustCompile("(?is)^```(?:[a-z0-9_+.#-]+\n)?\n*([^\n].*?)\n*```")
	mention    = regexp.MustCompile(`^<(?:@!?(&?\d+)|#\d+|a?:\w+:\d+|/[\w ]+:\d+)>`)
	timestamp  = regexp.MustCompile(`^<t:(-?\d+)(?::[tTdDfFR])?>`)
	quietLink  = regexp.MustCompile(`^<(https?://[^\s>]+)>`)
	bareLink   = regexp.MustCompile(`^https?://[^\s<]+`)
	maskedLink = regexp.MustCompile(`^\[((?:\\.|[^\[\]\\])+)\]\((<?)(https?://[^\s)>]+)>?\)`)
	shortcut   = regexp.MustCompile(`^(?:@everyone|@here|:[a-z_]+:)`)
	wordStart  = regexp.MustCompile(`^\w`)

	styles = []struct{ mark, name string }{
		{"**", "bold"}, {"__", "underline"}, {"~~", "strike"}, {"||", "spoiler"}, {"*", "italic"}, {"_", "italic"},
	}
)

type reader struct {
	Reading
	out strings.Builder
}

func (r *reader) show(kind, text string) {
	r.Live = append(r.Live, kind)
	r.out.WriteString(text)
}

func (r *reader) read(text string, lineStart bool) {
	for text != "" {
		if lineStart && linePrefix.MatchString(text) {
			prefix := linePrefix.FindStringSubmatch(text)
			switch mark := prefix[2]; {
			case mark == "-#":
				r.show("small", "")
			case mark[0] == '#':
				r.show("heading", "")
			case mark[0] == '>':
				r.show("quote", "")
			case mark == "-" || mark == "*":
				r.show("list", prefix[1]+"• ")
			default:
				r.show("list", prefix[0])
			}
			text = text[len(prefix[0]):]
			continue
		}
		n := 0
		if strings.ContainsAny(text[:1], "\\`<[*_~|:@") || strings.HasPrefix(text, "http") {
			if n = r.token(text); n == 0 {
				n = r.enclosed(text)
			}
		}
		if n == 0 {
			n = 1
			r.out.WriteByte(text[0])
		}
		lineStart, text = text[n-1] == '\n', text[n:]
	}
}

// token reads markup that a pattern can find, and returns its length or 0.
func (r *reader) token(text string) int {
	var m []string
	is := func(pattern *regexp.Regexp) bool {
		m = pattern.FindStringSubmatch(text)
		return m != nil
	}
	switch {
	case is(escaped):
		r.out.WriteString(m[1])
	case is(codeBlock):
		r.show("block", m[1])
	case is(mention):
		r.show("mention", "@"+strings.TrimPrefix(m[1], "&"))
		r.mentions = append(r.mentions, m[1])
	case is(timestamp):
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		r.show("time", time.Unix(seconds, 0).UTC().Format(time.RFC3339))
	case is(quietLink):
		r.show("link", m[1])
	case is(bareLink):
		r.show("link", m[0])
		r.previews = append(r.previews, m[0])
	case is(maskedLink):
		r.show("link", "")
		r.read(m[1], false)
		if m[2] == "" {
			r.previews = append(r.previews, m[3])
		}
	case is(shortcut):
		r.show("shortcut", m[0])
	default:
		return 0
	}
	return len(m[0])
}

// enclosed reads text between a pair of marks, and returns its length or 0.
func (r *reader) enclosed(text string) int {
	for ticks := len(text) - len(strings.TrimLeft(text, "`")); ticks > 0; ticks-- {
		for i := ticks + 1; i < len(text); i++ {
			if text[i-1] != '`' && len(text[i:])-len(strings.TrimLeft(text[i:], "`")) == ticks {
				r.show("code", text[ticks:i])
				return i + ticks
			}
		}
	}
	for _, style := range styles {
		inner, opens := strings.CutPrefix(text, style.mark)
		if !opens || style.mark == "*" && strings.HasPrefix(inner, " ") {
			continue
		}
		if end := closing(inner, style.mark); end > 0 {
			r.show(style.name, "")
			r.read(inner[:end], false)
			return end + 2*len(style.mark)
		}
	}
	return 0
}

// closing finds the mark that ends a style. Strikes and spoilers pay no heed to backslashes.
func closing(text, mark string) int {
	heeds := mark[0] == '*' || mark[0] == '_'
	for i := 0; i < len(text); i++ {
		after, found := strings.CutPrefix(text[i:], mark)
		switch {
		case heeds && text[i] == '\\':
			i++
		case !found || i == 0:
		case heeds && strings.HasPrefix(after, mark[:1]), mark == "_" && wordStart.MatchString(after):
		default:
			return i
		}
	}
	return 0
}
