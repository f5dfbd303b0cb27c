package slacksim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"ompbot/e2e/room"
)

// content is a message as the bot sent it, by any road.
type content struct {
	Text        string          `json:"text"`
	Blocks      json.RawMessage `json:"blocks"`
	Parse       string          `json:"parse"`
	LinkNames   bool            `json:"link_names"`
	UnfurlLinks *bool           `json:"unfurl_links"`
	UnfurlMedia *bool           `json:"unfurl_media"`

	raw      string
	withFile bool
}

func contentOf(form url.Values) content {
	arguments := object{}
	for key := range form {
		arguments[key] = form.Get(key)
	}
	delete(arguments, "token")
	c := content{
		Text: form.Get("text"), Parse: form.Get("parse"), LinkNames: isTrue(form.Get("link_names")),
		UnfurlLinks: new(form.Get("unfurl_links") != "false"), UnfurlMedia: new(form.Get("unfurl_media") != "false"),
	}
	if blocks := form.Get("blocks"); blocks != "" {
		if c.Blocks = json.RawMessage(blocks); json.Valid(c.Blocks) {
			arguments["blocks"] = c.Blocks
		}
	}
	c.raw = string(encode(arguments))
	return c
}

// The sizes at which Slack has been seen to refuse, counted in bytes.
const (
	maxText   = 4000
	maxBlocks = 11_000
)

// view checks a message, and works out what people see and who is pinged.
func (s *Sim) view(c content) (shown room.Message, refusal object) {
	var blocks []node
	switch {
	case len(c.Blocks) > 0 && json.Unmarshal(c.Blocks, &blocks) != nil:
		return shown, s.violation("invalid_blocks_format", "%s", c.Blocks)
	case c.Text == "" && !c.withFile:
		return shown, s.violation("no_text", "a message needs text, at least for its notification")
	case len(c.Text) > maxText:
		return shown, s.violation("msg_too_long", "%d bytes of text", len(c.Text))
	case len(c.Blocks) > maxBlocks:
		return shown, s.violation("msg_blocks_too_long", "%d bytes of blocks", len(c.Blocks))
	}
	r := &reader{buttons: map[string]string{}, actionIDs: s.actionIDs}
	text := r.mrkdwn(c.Text, c.LinkNames || c.Parse == "full", c.Parse != "none")
	if len(blocks) > 0 {
		text = r.blocks(blocks)
	}
	if len(r.faults) > 0 {
		return shown, s.violation("invalid_blocks", "%s, in %s", strings.Join(r.faults, "; "), c.Blocks)
	}
	if c.UnfurlLinks == nil || *c.UnfurlLinks || c.UnfurlMedia == nil || *c.UnfurlMedia {
		s.unfurled = append(s.unfurled, slices.DeleteFunc(r.links, func(link string) bool {
			return strings.HasPrefix(link, Site) || strings.HasPrefix(link, "https://slack.com/archives/")
		})...)
	}
	return room.Message{Text: text, Raw: c.raw, Buttons: r.buttons, Pings: r.pings}, nil
}

// node is any block, element or text object.
type node struct {
	Type      string          `json:"type"`
	BlockID   string          `json:"block_id"`
	Text      json.RawMessage `json:"text"`
	Elements  []node          `json:"elements"`
	Fields    []node          `json:"fields"`
	Style     json.RawMessage `json:"style"`
	Verbatim  bool            `json:"verbatim"`
	Indent    int             `json:"indent"`
	Offset    int             `json:"offset"`
	URL       string          `json:"url"`
	User      string          `json:"user_id"`
	Group     string          `json:"usergroup_id"`
	Timestamp int64           `json:"timestamp"`
	Format    string          `json:"format"`
	Fallback  string          `json:"fallback"`
	ActionID  string          `json:"action_id"`
	Value     string          `json:"value"`
}

// as decodes a field whose type depends on its node. The wrong type gives the zero value.
func as[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// reader collects what one message does, and what is wrong with it.
type reader struct {
	actionIDs            map[string]string
	buttons              map[string]string
	pings, links, faults []string
}

func (r *reader) require(ok bool, format string, args ...any) {
	if !ok {
		r.faults = append(r.faults, fmt.Sprintf(format, args...))
	}
}

func (r *reader) sized(what, text string, limit int) string {
	length := utf8.RuneCountInString(text)
	r.require(length > 0 && length <= limit, "%s has %d characters, not 1 to %d", what, length, limit)
	return text
}

// each reads between one and limit nodes.
func (r *reader) each(what string, nodes []node, limit int, read func(node) string) []string {
	r.require(len(nodes) > 0 && len(nodes) <= limit, "%s has %d elements, not 1 to %d", what, len(nodes), limit)
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = read(n)
	}
	return texts
}

func (r *reader) ping(id string) string {
	if !slices.Contains(r.pings, id) {
		r.pings = append(r.pings, id)
	}
	return "@" + id
}

func (r *reader) blocks(blocks []node) string {
	ids := map[string]bool{}
	lines := r.each("the message", blocks, 50, func(block node) string {
		r.require(block.BlockID == "" || !ids[block.BlockID] && len(block.BlockID) <= 255, "bad block_id %q", block.BlockID)
		ids[block.BlockID] = true
		return r.block(block)
	})
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

func (r *reader) block(block node) string {
	switch block.Type {
	case "rich_text":
		return strings.Join(r.each(block.Type, block.Elements, maxBlocks, r.richPart), "\n")
	case "context":
		return strings.Join(r.each(block.Type, block.Elements, 10, func(n node) string { return r.textObject(n, 3000) }), " ")
	case "header":
		return r.plainObject(as[node](block.Text), 150)
	case "section":
		var lines []string
		if block.Text != nil || block.Fields == nil {
			lines = append(lines, r.textObject(as[node](block.Text), 3000))
		}
		if block.Fields != nil {
			lines = append(lines, r.each("fields", block.Fields, 10, func(n node) string { return r.textObject(n, 2000) })...)
		}
		return strings.Join(lines, "\n")
	case "actions":
		ids := map[string]bool{}
		r.each(block.Type, block.Elements, 25, func(n node) string {
			r.require(n.Type == "button", "unknown control %q", n.Type)
			r.require(!ids[n.ActionID], "action_id %q is repeated", n.ActionID)
			r.require(slices.Contains([]string{"", "primary", "danger"}, as[string](n.Style)), "button style %s", n.Style)
			r.actionIDs[n.Value] = n.ActionID
			ids[r.sized("action_id", n.ActionID, 255)] = true
			r.buttons[r.plainObject(as[node](n.Text), 75)] = r.sized("a button's value", n.Value, 2000)
			return ""
		})
	default:
		r.require(block.Type == "divider", "unknown block %q", block.Type)
	}
	return ""
}

func (r *reader) plainObject(n node, limit int) string {
	r.require(n.Type == "plain_text", "%q where plain_text belongs", n.Type)
	return r.sized("a text object", as[string](n.Text), limit)
}

func (r *reader) textObject(n node, limit int) string {
	if n.Type != "mrkdwn" {
		return r.plainObject(n, limit)
	}
	return r.mrkdwn(r.sized("a text object", as[string](n.Text), limit), !n.Verbatim, !n.Verbatim)
}

func (r *reader) richPart(part node) string {
	if part.Type != "rich_text_list" {
		r.require(slices.Contains([]string{"rich_text_section", "rich_text_quote", "rich_text_preformatted"}, part.Type),
			"unknown rich text %q", part.Type)
		return strings.Join(r.each(part.Type, part.Elements, maxBlocks, r.richSpan), "")
	}
	style, number := as[string](part.Style), part.Offset
	r.require(style == "bullet" || style == "ordered", "list style %s", part.Style)
	r.require(part.Indent >= 0 && part.Indent <= 8 && part.Offset >= 0, "list indent %d, offset %d", part.Indent, part.Offset)
	return strings.Join(r.each(part.Type, part.Elements, maxBlocks, func(item node) string {
		r.require(item.Type == "rich_text_section", "%q in a list", item.Type)
		marker := "• "
		if number++; style == "ordered" {
			marker = fmt.Sprint(number, ". ")
		}
		return strings.Repeat("  ", max(part.Indent, 0)) + marker + r.richPart(item)
	}), "\n")
}

var (
	userID  = regexp.MustCompile(`^[UW][A-Z0-9]+$`)
	groupID = regexp.MustCompile(`^S[A-Z0-9]+$`)
)

func (r *reader) richSpan(span node) string {
	switch span.Type {
	case "text":
		return r.sized("a text element", as[string](span.Text), maxBlocks)
	case "link":
		r.links = append(r.links, r.sized("a link", span.URL, 3000))
		return cmp.Or(as[string](span.Text), span.URL)
	case "user":
		r.require(userID.MatchString(span.User), "user_id %q", span.User)
		return r.ping(span.User)
	case "usergroup":
		r.require(groupID.MatchString(span.Group), "usergroup_id %q", span.Group)
		return r.ping(span.Group)
	case "broadcast":
		return r.ping("everyone")
	case "date":
		r.require(span.Timestamp > 0 && span.Format != "", "a date needs a timestamp and a format")
		return span.Fallback
	}
	r.require(false, "unknown rich text element %q", span.Type)
	return ""
}

var (
	token         = regexp.MustCompile(`<[^<>]+>`)
	bareBroadcast = regexp.MustCompile(`@(here|channel|everyone)\b`)
	bareUser      = regexp.MustCompile(`@([US][A-Z0-9]+)\b`)
	bareURL       = regexp.MustCompile(`https?://[^\s<>]+`)
	marks         = []*regexp.Regexp{
		regexp.MustCompile(`\B\*([^*\n]+)\*\B`), regexp.MustCompile(`\b_([^\n]+?)_\b`),
		regexp.MustCompile(`\B~([^~\n]+)~\B`), regexp.MustCompile("`([^`\n]+)`"),
	}
	unescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace
)

// mrkdwn reads Slack's own markup. Code marks disarm nothing.
func (r *reader) mrkdwn(text string, bareNames, bareLinks bool) string {
	bare := token.ReplaceAllString(text, " ")
	if bareNames {
		if bareBroadcast.MatchString(bare) {
			r.ping("everyone")
		}
		for _, match := range bareUser.FindAllStringSubmatch(bare, -1) {
			r.ping(match[1])
		}
	}
	if bareLinks {
		r.links = append(r.links, bareURL.FindAllString(bare, -1)...)
	}
	text = token.ReplaceAllStringFunc(text, func(token string) string {
		target, label, _ := strings.Cut(token[1:len(token)-1], "|")
		switch {
		case target == "!here", target == "!channel", target == "!everyone":
			return r.ping("everyone")
		case strings.HasPrefix(target, "@"):
			return r.ping(target[1:])
		case strings.HasPrefix(target, "!subteam^"):
			return r.ping(strings.TrimPrefix(target, "!subteam^"))
		case !strings.HasPrefix(target, "!") && !strings.HasPrefix(target, "#"):
			r.links = append(r.links, unescape(target))
		}
		return cmp.Or(label, target)
	})
	for _, mark := range marks {
		text = mark.ReplaceAllString(text, "$1")
	}
	return unescape(text)
}
