// Package budget caps what workers spend. It warns once at four fifths of a cap; at the cap
// it stops the turns that count against it and refuses new ones, until the period ends or
// an admin extends it.
package budget

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"ompbot/core"
)

// Caps are in dollars. Zero is no cap.
type Caps struct {
	Session                   float64
	Bot, Person, Conversation Periods
}

// Periods caps a calendar day and a calendar month.
type Periods struct{ Daily, Monthly float64 }

// Mark is what has been done about one cap in one period.
type Mark struct {
	Key string
	// Extra is what admins have added.
	Extra float64
	// Warned says that it has been warned of since it was last extended.
	Warned bool
}

// Store keeps the ledger and the marks.
type Store interface {
	// Spent sums the ledger from a day on, by day, conversation, person and model.
	Spent(ctx context.Context, in core.Conversation, since string) ([]core.Spend, error)
	Marks(ctx context.Context) ([]Mark, error)
	// SaveMark stores a mark together with the news that goes with it.
	SaveMark(ctx context.Context, mark Mark, news ...core.News) error
	Commit(ctx context.Context, change core.Change) error
}

// Keeper is safe for concurrent use.
type Keeper struct {
	caps    Caps
	zone    *time.Location
	store   Store
	log     *slog.Logger
	charged chan struct{}
	// marking is held while a mark is read and written back.
	marking sync.Mutex

	mu sync.Mutex
	// spent holds this month's totals, and those of the sessions that reached their own cap.
	// marks holds what was done about them. Both go by the cap's key.
	spent map[string]float64
	marks map[string]Mark
	month string
	// recent holds the sessions that were charged since Run last looked.
	recent map[core.SessionID]core.Session
}

// New returns a Keeper whose days are those of zone. Call Load before anything else.
func New(caps Caps, zone *time.Location, store Store, log *slog.Logger) *Keeper {
	return &Keeper{
		caps: caps, zone: zone, store: store, log: log, charged: make(chan struct{}, 1),
		spent: map[string]float64{}, marks: map[string]Mark{}, recent: map[core.SessionID]core.Session{},
	}
}

// Capped reports whether any cap is set.
func (k *Keeper) Capped() bool { return k.caps != Caps{} }

// Day names the day of a moment, as the ledger does.
func (k *Keeper) Day(at core.Time) string { return at.Std().In(k.zone).Format(time.DateOnly) }

// Load reads this month's totals.
func (k *Keeper) Load(ctx context.Context) error {
	spend, err := k.store.Spent(ctx, "", k.Day(core.Now())[:8]+"01")
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	marks, err := k.store.Marks(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range spend {
		k.addLocked(s)
	}
	for _, mark := range marks {
		k.marks[mark.Key] = mark
	}
	return err
}

// limit is one cap in one period. Its key is the period, the kind of cap and whose it is.
type limit struct {
	key, name  string
	cap, spent float64
}

func (k *Keeper) size(key string) float64 {
	period, rest, _ := strings.Cut(key, "/")
	kind, _, _ := strings.Cut(rest, "/")
	caps := map[string]Periods{"bot": k.caps.Bot, "conversation": k.caps.Conversation, "person": k.caps.Person}[kind]
	switch today := k.Day(core.Now()); period {
	case "session":
		return k.caps.Session
	case today:
		return caps.Daily
	case today[:7]:
		return caps.Monthly
	}
	return 0
}

// shared lists the caps that a person's spend in a conversation counts against on a day.
func shared(in core.Conversation, who core.Person, day string) (limits []limit) {
	for _, scope := range [][2]string{
		{"bot", "ompbot's"}, {"conversation/" + string(in), "this conversation's"}, {"person/" + string(who.ID), who.Name + "'s"},
	} {
		limits = append(limits,
			limit{key: day + "/" + scope[0], name: scope[1] + " daily budget"},
			limit{key: day[:7] + "/" + scope[0], name: scope[1] + " monthly budget"})
	}
	return limits
}

func (k *Keeper) addLocked(spend core.Spend) {
	if month := spend.Day[:7]; month > k.month {
		k.month = month
		clear(k.spent)
		maps.DeleteFunc(k.marks, func(key string, _ Mark) bool { return key < month }) // "session/" sorts after any date
	}
	for _, l := range shared(spend.Conversation, spend.Person, spend.Day) {
		k.spent[l.key] += spend.Cost
	}
}

// limits lists a session's caps as they stand. Its own follows it through resumes.
func (k *Keeper) limits(s core.Session) []limit {
	k.mu.Lock()
	defer k.mu.Unlock()
	limits := shared(s.Conversation, s.Requester, k.Day(core.Now()))
	for i, l := range limits {
		limits[i].spent = k.spent[l.key]
	}
	limits = append(limits, limit{key: "session/" + string(s.First), name: "this session's budget", spent: s.Usage.Cost})
	limits = slices.DeleteFunc(limits, func(l limit) bool { return k.size(l.key) == 0 })
	for i, l := range limits {
		limits[i].cap = k.size(l.key) + k.marks[l.key].Extra
	}
	return limits
}

func (k *Keeper) reached(s core.Session) (limit, bool) {
	limits := k.limits(s)
	if i := slices.IndexFunc(limits, func(l limit) bool { return l.spent >= l.cap }); i >= 0 {
		if strings.HasPrefix(limits[i].key, "session/") {
			k.mu.Lock()
			k.spent[limits[i].key] = limits[i].spent // Extend has only the key
			k.mu.Unlock()
		}
		return limits[i], true
	}
	return limit{}, false
}

func (l limit) String() string { return core.Dollars(l.spent) + " of " + core.Dollars(l.cap) }

// Admit refuses a new turn to a session that has reached a cap.
func (k *Keeper) Admit(s core.Session) error {
	if l, reached := k.reached(s); reached {
		return core.Errorf(core.Busy, "That was not done, because %s is used up (%s). An admin can add to it with `/omp admin extend %s`.", l.name, l, l.key)
	}
	return nil
}

// Charge counts what a session has just spent. It never waits.
func (k *Keeper) Charge(s core.Session, spend core.Spend) {
	if k.caps == (Caps{}) {
		return
	}
	k.mu.Lock()
	k.addLocked(spend)
	k.recent[s.ID] = s
	k.mu.Unlock()
	select {
	case k.charged <- struct{}{}:
	default:
	}
}
