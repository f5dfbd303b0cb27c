package discord

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

var (
	// token finds a mention of a person, role or channel, or a custom emoji.
	token        = regexp.MustCompile(`<(@[!&]?|#|a?:\w+:)(\d+)>`)
	firstMention = regexp.MustCompile(`^<@[!&]?(\d+)>[\s\pZ,:]*`)
	lastMention  = regexp.MustCompile(`<@[!&]?(\d+)>$`)

	errNoContent = core.Errorf(core.Forbidden, "The Message Content intent is off, so the bot can read only DMs, `/omp` and messages that mention it. "+
		"In the Discord Developer Portal, open Bot, switch on Message Content Intent, and restart ompbot.")
)

func (m message) isFromPerson() bool {
	return m.Author.ID != "" && !m.Author.Bot && m.Webhook == "" && (m.Type == discordgo.MessageTypeDefault || m.Type == discordgo.MessageTypeReply)
}

func (m message) isBlank() bool { return m.Content == "" && len(m.Attachments) == 0 }

func (l *listener) message(ctx context.Context, m message) {
	if !m.isFromPerson() || m.isBlank() && !l.blind.Load() {
		return
	}
	l.lanes.do(m.Channel, l.channels.has(m.Channel) && m.Member != nil && !m.isBlank(), func() {
		in, ok := l.find(ctx, m.Channel)
		if !ok {
			return
		}
		place, said := l.placeOfMessage(in, m), l.said(in, m)
		switch {
		case place.Thread == "" && !in.isDirect() && !said.Mentioned:
		case m.isBlank():
			l.explainBlindness(ctx, in, place, said)
		default:
			if place.Thread == "" && in.hasThreads() {
				l.noteRoot(opening{root: m.ID})
			}
			l.inbox.Receive(l.requestOf(in, place, m, l.identify(ctx, in, m.Author, m.Member)))
		}
	})
}

func (l *listener) requestOf(in channel, place core.Place, m message, from core.Person) chat.Request {
	return chat.Request{
		Key: m.ID, From: from, Place: place, Direct: in.isDirect(), Input: l.said(in, m), Files: l.files(m.Attachments),
		Responder: &aside{Client: l.Client, person: m.Author.ID, in: in, place: place, message: m.ID},
	}
}

// placeOfMessage puts a reply in the thread of what it answers: any reply where there are
// no threads, and elsewhere one to a card or to a reply of the bot's.
func (l *listener) placeOfMessage(in channel, m message) core.Place {
	place, target := placeOf(in), m.repliesTo()
	if in.isThread() || target == "" {
		return place
	}
	root, known := l.replies.get(target)
	answered := cmp.Or(m.Referenced, &message{})
	ours := l.isSelf(in, answered.Author.ID)
	state, _ := l.roots.get(target)
	switch {
	case known:
	case ours && answered.repliesTo() != "":
		root = answered.repliesTo()
	case !in.hasThreads():
		root = cmp.Or(answered.repliesTo(), target)
	case state == inPlace || ours && (answered.Thread != nil || l.channels.has(target)):
		root = target
	default:
		return place
	}
	l.replies.put(m.ID, root)
	place.Thread = core.MessageID(root)
	return place
}

// isSelf is true of the bot's user, and of the role with its name that Discord manages for it.
func (c *Client) isSelf(in channel, id string) bool {
	self := c.self.Load()
	known, _ := c.servers.get(in.Server)
	return self != nil && (id == *self || known.roles[id].Tags.Bot == *self)
}

func (l *listener) said(in channel, m message) chat.Said {
	isSelf := func(id string) bool { return l.isSelf(in, id) }
	said := chat.Said{ID: core.MessageID(m.ID), Answers: core.MessageID(m.repliesTo()), Mentioned: slices.ContainsFunc(m.MentionRoles, isSelf)}
	if in.isThread() {
		said.Answers = ""
	}
	// A reply lists the author that it answers among its mentions. Outside a thread, that is no call for the bot.
	for _, u := range m.Mentions {
		written := strings.Contains(m.Content, "<@"+u.ID+">") || strings.Contains(m.Content, "<@!"+u.ID+">")
		said.Mentioned = said.Mentioned || isSelf(u.ID) && (written || in.isThread())
	}
	text := strings.TrimSpace(m.Content)
	if first := firstMention.FindStringSubmatch(text); first != nil {
		if said.ToOther = !isSelf(first[1]); !said.ToOther {
			text = text[len(first[0]):]
		}
	}
	if last := lastMention.FindStringSubmatch(text); last != nil && isSelf(last[1]) {
		text = strings.TrimSpace(strings.TrimSuffix(text, last[0]))
	}
	said.Text = token.ReplaceAllStringFunc(text, func(found string) string { return l.spell(in, m, found) })
	return said
}

// spell gives a token as its author saw it, if its name is known.
func (c *Client) spell(in channel, m message, found string) string {
	parts := token.FindStringSubmatch(found)
	kind, id := parts[1], parts[2]
	var name string
	switch kind {
	case "@", "@!":
		if i := slices.IndexFunc(m.Mentions, func(u user) bool { return u.ID == id }); i >= 0 {
			name = m.Mentions[i].name()
		}
	case "@&":
		known, _ := c.servers.get(in.Server)
		name = known.roles[id].Name
	case "#":
		if named, _ := c.channels.get(id); named.Server == in.Server {
			name = named.Name
		}
	default:
		return strings.TrimPrefix(kind, "a")
	}
	if name == "" {
		return found
	}
	return kind[:1] + name
}

// explainBlindness says, once in each place, why a message that was meant for the bot had no effect.
func (l *listener) explainBlindness(ctx context.Context, in channel, place core.Place, said chat.Said) {
	if in.isDirect() || l.told.has(in.ID) {
		return
	}
	if !said.Mentioned {
		watched, err := l.inbox.Watched(ctx, Platform)
		l.warn(ctx, "could not list the session threads", in.ID, err)
		if !slices.ContainsFunc(watched, func(w chat.Watch) bool { return w.Place == place }) {
			return
		}
	}
	const summary = "I cannot read that message"
	notice := chat.Post{Place: place, Key: "i" + string(said.ID), Message: chat.Message{Summary: summary, Tone: chat.Attention, Blocks: []chat.Block{
		chat.Paragraph{Text: chat.Text{
			{Text: summary + ".", Style: chat.Bold}, {Text: " Say it again and mention me (the app, not the role), or use "},
			{Text: "/omp send", Style: chat.Mono}, {Text: "."},
		}},
		chat.Note{Text: chat.Text{{Text: "For plain replies to work, an admin must switch on Message Content Intent under Bot in the Discord Developer Portal, and restart ompbot."}}},
	}}}
	err := persist(ctx, patience, func() error {
		_, err := l.Post(ctx, notice)
		return err
	})
	l.told.put(in.ID, true)
	l.warn(ctx, "could not say that the Message Content intent is off", in.ID, err)
}
