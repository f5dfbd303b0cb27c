// Package bot is the chat side of ompbot, with no platform in it. The Desk takes what people
// do and turns it into actions; the courier, in its own package, gets the news back out.
package bot

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/bot/courier"
	"ompbot/core"
	"ompbot/core/action"
)

const (
	// maxBusy bounds the requests in hand, and maxQueued those that wait in one thread.
	maxBusy   = 1000
	maxQueued = 20
	// catchUp and maxWatched bound the threads that are read again after an outage.
	catchUp    = 72 * time.Hour
	maxWatched = 50
	// missedMentions is how far back the top level of a channel is read. An older mention is no longer wanted.
	missedMentions = time.Hour
)

// Store is what the Desk remembers.
type Store interface {
	// Restored is when the data was last put back from a backup, or zero.
	Restored() time.Time
	Receipts
	Drafts
	// Unclaimed returns those of the keys that have not been claimed. ClaimAll claims them.
	Unclaimed(ctx context.Context, keys []string) ([]string, error)
	ClaimAll(ctx context.Context, keys []string) error
	// SessionIn returns a thread's newest session and whether the thread began with one, or NotFound.
	SessionIn(ctx context.Context, thread core.Place) (id core.SessionID, owned bool, err error)
	Threads(ctx context.Context, platform core.Platform, since core.Time, limit int) ([]chat.Watch, error)
	// Channels lists the top levels of the conversations in which a session began after since.
	Channels(ctx context.Context, platform core.Platform, since core.Time, limit int) ([]chat.Watch, error)
}

// Desk is the chat.Inbox.
type Desk struct {
	actions *action.Dispatcher
	courier *courier.Courier
	store   Store
	log     *slog.Logger
	// life outlasts the adapters, so that what they have handed over is answered.
	life     context.Context
	end      context.CancelFunc
	handlers sync.WaitGroup

	mu     sync.Mutex
	busy   int
	closed bool
	// threads holds the messages that wait behind the one in hand, for each thread that has one.
	threads map[core.Place][]chat.Request
	// unsettled holds the keys of requests that have been answered, until the store has heard so.
	unsettled map[string]bool
}

// NewDesk returns a Desk that takes requests until Close.
func NewDesk(actions *action.Dispatcher, out *courier.Courier, store Store, log *slog.Logger) *Desk {
	life, end := context.WithCancel(context.Background())
	return &Desk{
		actions: actions, courier: out, store: store, log: log, life: life, end: end,
		threads: map[core.Place][]chat.Request{}, unsettled: map[string]bool{},
	}
}

// Close waits for the requests in hand, and cuts them off when ctx ends.
func (d *Desk) Close(ctx context.Context) {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	defer context.AfterFunc(ctx, d.end)()
	d.handlers.Wait()
}

var errOverloaded = core.Errorf(core.Busy, "Too many messages are waiting, so this one was not passed on. Send it again in a moment.")

// Receive handles a thread's messages one by one. Commands and clicks do not queue,
// so that Stop never waits behind a slow start.
func (d *Desk) Receive(request chat.Request) { d.take(request, nil) }

// Refuse answers a request without carrying it out.
func (d *Desk) Refuse(request chat.Request, why error) { d.take(request, why) }

func (d *Desk) take(request chat.Request, refusal error) {
	request.At = core.Now()
	said, ordered := request.Input.(chat.Said)
	thread := request.Place
	if thread.Thread == "" {
		thread.Thread = said.ID
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.busy >= 2*maxBusy {
		d.log.Warn("dropped a request", "conversation", request.Place.Conversation, "closing", d.closed)
		return
	}
	d.busy++
	queue, inHand := d.threads[thread]
	switch {
	case d.busy > maxBusy || ordered && len(queue) >= maxQueued:
		d.handlers.Go(func() { d.handle(request, errOverloaded) })
	case !ordered || refusal != nil:
		d.handlers.Go(func() { d.handle(request, refusal) })
	default:
		if d.threads[thread] = append(queue, request); !inHand {
			d.handlers.Go(func() { d.drain(thread) })
		}
	}
}

// handle answers one request, with the refusal if there is one.
func (d *Desk) handle(request chat.Request, refusal error) {
	defer func() {
		d.mu.Lock()
		d.busy--
		d.mu.Unlock()
	}()
	ctx := d.life
	x := &exchange{Desk: d, request: request, caller: action.Caller{
		Person: request.From, Place: request.Place, Direct: request.Direct,
	}}
	x.caller.Enrich = x.enrich
	ours, err := x.locate(ctx)
	if err == nil && !ours {
		return
	}
	receipt := receiptOf(request)
	if err == nil {
		var first bool
		if first, err = d.claim(ctx, receipt); err == nil && !first {
			return
		}
	}
	if err != nil {
		d.log.Error("take a request", "conversation", request.Place.Conversation, "error", err)
		refusal = core.Errorf(core.Unavailable, "ompbot cannot use its database, so nothing was done. Ask whoever runs it to check the disk, then try again.")
	}
	var result action.Result
	if refusal == nil {
		result, refusal = x.act(ctx)
	}
	if x.answer(ctx, result, refusal) {
		d.settle(receipt.Key)
	} else {
		d.settle(receipt.Key, receipt.doubt("The private answer to your %s did not get through."))
	}
	request.Responder.Finish(ctx, refusal == nil)
	if refusal == nil {
		x.remember(ctx, result)
	}
}

// Commands describes every action.
func (d *Desk) Commands() []chat.Command { return command.Menu() }

// Suggest completes an option with what the person may see.
func (d *Desk) Suggest(ctx context.Context, from core.Person, in core.Conversation, name, option, typed string) []chat.Suggestion {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	a, _ := action.Find(name)
	param, _ := a.Param(option)
	var found []chat.Suggestion
	for _, s := range d.actions.Suggest(ctx, action.Caller{Person: from, Place: core.Place{Conversation: in}}, param.Refers, typed) {
		found = append(found, chat.Suggestion{Label: core.Line(s.Value+"  "+s.About, 100), Value: s.Value})
	}
	return found
}

// Watched lists the threads whose replies must not be missed, and then the channels whose mentions must not.
func (d *Desk) Watched(ctx context.Context, platform core.Platform) ([]chat.Watch, error) {
	since := core.Now().Add(-catchUp)
	threads, threadsErr := d.store.Threads(ctx, platform, since, maxWatched)
	channels, channelsErr := d.store.Channels(ctx, platform, since, maxWatched)
	for i, channel := range channels {
		channels[i].Since = slices.MaxFunc([]time.Time{channel.Since, time.Now().Add(-missedMentions)}, time.Time.Compare)
	}
	watches, restored := append(threads, channels...), d.store.Restored()
	for i, watch := range watches {
		if watch.Since.Before(restored) { // what came before may have been acted on since the backup
			watches[i].Since = restored
		}
	}
	return watches, errors.Join(threadsErr, channelsErr)
}
