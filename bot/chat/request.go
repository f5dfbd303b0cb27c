package chat

import (
	"context"
	"io"
	"time"

	"ompbot/core"
)

// Inbox is the way in to the bot. It is safe for concurrent use.
type Inbox interface {
	// Receive takes a request and returns at once. Requests from one place are handled
	// in the order that they were received. Repeats are dropped, also across restarts.
	Receive(request Request)
	// Expect is called before a platform is told that a request has arrived, so that its author
	// hears of it if the bot is killed first. It needs only the id of From, and waits for the
	// disk for under two seconds. Receive or Refuse must be called too, before or after.
	Expect(ctx context.Context, request Request)
	// Refuse is Receive for a request that the adapter cannot vouch for. Its author is told why.
	Refuse(request Request, why error)
	// Commands describes every action, for platforms that register them.
	Commands() []Command
	// Suggest completes an option that has Suggested set, with what this person may see
	// in this conversation. It answers within two seconds.
	Suggest(ctx context.Context, from core.Person, in core.Conversation, command, option, typed string) []Suggestion
	// Watched lists a platform's recent session threads, and their channels' top levels. After a gap
	// in its connection, an adapter passes the messages in them to Receive again, a thread's oldest first.
	Watched(ctx context.Context, platform core.Platform) ([]Watch, error)
}

// Request is something that a person did. An adapter drops what bots do, and edits.
type Request struct {
	// Key is the same on each delivery of the request, and unique on its platform.
	Key  string
	From core.Person
	// Place is where it happened: for a click, where the button's message was posted.
	Place core.Place
	// Direct is set in a DM with the bot.
	Direct    bool
	Input     Input
	Files     []Attachment
	Responder Responder
	// At is when the desk took it. Adapters leave it zero.
	At core.Time
}

// Input is what the person did.
//
//sumtype:decl
type Input interface{ input() }

// Typed is a slash command as one text, without the "/omp".
type Typed struct{ Text string }

// Filled is a slash command whose options the platform has already told apart.
type Filled struct {
	// Command is a Command's name.
	Command string
	// Options hold the values as text, such as "true" or "30".
	Options map[string]string
}

// Said is an ordinary message.
type Said struct {
	ID core.MessageID
	// Text is as the person typed it: the platform's escapes are undone, and a
	// mention of the bot that opens or ends it is taken out.
	Text string
	// Mentioned says that it mentions the bot.
	Mentioned bool
	// ToOther says that it opens by mentioning somebody else.
	ToOther bool
	// Answers is the message that it replies to, on platforms where a reply can stand outside a thread.
	Answers core.MessageID
}

// Remark is an earlier message in a thread, by a person or by another bot.
type Remark struct {
	ID core.MessageID
	// Author is a name and an id, which tells namesakes apart. It marks an app as one.
	Author string
	At     time.Time
	// Text includes what an alert keeps in its attachments, blocks or embeds.
	Text  string
	Files []Attachment
}

// Click is a press of a Button.
type Click struct {
	Value string
	// Text answers the button's Ask.
	Text string
}

func (Typed) input()  {}
func (Filled) input() {}
func (Said) input()   {}
func (Click) input()  {}

// Attachment is a file that came with a request. It is fetched only when it is wanted.
type Attachment struct {
	Name      string
	MediaType string
	Size      int64
	Open      func(ctx context.Context) (io.ReadCloser, error)
}

// Responder answers one request. The bot calls Whisper up to four times and then Finish
// once, from one goroutine. It calls neither for a repeat.
type Responder interface {
	// Whisper shows a message that Fits to the person alone. A file goes by DM
	// where a private message cannot carry one.
	Whisper(ctx context.Context, message Message) error
	// Finish ends the exchange. Accepted says that the request was carried out, which an
	// adapter may show on a Said with a reaction.
	Finish(ctx context.Context, accepted bool)
}

// Command is an action as a platform's menu shows it.
type Command struct {
	// Name is one word, or two for a member of a group, such as "digest add".
	Name string
	// Help has at most 100 characters, as has an option's.
	Help    string
	Options []Option
}

// Option is one argument of a command.
type Option struct {
	Name     string
	Help     string
	Kind     OptionKind
	Required bool
	// Choices are all the values that it can have, when they are fixed.
	Choices []string
	// Suggested says that Inbox.Suggest can complete it.
	Suggested bool
}

// OptionKind is the type of an option's value.
type OptionKind string

// The kinds of option. A command has at most one Prose.
const (
	Word   OptionKind = "word"
	Number OptionKind = "number"
	Switch OptionKind = "switch"
	Prose  OptionKind = "prose" // free text, which may be long and have many lines
)

// Suggestion is one completion.
type Suggestion struct{ Label, Value string }

// Watch is a thread, or a top level, whose messages since a moment matter to the bot.
type Watch struct {
	Place core.Place
	Since time.Time
}
