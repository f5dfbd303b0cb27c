package bot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/core"
)

// notePatience is how long an acknowledgement waits for its receipt. Platforms allow three seconds.
const notePatience = 1500 * time.Millisecond

// Receipt is enough of a request to tell its author that it was cut off. It holds none of their words.
type Receipt struct {
	Key    string      `json:"key"`
	Place  core.Place  `json:"place"`
	Author core.UserID `json:"author"`
	// What names it in a sentence.
	What string `json:"what"`
}

// Receipts are kept from the moment that a request is acknowledged until it has been answered.
type Receipts interface {
	// Note keeps a receipt, unless its key has been claimed.
	Note(ctx context.Context, receipt Receipt) error
	// Claim is Note, and then claims the key. It reports whether it was the first to.
	Claim(ctx context.Context, receipt Receipt) (bool, error)
	// Settle claims a key, drops its receipt, and stores the news.
	Settle(ctx context.Context, key string, news ...core.News) error
	Unsettled(ctx context.Context) ([]Receipt, error)
}

func receiptOf(request chat.Request) Receipt {
	r := Receipt{Key: string(request.Place.Conversation.Platform()) + ":" + request.Key, Place: request.Place, Author: request.From.ID, What: "command"}
	var line command.Line
	switch input := request.Input.(type) {
	case chat.Typed:
		line, _ = command.Parse(input.Text)
	case chat.Filled:
		line, _ = command.Filled(input)
	case chat.Said:
		r.What, r.Place.Thread = "message", cmp.Or(r.Place.Thread, input.ID)
	case chat.Click:
		r.What = "click"
	}
	if line.Action.Name != "" {
		r.What = "`/omp " + line.Action.Name + "`"
	}
	return r
}

// doubt is public, because the way to answer a request in private does not outlast it.
func (r Receipt) doubt(format string) core.News {
	text := "⚠️ " + fmt.Sprintf(format, r.What) + " Check what was done, and repeat it if need be."
	return core.Notice{Text: text, Ping: []core.UserID{r.Author}}.In(r.Place)
}

// Expect keeps a receipt for a request that is meant for the bot. If the store fails, handling it says so.
func (d *Desk) Expect(ctx context.Context, request chat.Request) {
	ctx, cancel := context.WithTimeout(ctx, notePatience)
	defer cancel()
	var owned bool
	if _, said := request.Input.(chat.Said); said && request.Place.Thread != "" {
		_, owned, _ = d.store.SessionIn(ctx, request.Place)
	}
	if concerns(request, owned) {
		_ = d.store.Note(ctx, receiptOf(request))
	}
}

// Recover tells the authors of the requests that the last run left unanswered. It carries out none of them.
func (d *Desk) Recover(ctx context.Context) error {
	receipts, err := d.store.Unsettled(ctx)
	if err != nil {
		return fmt.Errorf("read the unanswered requests: %w", err)
	}
	for _, r := range receipts {
		d.settle(r.Key, r.doubt("ompbot stopped before it had finished with your %s."))
	}
	return nil
}

// claim reports whether a request is new.
func (d *Desk) claim(ctx context.Context, receipt Receipt) (bool, error) {
	d.mu.Lock()
	answered := d.unsettled[receipt.Key]
	d.mu.Unlock()
	if answered {
		return false, nil
	}
	return d.store.Claim(ctx, receipt)
}

// settle closes a request. While the store fails it keeps trying, so that one which was refused
// for that reason is not carried out when its thread is read again.
func (d *Desk) settle(key string, news ...core.News) {
	stored := func() bool { return d.store.Settle(context.WithoutCancel(d.life), key, news...) == nil }
	if stored() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.unsettled) >= maxBusy {
		return
	}
	d.unsettled[key] = true
	d.handlers.Go(func() {
		for core.Sleep(d.life, time.Second) && !stored() {
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.unsettled, key)
	})
}
