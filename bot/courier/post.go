package courier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/core"
)

// lane is one conversation's queue of letters. Its flags are guarded by the Courier's mutex.
type lane struct {
	chat  chat.Chat
	posts *rate.Limiter
	// more is set when a letter may have arrived since the lane last looked.
	running, more, postingCard bool
}

// dispatch starts a lane for each conversation that has letters. After a failure it says when to try again.
func (c *Courier) dispatch(ctx context.Context) <-chan time.Time {
	waiting, err := c.store.Waiting(ctx)
	if err != nil && ctx.Err() == nil {
		c.log.Error("read the outbox", "error", err)
		return time.After(time.Second)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetIdleLocked()
	for _, in := range waiting {
		platform := c.chats[in.Platform()]
		if platform == nil {
			continue
		}
		if c.lanes[in] == nil {
			c.lanes[in] = &lane{chat: platform, posts: limiter(platform.Limits().PostGap, platform.Limits().PostBurst)}
		}
		lane := c.lanes[in]
		if lane.more = true; !lane.running {
			lane.running = true
			c.workers.Go(func() { c.drive(ctx, in, lane) })
		}
	}
	return nil
}

// forgetIdleLocked drops the lanes and editors that are as good as new: at rest, with their whole allowance.
func (c *Courier) forgetIdleLocked() {
	rested := func(l *rate.Limiter) bool { return l.Tokens() >= float64(l.Burst()) }
	maps.DeleteFunc(c.lanes, func(_ core.Conversation, l *lane) bool { return !l.running && rested(l.posts) })
	maps.DeleteFunc(c.editors, func(_ core.Conversation, e *editor) bool {
		return !e.running && len(e.cards) == 0 && rested(e.edits) && time.Now().After(e.notBefore)
	})
}

func (c *Courier) drive(ctx context.Context, in core.Conversation, lane *lane) {
	for ctx.Err() == nil {
		letter, err := c.store.NextLetter(ctx, in)
		if core.CodeOf(err) == core.NotFound {
			c.mu.Lock()
			lane.running, lane.more = lane.more, false
			running := lane.running
			c.mu.Unlock()
			if !running {
				return
			}
			continue
		}
		if err == nil {
			err = c.deliver(ctx, lane, letter)
		}
		if err != nil && ctx.Err() == nil {
			c.log.Error("deliver a letter", "conversation", in, "key", letter.Key, "error", err)
			core.Sleep(ctx, 5*time.Second)
		}
	}
}

// deliver posts the parts of a letter that are not posted yet. It fails only on a fault of the store.
func (c *Courier) deliver(ctx context.Context, lane *lane, letter Letter) error {
	if letter.Kind == core.CardNews {
		defer c.setPosting(lane, false)
	}
	page, err := c.write(ctx, letter, true)
	if core.CodeOf(err) == core.NotFound {
		letter.Stage = Done // its session was forgotten
		return c.save(ctx, letter)
	}
	if err != nil {
		return err
	}
	if letter.Parts >= len(page.parts) {
		page.final = false // it is back for an edit
	}
	for letter.Parts < len(page.parts) {
		if err := lane.posts.Wait(ctx); err != nil {
			return err
		}
		if letter.Kind == core.CardNews {
			c.setPosting(lane, true)
		}
		part := page.parts[letter.Parts]
		post := chat.Post{
			Place: page.place, Title: page.title, Message: part, Mark: page.mark, Key: fmt.Sprintf("%s-%c%d", letter.Key, 'a'+rune(letter.Form), letter.Parts),
		}
		if c.inherited(letter) {
			post.TriedSince = letter.QueuedAt.Std()
		}
		id, err := c.post(ctx, lane, &post)
		if err != nil {
			return c.refused(ctx, letter, part, err)
		}
		if letter.Parts, letter.Message = letter.Parts+1, id; letter.Parts < len(page.parts) {
			if err := c.save(ctx, letter); err != nil {
				return err
			}
		}
		// The post may be an earlier attempt's, which showed an earlier state.
		if page.shown = &part; !post.TriedSince.IsZero() && letter.changes() {
			page.shown, page.final = nil, false
		}
	}
	return c.delivered(ctx, letter, page)
}

// inherited reports whether the last run may have ended in the middle of posting a letter.
func (c *Courier) inherited(letter Letter) bool { return letter.QueuedAt <= c.born }

func (c *Courier) delivered(ctx context.Context, letter Letter, page page) error {
	if letter.Stage = Live; page.final {
		letter.Stage = Done
	}
	if err := c.save(ctx, letter); err != nil {
		return err
	}
	if letter.Stage == Live {
		c.keepUp(ctx, letter, page.shown)
	}
	if letter.Kind == core.CardNews {
		// The conversation takes posts, so what it refused before may go through now.
		return c.store.Requeue(ctx, letter.Place.Conversation)
	}
	return nil
}

func (c *Courier) setPosting(lane *lane, posting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lane.postingCard = posting; !posting {
		close(c.posted)
		c.posted = make(chan struct{})
	}
}

// post tries until the platform takes the message or refuses it for good.
func (c *Courier) post(ctx context.Context, lane *lane, post *chat.Post) (core.MessageID, error) {
	if file := post.Message.File; file != nil && len(file.Data) > lane.chat.Limits().FileBytes {
		return "", errors.New("the file is larger than the platform takes")
	}
	for pauses := newPauses(); ; {
		began := time.Now()
		id, err := lane.chat.Post(ctx, *post)
		retry, again := errors.AsType[*chat.RetryError](err)
		if !again {
			return id, err
		}
		if !retry.Refused && post.TriedSince.IsZero() {
			post.TriedSince = began
		}
		pause := retry.After
		if pause == 0 {
			pause = pauses.NextBackOff()
			c.log.Warn("a post failed, and will be tried again", "conversation", post.Place.Conversation, "error", err)
		}
		if !core.Sleep(ctx, pause) {
			return "", ctx.Err()
		}
	}
}

func newPauses() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 250*time.Millisecond, 20*time.Second
	return pauses
}

// refused moves a letter on to its next form. When none is taken, it is set aside as it was.
func (c *Courier) refused(ctx context.Context, letter Letter, part chat.Message, why error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.log.Warn("a post was refused", "conversation", letter.Place.Conversation, "key", letter.Key, "error", why)
	letter.Remark = why.Error()
	switch {
	case letter.Kind == core.CardNews || letter.Form == Apology:
		letter.Stage, letter.Form = Refused, Full
	case part.File != nil:
		letter.Form = NoFiles
	default:
		letter.Form = Apology
	}
	letter.Parts = 0
	return c.save(ctx, letter)
}

// save keeps trying, because giving up would post the letter again.
func (c *Courier) save(ctx context.Context, letter Letter, next ...core.News) error {
	for logged := false; ; logged = true {
		err := c.store.SaveLetter(context.WithoutCancel(ctx), letter, next...)
		if err != nil && !logged {
			c.log.Error("store a letter's progress", "key", letter.Key, "error", err)
		}
		if err == nil || !core.Sleep(ctx, time.Second) {
			return err
		}
	}
}
