// Package chat is the contract between the bot and a chat platform: the messages that
// go out, the requests that come in, and a port for each direction.
package chat

import (
	"context"
	"time"

	"ompbot/core"
)

// Chat is the way out to one platform. It is safe for concurrent use. A method makes one
// attempt and never sleeps: the bot paces and retries. A failure that may pass is a
// *RetryError. Any other is final, and should be a core.Error that names the fix.
// No error holds a token.
type Chat interface {
	Limits() Limits
	// Fits reports whether the platform takes this as one message, both as a post and
	// as an edit. It does no I/O.
	Fits(message Message) bool
	// Post sends a message and returns its id, which may be empty for a file.
	Post(ctx context.Context, post Post) (core.MessageID, error)
	// Edit replaces a message, buttons included. The place is the one it was posted to.
	Edit(ctx context.Context, place core.Place, id core.MessageID, message Message) error
	// Person looks up somebody's present groups, as seen from a conversation.
	Person(ctx context.Context, in core.Conversation, id core.UserID) (core.Person, error)
	// Earlier reads a thread up to a message: its root and the newest MaxRemarks or so,
	// oldest first, without the bot's own.
	Earlier(ctx context.Context, thread core.Place, before core.MessageID) ([]Remark, error)
	// Permalink is a thread's web address. It is empty where threads have none that others could open.
	Permalink(ctx context.Context, thread core.Place) (string, error)
}

// MaxRemarks is how far back a thread is read.
const MaxRemarks = 200

// Post is a message on its way.
type Post struct {
	// Place.Thread is an existing thread, or a top-level message that is to become one.
	Place core.Place
	// Key is the same on every attempt, and has at most 25 letters, digits, "_" and "-".
	Key     string
	Message Message
	// Title names the thread, on platforms where starting one takes a name.
	Title string
	// TriedSince is set when an earlier attempt, made no sooner than this, may have got
	// through. The adapter must then look for that post, and return it if it is there.
	TriedSince time.Time
	// Mark, if set, is a word that each attempt shows and no earlier message does. An attempt
	// by the last run of the bot may have read otherwise in all else.
	Mark string
}

// Limits are the rates that the bot keeps to. A zero gap means no limit.
type Limits struct {
	// PostGap is the time between posts in one conversation, after a burst of PostBurst.
	PostGap   time.Duration
	PostBurst int
	// EditGap is the time between edits, after a burst of EditBurst.
	EditGap   time.Duration
	EditBurst int
	// SharedEdits says that all conversations share one allowance of edits.
	// Otherwise each has one for its top level, and one for its threads.
	SharedEdits bool
	// FreeEdit, if set, reports whether a message's next edit is outside the allowance. It does no I/O.
	FreeEdit func(in core.Conversation, id core.MessageID) bool
	// FileBytes is the size of the largest upload.
	FileBytes int
}

// RetryError is a failure that may pass.
type RetryError struct {
	// After is the wait that the platform asked for, or zero.
	After time.Duration
	// Refused says that the call certainly had no effect, as with a rate limit.
	Refused bool
	Err     error
}

func (e *RetryError) Error() string { return e.Err.Error() }
func (e *RetryError) Unwrap() error { return e.Err }
