package discord

import (
	"context"
	"slices"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
)

// catchUp reads again what was said in session threads and their channels, as a new session replays nothing.
// It takes its turn in each lane before any new event can.
func (l *listener) catchUp(ctx context.Context) {
	watched, err := l.inbox.Watched(ctx, Platform)
	l.warn(ctx, "could not list the session threads to catch up on", "", err)
	byChannel := map[string][]chat.Watch{}
	for _, watch := range watched {
		id := watch.Place.Conversation.Channel()
		byChannel[id] = append(byChannel[id], watch)
	}
	for id, watches := range byChannel {
		// The channel is looked up once, in its own lane, for all its threads.
		var home channel
		var ok bool
		found := make(chan struct{})
		l.lanes.do(id, false, func() {
			home, ok = l.find(ctx, id)
			close(found)
			replied := slices.DeleteFunc(slices.Clone(watches), func(w chat.Watch) bool {
				return w.Place.Thread != "" && l.isThreaded(home, string(w.Place.Thread))
			})
			if ok && !home.isForum() && len(replied) > 0 {
				l.reread(ctx, home, replied)
			}
		})
		for _, watch := range watches {
			thread := string(watch.Place.Thread)
			if !isID(thread) {
				continue
			}
			l.lanes.do(thread, false, func() {
				if <-found; ok && l.isThreaded(home, thread) {
					l.reread(ctx, threadOf(home, thread), []chat.Watch{watch})
				}
			})
		}
	}
}

// reread passes on the messages of one channel or thread that belong to the watches, oldest first.
func (l *listener) reread(ctx context.Context, in channel, watches []chat.Watch) {
	after := idBefore(slices.MinFunc(watches, func(a, b chat.Watch) int { return a.Since.Compare(b.Since) }).Since)
	people := map[string]core.Person{} // history has no roles
	for range maxPages {
		var page []message
		err := persist(ctx, 5*time.Minute, func() (err error) {
			if err = l.reading.Wait(ctx); err == nil {
				page, err = l.history(ctx, in.ID, after)
			}
			return err
		})
		if !refusedWith(err, codeNoChannel) { // a thread that was never started has no messages
			l.warn(ctx, "could not catch up on a Discord thread", in.ID, err)
		}
		for _, m := range page {
			after = m.ID
			if !m.isFromPerson() || m.isBlank() {
				continue
			}
			place := l.placeOfMessage(in, m)
			chatter := place.Thread == "" && !in.isDirect() && !l.said(in, m).Mentioned
			if chatter || !slices.ContainsFunc(watches, func(w chat.Watch) bool {
				return w.Place == place && !madeAt(m.ID).Before(w.Since.Truncate(time.Millisecond))
			}) {
				continue
			}
			if _, known := people[m.Author.ID]; !known {
				people[m.Author.ID] = l.identify(ctx, in, m.Author, nil)
			}
			if ctx.Err() != nil {
				return // their roles may be missing, and the next start will read it again
			}
			l.inbox.Receive(l.requestOf(in, place, m, people[m.Author.ID]))
		}
		if len(page) < pageSize {
			return
		}
	}
}
