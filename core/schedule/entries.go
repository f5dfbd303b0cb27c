package schedule

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"ompbot/core"
	"ompbot/core/calendar"
)

// maxEach is how many schedules one conversation may have.
const maxEach = 25

// List returns a conversation's schedules, or everybody's for the empty one.
func (c *Clock) List(ctx context.Context, in core.Conversation) ([]core.Schedule, error) {
	return c.store.Schedules(ctx, in)
}

// Upcoming returns a schedule's next three run times.
func Upcoming(s core.Schedule) []core.Time {
	rule, err := calendar.Parse(s.When, s.Zone)
	if err != nil || s.Paused {
		return nil
	}
	times := []core.Time{s.Next}
	for len(times) < 3 {
		times = append(times, core.At(rule.Next(times[len(times)-1].Std())))
	}
	return times
}

// timed checks a schedule's times, and sets its first run.
func timed(s core.Schedule) (core.Schedule, error) {
	rule, err := calendar.Parse(s.When, s.Zone)
	if err != nil {
		return s, err
	}
	s.When, s.Zone, s.Next = rule.String(), rule.Zone().String(), core.At(rule.Next(core.Now().Std()))
	return s, nil
}

// Add checks a schedule, gives it an id and stores it.
func (c *Clock) Add(ctx context.Context, s core.Schedule) (core.Schedule, error) {
	s, err := timed(s)
	if err != nil {
		return s, err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	others, err := c.store.Schedules(ctx, s.Conversation)
	if err != nil {
		return s, err
	}
	if len(others) >= maxEach {
		return s, core.Errorf(core.Busy, "This conversation already has %d schedules, which is the limit. Remove one first.", maxEach)
	}
	for _, other := range others {
		if other.When == s.When && other.Zone == s.Zone && string(other.Task) == string(s.Task) {
			return s, core.Errorf(core.Conflict, "That is already scheduled, as `%s`.", other.ID)
		}
	}
	s.ID = core.NewID[core.ScheduleID]("sch_")
	defer c.poke()
	return s, c.store.AddSchedule(ctx, s)
}

// Declare makes the config's digests the stored ones. One that has not changed keeps its
// due time, so a run that was missed while the bot was down still comes.
func (c *Clock) Declare(ctx context.Context, digests []core.Schedule) error {
	stored, err := c.store.Schedules(ctx, "")
	if err != nil {
		return err
	}
	declared := map[core.ScheduleID]bool{}
	for _, s := range digests {
		if s, err = timed(s); err != nil {
			return err
		}
		sum := sha256.Sum256(fmt.Append(nil, s.Conversation, "\n", s.When, "\n", s.Zone))
		s.ID = core.ScheduleID(fmt.Sprintf("sch_%x", sum[:4]))
		if !declared[s.ID] && !slices.ContainsFunc(stored, func(old core.Schedule) bool { return old.ID == s.ID }) {
			if err := c.store.AddSchedule(ctx, s); err != nil {
				return err
			}
		}
		declared[s.ID] = true
	}
	for _, old := range stored {
		if old.Creator.ID == "" && !declared[old.ID] {
			if err := c.store.RemoveSchedule(ctx, old.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Clock) find(ctx context.Context, in core.Conversation, id core.ScheduleID) (core.Schedule, error) {
	all, err := c.store.Schedules(ctx, in)
	if i := slices.IndexFunc(all, func(s core.Schedule) bool { return s.ID == id }); i >= 0 {
		return all[i], nil
	}
	if err == nil {
		err = core.Errorf(core.NotFound, "Schedule %s was not found. See `/omp schedule list` and `/omp digest list`.", core.Typed(string(id)))
	}
	return core.Schedule{}, err
}

// Remove deletes one of a conversation's schedules.
func (c *Clock) Remove(ctx context.Context, in core.Conversation, id core.ScheduleID) error {
	s, err := c.find(ctx, in, id)
	switch {
	case err != nil:
		return err
	case s.Creator.ID == "":
		return core.Errorf(core.Forbidden, "`%s` is declared in the config. Remove it from `digests` there, and restart ompbot.", id)
	}
	return c.store.RemoveSchedule(ctx, id)
}

// Trigger makes one of a conversation's schedules due now, and lifts its pause.
func (c *Clock) Trigger(ctx context.Context, in core.Conversation, id core.ScheduleID) error {
	defer c.poke()
	return c.update(ctx, in, id, func(s *core.Schedule) ([]core.News, error) {
		c.mu.Lock()
		starting := c.starting[id]
		c.mu.Unlock()
		if starting || s.Running != "" && c.busy(ctx, s.Running) {
			return nil, core.Errorf(core.Conflict, "The last run of `%s` has not ended. Wait for it, or stop it first.", id)
		}
		if s.Paused {
			s.Paused, s.Failures = false, 0
		}
		s.Next = core.Now()
		return nil, nil
	})
}

func (c *Clock) update(ctx context.Context, in core.Conversation, id core.ScheduleID, edit func(*core.Schedule) ([]core.News, error)) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	s, err := c.find(ctx, in, id)
	if err != nil {
		return err
	}
	news, err := edit(&s)
	if err != nil {
		return err
	}
	return c.store.Commit(ctx, core.Change{Schedules: []core.Schedule{s}, News: news})
}
