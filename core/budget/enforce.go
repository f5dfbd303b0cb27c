package budget

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"ompbot/core"
)

const warnAt = 0.8

// Sessions is what the Keeper stops.
type Sessions interface {
	Live() []core.Session
	Cancel(ctx context.Context, id core.SessionID, by core.Person) error
}

// Run acts on charges until ctx ends.
func (k *Keeper) Run(ctx context.Context, sessions Sessions) error {
	told := map[core.SessionID]notice{}
	// A stop can be slow, and must not hold up the others.
	var stops sync.WaitGroup
	var stopping sync.Map
	defer stops.Wait()
	for {
		select {
		case <-k.charged:
		case <-ctx.Done():
			return nil
		}
		k.mu.Lock()
		affected := k.recent
		k.recent = map[core.SessionID]core.Session{}
		k.mu.Unlock()
		for _, s := range affected {
			k.warn(ctx, s)
		}
		live := sessions.Live()
		for _, s := range live {
			// One that is queued or starting would make a call before it was next looked at.
			if _, charged := affected[s.ID]; !charged && !s.Status.Settled() && s.Status != core.Parked {
				affected[s.ID] = s
			}
		}
		maps.DeleteFunc(told, func(id core.SessionID, _ notice) bool {
			_, kept := affected[id]
			return !kept && !slices.ContainsFunc(live, func(s core.Session) bool { return s.ID == id })
		})
		for _, s := range affected {
			l, reached := k.reached(s)
			if !reached {
				continue
			}
			if _, already := stopping.LoadOrStore(s.ID, true); !already {
				due := notice{l.key, l.cap}
				tell := told[s.ID] != due
				told[s.ID] = due
				stops.Go(func() {
					defer stopping.Delete(s.ID)
					k.stop(ctx, sessions, s, l, tell)
				})
			}
		}
	}
}

// notice is the cap that a session's thread was last told of.
type notice struct {
	key string
	cap float64
}

func (k *Keeper) warn(ctx context.Context, s core.Session) {
	k.marking.Lock()
	defer k.marking.Unlock()
	for _, l := range k.limits(s) {
		mark := k.markOf(l.key)
		if due := l.spent >= warnAt*l.cap; due == mark.Warned {
			continue
		}
		mark.Warned = !mark.Warned // or no longer, since the config has raised the cap
		var news []core.News
		if mark.Warned && l.spent < l.cap {
			news = append(news, core.Notice{
				Text: fmt.Sprintf("💸 Most of %s is used: %s. Work stops when it runs out.", l.name, l), Ping: []core.UserID{s.Requester.ID},
			}.About(s.Snapshot))
		}
		if err := k.save(ctx, mark, news...); err != nil && ctx.Err() == nil {
			k.log.Error("store a budget's warning", "error", err)
		}
	}
}

func (k *Keeper) stop(ctx context.Context, sessions Sessions, s core.Session, l limit, tell bool) {
	// A turn that has just ended by itself needs no stopping, but its thread is still told.
	if err := sessions.Cancel(ctx, s.ID, core.Person{Name: core.TheBudget}); core.CodeOf(err) == core.OutcomeUnknown {
		k.log.Error("stop a session that is over its budget; its next charge tries again", "session", s.ID, "error", err)
	}
	if !tell {
		return
	}
	err := k.store.Commit(context.WithoutCancel(ctx), core.Change{News: []core.News{core.Notice{
		Text:   fmt.Sprintf("🛑 No more can be spent, because %s is used up (%s). The work so far is kept. Once an admin extends it, reply to carry on.", l.name, l),
		Ping:   []core.UserID{s.Requester.ID},
		Offers: []core.Offer{{Label: "Extend by " + core.Dollars(k.size(l.key)), Command: "admin extend " + l.key}},
	}.About(s.Snapshot)}})
	if err != nil {
		k.log.Error("store a budget's notice", "error", err)
	}
}

// Extend raises a cap for its period by its own size, as often as it takes to leave room, and
// returns what it then is. One that has not been warned of since is left alone, so that a
// second press of a button adds nothing.
func (k *Keeper) Extend(ctx context.Context, key string) (float64, error) {
	k.marking.Lock()
	defer k.marking.Unlock()
	mark, size := k.markOf(key), k.size(key)
	k.mu.Lock()
	spent := k.spent[key]
	k.mu.Unlock()
	switch {
	case size == 0:
		return 0, core.Errorf(core.NotFound, "There is no budget %s now. Use the name from the latest refusal.", core.Typed(key))
	case !mark.Warned && spent < size+mark.Extra:
		return 0, core.Errorf(core.Conflict, "That budget is %s and has room left, so it was not extended.", core.Dollars(size+mark.Extra))
	}
	mark.Extra, mark.Warned = max(mark.Extra+size, size*math.Floor(spent/size)), false
	return size + mark.Extra, k.save(ctx, mark)
}

func (k *Keeper) markOf(key string) Mark {
	k.mu.Lock()
	defer k.mu.Unlock()
	mark := k.marks[key]
	mark.Key = key
	return mark
}

func (k *Keeper) save(ctx context.Context, mark Mark, news ...core.News) error {
	if err := k.store.SaveMark(ctx, mark, news...); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.marks[mark.Key] = mark
	return nil
}
