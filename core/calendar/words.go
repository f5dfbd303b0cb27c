package calendar

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"ompbot/core"
)

// The grammar of tidied text. It takes more than is valid, so that a refusal can name the cause.
const (
	day      = `(?:mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday|r)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)s?`
	through  = `(?: ?- ?| to | through )`
	and      = `(?:,? and | ?[,&] ?)`
	dayRange = `(?:daily|everyday|day|week ?days?|weekends?|` + day + `(?:` + through + day + `)?)`
	days     = `(?:(?:every|each|on) )?(` + dayRange + `(?:(?:` + and + `| )` + dayRange + `)*)`
	meridiem = ` ?[ap]\.?m\.?`
	clock    = `(?:noon|midday|midnight|\d{1,2}[:.]\d\d(?:` + meridiem + `)?|\d{1,2}` + meridiem + `)`
	clocks   = `((?:at \d{1,2}|(?:at )?` + clock + `)(?:` + and + `(?:at )?` + clock + `)*)`
	interval = `(hourly|(?:every|each) (?:\d{1,6} ?)?(?:seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h)|every \d{1,6} ?(?:days?|d|weeks?))`
	cronPart = `(?:[\d*?,/#lw-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)+`
)

var (
	daysFirst     = regexp.MustCompile(`^` + days + `(?:,? ` + clocks + `)?$`)
	clocksFirst   = regexp.MustCompile(`^` + clocks + ` ` + days + `$`)
	intervalFirst = regexp.MustCompile(`^` + interval + `(?: ` + days + `)?$`)
	intervalLast  = regexp.MustCompile(`^` + days + ` ` + interval + `$`)
	cronShape     = regexp.MustCompile(`^(?:(?:cron_)?tz=\S* )?(?:@every \S+|@[a-z]+|` + cronPart + `(?: ` + cronPart + `){4}(?: [*?]| \w+-\d| ` + day + `[,-]\S+)?)$`)

	oneDayRange = regexp.MustCompile(`(daily|day)|(week ?day)|(weekend)|(` + day + `)(?:` + through + `(` + day + `))?`)
	oneClock    = regexp.MustCompile(`(\d+)(?:[:.](\d\d))? ?([ap]\.?m)?`)
	oneInterval = regexp.MustCompile(`^(?:every |each )?(\d*) ?([a-z])`)
	namedClocks = strings.NewReplacer("noon", "12:00", "midday", "12:00", "midnight", "0:00")
	word        = regexp.MustCompile(`[^\s\pZ]+`)
)

var descriptors = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// Cut splits the schedule that opens a text from what follows it, which is left as typed.
// It goes by shape alone, so that Parse can say what is wrong with a faulty schedule.
func Cut(text string) (when, rest string, ok bool) {
	words := word.FindAllStringIndex(text, 24)
	for n := len(words); n > 0; n-- {
		when = strings.TrimRight(text[words[0][0]:words[n-1][1]], ":,")
		if len(when) <= maxLength && !strings.Contains(when, "\n") && isSchedule(tidy(when)) {
			return when, strings.TrimLeftFunc(text[words[n-1][1]:], unicode.IsSpace), true
		}
	}
	return "", text, false
}

func isSchedule(text string) bool {
	return cronShape.MatchString(text) || daysFirst.MatchString(text) || clocksFirst.MatchString(text) ||
		intervalFirst.MatchString(text) || intervalLast.MatchString(text)
}

// cronLine turns any tidied schedule into a cron line.
func cronLine(text string) (string, error) {
	if line, ok := descriptors[text]; ok {
		return line, nil
	}
	if every, ok := strings.CutPrefix(text, "@every "); ok {
		if gap, err := time.ParseDuration(every); err == nil {
			return atGaps(gap, "")
		}
	}
	if match := daysFirst.FindStringSubmatch(text); match != nil {
		return atClocks(match[2], match[1])
	}
	if match := clocksFirst.FindStringSubmatch(text); match != nil {
		return atClocks(match[1], match[2])
	}
	if match := intervalFirst.FindStringSubmatch(text); match != nil {
		return atGaps(gapOf(match[1]), match[2])
	}
	if match := intervalLast.FindStringSubmatch(text); match != nil {
		return atGaps(gapOf(match[2]), match[1])
	}
	switch {
	case text == "":
		return "", refuse("Say when it should run.")
	case strings.HasPrefix(text, "tz=") || strings.HasPrefix(text, "cron_tz="):
		return "", refuse("Give the time zone apart from the schedule, as the `tz` option.")
	case strings.Contains(text, "*") || cronShape.MatchString(text) && text[0] != '@':
		return text, nil
	}
	return "", refuse("`%s` is not a schedule. Give days and a time, an interval, or a cron line.", core.Head(text, 80))
}

func atClocks(clocks, days string) (string, error) {
	if clocks == "" {
		return "", refuse("Add a time of day, as in `%s 9:00`.", days)
	}
	var hours []string
	minute := -1
	for _, match := range oneClock.FindAllStringSubmatch(namedClocks.Replace(clocks), -1) {
		h, _ := strconv.Atoi(match[1])
		m, _ := strconv.Atoi(match[2])
		if h > 23 || m > 59 || match[3] != "" && (h < 1 || h > 12) {
			return "", refuse("`%s` is not a time of day. Write it as `18:30` or `6:30pm`.", strings.TrimSpace(match[0]))
		}
		if match[3] != "" {
			h %= 12
		}
		if strings.HasPrefix(match[3], "p") {
			h += 12
		}
		if minute >= 0 && m != minute {
			return "", refuse("The times in one schedule must have the same minutes, as in `9:30 and 17:30`. Add a schedule for each.")
		}
		hours, minute = append(hours, strconv.Itoa(h)), m
	}
	return fmt.Sprintf("%d %s * * %s", minute, strings.Join(hours, ","), weekdays(days)), nil
}

func gapOf(interval string) time.Duration {
	match := oneInterval.FindStringSubmatch(interval)
	count, _ := strconv.Atoi(cmp.Or(match[1], "1"))
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
	return time.Duration(min(count, 10_000)) * units[match[2]]
}

func atGaps(gap time.Duration, days string) (string, error) {
	switch {
	case gap < time.Minute:
		return "", refuse("Nothing can run more than once a minute.")
	case gap < time.Hour && gap%time.Minute == 0 && time.Hour%gap == 0:
		return fmt.Sprintf("*/%d * * * %s", gap/time.Minute, weekdays(days)), nil
	case gap%time.Hour == 0 && 24*time.Hour%gap == 0:
		return fmt.Sprintf("0 */%d * * %s", gap/time.Hour, weekdays(days)), nil
	}
	return "", refuse("That interval would leave uneven gaps. Use minutes that divide an hour, hours that divide a day, or name the days.")
}

// weekdays turns days in words into a cron field.
func weekdays(days string) string {
	var ranges []string
	for _, match := range oneDayRange.FindAllStringSubmatch(days, -1) {
		switch {
		case match[1] != "":
			return "*"
		case match[2] != "":
			ranges = append(ranges, "mon-fri")
		case match[3] != "":
			ranges = append(ranges, "sat-sun")
		default:
			ranges = append(ranges, match[4][:3]+"-"+cmp.Or(match[5], match[4])[:3])
		}
	}
	return cmp.Or(strings.Join(ranges, ","), "*")
}
