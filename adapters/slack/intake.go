package slack

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// maxWaiting bounds the requests that wait for a look-up, in all conversations together.
	maxWaiting = 1024
	// A look-up holds up its conversation, so it gets few and short attempts.
	lookupAttempts = 3
	lookupTimeout  = 5 * time.Second
	// catchUpAttempts is how often one thread is tried before the others get their turn.
	catchUpAttempts = 8
)

// intake takes requests from the socket to the inbox, finding out who made them on the
// way. Each conversation keeps its order, and none waits for another.
type intake struct {
	adapter *Adapter
	self    *identity
	inbox   chat.Inbox

	workers sync.WaitGroup
	mu      sync.Mutex
	// lanes has an entry for each conversation with a running worker.
	lanes   map[core.Conversation][]*arrival
	waiting int
}

// add queues a request without blocking, and reports false if there is no room.
func (in *intake) add(ctx context.Context, next *arrival) bool {
	if next.ask != nil {
		in.workers.Go(func() { next.ask(ctx) })
		return true
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.waiting == maxWaiting {
		return false
	}
	in.waiting++
	conversation := next.request.Place.Conversation
	lane, running := in.lanes[conversation]
	in.lanes[conversation] = append(lane, next)
	if !running {
		in.workers.Go(func() {
			for next := in.take(conversation); next != nil; next = in.take(conversation) {
				in.deliver(ctx, next)
			}
		})
	}
	return true
}

func (in *intake) take(conversation core.Conversation) *arrival {
	in.mu.Lock()
	defer in.mu.Unlock()
	lane := in.lanes[conversation]
	if len(lane) == 0 {
		delete(in.lanes, conversation)
		return nil
	}
	in.waiting--
	in.lanes[conversation] = lane[1:]
	return lane[0]
}

func (in *intake) deliver(ctx context.Context, next *arrival) {
	a := in.adapter
	if next.unaddressed {
		lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
		person, complete := a.people.glance(lookup, in.self, next.author)
		cancel()
		// People who talk among themselves are not worth more calls, or a notice.
		if complete && len(next.files) == 0 || !in.watched(ctx, next.request.Place) {
			in.inbox.Receive(in.requestOf(next, person))
			return
		}
	}
	person, err := in.lookUp(ctx, next.author)
	if err == nil {
		in.inbox.Receive(in.requestOf(in.withFiles(ctx, next), person))
		return
	}
	a.log.Warn("turned a request away, because its author could not be looked up", "user", person.ID, "error", err)
	in.inbox.Refuse(in.requestOf(next, core.Person{ID: next.author.id}),
		core.Errorf(core.Unavailable, "Slack did not tell me who you are, so I did nothing. Please try again in a moment."))
}

// watched reports whether a session lives in the thread, and says yes when in doubt.
func (in *intake) watched(ctx context.Context, place core.Place) bool {
	watches, err := in.inbox.Watched(ctx, Platform)
	return err != nil || slices.ContainsFunc(watches, func(w chat.Watch) bool { return w.Place == place })
}

// lookUp fails only when a person's rights could all hang on what Slack did not answer.
func (in *intake) lookUp(ctx context.Context, who author) (core.Person, error) {
	for failures := 0; ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, lookupTimeout)
		person, err := in.adapter.people.find(attempt, in.self, who)
		cancel()
		wait, mayPass := retryWait(err, failures)
		if mayPass && failures+1 < lookupAttempts && wait <= lookupTimeout && core.Sleep(ctx, wait) {
			continue
		}
		if !person.Outsider && in.adapter.listed(person.ID) {
			return person, nil
		}
		return person, err
	}
}

// withFiles gives names and sizes to attachments that came without. One that stays bare
// reports the reason when it is opened.
func (in *intake) withFiles(ctx context.Context, next *arrival) *arrival {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for i, file := range next.files {
		next.files[i], _ = in.adapter.describe(ctx, file)
	}
	return next
}

func (in *intake) requestOf(next *arrival, person core.Person) chat.Request {
	request := next.request
	request.From = person
	for _, file := range next.files {
		request.Files = append(request.Files, in.adapter.attachment(file))
	}
	return request
}

// catchUp reads the watched places after each signal, until the context ends. It takes
// at most 40 of Slack's 50 calls a minute, which leaves some for finding lost posts.
func (in *intake) catchUp(ctx context.Context, connected <-chan struct{}) {
	pace := rate.NewLimiter(rate.Every(2*time.Second), 10)
	for {
		select {
		case <-ctx.Done():
			return
		case <-connected:
		}
		watches, err := in.inbox.Watched(ctx, Platform)
		if err != nil && ctx.Err() == nil {
			in.adapter.log.Error("could not list the threads to catch up on", "error", err)
		}
		for _, watch := range watches {
			for failures := 0; ctx.Err() == nil; failures++ {
				err := in.replay(ctx, watch, pace)
				if wait, mayPass := retryWait(err, failures); mayPass && failures+1 < catchUpAttempts {
					core.Sleep(ctx, wait)
					continue
				}
				if err != nil {
					in.adapter.log.Warn("could not catch up on a thread", "place", watch.Place, "error", err)
				}
				break
			}
		}
	}
}

func (in *intake) replay(ctx context.Context, watch chat.Watch, pace *rate.Limiter) error {
	for m, err := range in.adapter.history(ctx, watch.Place, watch.Since, pace) {
		if err != nil {
			return err
		}
		// Slack returns the root whatever its age.
		next := in.adapter.readMessage(in.self, m)
		if next == nil || next.request.Place != watch.Place {
			continue
		}
		person, err := in.lookUp(ctx, next.author)
		if err != nil {
			return err
		}
		in.inbox.Receive(in.requestOf(in.withFiles(ctx, next), person))
	}
	return nil
}
