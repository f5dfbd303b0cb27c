// Package schedule runs digests and tasks by the clock. The next due time is stored with
// whatever a run produces, so each happens once across restarts.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"ompbot/core"
	"ompbot/core/calendar"
	"ompbot/core/session"
)

const (
	// grace is how long after its time a run still counts as on time.
	grace = 2 * time.Minute
	// glance bounds a sleep, because the wall clock can jump, and spaces the retries of a fault.
	glance      = 30 * time.Second
	maxFailures = 3
)

// Store keeps schedules, and knows what happened since each conversation's last digest.
type Store interface {
	Commit(ctx context.Context, change core.Change) error
	// Schedules lists a conversation's, or everybody's for the empty one.
	Schedules(ctx context.Context, in core.Conversation) ([]core.Schedule, error)
	AddSchedule(ctx context.Context, schedule core.Schedule) error
	RemoveSchedule(ctx context.Context, id core.ScheduleID) error
	// Digest fills in all but the live sessions. Committing it as news starts the next one's period.
	Digest(ctx context.Context, in core.Conversation, until core.Time, each int) (core.Digest, error)
}

// Starter starts a scheduled task, with its creator's present rights, and stores the schedule with it.
type Starter interface {
	StartScheduled(ctx context.Context, schedule core.Schedule, note string) error
}

// Clock is safe for concurrent use.
type Clock struct {
	store   Store
	board   *session.Board
	log     *slog.Logger
	changed chan struct{}

	// writing is held while a schedule is read and written back, or a digest is taken.
	writing sync.Mutex
	mu      sync.Mutex
	// starting holds the tasks whose run is not stored yet, or may not be tried again yet.
	starting map[core.ScheduleID]bool
	// followed holds the runs whose outcome is being waited for.
	followed map[core.SessionID]bool
}

// New returns a Clock.
func New(store Store, board *session.Board, log *slog.Logger) *Clock {
	return &Clock{
		store: store, board: board, log: log, changed: make(chan struct{}, 1),
		starting: map[core.ScheduleID]bool{}, followed: map[core.SessionID]bool{},
	}
}

// Run fires what is due until ctx ends. Each task has a goroutine, so that a platform
// which is down holds up no other.
func (c *Clock) Run(ctx context.Context, starter Starter) error {
	var runs sync.WaitGroup
	defer runs.Wait()
	for ctx.Err() == nil {
		sleep, err := c.round(ctx, starter, &runs)
		if err != nil && ctx.Err() == nil {
			c.log.Error("run schedules", "error", err)
		}
		select {
		case <-time.After(sleep):
		case <-c.changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *Clock) round(ctx context.Context, starter Starter, runs *sync.WaitGroup) (time.Duration, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	// A start that ends after this point was not stored before the schedules are read.
	c.mu.Lock()
	defer c.mu.Unlock()
	schedules, err := c.store.Schedules(ctx, "")
	sleep, now := glance, core.Now()
	// A schedule that has moved on is looked at again at once, and one that could not, after a while.
	moved := func(fault error) {
		if err = errors.Join(err, fault); fault == nil {
			sleep = 0
		}
	}
	for _, s := range schedules {
		if c.starting[s.ID] {
			continue
		}
		if s.Running != "" && !c.followed[s.Running] {
			c.followed[s.Running] = true
			runs.Go(func() { c.follow(ctx, s) })
		}
		switch {
		case s.Paused:
		case s.Next > now:
			sleep = min(sleep, s.Next.Sub(now))
		case s.IsDigest():
			moved(c.postDigest(ctx, s))
		case s.Running == "":
			c.starting[s.ID] = true
			runs.Go(func() { c.fire(ctx, starter, s) })
		case c.busy(ctx, s.Running):
			moved(c.skip(ctx, s))
		}
	}
	return sleep, err
}

func (c *Clock) busy(ctx context.Context, id core.SessionID) bool {
	run, err := c.board.Session(ctx, id)
	return err == nil && !run.Status.Settled()
}

func (c *Clock) poke() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// advance moves a schedule past now, and returns the time that it was due if that is long ago.
func advance(s *core.Schedule) (late core.Time) {
	now := core.Now()
	if now.Sub(s.Next) > grace {
		late = s.Next
	}
	rule, err := calendar.Parse(s.When, s.Zone)
	s.Next, s.Paused = core.At(rule.Next(now.Std())), err != nil
	return late
}

func (c *Clock) skip(ctx context.Context, s core.Schedule) error {
	advance(&s)
	c.log.Info("skipped a scheduled task whose last run has not ended", "schedule", s.ID, "session", s.Running)
	return c.store.Commit(ctx, core.Change{Schedules: []core.Schedule{s}})
}

func (c *Clock) fire(ctx context.Context, starter Starter, s core.Schedule) {
	due, note := s.Next, fmt.Sprintf("Scheduled: `%s` (`%s`).", s.When, s.ID)
	if late := advance(&s); late != 0 {
		zone, _ := time.LoadLocation(s.Zone) // it was checked when the schedule was added
		note += " Late: it was due " + late.Std().In(zone).Format("Mon 2 Jan 15:04 MST") + "."
	}
	err := starter.StartScheduled(ctx, s, note)
	switch code := core.CodeOf(err); {
	case err == nil || ctx.Err() != nil:
	case code == core.Internal:
		c.log.Warn("a scheduled task could not start, and will be tried again", "schedule", s.ID, "error", err)
	default:
		c.count(ctx, s.ID, func(stored *core.Schedule) (failed bool, why string) {
			stored.Next = s.Next
			return code != core.Busy, err.Error() // a budget or a queue frees itself
		})
	}
	if stored, err := c.find(ctx, "", s.ID); err == nil && stored.Next == due {
		core.Sleep(ctx, glance) // the platform is down or the disk is full, so it is still due
	}
	c.mu.Lock()
	delete(c.starting, s.ID)
	c.mu.Unlock()
	c.poke()
}

// follow counts a run's outcome. One that a person or a restart stopped counts neither way.
func (c *Clock) follow(ctx context.Context, s core.Schedule) {
	runs, err := c.board.Wait(ctx, core.Watch{Sessions: []core.SessionID{s.Running}}, func([]core.Snapshot) {})
	if ctx.Err() != nil {
		return
	}
	c.count(ctx, s.ID, func(stored *core.Schedule) (failed bool, why string) {
		stored.Running = ""
		if err != nil {
			return true, "Its card could not be posted."
		}
		if runs[0].LastTurn == core.Completed {
			stored.Failures = 0
		}
		return runs[0].LastTurn == core.Errored || runs[0].Status == core.Failed || runs[0].CutShort(), ""
	})
	c.mu.Lock()
	delete(c.followed, s.Running)
	c.mu.Unlock()
	c.poke()
}

// count updates a schedule after a run, and tells its conversation of what no card shows.
func (c *Clock) count(ctx context.Context, id core.ScheduleID, outcome func(*core.Schedule) (failed bool, why string)) {
	err := c.update(ctx, "", id, func(s *core.Schedule) (news []core.News, _ error) {
		tell := func(notice core.Notice) { news = append(news, notice.In(core.Place{Conversation: s.Conversation})) }
		failed, why := outcome(s)
		if failed {
			s.Failures++
		}
		if why != "" {
			tell(core.Notice{Text: fmt.Sprintf("The scheduled task `%s` did not start. %s", s.ID, why), Quote: s.Title})
		}
		if failed && s.Failures >= maxFailures {
			s.Paused = true
			tell(core.Notice{Quote: s.Title, Ping: []core.UserID{s.Creator.ID}, Text: fmt.Sprintf(
				"The scheduled task `%s` failed %d times in a row, so it is paused. `/omp schedule run %[1]s` tries it again and lifts the pause.", s.ID, s.Failures)})
		}
		return news, nil
	})
	if core.CodeOf(err) == core.Internal && ctx.Err() == nil {
		c.log.Error("count a scheduled run", "schedule", id, "error", err)
		core.Sleep(ctx, glance) // the next round counts it again
	}
}
