package discordsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ompbot/e2e/room"
)

const nonceLife = 2 * time.Minute

var anyMention = regexp.MustCompile(`<@!?(&?\d+)>|@everyone|@here`)

type message struct {
	draft
	id, author string
	// fromBot is set for any bot, and not only ours.
	fromBot bool
	channel *channel
	at      time.Time
	replyTo *message
	// onlyFor is the reader of an ephemeral message.
	onlyFor     string
	file        *room.File
	attachments []object
	pings       []string
	reaction    string
	deleted     bool
	// webhook names the service that posted alert, an embed.
	webhook string
	alert   object
}

// add stores a message, and tells the gateway of a public one.
func (s *Sim) add(m *message) *message {
	m.id, m.at = cmp.Or(m.id, s.newID()), s.now()
	m.Content = strings.TrimSpace(m.Content)
	s.messages[m.id] = m
	if m.onlyFor != "" {
		return m
	}
	c := m.channel
	c.messages = append(c.messages, m)
	if c.Archived {
		c.Archived = false
		s.announce("THREAD_UPDATE", c.wire())
	}
	intent := intentServerMessages
	if c.Kind == direct {
		intent = intentDirectMessages
	}
	wire := func(readable bool) json.RawMessage {
		w := s.wireMessage(m, readable)
		if c.Kind != direct {
			w["guild_id"], w["member"] = Server, s.wireMember(m.author)
		}
		return encode(w)
	}
	if s.may(c, ViewChannel) {
		s.publish(event{name: "MESSAGE_CREATE", intent: intent, data: wire(true), blind: wire(false)})
	}
	return m
}

func (s *Sim) attach(file room.File) object {
	id := s.newID()
	s.files[id] = file.Data
	return object{"id": id, "filename": file.Name, "content_type": file.MediaType, "size": len(file.Data), "url": s.APIURL + "/attachments/" + id + "?hm=signed"}
}

// wireMessage is a message as history has it. One that is not readable is shown as without Message Content.
func (s *Sim) wireMessage(m *message, readable bool) object {
	users, roles := []object{}, []string{}
	mentions := Read(m.Content).mentions
	if m.replyTo != nil && m.author != BotUser {
		mentions = append(mentions, m.replyTo.author)
	}
	for _, id := range mentions {
		if role, ok := strings.CutPrefix(id, "&"); ok {
			roles = append(roles, role)
		} else if id != "" {
			users = append(users, wireUser(id))
		}
	}
	author := wireUser(m.author)
	author["bot"] = m.fromBot
	w := object{
		"id": m.id, "type": 0, "channel_id": m.channel.id, "author": author, "flags": m.Flags, "timestamp": m.at.Format(time.RFC3339),
		"mentions": users, "mention_roles": roles, "content": "", "embeds": []embed{}, "attachments": []object{}, "components": []component{},
	}
	if readable || m.author == BotUser || m.channel.Kind == direct || slices.Contains(mentions, BotUser) {
		w["content"], w["embeds"] = m.Content, append([]embed{}, m.Embeds...)
		w["attachments"], w["components"] = append([]object{}, m.attachments...), append([]component{}, m.Components...)
		if m.alert != nil {
			w["embeds"] = []object{m.alert}
		}
	}
	if m.webhook != "" {
		w["webhook_id"], author["username"] = m.author, m.webhook
	}
	if c := s.channels[m.id]; c != nil && c != m.channel && !c.Deleted {
		w["thread"] = c.wire()
	}
	if m.replyTo != nil {
		w["type"], w["message_reference"] = 19, object{"message_id": m.replyTo.id, "channel_id": m.channel.id}
		answered := *m.replyTo
		answered.replyTo = nil // Discord nests one level, and gives the next only by id
		nested := s.wireMessage(&answered, readable)
		if next := m.replyTo.replyTo; next != nil {
			nested["type"], nested["message_reference"] = 19, object{"message_id": next.id, "channel_id": m.channel.id}
		}
		w["referenced_message"] = nested
	}
	return w
}

// show puts a version of the bot's message on the screen.
func (s *Sim) show(m *message, raw []byte, edited bool) {
	reading := Read(m.Content)
	for _, ping := range s.pingsOf(m.draft, reading, edited) {
		if !slices.Contains(m.pings, ping) {
			m.pings = append(m.pings, ping)
		}
	}
	if m.Flags&suppressEmbeds == 0 {
		s.unfurled = append(s.unfurled, reading.previews...)
	}
	c := m.channel
	shown := room.Message{
		ID: m.id, Channel: c.home().id, Text: m.text(), Raw: string(raw), Buttons: map[string]string{},
		Pings: slices.Clone(m.pings), OnlyFor: m.onlyFor, File: m.file,
	}
	switch {
	case c.parent != nil && c.id != m.id:
		shown.Thread = c.id
	case m.replyTo != nil:
		shown.Thread = m.replyTo.id
	}
	if c.Kind == direct {
		shown.OnlyFor = c.owner
	}
	for _, row := range m.Components {
		for _, button := range row.Children {
			if button.ID != "" {
				shown.Buttons[button.Label] = button.ID
			}
		}
	}
	s.screen.Show(shown)
}

// pingsOf is harsh both ways. A kind that is allowed wholesale pings from anywhere, even
// code. A named id is pinged only by a live mention in the content of a new message.
func (s *Sim) pingsOf(d draft, content Reading, edited bool) (pings []string) {
	all := d.Content
	for _, e := range d.Embeds {
		all += "\n" + e.Title + "\n" + e.Description
	}
	for _, match := range anyMention.FindAllStringSubmatch(all, -1) {
		id, asRole := strings.CutPrefix(match[1], "&")
		_, isRole := s.roles[id]
		kind := map[bool]string{false: "users", true: "roles"}[asRole]
		if id == "" {
			kind = "everyone"
		}
		allowed := d.Mentions == nil || slices.Contains(d.Mentions.Parse, kind)
		if !allowed && !edited && slices.Contains(content.mentions, match[1]) {
			allowed = !asRole && slices.Contains(d.Mentions.Users, id) || asRole && slices.Contains(d.Mentions.Roles, id)
		}
		switch {
		case !allowed || asRole != isRole:
		case id == "" || id == Server:
			pings = append(pings, "everyone")
		default:
			pings = append(pings, id)
		}
	}
	return pings
}

// compose checks a new message from the bot.
func (s *Sim) compose(c *channel, body []byte, file *room.File, flags int) (*message, *refusal) {
	m := &message{author: BotUser, fromBot: true, channel: c, file: file}
	if err := json.Unmarshal(body, &m.draft); err != nil {
		return nil, badBody(err)
	}
	if file != nil {
		m.attachments = []object{s.attach(*file)}
	}
	return m, badBody(m.check(file != nil, flags))
}

func (s *Sim) createMessage(r *request) (any, *refusal) {
	c := r.channel
	m, refused := s.compose(c, r.body, r.file, suppressEmbeds|silent)
	switch {
	case refused != nil:
		return nil, refused
	case c.Kind == Forum:
		return nil, violation(http.StatusBadRequest, 50008, "Cannot send messages in a non-text channel")
	case c.Kind == direct && s.noDMs[c.owner]:
		return nil, refuse(http.StatusForbidden, 50007, "Cannot send messages to this user")
	case c.parent == nil && !s.may(c, SendMessages), c.parent != nil && !s.may(c, SendInThreads), r.file != nil && !s.may(c, AttachFiles):
		return nil, noPermission()
	case c.Locked:
		return nil, refuse(http.StatusForbidden, 160005, "Thread is locked")
	case m.Reference != nil && !s.may(c, ReadHistory):
		return nil, refuse(http.StatusBadRequest, 160002, "Cannot reply without permission to read message history")
	}
	for _, earlier := range slices.Backward(c.messages) {
		if m.Enforce && m.Nonce != "" && earlier.Nonce == m.Nonce && s.now().Sub(earlier.at) < nonceLife {
			return s.wireMessage(earlier, true), nil
		}
	}
	if ref := m.Reference; ref != nil {
		if answered := s.messages[ref.Message]; answered != nil && answered.channel == c && !answered.deleted {
			m.replyTo = answered
		} else if ref.Strict == nil || *ref.Strict {
			return nil, badBody(errors.New("message_reference is unknown"))
		}
	}
	if !s.may(c, EmbedLinks) {
		if m.Embeds = nil; m.Content == "" && m.file == nil && len(m.Components) == 0 {
			return nil, refuse(http.StatusBadRequest, 50006, "Cannot send an empty message")
		}
	}
	s.show(s.add(m), r.body, false)
	return s.wireMessage(m, true), nil
}

func (s *Sim) editMessage(r *request) (any, *refusal) {
	switch {
	case r.message.author != BotUser:
		return nil, violation(http.StatusForbidden, 50005, "Cannot edit a message authored by another user")
	case r.channel.Archived:
		return nil, refuse(http.StatusBadRequest, 50083, "Thread is archived")
	case s.now().Sub(r.message.at) > time.Hour:
		if refused := s.spend("old "+r.channel.id, 3, 20*time.Second, nil); refused != nil {
			refused.code = 30046
			return nil, refused
		}
	}
	return s.revise(r.message, r)
}

// revise keeps the fields that an edit leaves out. Mentions are parsed afresh.
func (s *Sim) revise(m *message, r *request) (any, *refusal) {
	var d draft
	var present map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(r.body, &d), json.Unmarshal(r.body, &present)); err != nil {
		return nil, badBody(err)
	}
	if present["content"] == nil {
		d.Content = m.Content
	}
	if present["embeds"] == nil {
		d.Embeds = m.Embeds
	}
	if present["components"] == nil {
		d.Components = m.Components
	}
	if present["flags"] == nil {
		d.Flags = m.Flags & suppressEmbeds
	}
	if err := d.check(cmp.Or(r.file, m.file) != nil, suppressEmbeds); err != nil {
		return nil, badBody(err)
	}
	d.Nonce, d.Content, d.Flags = m.Nonce, strings.TrimSpace(d.Content), d.Flags|m.Flags&ephemeral
	m.draft, m.file = d, cmp.Or(r.file, m.file)
	s.show(m, r.body, true)
	return s.wireMessage(m, true), nil
}

func (s *Sim) deleteMessage(r *request) (any, *refusal) {
	if r.message.author != BotUser {
		return nil, noPermission()
	}
	s.remove(r.message)
	return nil, nil
}

// remove leaves an empty version on the screen.
func (s *Sim) remove(m *message) {
	m.deleted, m.draft, m.file = true, draft{}, nil
	if m.author == BotUser {
		s.show(m, nil, true)
	}
}

// listMessages gives the page that follows an id, or the one that leads up to it, newest first.
func (s *Sim) listMessages(r *request) (any, *refusal) {
	limit, _ := strconv.Atoi(cmp.Or(r.FormValue("limit"), "50"))
	after, before := number(r.FormValue("after")), number(r.FormValue("before"))
	if limit < 1 || limit > 100 || r.Form.Has("after") == r.Form.Has("before") {
		return nil, badBody(errors.New("give after or before, and a limit of 1 to 100"))
	}
	page := []object{}
	for _, m := range r.channel.messages {
		if id := number(m.id); !m.deleted && id > after && (before == 0 || id < before) && s.may(r.channel, ReadHistory) {
			page = append(page, s.wireMessage(m, !s.options.NoMessageContent))
		}
	}
	if before != 0 {
		page = page[max(len(page)-limit, 0):]
	}
	page = page[:min(len(page), limit)]
	slices.Reverse(page)
	return page, nil
}

func (s *Sim) getMessage(r *request) (any, *refusal) {
	if !s.may(r.channel, ReadHistory) {
		return nil, noPermission()
	}
	return s.wireMessage(r.message, !s.options.NoMessageContent), nil
}

func (s *Sim) react(r *request) (any, *refusal) {
	if !s.may(r.channel, AddReactions|ReadHistory) {
		return nil, noPermission()
	}
	r.message.reaction = r.PathValue("emoji")
	return nil, nil
}
