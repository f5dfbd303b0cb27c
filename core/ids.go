// Package core holds the words that every other package shares: ids, sessions,
// events, errors and the ports to the outside. It imports no SDK and does no I/O.
package core

import (
	"crypto/rand"
	"strings"
	"time"
)

// SessionID names one invocation of a worker. It is what people type.
type SessionID string

// AgentSessionID is the engine's own name for a stored session. It is what resume takes.
type AgentSessionID string

// ApprovalID names one request for approval.
type ApprovalID string

// UserID is a platform's id for a person, or for a group of people such as a role.
type UserID string

// MessageID is a platform's id for a message. A thread is named by its root message.
type MessageID string

// SessionPrefix opens every SessionID.
const SessionPrefix = "omp_"

// NewID returns the prefix and eight random lower-case letters and digits.
func NewID[ID ~string](prefix string) ID {
	return ID(prefix + strings.ToLower(rand.Text()[:8]))
}

// Platform names a way into the bot.
type Platform string

// Conversation is one channel or DM on one platform, with its threads, such as "slack:C01".
type Conversation string

// Conversation names a channel of this platform.
func (p Platform) Conversation(channel string) Conversation {
	return Conversation(string(p) + ":" + channel)
}

// Platform is where the conversation takes place.
func (c Conversation) Platform() Platform {
	platform, _, _ := strings.Cut(string(c), ":")
	return Platform(platform)
}

// Channel is the platform's own id for the conversation.
func (c Conversation) Channel() string {
	_, channel, _ := strings.Cut(string(c), ":")
	return channel
}

// LocalChannel is the channel of the operator's own conversations, on the machine itself.
const LocalChannel = "local"

// Place is a conversation's top level, or one of its threads.
type Place struct {
	Conversation Conversation `json:"conversation"`
	Thread       MessageID    `json:"thread,omitempty"`
}

// Person is somebody as their platform knows them at one moment.
type Person struct {
	ID   UserID `json:"id"`
	Name string `json:"name"`
	// Groups are the user groups or roles that they belong to.
	Groups []UserID `json:"-"`
	// Outsider is set for a member of another organisation, who has no rights.
	Outsider bool `json:"-"`
}

// Operator is the person at the machine: the user of the web chat and of the command line.
const Operator UserID = "operator"

// Time is a moment in Unix milliseconds. Zero means never.
type Time int64

// At converts from the standard library's time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Now is the present moment.
func Now() Time { return At(time.Now()) }

// Std converts to the standard library's time.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)) }

// Add returns the moment d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Millisecond }
