package rig

import (
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"ompbot/e2e/room"
	"ompbot/e2e/webroom"
)

// Channel is one conversation, as one test uses it.
type Channel struct {
	T    testing.TB
	Bot  *Bot
	Room room.Room
	// Platform is "slack", "discord" or "web".
	Platform, ID string
	// On the web chat, these are all the operator.
	Admin, Approver, Second, User string
	// As is who acts; at first, the Approver.
	As string
}

var serial atomic.Int64

// Word returns a word that no other prompt holds, by which the Model knows a session.
func Word() string { return fmt.Sprintf("job%04dx", serial.Add(1)) }

// Channel returns a new channel on a platform. The web chat has only one.
func (b *Bot) Channel(t testing.TB, platform string) Channel {
	c := Channel{T: t, Bot: b, Platform: platform}
	switch n := serial.Add(1); platform {
	case "slack":
		c.Room, c.ID = b.Slack, fmt.Sprintf("C%04d", n)
		c.Admin, c.Approver, c.Second, c.User = Admin, Approver, Second, User
	case "discord":
		c.Room, c.ID = b.Discord, fmt.Sprint(800000000000000000+n)
		c.Admin, c.Approver, c.Second, c.User = DiscordAdmin, DiscordApprover, DiscordSecond, DiscordUser
	default:
		c.Room, c.ID = b.Web, webroom.Channel
		c.Admin, c.Approver, c.Second, c.User = webroom.User, webroom.User, webroom.User, webroom.User
	}
	c.As = c.Approver
	return c
}

// By returns the channel with somebody else acting.
func (c Channel) By(user string) Channel {
	c.As = user
	return c
}

// Do runs a slash command. Its options are given as name, value, name, value.
func (c Channel) Do(action string, options ...string) {
	c.T.Helper()
	command := room.Command{Action: action, Options: map[string]string{}}
	for pair := range slices.Chunk(options, 2) {
		command.Options[pair[0]] = pair[1]
	}
	c.Room.Command(c.T, c.As, c.ID, command)
}

// Private does something, and returns the first new private message to the actor that holds all the parts.
func (c Channel) Private(do func(), parts ...string) room.Message {
	c.T.Helper()
	old := map[string]bool{}
	for _, m := range c.Room.Screen().Versions() {
		old[m.Channel+m.ID] = m.Text != ""
	}
	do()
	return c.Room.Screen().Await(c.T, fmt.Sprintf("a private answer with %q", parts), func(m room.Message) bool {
		return m.OnlyFor == c.As && !old[m.Channel+m.ID] && m.Has(parts...)
	})
}

// Ask runs a slash command, and returns its private answer, which must hold want.
func (c Channel) Ask(want, action string, options ...string) room.Message {
	c.T.Helper()
	return c.Private(func() { c.Do(action, options...) }, want)
}

// Sees waits for a public message in the channel or its threads that holds all the parts.
func (c Channel) Sees(parts ...string) room.Message {
	c.T.Helper()
	return c.Room.Screen().Await(c.T, fmt.Sprintf("a message with %q", parts), func(m room.Message) bool {
		return m.Channel == c.ID && m.OnlyFor == "" && m.Has(parts...)
	})
}

// Click presses a button.
func (c Channel) Click(m room.Message, label string) {
	c.T.Helper()
	c.Room.Click(c.T, c.As, m, label)
}

// Session is a session and its thread.
type Session struct {
	Channel
	// Word is in its first prompt.
	Word, SessionID, Card, Thread string
}

// AnySession matches a session's id.
var AnySession = regexp.MustCompile(`omp_[a-z0-9]{8}`)

// Start starts a session with a new Word, and waits for its card.
func (c Channel) Start(options ...string) Session {
	c.T.Helper()
	word := Word()
	c.Do("start", append([]string{"prompt", "Work on " + word}, options...)...)
	return c.Session(word)
}

// Session waits for the first card whose title holds word and which is none of the earlier sessions'.
func (c Channel) Session(word string, earlier ...Session) Session {
	c.T.Helper()
	card := c.Room.Screen().Await(c.T, "the card of "+word, func(m room.Message) bool {
		isCard := regexp.MustCompile(`(?s)^[^\n]*` + word + `.*omp_[a-z0-9]{8}.* by `).MatchString(m.Text)
		return m.Channel == c.ID && m.OnlyFor == "" && isCard && !slices.ContainsFunc(earlier, func(s Session) bool { return s.Card == m.ID })
	})
	s := Session{Channel: c, Word: word, SessionID: AnySession.FindString(card.Text), Card: card.ID, Thread: card.Thread}
	if s.Thread == "" {
		s.Thread = card.ID
	}
	return s
}

// By returns the session with somebody else acting.
func (s Session) By(user string) Session {
	s.As = user
	return s
}

// Next waits for the session's next call to the model.
func (s Session) Next() *Call {
	s.T.Helper()
	return s.Bot.Model.Next(s.T, s.Word)
}

// Reply writes in the session's thread.
func (s Session) Reply(text string, files ...room.File) string {
	s.T.Helper()
	return s.Room.Say(s.T, s.As, s.ID, s.Thread, text, files...)
}

// CardShows waits until the card holds all the parts.
func (s Session) CardShows(parts ...string) room.Message {
	s.T.Helper()
	return s.Room.Screen().Await(s.T, fmt.Sprintf("the card with %q", parts), func(m room.Message) bool {
		return m.Channel == s.ID && m.ID == s.Card && m.Has(parts...)
	})
}

func (s Session) inThread(parts []string) func(room.Message) bool {
	return func(m room.Message) bool {
		return m.Channel == s.ID && m.Thread == s.Thread && m.ID != s.Card && m.OnlyFor == "" && m.Has(parts...)
	}
}

// Posted waits for a public message in the thread, other than the card, that holds all the parts.
func (s Session) Posted(parts ...string) room.Message {
	s.T.Helper()
	return s.Room.Screen().Await(s.T, fmt.Sprintf("a post in the thread with %q", parts), s.inThread(parts))
}

// Posts lists the messages that Posted would match now.
func (s Session) Posts(parts ...string) []room.Message {
	return s.Room.Screen().Messages(s.inThread(parts))
}

// Asks waits for a request for approval that holds all the parts.
func (s Session) Asks(parts ...string) room.Message {
	s.T.Helper()
	return s.Posted(append(parts, "Approval needed")...)
}

// Close closes the session, and waits until its slot is free.
func (s Session) Close() {
	s.T.Helper()
	s.Ask("Closed "+s.SessionID, "close", "id", s.SessionID)
}
