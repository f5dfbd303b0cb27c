package schedule_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"ompbot/core"
	"ompbot/core/schedule"
)

func TestOncePerLocalDayAcrossClockChanges(t *testing.T) {
	for _, c := range []struct {
		when, from, to string
		want           []string
	}{
		{"30 1 * * *", "Apr 1 00:00", "Apr 3 12:00", []string{"Apr 1 01:30 EST", "Apr 2 01:30 EST", "Apr 3 01:30 EDT"}},
		{"30 2 * * *", "Apr 1 00:00", "Apr 3 12:00", []string{"Apr 1 02:30 EST", "Apr 2 03:00 EDT", "Apr 3 02:30 EDT"}},
		{"30 1 * * *", "Oct 28 00:00", "Oct 30 12:00", []string{"Oct 28 01:30 EDT", "Oct 29 01:30 EDT", "Oct 30 01:30 EST"}},
		{"30 2 * * *", "Oct 28 00:00", "Oct 30 12:00", []string{"Oct 28 02:30 EDT", "Oct 29 02:30 EST", "Oct 30 02:30 EST"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := begin(t, "America/New_York", c.from)
			w.addTask(c.when)
			w.until(c.to)
			w.ran(c.want...)
		})
	}
}

func TestARestartInTheRepeatedHourRunsNothingAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "America/New_York", "Oct 29 00:00")
		w.addTask("daily 1:30")
		for range 12 {
			time.Sleep(20 * time.Minute)
			w.restart()
		}
		w.ran("Oct 29 01:30 EDT")
	})
}

func TestRestartsAndDowntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "Asia/Shanghai", "Jun 1 00:00")
		w.addTask("daily 9:00")
		for _, at := range []string{"Jun 1 01:30", "Jun 1 09:00", "Jun 1 09:01", "Jun 1 17:01"} {
			w.until(at)
			w.restart()
		}
		w.ran("Jun 1 09:00 CST")

		w.stop()
		w.until("Jun 4 11:00")
		w.start()
		w.restart()
		w.until("Jun 5 10:00")
		w.ran("Jun 1 09:00 CST", "Jun 4 11:00 CST", "Jun 5 09:00 CST")
		for i, r := range w.runs {
			if late := strings.Contains(r.note, "Late"); late != (i == 1) || late && !strings.Contains(r.note, "Fri 2 Jun 09:00 CST") {
				t.Errorf("run %d is marked %q", i, r.note)
			}
		}
	})
}

func TestRunsDoNotOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "UTC", "Jun 1 08:30")
		w.with(func() { w.outcome = "" })
		id := w.addTask("hourly")
		w.until("Jun 1 11:30")
		equal(t, core.CodeOf(w.clock.Trigger(t.Context(), here, id)), core.Conflict)

		w.stop()
		for id, s := range w.sessions {
			s.Status, s.LastTurn = core.Closed, core.Interrupted
			w.sessions[id] = s
		}
		w.start()
		w.until("Jun 1 12:30")
		w.ran("Jun 1 09:00 UTC", "Jun 1 12:00 UTC")
		equal(t, w.schedules[0].Failures, 0)
	})
}

func TestThreeFailuresInARowPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "UTC", "Jun 1 00:30")
		id := w.addTask("hourly")
		for _, outcome := range []core.Outcome{core.Errored, core.Errored, core.Completed, core.Errored, core.Aborted, core.Errored} {
			w.with(func() { w.outcome = outcome })
			time.Sleep(time.Hour)
		}
		w.restart()
		equal(t, len(w.news), 0)

		w.with(func() { w.refusal = core.Errorf(core.Forbidden, "Its creator has no access.") })
		w.until("Jun 1 12:30")
		equal(t, []int{w.attempts, len(w.news)}, []int{7, 2})
		why, paused := w.news[0].Notice, w.news[1].Notice
		if !strings.Contains(why.Text, "no access") || !strings.Contains(paused.Text, "3 times in a row, so it is paused") {
			t.Errorf("the conversation was told %q and %q", why.Text, paused.Text)
		}
		equal(t, paused.Ping, []core.UserID{"U1"})

		w.with(func() { w.refusal, w.outcome, w.runs = nil, core.Completed, nil })
		must(t, w.clock.Trigger(t.Context(), here, id))
		w.until("Jun 1 13:30")
		w.ran("Jun 1 12:30 UTC", "Jun 1 13:00 UTC")
	})
}

func TestAFaultDelaysARunAndIsNoFailure(t *testing.T) {
	for name, fault := range map[string]func(w *world, on bool){
		"the platform is down": func(w *world, on bool) { w.refusal = map[bool]error{true: errors.New("HTTP 503")}[on] },
		"the disk is full":     func(w *world, on bool) { w.full = on },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := begin(t, "UTC", "Jun 1 08:00")
				w.addTask("daily 9:00")
				w.with(func() { fault(w, true) })
				w.until("Jun 1 09:10")
				equal(t, w.attempts, 21)
				w.with(func() { fault(w, false) })
				w.until("Jun 1 10:00")
				w.ran("Jun 1 09:10 UTC")
				equal(t, len(w.news), 0)
			})
		})
	}
}

func TestDeclaredDigests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "UTC", "Jun 1 08:00")
		declared := []core.Schedule{{Conversation: here, When: "daily 9:00", Zone: "UTC"}}
		must(t, w.clock.Declare(t.Context(), declared))
		equal(t, core.CodeOf(w.clock.Remove(t.Context(), here, w.schedules[0].ID)), core.Forbidden)
		w.until("Jun 1 10:00")
		equal(t, len(w.news), 0) // it had nothing to say

		w.with(func() { w.busy = true })
		w.until("Jun 2 10:00")
		w.stop()
		w.until("Jun 5 12:00")
		must(t, w.clock.Declare(t.Context(), declared))
		w.start()
		w.restart()
		var posted []string
		for _, news := range w.news {
			posted = append(posted, fmt.Sprint(news.Digest.Until.Std().UTC().Format("Jan 2 15:04"), ", late: ", news.Digest.Due != 0))
		}
		equal(t, posted, []string{"Jun 2 09:00, late: false", "Jun 5 12:00, late: true"})

		task := w.addTask("daily 9:00")
		must(t, w.clock.Declare(t.Context(), nil))
		if len(w.schedules) != 1 || w.schedules[0].ID != task {
			t.Errorf("with no digest in the config, these are left: %+v", w.schedules)
		}
	})
}

func TestEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := begin(t, "Europe/Berlin", "Jun 2 08:00")
		id := w.addTask("weekdays 9:00")
		var next []string
		for _, at := range schedule.Upcoming(w.schedules[0]) {
			next = append(next, at.Std().In(w.zone).Format("Mon 15:04"))
		}
		equal(t, next, []string{"Fri 09:00", "Mon 09:00", "Tue 09:00"})

		add := func(s core.Schedule) core.Code {
			_, err := w.clock.Add(t.Context(), s)
			return core.CodeOf(err)
		}
		equal(t, add(w.schedules[0]), core.Conflict)
		equal(t, core.CodeOf(w.clock.Remove(t.Context(), "slack:C2", id)), core.NotFound)
		equal(t, core.CodeOf(w.clock.Trigger(t.Context(), "slack:C2", id)), core.NotFound)
		for hour := range 24 {
			w.addTask(fmt.Sprintf("0 %d 1 1 *", hour))
		}
		equal(t, add(core.Schedule{Conversation: here, When: "hourly"}), core.Busy)
		must(t, w.clock.Remove(t.Context(), here, id))
		w.until("Jun 2 10:00")
		w.ran()
	})
}
