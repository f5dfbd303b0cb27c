// Package calendar reads schedules, as cron lines or in everyday words, and says when
// they are next due.
package calendar

import (
	"strings"
	"time"
	_ "time/tzdata" // for hosts without zone files

	"github.com/robfig/cron/v3"

	"ompbot/core"
)

// maxLength bounds a schedule, in bytes.
const maxLength = 400

// Rule is a schedule in a time zone. The zero Rule is never due.
type Rule struct {
	text string
	zone *time.Location
	// clock matches readings of a wall clock, written as UTC so that no change of offset disturbs it.
	clock cron.Schedule
	// steady rules keep a rhythm. The others name times of day.
	steady bool
}

// Parse reads a five-field cron line, a name such as "@daily", or words such as
// "weekdays 9:00". The zone is an IANA name, and UTC when it is empty.
func Parse(when, zone string) (Rule, error) {
	if len(when) > maxLength {
		return Rule{}, refuse("That schedule is too long: the most is %d characters.", maxLength)
	}
	text := tidy(when)
	line, err := cronLine(text)
	if err != nil {
		return Rule{}, err
	}
	rule := Rule{text: text}
	if rule.clock, rule.steady, err = parseCron(line); err != nil {
		return Rule{}, err
	}
	if rule.zone, err = loadZone(zone); err != nil {
		return Rule{}, err
	}
	return rule, nil
}

// String is the schedule as it was written, tidied. Parse gives the same rule for it.
func (r Rule) String() string { return r.text }

// Zone is where the rule's times are read. Its String is the IANA name.
func (r Rule) Zone() *time.Location { return r.zone }

// Next is the first time that the rule is due strictly after a moment, in the rule's zone.
// A time of day that the clocks skip is due as the gap ends, and one that they repeat is
// due only the first time. A rule for every hour, or every few minutes, keeps its rhythm.
func (r Rule) Next(after time.Time) time.Time {
	if r.clock == nil {
		return time.Time{}
	}
	for at := after.In(r.zone); ; {
		offset := offsetAt(at)
		start, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) { // ZoneBounds ends a leap year a day early
			end = at.Add(24 * time.Hour)
		}
		if repeated := offsetAt(start.Add(-1)) - offset; !r.steady && repeated > 0 && after.Before(start.Add(repeated)) {
			after = start.Add(repeated - 1)
		}
		due := r.nextReading(after.UTC().Add(offset)).Add(-offset).In(r.zone)
		if end.IsZero() || due.Before(end) {
			return due
		}
		if skipped := offsetAt(end) - offset; !r.steady && due.Before(end.Add(skipped)) {
			return end
		}
		at, after = end, end.Add(-1)
	}
}

// nextReading looks past cron's five years, because leap days can be eight apart.
func (r Rule) nextReading(after time.Time) time.Time {
	if next := r.clock.Next(after); !next.IsZero() {
		return next
	}
	return r.clock.Next(after.AddDate(4, 0, 0))
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

var phone = strings.NewReplacer(
	"‐", "-", "‑", "-", "‒", "-", "–", "-", "—", "-", "−", "-",
	"“", "", "”", "", "„", "", "‘", "", "’", "", "«", "", "»", "", `"`, "", "'", "", "`", "",
)

// tidy undoes what keyboards do to a schedule.
func tidy(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(phone.Replace(text))), " ")
}

func refuse(format string, args ...any) error {
	return core.Errorf(core.Invalid, format+" For example: `weekdays 9:00`, `every 15 minutes` or `0 9 * * 1-5`.", args...)
}
