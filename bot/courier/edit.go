package courier

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/bot/view"
	"ompbot/core"
)

// cardGap is the least time between two edits that only show progress on one card.
const cardGap = 300 * time.Millisecond

// card is a posted message that is being kept up to date. The Courier's mutex guards it.
type card struct {
	letter Letter
	editor *editor
	// shown is nil when it is not known what the message says.
	shown *chat.Message
	// stale says that it may be out of date. urgent says that it shows a decision or an end.
	stale, urgent, editing bool
	editedAt               time.Time
	// notBefore holds it back after a failure. tickAt is when time alone changes it, or zero.
	notBefore, tickAt time.Time
	pauses            *backoff.ExponentialBackOff
}

func (c *card) sessions() []core.SessionID {
	if c.letter.Watch != nil {
		return c.letter.Watch.Sessions
	}
	return []core.SessionID{c.letter.Session}
}

// editor shares one allowance of edits among its cards: decisions first, then endings, and then whichever has
// waited longest. Fresh progress never uses the last of the allowance, so that a decision shows at once.
type editor struct {
	chat      chat.Chat
	edits     *rate.Limiter
	free      func(core.Conversation, core.MessageID) bool
	cards     map[*card]struct{}
	wake      chan struct{}
	running   bool
	notBefore time.Time
	// streak is how many decisions it has shown since it last showed anything else.
	streak int
}

// maxStreak keeps a steady flow of decisions from holding an ended card at "running".
const maxStreak = 3

func (c *card) showsDecision() bool { return c.urgent && c.letter.Kind != core.CardNews }

// keepUp makes a posted letter a live card.
func (c *Courier) keepUp(ctx context.Context, letter Letter, shown *chat.Message) {
	in := letter.Place.Conversation
	platform := c.chats[in.Platform()]
	if platform == nil {
		return
	}
	limits := platform.Limits()
	if limits.SharedEdits {
		in = in.Platform().Conversation("")
	} else if letter.Place.Thread != "" || letter.Session != "" && letter.Kind != core.CardNews {
		in += "/threads"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.editors[in] == nil {
		c.editors[in] = &editor{
			chat: platform, edits: limiter(limits.EditGap, limits.EditBurst), free: limits.FreeEdit,
			cards: map[*card]struct{}{}, wake: make(chan struct{}, 1),
		}
	}
	live := &card{letter: letter, editor: c.editors[in], shown: shown, editedAt: time.Now(), pauses: newPauses()}
	live.editor.cards[live] = struct{}{}
	for _, id := range live.sessions() {
		c.showing[id] = append(c.showing[id], live)
	}
	c.markLocked(ctx, live, letter.Kind != core.CardNews || shown == nil)
	if letter.Watch != nil && letter.Remark == "" {
		c.workers.Go(func() { c.watch(ctx, live, letter) })
	}
}

// watch ends a wait by itself, so that the asker's ping does not depend on the allowance of edits.
func (c *Courier) watch(ctx context.Context, live *card, letter Letter) {
	sessions, err := c.board.Wait(ctx, *letter.Watch, func([]core.Snapshot) {})
	if ctx.Err() != nil {
		return
	}
	if letter.Remark = view.WatchTimedOut; err == nil && letter.Watch.Settled(sessions) {
		letter.Remark = view.WatchSettled
	}
	var next []core.News
	if letter.Watch.Asker != "" && err == nil {
		next = append(next, core.News{Key: letter.Key + "-end", Kind: core.NoticeNews, Place: letter.root(), Notice: new(view.WatchOver(*letter.Watch, sessions))})
	}
	if c.save(ctx, letter, next...) == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		live.letter = letter
		c.markLocked(ctx, live, true)
	}
}

func (c *Courier) changed(ctx context.Context, ids []core.SessionID) {
	for _, id := range ids {
		s, err := c.board.Session(ctx, id)
		settled := err != nil || s.Status.Settled()
		c.mu.Lock()
		for _, live := range c.showing[id] {
			c.markLocked(ctx, live, live.letter.Kind == core.ApprovalNews || live.letter.Kind == core.CardNews && settled)
		}
		c.mu.Unlock()
	}
}

func (c *Courier) markLocked(ctx context.Context, live *card, urgent bool) {
	live.stale, live.urgent = true, live.urgent || urgent
	e := live.editor
	if !e.running {
		e.running = true
		c.workers.Go(func() { c.edit(ctx, e) })
	}
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (c *Courier) edit(ctx context.Context, e *editor) {
	for ctx.Err() == nil {
		c.mu.Lock()
		next, due := e.nextLocked(time.Now())
		if next == nil {
			e.running = false
			c.mu.Unlock()
			return
		}
		wait, letter := time.Until(due), next.letter
		if wait <= 0 {
			e.takeLocked(next)
		}
		c.mu.Unlock()
		if wait <= 0 {
			c.refresh(ctx, next, letter)
			continue
		}
		select {
		case <-time.After(wait):
		case <-e.wake:
		case <-ctx.Done():
		}
	}
}

func (e *editor) isFree(letter Letter) bool {
	return e.free != nil && e.free(letter.Place.Conversation, letter.Message)
}

func (e *editor) takeLocked(next *card) {
	next.stale, next.editing = false, true
	if e.streak++; !next.showsDecision() {
		e.streak = 0
	}
}

// nextLocked returns the card whose turn comes first, and when. It returns nil when none needs one.
func (e *editor) nextLocked(now time.Time) (best *card, bestDue time.Time) {
	for live := range e.cards {
		due, tokens := live.editedAt.Add(cardGap), min(2, e.edits.Burst())
		switch {
		case live.stale && live.urgent && e.isFree(live.letter):
			due, tokens = now, 0
		case live.stale && (live.urgent || live.starved(now)):
			due, tokens = now, 1
		case live.stale:
		case !live.tickAt.IsZero():
			due = live.tickAt
		default:
			continue
		}
		refill := time.Duration((float64(tokens) - e.edits.TokensAt(now)) / float64(e.edits.Limit()) * float64(time.Second))
		due = slices.MaxFunc([]time.Time{due, now, now.Add(refill), live.notBefore, e.notBefore}, time.Time.Compare)
		if best == nil || due.Before(bestDue) || due.Equal(bestDue) && live.before(best, now) {
			best, bestDue = live, due
		}
	}
	return best, bestDue
}

// few is how many cards one allowance can keep moving. With more, endings must not wait for them all.
const few = 24

// starved keeps a wave of endings from holding the other cards still.
func (c *card) starved(now time.Time) bool {
	return len(c.editor.cards) <= few && now.Sub(c.editedAt) > heartbeat
}

func (c *card) before(other *card, now time.Time) bool {
	rank := func(c *card) int {
		switch {
		case c.showsDecision() && c.editor.streak < maxStreak:
			return 0
		case c.showsDecision():
			return 2
		case c.urgent || c.starved(now):
			return 1
		}
		return 3
	}
	return cmp.Or(cmp.Compare(rank(c), rank(other)), c.editedAt.Compare(other.editedAt)) < 0
}

// refresh makes one attempt to bring a card up to date.
func (c *Courier) refresh(ctx context.Context, live *card, letter Letter) {
	page, err := c.write(ctx, letter, false)
	if core.CodeOf(err) == core.Internal {
		err = &chat.RetryError{Err: err}
	}
	var edited *chat.Message
	if n := len(page.parts); err == nil && n > 0 && !reflect.DeepEqual(live.shown, &page.parts[n-1]) {
		if !live.editor.isFree(letter) {
			live.editor.edits.Allow()
		}
		edited = &page.parts[n-1]
		err = live.editor.chat.Edit(ctx, page.place, letter.Message, *edited)
	}
	retry, again := errors.AsType[*chat.RetryError](err)
	if err != nil && !again && ctx.Err() == nil {
		c.log.Warn("a card could not be edited", "conversation", letter.Place.Conversation, "key", letter.Key, "error", err)
	}
	// A card that was refused is tried again at its next change. If it has none left, it is given up.
	over := !again && ctx.Err() == nil && page.final
	if over {
		letter.Stage = Done
		_ = c.save(ctx, letter) // it fails only as the bot stops, and the next run edits it again
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	live.editing, live.urgent, live.tickAt = false, live.urgent && (again || live.stale), time.Time{}
	if edited != nil {
		live.editedAt, live.shown = time.Now(), nil
	}
	switch {
	case over:
		c.dropLocked(live)
	case again && retry.After > 0:
		live.stale, live.editor.notBefore = true, time.Now().Add(retry.After)
	case again:
		live.stale, live.notBefore = true, time.Now().Add(live.pauses.NextBackOff())
	case err != nil:
		live.notBefore = time.Now().Add(heartbeat)
	default:
		live.pauses.Reset()
		if edited != nil {
			live.shown = edited
		}
		if page.ticking {
			live.tickAt = time.Now().Add(heartbeat)
		}
	}
}

func (c *Courier) dropLocked(live *card) {
	delete(live.editor.cards, live)
	for _, id := range live.sessions() {
		if c.showing[id] = slices.DeleteFunc(c.showing[id], func(other *card) bool { return other == live }); len(c.showing[id]) == 0 {
			delete(c.showing, id)
		}
	}
}
