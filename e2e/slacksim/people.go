package slacksim

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"ompbot/e2e/room"
)

// Command runs /omp. It first waits for the bot to have a socket.
func (s *Sim) Command(t testing.TB, user, channel string, command room.Command) {
	t.Helper()
	s.Type(t, user, channel, command.String())
}

// Type runs /omp with exactly this text after it.
func (s *Sim) Type(t testing.TB, user, channel, text string) {
	t.Helper()
	s.AwaitConnection(t, 1)
	defer s.lock()()
	if s.outsiders[user] || s.channel(channel).state == Archived || !s.granted("commands") {
		t.Fatalf("%s cannot run /omp in %s", user, channel)
	}
	s.send(Envelope{"slash_commands", encode(object{
		"command": "/omp", "text": typed(text), "team_id": homeTeam, "channel_id": channel,
		"user_id": user, "user_name": strings.ToLower(user), "is_enterprise_install": "false",
		"trigger_id": s.newID("trigger"), "response_url": s.newReplyURL(user, channel, ""),
	})})
}

// Click presses a button. It first waits for the bot to have a socket.
func (s *Sim) Click(t testing.TB, user string, m room.Message, label string) {
	t.Helper()
	s.press(t, user, m, label)
}

func (s *Sim) press(t testing.TB, user string, m room.Message, label string) (trigger string) {
	t.Helper()
	value, shown := m.Buttons[label]
	if !shown || m.OnlyFor != "" && m.OnlyFor != user {
		t.Fatalf("%s sees no %q button on %q, which has %v", user, label, m.Text, m.Buttons)
	}
	s.AwaitConnection(t, 1)
	defer s.lock()()
	trigger = s.newID("trigger")
	s.modals[trigger] = nil
	container := object{"type": "message", "channel_id": m.Channel, "message_ts": m.ID, "is_ephemeral": m.OnlyFor != ""}
	payload := object{
		"type": "block_actions", "team": object{"id": homeTeam}, "channel": object{"id": m.Channel}, "container": container,
		"user":       object{"id": user, "username": strings.ToLower(user), "team_id": s.teamOf(user)},
		"trigger_id": trigger, "response_url": s.newReplyURL(user, m.Channel, m.ID),
		"actions": []object{{"type": "button", "block_id": "b", "action_id": s.actionIDs[value], "value": value, "action_ts": s.newTS()}},
	}
	thread := m.Thread
	if stored := s.channel(m.Channel).find(m.ID); stored != nil {
		payload["message"], thread = stored, stored.ThreadTS
	}
	if thread != "" {
		container["thread_ts"] = thread
	}
	s.send(Envelope{"interactive", encode(payload)})
	return trigger
}

// Say writes a message. In the text, "<@U1>" stands for picking somebody to mention.
func (s *Sim) Say(t testing.TB, user, channel, thread, text string, files ...room.File) string {
	t.Helper()
	return s.write(t, channel, &message{User: user, ThreadTS: thread, Text: typed(text)}, files)
}

// Mention writes a message that opens by mentioning the bot.
func (s *Sim) Mention(t testing.TB, user, channel, thread, text string, files ...room.File) string {
	t.Helper()
	return s.Say(t, user, channel, thread, "<@"+BotUser+"> "+text, files...)
}

// Broadcast replies in a thread with "also send to channel" ticked.
func (s *Sim) Broadcast(t testing.TB, user, channel, thread, text string) string {
	t.Helper()
	return s.write(t, channel, &message{Subtype: "thread_broadcast", User: user, ThreadTS: thread, Text: typed(text)}, nil)
}

// SayAsBot writes as another app, with a control and metadata that nobody else knows.
func (s *Sim) SayAsBot(t testing.TB, channel, thread, text string) string {
	t.Helper()
	return s.write(t, channel, &message{
		User: "UOTHERBOT", BotID: "BOTHER", ThreadTS: thread, Text: typed(text),
		Blocks:   json.RawMessage(`[{"type":"actions","elements":[{"type":"novel_control"}]}]`),
		Metadata: &metadata{Type: "other_app", Payload: object{"key": 7}},
	}, nil)
}

// Alert posts as a monitoring service's webhook does: with no text, and all that it says in
// attachments, which are JSON. The image is one that it has uploaded to Slack.
func (s *Sim) Alert(t testing.TB, channel, app, attachments string, image room.File) string {
	t.Helper()
	unlock := s.lock()
	f := &file{File: image, id: s.newID("F"), shared: true}
	s.files[f.id] = f
	unlock()
	return s.write(t, channel, &message{
		Subtype: "bot_message", BotID: "BALERTS", AppName: app, Attachments: json.RawMessage(attachments),
		Blocks: encode([]object{{"type": "image", "alt_text": image.Name, "slack_file": object{"id": f.id}}}),
	}, nil)
}

// Reword edits a person's message.
func (s *Sim) Reword(t testing.TB, channel, id, text string) {
	t.Helper()
	defer s.lock()()
	m := s.channel(channel).find(id)
	if m == nil {
		t.Fatalf("%s has no message %s", channel, id)
		return
	}
	m.Text = typed(text)
	s.announceEdit(channel, m)
	s.announceMention(channel, m)
}

func (s *Sim) write(t testing.TB, channel string, m *message, files []room.File) string {
	t.Helper()
	defer s.lock()()
	c := s.channel(channel)
	if root := c.find(m.ThreadTS); c.state == Archived || m.ThreadTS != "" && (root == nil || root.thread() != "") {
		t.Fatalf("%s cannot write in %s/%s", m.User, channel, m.ThreadTS)
	}
	c.shared = c.shared || s.outsiders[m.User]
	for _, attached := range files {
		f := &file{File: attached, id: s.newID("F"), shared: true}
		s.files[f.id] = f
		described := s.describe(f)
		if c.shared {
			described = object{"id": f.id, "mode": "file_access", "file_access": "check_file_info"}
		}
		m.Subtype, m.Files = "file_share", append(m.Files, described)
	}
	s.store(channel, m)
	s.announceMention(channel, m)
	return m.TS
}

// announceMention sends the second event that a mention raises, whatever the app subscribed to.
func (s *Sim) announceMention(channel string, m *message) {
	if strings.Contains(m.Text, "<@"+BotUser+">") && !strings.HasPrefix(channel, "D") {
		s.announce(channel, m, "app_mention")
	}
}

func (s *Sim) announce(channel string, m *message, kind string) {
	event := as[object](encode(m))
	if event["type"] = kind; s.channel(channel).shared {
		event["user_team"] = m.Team
	}
	s.sendEvent(channel, event)
}

func (s *Sim) announceEdit(channel string, m *message) {
	ts := s.newTS()
	m.Edited = object{"user": m.User, "ts": ts}
	s.sendEvent(channel, object{"type": "message", "subtype": "message_changed", "hidden": true, "ts": ts, "message": m})
}

func (s *Sim) sendEvent(channel string, event object) {
	c := s.channel(channel)
	scope, kind := historyScope(channel)
	if s.losing || c.state != Joined || !s.granted(scope) {
		return
	}
	if event["channel"] = channel; event["type"] == "message" {
		event["channel_type"] = kind
	}
	s.send(Envelope{"events_api", encode(object{
		"type": "event_callback", "team_id": homeTeam, "event_id": s.newID("Ev"), "event_time": time.Now().Unix(),
		"is_ext_shared_channel": c.shared, "event": event,
	})})
}

var (
	escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// linkable has a group each for a mention, a broadcast, an address, an email and a domain.
	linkable = regexp.MustCompile(`(<@U[A-Z0-9]+>)|\B@(here|channel|everyone)\b|(https?://[^\s<>|]+)|` +
		`(\b[\w.]+@\w+\.[a-z]{2,}\b)|(\b[\w-]+\.(?:com|org|net|io|dev|py|md|sh|rs)\b)`)
)

// typed does to text what Slack does on its way from the keyboard.
func typed(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range linkable.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(escape(text[done:at[0]]))
		done = at[1]
		switch match := text[at[0]:at[1]]; {
		case at[2] >= 0:
			out.WriteString(match)
		case at[4] >= 0:
			out.WriteString("<!" + match[1:] + ">")
		case at[6] >= 0:
			out.WriteString("<" + escape(match) + ">")
		case at[8] >= 0:
			out.WriteString("<mailto:" + match + "|" + match + ">")
		default:
			out.WriteString("<http://" + match + "|" + match + ">")
		}
	}
	return out.String() + escape(text[done:])
}
