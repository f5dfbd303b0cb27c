package discord

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

// Discord's limits. Lengths are in UTF-16 units.
const (
	maxContent   = 2000
	maxEmbed     = 4096
	maxPings     = 100
	maxLabel     = 80
	maxCustomID  = 100
	rowButtons   = 5
	maxButtons   = 5*rowButtons - 1 // a whisper may add a link
	maxFileBytes = 10 << 20
	longestID    = "18446744073709551615"
)

var (
	colours = map[chat.Tone]int{
		chat.Active: 0x5865F2, chat.Attention: 0xF0B232, chat.Good: 0x23A55A, chat.Bad: 0xDA373C, chat.Quiet: 0x80848E,
	}
	buttonStyles = map[chat.Tone]discordgo.ButtonStyle{chat.Good: discordgo.SuccessButton, chat.Bad: discordgo.DangerButton}
	notInName    = regexp.MustCompile(`[^\pL\pN._-]+`)
)

// payload is a message as Discord takes it. Empty parts are sent too, so that an edit clears them.
type payload struct {
	Content     string                           `json:"content"`
	Embeds      []embed                          `json:"embeds"`
	Components  []discordgo.ActionsRow           `json:"components"`
	Mentions    discordgo.MessageAllowedMentions `json:"allowed_mentions"`
	Flags       discordgo.MessageFlags           `json:"flags"`
	Attachments []upload                         `json:"attachments,omitempty"`
	Reference   *discordgo.MessageReference      `json:"message_reference,omitempty"`
	Nonce       string                           `json:"nonce,omitempty"`
	Enforce     bool                             `json:"enforce_nonce,omitempty"`

	buttons []discordgo.Button
	upload  *core.File
	// mark is the Mark of its post.
	mark string
}

type upload struct {
	ID   string `json:"id"`
	Name string `json:"filename"`
}

func (p payload) file() *core.File { return p.upload }

// Fits measures the payload with the longest ids that its mentions and links could have.
func (*Client) Fits(message chat.Message) bool {
	p := render(message, names{
		mention: func(id string) string { return "<@&" + id + ">" },
		thread: func(place core.Place) string {
			return linkTo(channel{Server: longestID, ID: place.Conversation.Channel()}, string(place.Thread))
		},
	})
	return units(p.Content) <= maxContent && (len(p.Embeds) == 0 || units(p.Embeds[0].Description) <= maxEmbed) &&
		len(p.Mentions.Roles) <= maxPings && len(message.Buttons) <= maxButtons &&
		(message.File == nil || len(message.File.Data) <= maxFileBytes)
}

// compose renders a message for a server, or for a DM when that is "". It calls Discord
// only for roles and linked channels that it has not met.
func (c *Client) compose(ctx context.Context, server string, message chat.Message) (payload, error) {
	var passing error
	note := func(err error) {
		if _, ok := errors.AsType[*chat.RetryError](err); ok {
			passing = err
		}
	}
	p := render(message, names{
		mention: func(id string) string {
			if passing == nil {
				note(c.learnRoles(ctx, server))
			}
			return c.mention(server, id)
		},
		thread: func(place core.Place) string {
			if passing != nil {
				return ""
			}
			link, err := c.Permalink(ctx, place)
			note(err)
			return link
		},
	})
	return p, passing
}

// mention pings neither @everyone nor a role of another server.
func (c *Client) mention(server, id string) string {
	for owner, known := range c.servers.all() {
		if _, isRole := known.roles[id]; isRole && owner == server && id != server {
			return "<@&" + id + ">"
		} else if isRole || id == owner {
			return ""
		}
	}
	return "<@" + id + ">"
}

// render makes a coloured embed of a card, and ordinary text of anything else.
func render(message chat.Message, names names) payload {
	w := writer{names: names}
	summary := escape(core.Line(message.Summary, 200))
	body := cmp.Or(w.blocks(message.Blocks, message.Tone == chat.Plain), summary)
	p := payload{Embeds: []embed{}, Mentions: noMentions(), upload: message.File}

	var pings []string
	for _, ping := range w.pings {
		if slices.Contains(pings, ping) {
			continue
		}
		pings = append(pings, ping)
		if id, isRole := strings.CutPrefix(strings.Trim(ping, "<@>"), "&"); isRole {
			p.Mentions.Roles = append(p.Mentions.Roles, id)
		} else {
			p.Mentions.Users = append(p.Mentions.Users, id)
		}
	}
	if message.Tone == chat.Plain || message.File != nil {
		p.Content, p.Flags = body, discordgo.MessageFlagsSuppressEmbeds
	} else {
		p.Embeds = []embed{{Description: body, Color: colours[message.Tone]}}
		if len(pings) > 0 { // a mention in an embed notifies nobody
			p.Content = strings.Join(append(pings, summary), " ")
		}
	}
	if message.File != nil {
		p.Attachments = []upload{{ID: "0", Name: fileName(message.File)}}
	}
	var buttons []discordgo.Button
	for _, button := range message.Buttons {
		buttons = append(buttons, discordgo.Button{
			Label: clip(button.Label, maxLabel), CustomID: buttonID(button), Style: cmp.Or(buttonStyles[button.Tone], discordgo.SecondaryButton),
		})
	}
	return p.withButtons(buttons...)
}

// askMark parts a button's value, which is ASCII, from its question.
const askMark = "¿"

// buttonID carries as much of the question as fits, so that it can be asked after a restart.
// A value that leaves no room for the mark makes a plain button.
func buttonID(button chat.Button) string {
	room := maxCustomID - units(button.Value+askMark)
	switch {
	case button.Ask == "" || room < 0:
		return button.Value
	case room == 0:
		return button.Value + askMark
	}
	return button.Value + askMark + clip(button.Ask, min(room, maxFormTitle))
}

func noMentions() discordgo.MessageAllowedMentions {
	return discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}}
}

func (p payload) withButtons(more ...discordgo.Button) payload {
	p.buttons, p.Components = slices.Concat(p.buttons, more), []discordgo.ActionsRow{}
	for buttons := range slices.Chunk(p.buttons, rowButtons) {
		var row discordgo.ActionsRow
		for _, button := range buttons {
			row.Components = append(row.Components, button)
		}
		p.Components = append(p.Components, row)
	}
	return p
}

// replyingTo makes the message a reply, which still goes out if the root has been deleted.
func (p payload) replyingTo(root string) payload {
	if root != "" {
		p.Reference = &discordgo.MessageReference{MessageID: root, FailIfNotExists: new(false)}
	}
	return p
}

// matches reports whether a message from a channel's history shows this payload.
func (p payload) matches(m message) bool {
	if p.mark != "" && len(m.Embeds) > 0 {
		return strings.Contains(m.Embeds[0].Description, p.mark)
	}
	return m.Content == p.Content && (p.Reference == nil || p.Reference.MessageID == m.repliesTo()) &&
		slices.Equal(m.Embeds, p.Embeds) &&
		slices.EqualFunc(inRows(m.Components), p.buttons, func(c component, b discordgo.Button) bool { return c.ID == b.CustomID }) &&
		slices.EqualFunc(m.Attachments, p.Attachments, func(a attachment, _ upload) bool { return a.Size == int64(len(p.upload.Data)) })
}

func fileName(file *core.File) string {
	return cmp.Or(notInName.ReplaceAllString(core.Tail(file.Name, 100), "_"), "file")
}

func units(text string) (count int) {
	for _, r := range text {
		count += utf16.RuneLen(r)
	}
	return count
}

// clip folds text onto one line of at most so many UTF-16 units.
func clip(text string, limit int) string {
	line := core.Line(text, limit)
	for runes := limit - 1; units(line) > limit; runes-- {
		line = core.Head(line, runes)
	}
	return line
}
