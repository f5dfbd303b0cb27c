package calendar_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"ompbot/core"
	"ompbot/core/calendar"
)

func parse(t *testing.T, when, zone string) calendar.Rule {
	t.Helper()
	rule, err := calendar.Parse(when, zone)
	if err != nil {
		t.Fatalf("Parse(%q, %q): %v", when, zone, err)
	}
	return rule
}

// runs lists the next times in a layout, as many as want has.
func runs(rule calendar.Rule, at time.Time, layout, want string) string {
	var got []string
	for range strings.SplitSeq(want, ", ") {
		at = rule.Next(at)
		got = append(got, at.Format(layout))
	}
	return strings.Join(got, ", ")
}

func TestForms(t *testing.T) {
	friday := time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC)
	for when, want := range map[string]string{
		"weekdays 9:00":                 "Mon 4 09:00, Tue 5 09:00",
		"Daily 6PM":                     "Fri 1 18:00, Sat 2 18:00",
		"daily 12am":                    "Sat 2 00:00",
		"daily 12:30\u202fp.m.":         "Fri 1 12:30",
		"every day at 18:30":            "Fri 1 18:30, Sat 2 18:30",
		"every weekday at 9":            "Mon 4 09:00",
		"weekends noon":                 "Sat 2 12:00, Sun 3 12:00, Sat 9 12:00",
		"mon,wed 9am":                   "Mon 4 09:00, Wed 6 09:00, Mon 11 09:00",
		"Tues and Thursdays at 7.15":    "Tue 5 07:15, Thu 7 07:15",
		"fridays 17:00":                 "Fri 1 17:00, Fri 8 17:00",
		"“Sat–Mon\u00a0midnight”":       "Sat 2 00:00, Sun 3 00:00, Mon 4 00:00, Sat 9 00:00",
		"9am and 5pm on weekdays":       "Fri 1 17:00, Mon 4 09:00",
		"hourly":                        "Fri 1 11:00, Fri 1 12:00",
		"every minute":                  "Fri 1 10:01",
		"every 15 minutes":              "Fri 1 10:15, Fri 1 10:30",
		"every 120 min":                 "Fri 1 12:00, Fri 1 14:00",
		"every 12 hours on weekdays":    "Fri 1 12:00, Mon 4 00:00",
		"sundays every 6h":              "Sun 3 00:00, Sun 3 06:00",
		"@every 30m":                    "Fri 1 10:30",
		"@Daily":                        "Sat 2 00:00",
		"@weekly":                       "Sun 3 00:00, Sun 10 00:00",
		"0 9 * * 1—5":                   "Mon 4 09:00",
		"0 9 * * 7":                     "Sun 3 09:00, Sun 10 09:00",
		"0 9 * * 1-7":                   "Sat 2 09:00, Sun 3 09:00, Mon 4 09:00",
		"0 9 ? JAN MON-SUN":             "Sat 2 09:00, Sun 3 09:00, Mon 4 09:00",
		"0 9 * * 1-5/2":                 "Mon 4 09:00, Wed 6 09:00, Fri 8 09:00",
		"`5/20 9-17 1-31/2 */3 *`":      "Fri 1 10:05, Fri 1 10:25",
		"monday through wednesday 8:05": "Mon 4 08:05, Tue 5 08:05, Wed 6 08:05, Mon 11 08:05",
	} {
		if got := runs(parse(t, when, ""), friday, "Mon 2 15:04", want); got != want {
			t.Errorf("%q runs at %s, want %s", when, got, want)
		}
		const task = "Run  the “tests”\n  at 5pm "
		if head, rest, ok := calendar.Cut(when + " " + task); !ok || head != when || rest != task {
			t.Errorf("Cut(%q + task) = %q, %q, %v", when, head, rest, ok)
		}
	}
}

func TestRefusals(t *testing.T) {
	for when, cause := range map[string]string{
		"": "Say when", "soon": "not a schedule", "@reboot": "not a schedule", "@every 1d": "not a schedule",
		"TZ=": "`tz`", "CRON_TZ=UTC": "`tz`", "TZ=UTC 0 9 * * *": "`tz`",
		"0 9 30 2 *": "never", ", * * * *": "not a minute", "*-5 * * * *": "not a minute", "0 9 L * *": "not a day of the month",
		"0 9 * * 5#2": "not a day of the week", "0 9 * * 8": "above maximum", "60 * * * *": "above maximum",
		"* * * * * *": "once a minute", "@every 1ms": "once a minute", "@every -5m": "once a minute",
		"every 30 seconds": "once a minute", "every 0 minutes": "once a minute", "0 9 * *": "five fields",
		"*/45 * * * *": "uneven", "0 */5 * * *": "uneven", "0 9 */2 * *": "uneven", "every 90 minutes": "uneven", "every 2 days": "uneven",
		"*/90 * * * *": "does not fit", "*/0 * * * *": "does not fit", "0 9 13 * 5": "either",
		"daily": "Add a time", "daily 25:00": "not a time", "daily 13pm": "not a time", "daily 9:00 and 17:30": "same minutes",
		strings.Repeat("1,", 300): "too long",
	} {
		_, err := calendar.Parse(when, "UTC")
		if core.CodeOf(err) != core.Invalid || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "For example") {
			t.Errorf("Parse(%q) = %v, want a refusal with %q", when, err, cause)
		}
	}
}

func TestZones(t *testing.T) {
	for typed, want := range map[string]string{
		"": "UTC", "utc": "UTC", "EUROPE/BERLIN": "Europe/Berlin", "america/new york": "America/New_York",
		"america/port-au-prince": "America/Port-au-Prince", "etc/gmt+5": "Etc/GMT+5", "Europe/Isle_of_Man": "Europe/Isle_of_Man",
	} {
		if got := parse(t, "hourly", typed).Zone().String(); got != want {
			t.Errorf("zone %q is %q, want %q", typed, got, want)
		}
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "localtime", "Europe", "../zone", "+02:00"} {
		if _, err := calendar.Parse("hourly", zone); core.CodeOf(err) != core.Invalid || !strings.Contains(err.Error(), "Europe/Berlin") {
			t.Errorf("zone %q: %v", zone, err)
		}
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"run the tests":              {"", "run the tests"},
		" weekdays 9:00":             {"weekdays 9:00", ""},
		"daily 9am: 3 things":        {"daily 9am", "3 things"},
		"daily 9am and then lint":    {"daily 9am", "and then lint"},
		"hourly\nmonday is the goal": {"hourly", "monday is the goal"},
		"0 9 * * *\n* a bullet":      {"0 9 * * *", "* a bullet"},
		"0 9 * * * 5 things":         {"0 9 * * *", "5 things"},
		"0 0 9 * * 1-5 run":          {"0 0 9 * * 1-5", "run"},
		"0 9 30 2 * run":             {"0 9 30 2 *", "run"},
		"daily run":                  {"daily", "run"},
	} {
		if when, rest, ok := calendar.Cut(text); [2]string{when, rest} != want || ok != (when != "") {
			t.Errorf("Cut(%q) = %q, %q, %v, want %q", text, when, rest, ok, want)
		}
	}
}

func TestClockChanges(t *testing.T) {
	for _, c := range []struct{ when, zone, from, want string }{
		{"30 2 * * *", "America/New_York", "2027-03-13T12:00:00Z", "14 03:00 -0400, 15 02:30 -0400"},
		{"30 1 * * *", "America/New_York", "2027-11-06T12:00:00Z", "7 01:30 -0400, 8 01:30 -0500"},
		{"30 1 * * *", "America/New_York", "2027-11-07T06:10:00Z", "8 01:30 -0500"},
		{"hourly", "America/New_York", "2027-11-07T04:30:00Z", "7 01:00 -0400, 7 01:00 -0500, 7 02:00 -0500"},
		{"30 * * * *", "America/New_York", "2027-03-14T06:00:00Z", "14 01:30 -0500, 14 03:30 -0400"},
		{"@daily", "America/Santiago", "2027-09-04T12:00:00Z", "5 01:00 -0300, 6 00:00 -0300"},
		{"0 9 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "3 09:00 +1100, 4 09:00 +1100"},
		{"0 9 * * *", "Europe/Berlin", "2040-12-31T01:00:00Z", "31 09:00 +0100, 1 09:00 +0100"},
		{"0 9 29 2 *", "Europe/Berlin", "2096-03-01T00:00:00Z", "29 09:00 +0100"},
	} {
		from, _ := time.Parse(time.RFC3339, c.from)
		if got := runs(parse(t, c.when, c.zone), from, "2 15:04 -0700", c.want); got != c.want {
			t.Errorf("%q in %s runs at %s, want %s", c.when, c.zone, got, c.want)
		}
	}
}

var changingZones = []string{"America/New_York", "America/Santiago", "Australia/Lord_Howe", "Europe/London", "Africa/Cairo", "Asia/Shanghai"}

func TestDailyRunsOncePerLocalDay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range changingZones {
		for _, hour := range []int{0, 1, 2, 3, 9, 23} {
			rule := parse(t, fmt.Sprintf("daily %d:%02d", hour, 15*random.IntN(4)), zone)
			at := time.Date(2027, 1, 1, 0, 0, 0, -1, rule.Zone())
			for day := 1; day <= 365; day++ {
				next := rule.Next(at)
				between := at.Add(time.Duration(random.Int64N(int64(next.Sub(at)))))
				if next.YearDay() != day || !rule.Next(between).Equal(next) {
					t.Fatalf("%s in %s: day %d runs at %s, and at %s when asked at %s", rule, zone, day, next, rule.Next(between), between)
				}
				at = next
			}
		}
	}
}

func TestIntervalsKeepTheirRhythm(t *testing.T) {
	for _, zone := range changingZones {
		rule := parse(t, "every 30 minutes", zone)
		for at := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2028; at = at.Add(30 * time.Minute) {
			if next := rule.Next(at); next.Sub(at) != 30*time.Minute {
				t.Fatalf("in %s, %s is followed by %s", zone, at, next)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"weekdays 9:00 run", "0 9 29 2 *", "TZ=", "@every 5m", "mon-fri, sun at 9 and 5pm", "*/5 1-3 ? jan 5-7/2"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if when, rest, _ := calendar.Cut(text); !strings.HasSuffix(text, rest) || !strings.Contains(text, when) {
			t.Fatalf("Cut gave %q and %q", when, rest)
		}
		rule, err := calendar.Parse(text, "America/Santiago")
		if err != nil {
			if core.CodeOf(err) != core.Invalid {
				t.Fatal(err)
			}
			return
		}
		at := time.Unix(int64(seconds), 0)
		first := rule.Next(at)
		if !first.After(at) || rule.Next(first).Sub(first) < time.Minute {
			t.Fatalf("after %s come %s and %s", at, first, rule.Next(first))
		}
		if again := parse(t, rule.String(), rule.Zone().String()).Next(at); !again.Equal(first) {
			t.Fatalf("read again, it runs at %s and not %s", again, first)
		}
	})
}
