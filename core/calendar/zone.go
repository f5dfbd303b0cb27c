package calendar

import (
	"regexp"
	"strings"
	"time"

	"ompbot/core"
)

var (
	zoneName = regexp.MustCompile(`^[a-z][a-z0-9_+/-]{1,63}$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)
	// oddWords are the words in zone names that are not simply capitalised.
	oddWords = map[string]string{
		"utc": "UTC", "gmt": "GMT", "us": "US", "of": "of", "es": "es", "au": "au",
		"mcmurdo": "McMurdo", "dumontdurville": "DumontDUrville",
	}
)

func loadZone(name string) (*time.Location, error) {
	plain := strings.ReplaceAll(tidy(name), " ", "_")
	if plain == "" {
		return time.UTC, nil
	}
	// The host's own zone is refused, since a schedule would move with the machine.
	if zoneName.MatchString(plain) && !strings.HasPrefix(plain, "local") {
		for _, spelling := range []string{zoneWord.ReplaceAllStringFunc(plain, capitalise), name, strings.ToUpper(plain)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	return nil, core.Errorf(core.Invalid, "There is no time zone `%s`. Use an IANA name, such as `Europe/Berlin`, `America/New_York` or `UTC`.",
		core.Line(phone.Replace(name), 64))
}

func capitalise(word string) string {
	if odd, ok := oddWords[word]; ok {
		return odd
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
