package discordsim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ompbot/e2e/room"
)

// Invocation is a slash command with all that Discord lets a person add to it.
type Invocation struct {
	room.Command
	User, Channel, Thread string
	// File goes in the command's attachment option.
	File *room.File
}

// Command runs a slash command at a channel's top level.
func (s *Sim) Command(t testing.TB, user, channel string, command room.Command) {
	t.Helper()
	s.Run(t, Invocation{Command: command, User: user, Channel: channel})
}

// Run runs a slash command. If a form opens for text that was left out, it is submitted blank.
func (s *Sim) Run(t testing.TB, call Invocation) {
	t.Helper()
	s.invoke(t, call, &interaction{kind: commandRun, fill: new(" ")}, "")
}

// OpenForm runs a command that must open a form, and returns the way to submit it.
func (s *Sim) OpenForm(t testing.TB, call Invocation) (submit func(text string)) {
	t.Helper()
	i := s.invoke(t, call, &interaction{kind: commandRun}, "")
	s.awaitResponse(t, i, openForm)
	return func(text string) {
		t.Helper()
		s.awaitBot(t)
		defer s.lock()()
		s.submit(i, text)
	}
}

// Complete returns what is offered while somebody types one of a command's options.
func (s *Sim) Complete(t testing.TB, call Invocation, option string) []Choice {
	t.Helper()
	i := s.invoke(t, call, &interaction{kind: completion}, option)
	s.awaitResponse(t, i, offerChoices)
	return i.choices
}

func (s *Sim) awaitResponse(t testing.TB, i *interaction, want int) {
	t.Helper()
	s.await(t, "the response to an interaction", func() bool { return i.response != 0 })
	if i.response != want {
		t.Fatalf("the interaction had a response of type %d, not %d", i.response, want)
	}
}

// awaitBot waits for a connection, unless the test has taken it away on purpose.
func (s *Sim) awaitBot(t testing.TB) {
	t.Helper()
	s.await(t, "the bot connect", func() bool { return s.outage || s.losing || s.connected() })
}

func (s *Sim) invoke(t testing.TB, call Invocation, i *interaction, focus string) *interaction {
	t.Helper()
	s.await(t, "commands registered", func() bool { return s.commands != nil })
	s.awaitBot(t)
	defer s.lock()()
	i.user, i.channel = call.User, s.enter(t, call.User, call.Channel, call.Thread)
	if i.channel.Kind == Forum {
		t.Fatalf("nobody can type at the top level of the forum %s", call.Channel)
	}
	var path []option
	found := option{Options: s.commands}
	for name := range strings.FieldsSeq("omp " + call.Action) {
		found = child(t, found, name)
		path = append(path, found)
	}
	if len(path) < 2 || found.Type != subcommand {
		t.Fatalf("/omp %s is not a whole command", call.Action)
	}
	data := object{"id": "900000000000000007", "name": "omp", "type": 1}
	options := arguments(t, found, call.Options, focus)
	if call.File != nil {
		at := slices.IndexFunc(found.Options, func(o option) bool { return o.Type == attachmentOption })
		if at < 0 {
			t.Fatalf("/omp %s takes no file", call.Action)
		}
		file := s.attach(*call.File)
		options = append(options, object{"type": attachmentOption, "name": found.Options[at].Name, "value": file["id"]})
		data["resolved"] = object{"attachments": object{file["id"].(string): file}}
	}
	for _, level := range slices.Backward(path[1:]) {
		options = []object{{"type": level.Type, "name": level.Name, "options": options}}
	}
	data["options"] = options
	return s.interact(i, data)
}

func child(t testing.TB, parent option, name string) option {
	t.Helper()
	at := slices.IndexFunc(parent.Options, func(o option) bool { return o.Name == name })
	if at < 0 {
		t.Fatalf("Discord's menu has no %q under %q", name, parent.Name)
	}
	return parent.Options[at]
}

// arguments converts values as Discord's client does, and refuses those that it would.
func arguments(t testing.TB, command option, values map[string]string, focus string) []object {
	t.Helper()
	for _, o := range command.Options {
		if o.Required && values[o.Name] == "" && focus == "" {
			t.Fatalf("/omp %s cannot be sent without %s", command.Name, o.Name)
		}
	}
	options := []object{}
	if focus != "" {
		if !child(t, command, focus).Autocomplete {
			t.Fatalf("%s of /omp %s has no autocomplete", focus, command.Name)
		}
		options = append(options, object{"type": stringOption, "name": focus, "value": values[focus], "focused": true})
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		o, text := child(t, command, name), values[name]
		if name == focus || text == "" {
			continue
		}
		var value any
		var err error
		switch o.Type {
		case booleanOption:
			value, err = strconv.ParseBool(text)
		case integerOption:
			value, err = strconv.Atoi(text)
		case numberOption:
			value, err = strconv.ParseFloat(text, 64)
		default:
			var r rules
			r.length("it", text, 0, 6000)
			r.require(len(o.Choices) == 0 || slices.ContainsFunc(o.Choices, func(c Choice) bool { return c.Value == text }), "it is not among %v", o.Choices)
			value, err = text, r.err()
		}
		if err != nil {
			t.Fatalf("Discord would not take %.80q for %s: %v", text, name, err)
		}
		options = append(options, object{"type": o.Type, "name": name, "value": value})
	}
	return options
}

// enter finds where somebody types. They start a thread on a message that has none, and
// stay in the channel where there can be no threads.
func (s *Sim) enter(t testing.TB, user, id, root string) *channel {
	t.Helper()
	c := s.channel(id)
	if c == nil || number(user) == 0 || c.Kind == direct && c.owner != user || c.Kind != direct && s.outsiders[user] {
		t.Fatalf("%q cannot enter the channel %q", user, id)
	}
	if root == "" || c.Kind == direct || c.Kind == Voice {
		return c
	}
	if m := s.messages[root]; m != nil && m.channel == c && s.channels[root] == nil {
		return s.openThread(c, root, "thread", user)
	}
	inner := s.channels[root]
	if inner == nil || inner.parent != c || inner.Deleted || inner.Locked {
		t.Fatalf("the channel %s has no open thread %s", id, root)
	}
	return inner
}

// Say writes a message, in which "<@1>" stands for picking somebody to mention. Where there
// are no threads it replies to the root, and at a forum's top level it starts a post.
func (s *Sim) Say(t testing.TB, user, channel, thread, text string, files ...room.File) string {
	t.Helper()
	return s.write(t, &message{author: user, draft: draft{Content: text}}, channel, thread, files)
}

// Mention writes a message that opens by mentioning the bot.
func (s *Sim) Mention(t testing.TB, user, channel, thread, text string, files ...room.File) string {
	t.Helper()
	return s.Say(t, user, channel, thread, "<@"+BotUser+"> "+text, files...)
}

// SayAsBot writes a message as some other bot.
func (s *Sim) SayAsBot(t testing.TB, channel, thread, text string) string {
	t.Helper()
	return s.write(t, &message{author: "900000000000000008", fromBot: true, draft: draft{Content: text}}, channel, thread, nil)
}

// Alert posts as a monitoring service's webhook does: with no text, and all that it says in
// an embed, whose keys are given. Discord keeps a copy of the image, which is on another site.
func (s *Sim) Alert(t testing.TB, channel, app string, embed map[string]any, image room.File) string {
	t.Helper()
	s.awaitBot(t)
	defer s.lock()()
	embed["image"] = object{"url": s.APIURL + "/another-site/" + image.Name, "proxy_url": s.attach(image)["url"]}
	return s.add(&message{author: "900000000000000009", fromBot: true, channel: s.channel(channel), webhook: app, alert: embed}).id
}

// Reply answers a message where it is, with the ping on.
func (s *Sim) Reply(t testing.TB, user, id, text string) string {
	t.Helper()
	s.awaitBot(t)
	defer s.lock()()
	answered := s.messages[id]
	if answered == nil || answered.deleted || answered.onlyFor != "" {
		t.Fatalf("there is no message %s to reply to", id)
	}
	return s.add(&message{author: user, draft: draft{Content: text}, channel: answered.channel, replyTo: answered}).id
}

func (s *Sim) write(t testing.TB, m *message, channel, root string, files []room.File) string {
	t.Helper()
	var r rules
	r.length("the message", m.Content, 0, 4000)
	r.require(m.Content != "" || len(files) > 0, "the message is empty")
	if err := r.err(); err != nil {
		t.Fatalf("Discord would not send that: %v", err)
	}
	s.awaitBot(t)
	defer s.lock()()
	m.channel = s.enter(t, m.author, channel, root)
	if m.channel.Kind == Forum {
		m.id = s.newID()
		m.channel = s.openThread(m.channel, m.id, "post", m.author)
	} else if root != "" && m.channel.parent == nil {
		if m.replyTo = s.messages[root]; m.replyTo == nil || m.replyTo.channel != m.channel {
			t.Fatalf("the channel %s has no message %s", channel, root)
		}
	}
	for _, file := range files {
		m.attachments = append(m.attachments, s.attach(file))
	}
	return s.add(m).id
}

// Delete removes a message, as a moderator could.
func (s *Sim) Delete(id string) {
	defer s.lock()()
	s.remove(s.messages[id])
}

// Click presses a button. If it asks a question, the answer is left empty.
func (s *Sim) Click(t testing.TB, user string, m room.Message, label string) {
	t.Helper()
	s.Answer(t, user, m, label, "")
}

// Answer presses a button, and gives this text if it asks a question.
func (s *Sim) Answer(t testing.TB, user string, m room.Message, label, text string) {
	t.Helper()
	s.awaitBot(t)
	defer s.lock()()
	value, shown := m.Buttons[label]
	clicked := s.messages[m.ID]
	if !shown || clicked == nil || m.OnlyFor != "" && m.OnlyFor != user {
		t.Fatalf("%s sees no %q button on %q, which has %v", user, label, m.Text, m.Buttons)
	}
	s.enter(t, user, m.Channel, "")
	s.interact(&interaction{kind: buttonPress, user: user, channel: clicked.channel, clicked: clicked, fill: &text},
		object{"custom_id": value, "component_type": 2})
}
