// Package courier gets the bot's messages out. Letters from the outbox are posted once and
// in order, whatever fails on the way; cards are then kept up to date, newest state first.
package courier

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/bot/view"
	"ompbot/core"
	"ompbot/core/session"
)

// Letter is news in the outbox, and how far it has come.
type Letter struct {
	core.News
	QueuedAt core.Time
	Stage    Stage
	// Parts counts the messages that are posted, and Message is the last of them.
	Parts   int
	Message core.MessageID
	Form    Form
	// Remark is why it was refused, or how its watch ended.
	Remark string
}

// Stage is where a letter is in its life.
type Stage string

// The stages.
const (
	Waiting Stage = "waiting"
	Live    Stage = "live" // posted, and still being edited
	Done    Stage = "done"
	Refused Stage = "refused"
)

// Form is how a letter is written. Each is tried when the platform refuses the one before.
type Form int

// The forms.
const (
	Full Form = iota
	NoFiles
	Apology
)

// changes reports whether a letter shows a state, and so may need an edit.
func (l Letter) changes() bool {
	return l.Kind == core.CardNews || l.Kind == core.ApprovalNews || l.Kind == core.WatchNews || l.Kind == core.EndNews
}

// root is the thread that a posted letter is in, or begins.
func (l Letter) root() core.Place {
	if l.Place.Thread == "" {
		return core.Place{Conversation: l.Place.Conversation, Thread: l.Message}
	}
	return l.Place
}

// Outbox holds the letters. Look-ups refuse with NotFound.
type Outbox interface {
	// Queued has a value when a letter may have begun to wait.
	Queued() <-chan struct{}
	Waiting(ctx context.Context) ([]core.Conversation, error)
	NextLetter(ctx context.Context, in core.Conversation) (Letter, error)
	Letter(ctx context.Context, key string) (Letter, error)
	LiveLetters(ctx context.Context) ([]Letter, error)
	// SaveLetter stores a letter's progress together with the news that follows from it.
	SaveLetter(ctx context.Context, letter Letter, next ...core.News) error
	// Requeue gives refused letters another try: a conversation's, or all for the empty one.
	Requeue(ctx context.Context, in core.Conversation) error
}

// Store is the outbox, and the records that its letters show.
type Store interface {
	Outbox
	Session(ctx context.Context, id core.SessionID) (core.Session, error)
	Approval(ctx context.Context, id core.ApprovalID) (core.Approval, error)
	LastDecision(ctx context.Context, thread core.Place) (core.Time, error)
}

// Courier is safe for concurrent use. Each conversation has a goroutine while it has letters,
// and so has each allowance of edits, so that one which is stuck holds up no other.
type Courier struct {
	store Store
	board *session.Board
	chats map[core.Platform]chat.Chat
	log   *slog.Logger
	born  core.Time
	// idle takes a question from Flush, and is answered between rounds.
	idle    chan chan bool
	workers sync.WaitGroup

	mu      sync.Mutex
	lanes   map[core.Conversation]*lane
	editors map[core.Conversation]*editor
	// showing lists the live cards that show each session.
	showing map[core.SessionID][]*card
	// posted closes, and is replaced, each time that a session's card is posted or refused.
	posted chan struct{}
}

// New returns a Courier. Letters for a platform that is not in chats stay in the outbox.
func New(store Store, board *session.Board, chats map[core.Platform]chat.Chat, log *slog.Logger) *Courier {
	return &Courier{
		store: store, board: board, chats: chats, log: log, born: core.Now(), idle: make(chan chan bool),
		lanes: map[core.Conversation]*lane{}, editors: map[core.Conversation]*editor{},
		showing: map[core.SessionID][]*card{}, posted: make(chan struct{}),
	}
}

// Run works until ctx ends. What is not sent by then is sent by the next run.
func (c *Courier) Run(ctx context.Context) error {
	defer c.workers.Wait()
	feed, stop := c.board.Follow()
	defer stop()
	live, err := c.store.LiveLetters(ctx)
	if err == nil {
		err = c.store.Requeue(ctx, "")
	}
	if err != nil {
		return fmt.Errorf("read the outbox: %w", err)
	}
	for _, letter := range live {
		c.keepUp(ctx, letter, nil)
	}
	for again := time.After(0); ; {
		select {
		case <-c.store.Queued():
			again = c.dispatch(ctx)
		case <-again:
			again = c.dispatch(ctx)
		case <-feed.Changed:
			c.changed(ctx, feed.Take())
		case answer := <-c.idle:
			answer <- len(feed.Changed)+len(c.store.Queued()) == 0 && c.atRest()
		case <-ctx.Done():
			return nil
		}
	}
}

// Flush waits until everything is sent and every card is up to date, or ctx ends.
func (c *Courier) Flush(ctx context.Context) {
	for answer := make(chan bool, 1); core.Sleep(ctx, 10*time.Millisecond); {
		select {
		case c.idle <- answer:
			if <-answer {
				return
			}
		case <-ctx.Done():
		}
	}
}

func (c *Courier) atRest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lane := range c.lanes {
		if lane.running {
			return false
		}
	}
	for _, editor := range c.editors {
		for card := range editor.cards {
			if card.stale || card.editing {
				return false
			}
		}
	}
	return true
}

// Announced waits until a session's card is posted, or says why it cannot be.
func (c *Courier) Announced(ctx context.Context, id core.SessionID) error {
	for {
		c.mu.Lock()
		posted := c.posted
		c.mu.Unlock()
		switch card, err := c.store.Letter(ctx, string(id)); {
		case err != nil:
			return fmt.Errorf("read a card: %w", err)
		case card.Stage == Refused:
			return core.Errorf(core.Unavailable, "I cannot post here, so nothing was started. %s", card.Remark)
		case card.Stage != Waiting:
			return nil
		case c.chats[card.Place.Conversation.Platform()] == nil:
			return errNoPlatform(card.Place.Conversation)
		}
		select {
		case <-posted:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func errNoPlatform(in core.Conversation) error {
	return core.Errorf(core.Unavailable, "%s is not switched on in the config, so nothing can be done in %s.", core.Typed(string(in.Platform())), core.Typed(string(in)))
}

// AwaitCard waits while a card is on its way to the conversation. A reply can come before
// the platform has said which message the card is.
func (c *Courier) AwaitCard(ctx context.Context, in core.Conversation) {
	c.mu.Lock()
	lane, posted := c.lanes[in], c.posted
	posting := lane != nil && lane.postingCard
	c.mu.Unlock()
	if !posting {
		next, err := c.store.NextLetter(ctx, in)
		posting = err == nil && next.Kind == core.CardNews && c.inherited(next)
	}
	if posting {
		select {
		case <-posted:
		case <-ctx.Done():
		}
	}
}

// Person looks somebody up on the conversation's platform.
func (c *Courier) Person(ctx context.Context, in core.Conversation, id core.UserID) (core.Person, error) {
	platform := c.chats[in.Platform()]
	if platform == nil {
		return core.Person{}, errNoPlatform(in)
	}
	return platform.Person(ctx, in, id)
}

// Earlier reads a thread up to a message.
func (c *Courier) Earlier(ctx context.Context, thread core.Place, before core.MessageID) ([]chat.Remark, error) {
	platform := c.chats[thread.Conversation.Platform()]
	if platform == nil {
		return nil, errNoPlatform(thread.Conversation)
	}
	return platform.Earlier(ctx, thread, before)
}

// Permalink is the web address of a session's thread, or "" when it has none or the platform cannot say.
func (c *Courier) Permalink(ctx context.Context, id core.SessionID) string {
	card, err := c.store.Letter(ctx, string(id))
	platform := c.chats[card.Place.Conversation.Platform()]
	if err != nil || platform == nil || card.Message == "" {
		return ""
	}
	link, err := platform.Permalink(ctx, card.root())
	if err != nil {
		c.log.Warn("could not find a thread's address", "session", id, "error", err)
	}
	return link
}

// View writes for a conversation, now. It links only to that conversation's threads.
func (c *Courier) View(ctx context.Context, in core.Conversation) view.View {
	v := view.View{Now: core.Now(), Fits: func(chat.Message) bool { return true }}
	if platform := c.chats[in.Platform()]; platform != nil {
		v.Fits = platform.Fits
	}
	v.Thread = func(id core.SessionID) *core.Place {
		card, err := c.store.Letter(ctx, string(id))
		if err != nil || card.Message == "" || card.Place.Conversation != in {
			return nil
		}
		return new(card.root())
	}
	return v
}

func limiter(gap time.Duration, burst int) *rate.Limiter {
	return rate.NewLimiter(rate.Every(gap), max(1, burst))
}
