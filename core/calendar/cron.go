package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

var dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// field is one of the five parts of a cron line.
type field struct {
	name   string
	bounds string
	// cycle is how many values make a round, or 0 when that varies.
	cycle int
}

var fields = [5]field{
	{"minute", "0-59", 60}, {"hour", "0-23", 24}, {"day of the month", "1-31", 0}, {"month", "1-12", 12}, {"day of the week", "0-6", 7},
}

// term is a value, a range or a star, with an optional step.
var term = regexp.MustCompile(`^(?:[*?]|(\d{1,2}|[a-z]{3})(?:-(\d{1,2}|[a-z]{3}))?)(?:/(\d{1,4}))?$`)

// parseCron refuses the lines that cron takes but would not run as they read.
func parseCron(line string) (clock cron.Schedule, steady bool, err error) {
	parts := strings.Fields(line)
	if len(parts) > len(fields) {
		return nil, false, refuse("A cron line has five fields: minute, hour, day, month and weekday. There is none for seconds, as nothing runs more than once a minute.")
	}
	if len(parts) < len(fields) {
		return nil, false, refuse("A cron line has five fields: minute, hour, day, month and weekday. `%s` has %d.", line, len(parts))
	}
	for i, part := range parts {
		if err := fields[i].check(part); err != nil {
			return nil, false, err
		}
	}
	if !isAny(parts[2]) && !isAny(parts[4]) {
		return nil, false, refuse("`%s` names both a day of the month and a weekday, and cron would run it on either. Leave one of them as `*`.", line)
	}
	parts[4] = spellOutDays(parts[4])
	if clock, err = cron.ParseStandard(strings.Join(parts, " ")); err != nil {
		return nil, false, refuse("`%s` is not a valid cron line: %v.", line, err)
	}
	if clock.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, false, refuse("`%s` would never run, because there is no such date.", line)
	}
	return clock, parts[0][0] == '*' || isAny(parts[1]) || parts[1] == fields[1].bounds, nil
}

func isAny(part string) bool { return part == "*" || part == "?" || part == "*/1" }

func (f field) check(part string) error {
	for item := range strings.SplitSeq(part, ",") {
		match := term.FindStringSubmatch(item)
		if match == nil {
			return refuse("`%s` is not a %s. Use `*`, a value in %s, a range or a list.", part, f.name, f.bounds)
		}
		if match[3] == "" {
			continue
		}
		step, _ := strconv.Atoi(match[3])
		switch {
		case step == 0 || step > max(f.cycle, 31):
			return refuse("The step in `%s` does not fit the %s field, which counts %s and then starts again.", item, f.name, f.bounds)
		case match[2] == "" && step > 1 && (f.cycle == 0 || f.cycle%step != 0):
			return refuse("`%s` would leave uneven gaps, because the %s field counts %s and then starts again. Choose an even step, or list the values.", item, f.name, f.bounds)
		}
	}
	return nil
}

// spellOutDays lists the days in each range, so that 7 is Sunday and a range can cross the weekend.
func spellOutDays(part string) string {
	var days []string
	for item := range strings.SplitSeq(part, ",") {
		match := term.FindStringSubmatch(item)
		first, last := dayNumber(match[1]), dayNumber(match[2])
		if match[2] == "" && match[3] == "" {
			last = first
		}
		if first < 0 || last < 0 {
			days = append(days, item)
			continue
		}
		if last < first {
			last += 7
		}
		step, _ := strconv.Atoi(match[3])
		for day := first; day <= last; day += max(step, 1) {
			days = append(days, dayNames[day%7])
		}
	}
	return strings.Join(days, ",")
}

// dayNumber is 0 to 7, or -1 for what is not a day.
func dayNumber(word string) int {
	if number, err := strconv.Atoi(word); err == nil && number <= 7 {
		return number
	}
	return slices.Index(dayNames, word)
}
