// Package room is a chat platform as its people see it. Each simulator offers this one
// view, so that the same journeys run on all of them.
package room

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Room acts as people. Users and channels are the platform's own ids. A thread is named by
// its root message, and "" is the top level. Each method returns once the platform has
// sent the event on, and fails the test if a person could not have done it.
type Room interface {
	// Command runs a slash command at a channel's top level.
	Command(t testing.TB, user, channel string, command Command)
	// Say writes a message, and returns its id.
	Say(t testing.TB, user, channel, thread, text string, files ...File) string
	// Mention writes a message that opens by mentioning the bot, and returns its id.
	Mention(t testing.TB, user, channel, thread, text string, files ...File) string
	// Click presses a button that was on this version of the message, as a stale screen could.
	Click(t testing.TB, user string, message Message, label string)
	// Screen is all that the bot has shown.
	Screen() *Screen
}

// Command is a slash command.
type Command struct {
	Action string
	// Options are named as in the command reference.
	Options map[string]string
}

// String is the command as a person types it after "/omp".
func (c Command) String() string {
	var leading, flags, text []string
	for _, name := range slices.Sorted(maps.Keys(c.Options)) {
		switch value := c.Options[name]; name {
		case "id", "ids", "omp_session_id", "subagent_id", "subagent_type", "task_id", "topic", "when":
			leading = append(leading, value)
		case "prompt", "message", "tasks", "query":
			text = append(text, value)
		default:
			if strings.Contains(value, " ") {
				value = `"` + value + `"`
			}
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return strings.Join(slices.Concat([]string{c.Action}, leading, flags, text), " ")
}

// File is an attachment.
type File struct {
	Name      string
	MediaType string
	Data      []byte
}

// Message is one of the bot's messages.
type Message struct {
	ID, Channel, Thread string
	// Text is what a reader sees, with the markup rendered away and a line for each block.
	Text string
	// Raw is the payload as the bot sent it.
	Raw string
	// Buttons maps each label to the value that a click sends.
	Buttons map[string]string
	// Pings are the ids of all who were notified; "everyone" stands for any broadcast.
	Pings []string
	// OnlyFor is the one person who can see it, or "" when it is public.
	OnlyFor string
	File    *File
	// At is when this version arrived.
	At time.Time
}

// Has reports whether the text holds all the parts.
func (m Message) Has(parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(m.Text, part) })
}

// Patience is how long Await waits. It is long because tests share a small machine.
// The variable PATIENCE, such as "15s", makes a failing test end sooner.
var Patience = func() time.Duration {
	chosen, _ := time.ParseDuration(os.Getenv("PATIENCE"))
	return cmp.Or(chosen, 90*time.Second)
}()

// Screen records every version of every message. The zero value is ready, and it is
// safe for concurrent use.
type Screen struct {
	mu       sync.Mutex
	versions []Message
	changed  chan struct{}
}

// Show records a new message, or a new version of the one with the same channel and id.
func (s *Screen) Show(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.At = time.Now()
	s.versions = append(s.versions, m)
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Versions returns all that was ever shown, in order of arrival.
func (s *Screen) Versions() []Message {
	versions, _ := s.watch()
	return versions
}

func (s *Screen) watch() ([]Message, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return slices.Clip(s.versions), s.changed
}

// Messages returns the present version of each message that matches, in order of posting.
func (s *Screen) Messages(match func(Message) bool) []Message {
	var present []Message
	index := map[[2]string]int{}
	for _, m := range s.Versions() {
		if i, seen := index[[2]string{m.Channel, m.ID}]; seen {
			present[i] = m
			continue
		}
		index[[2]string{m.Channel, m.ID}] = len(present)
		present = append(present, m)
	}
	return slices.DeleteFunc(present, func(m Message) bool { return !match(m) })
}

// Await returns the first message whose present version matches, waiting for one if need be.
func (s *Screen) Await(t testing.TB, what string, match func(Message) bool) Message {
	t.Helper()
	deadline := time.After(Patience)
	for {
		_, changed := s.watch()
		if found := s.Messages(match); len(found) > 0 {
			return found[0]
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("never saw %s. The screen shows:\n%s", what, s)
		}
	}
}

func (s *Screen) String() string {
	var out strings.Builder
	for _, m := range s.Messages(func(Message) bool { return true }) {
		fmt.Fprintf(&out, "--- %s in %s/%s, for %q, buttons %v, pings %v\n%.1500s\n",
			m.ID, m.Channel, m.Thread, m.OnlyFor, slices.Sorted(maps.Keys(m.Buttons)), m.Pings, m.Text)
	}
	return out.String()
}
