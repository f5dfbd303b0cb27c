package discord

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

// remark is a message with the parts in which other apps put their words.
type remark struct {
	message
	Embeds     []alert  `json:"embeds"`
	Components []layout `json:"components"`
	Forwarded  []struct {
		Message remark `json:"message"`
	} `json:"message_snapshots"`
}

// alert is an embed, whole.
type alert struct {
	Author                  struct{ Name string }
	Title, URL, Description string
	Fields                  []struct{ Name, Value string }
	Footer                  struct{ Text string }
	Image                   picture
}

// layout is a component that may hold text, pictures or more components.
type layout struct {
	Content    string
	Items      []struct{ Media picture }
	Components []layout
}

// picture is fetched only from Discord's own copy, since anybody may write the original's address.
type picture struct {
	Copy string `json:"proxy_url"`
}

// Earlier reads a thread up to a message. Where replies stand in for a thread, it follows them.
func (c *Client) Earlier(ctx context.Context, thread core.Place, before core.MessageID) ([]chat.Remark, error) {
	home, err := c.channel(ctx, thread.Conversation.Channel())
	if err != nil {
		return nil, err
	}
	self, err := c.selfID(ctx)
	if err != nil {
		return nil, err
	}
	root, rootIn, repliesIn := string(thread.Thread), home.ID, home.ID
	if home.isForum() {
		rootIn = root
	}
	if c.isThreaded(home, root) {
		repliesIn = root
	}
	var first remark
	if err := c.rest.get(ctx, "/channels/"+rootIn+"/messages/"+root, &first); err != nil && !refusedWith(err, codeNoMessage) {
		return nil, err // a thread may have no root, or have lost it
	}
	replies, err := c.above(ctx, repliesIn, string(before), root)
	if err != nil && !refusedWith(err, codeNoChannel) { // a root may have no thread
		return nil, err
	}
	var remarks []chat.Remark
	belongs := map[string]bool{root: true}
	for _, m := range slices.Insert(replies, 0, first) {
		belongs[m.ID] = belongs[m.ID] || repliesIn == root || belongs[m.repliesTo()] && m.repliesTo() != ""
		if belongs[m.ID] && m.Author.ID != "" && m.Author.ID != self && m.isWritten() {
			remarks = append(remarks, c.remarkOf(home, m))
		}
	}
	return remarks, nil
}

// isWritten leaves out Discord's own notices, such as of a renamed thread.
func (m message) isWritten() bool {
	return slices.Contains([]discordgo.MessageType{
		discordgo.MessageTypeDefault, discordgo.MessageTypeReply, discordgo.MessageTypeChatInputCommand, discordgo.MessageTypeContextMenuCommand,
	}, m.Type)
}

// above returns the newest messages between a root and a later one, oldest first.
func (c *Client) above(ctx context.Context, in, before, root string) (all []remark, _ error) {
	for more := true; more && len(all) < chat.MaxRemarks; {
		var page []remark
		if err := c.rest.get(ctx, "/channels/"+in+"/messages?limit=100&before="+before, &page); err != nil {
			return nil, err
		}
		page = slices.DeleteFunc(page, func(m remark) bool { return idOrder(m.ID, root) <= 0 })
		slices.SortFunc(page, func(a, b remark) int { return idOrder(a.ID, b.ID) })
		if all, more = append(page, all...), len(page) == pageSize; more {
			before = page[0].ID
		}
	}
	return all, nil
}

func (c *Client) remarkOf(in channel, m remark) chat.Remark {
	lines, files := m.content()
	text := token.ReplaceAllStringFunc(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"),
		func(found string) string { return c.spell(in, m.message, found) })
	if text == "" && len(files) == 0 && c.blind.Load() {
		text = "[hidden from the bot, because its Message Content intent is off]"
	}
	who := m.Author.ID
	if m.Author.Bot || m.Webhook != "" {
		who = "an app"
	}
	return chat.Remark{ID: core.MessageID(m.ID), Author: m.Author.name() + " (" + who + ")", At: madeAt(m.ID), Text: text, Files: c.files(files)}
}

func (m remark) content() (lines []string, files []attachment) {
	lines, files = []string{m.Content}, m.Attachments
	show := func(p picture) {
		if address, err := url.Parse(p.Copy); err == nil && p.Copy != "" {
			files = append(files, attachment{Name: path.Base(address.Path), URL: p.Copy})
		}
	}
	for _, e := range m.Embeds {
		lines = append(lines, e.Author.Name, e.Title, e.URL, e.Description)
		for _, field := range e.Fields {
			lines = append(lines, field.Name+": "+field.Value)
		}
		lines = append(lines, e.Footer.Text)
		show(e.Image)
	}
	for parts := m.Components; len(parts) > 0; parts = slices.Concat(parts[0].Components, parts[1:]) {
		lines = append(lines, parts[0].Content)
		for _, item := range parts[0].Items {
			show(item.Media)
		}
	}
	for _, forwarded := range m.Forwarded {
		more, attached := forwarded.Message.content()
		lines, files = append(lines, more...), append(files, attached...)
	}
	return lines, files
}
