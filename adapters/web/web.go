// Package web is a chat platform that the bot serves itself, to a browser on the same
// machine. It has one conversation and one user, the operator.
package web

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// Platform names the web chat.
	Platform core.Platform = "web"
	// Conversation is its only conversation.
	Conversation = core.Conversation(Platform + ":local")
)

// Sizes, in bytes.
const (
	maxMessage = 64 << 10
	maxFile    = 8 << 20
)

var operator = core.Person{ID: core.Operator, Name: string(core.Operator)}

// Options set up the chat.
type Options struct {
	// Notice is a banner above the chat. It may be empty.
	Notice string
	// Example is a task that an empty chat offers as its first message. It may be empty.
	Example string
	History History
	Log     *slog.Logger
}

// Chat is the web chat. It implements chat.Chat.
type Chat struct {
	notice, example string
	token           core.Secret
	feed            *feed
	log             *slog.Logger
}

// New makes a chat with a fresh token.
func New(options Options) *Chat {
	return &Chat{
		notice:  options.Notice,
		example: options.Example,
		token:   core.NewSecret(rand.Text()),
		feed:    newFeed(options.History),
		log:     options.Log,
	}
}

// Link opens the chat that is served on a listener's address. It holds the token, so it must
// not be logged. The token is in the fragment, which a browser sends to no server.
func (c *Chat) Link(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + addr + "/#token=" + c.token.Reveal()
}

// Close ends the event streams, which would hold up a server's shutdown, once they have sent
// what is queued. Messages can still be posted, and pages get them at their next connection.
func (c *Chat) Close() { c.feed.close() }

// Limits has no rates: a page can take all that the bot says.
func (*Chat) Limits() chat.Limits { return chat.Limits{FileBytes: maxFile} }

// Fits implements chat.Chat.
func (*Chat) Fits(message chat.Message) bool {
	if message.File != nil {
		return len(message.File.Data) <= maxFile
	}
	return render(message).size() <= maxMessage
}

// Post implements chat.Chat. The id comes from the key, so a repeat posts nothing.
func (c *Chat) Post(ctx context.Context, post chat.Post) (core.MessageID, error) {
	id := core.MessageID("b_" + post.Key)
	return id, c.say(ctx, entry{ID: id, Thread: post.Place.Thread}, post.Message)
}

func (c *Chat) say(ctx context.Context, e entry, message chat.Message) error {
	if !c.Fits(message) {
		return errTooLarge
	}
	e.content = render(message)
	if message.File != nil {
		return c.feed.add(ctx, e, *message.File)
	}
	return c.feed.add(ctx, e)
}

var errTooLarge = core.Errorf(core.Invalid, "The message is too large for the web chat. Send it in parts.")

// Edit implements chat.Chat.
func (c *Chat) Edit(ctx context.Context, _ core.Place, id core.MessageID, message chat.Message) error {
	if !c.Fits(message) {
		return errTooLarge
	}
	return c.feed.change(ctx, id, func(e *entry) { e.content = render(message) })
}

// Person implements chat.Chat.
func (*Chat) Person(_ context.Context, _ core.Conversation, id core.UserID) (core.Person, error) {
	return core.Person{ID: id, Name: string(id)}, nil
}

// Permalink is empty, because the page opens only on this machine, and only with its token.
func (*Chat) Permalink(context.Context, core.Place) (string, error) { return "", nil }

// responder answers in the place where a request was made.
type responder struct {
	chat   *Chat
	thread core.MessageID
	// said is the person's message, or "" for a click.
	said core.MessageID
}

func (r responder) Whisper(ctx context.Context, message chat.Message) error {
	return r.chat.say(ctx, entry{ID: core.MessageID("w_" + rand.Text()), Thread: r.thread, Private: true}, message)
}

func (r responder) Finish(ctx context.Context, accepted bool) {
	if !accepted || r.said == "" {
		return
	}
	if err := r.chat.feed.change(ctx, r.said, func(e *entry) { e.Accepted = true }); err != nil {
		r.chat.log.WarnContext(ctx, "mark a web message as accepted", "error", err)
	}
}
