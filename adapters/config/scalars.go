package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // small images have no zone files
	"unicode"

	"go.yaml.in/yaml/v4"

	"ompbot/core"
)

const (
	curlyQuotes      = "“”„‘’«»"
	straightenQuotes = `These are curly quotes. Type straight ones (") instead.`
)

var (
	// reference matches the escape $${, a well-formed ${NAME}, and any other ${.
	reference    = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	leadingDays  = regexp.MustCompile(`^(\d{1,4})d`)
)

// prose reads any text, with its variables filled in. It takes the text as typed,
// so that YAML never rounds a long id or turns `off` into a boolean.
func prose(v value) string {
	typed := v.node.Value
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.fail("Expected a single value. If it has brackets, braces or a colon, put it in quotes.")
	case v.node.Style&yaml.TaggedStyle != 0 && v.node.ShortTag() != "!!str":
		v.fail("A value that starts with `!` needs quotes.")
	case v.isNull() || strings.TrimSpace(typed) == "":
		v.fail("The value is missing. Give one, or remove the key. (Unquoted, `#` starts a comment.)")
	case v.node.Style == 0 && strings.IndexAny(typed, curlyQuotes) == 0:
		v.fail(straightenQuotes)
	}
	return strings.TrimSpace(reference.ReplaceAllStringFunc(typed, v.expand))
}

func (v value) expand(match string) string {
	switch match {
	case "$${":
		return "${"
	case "${":
		v.fail("Write a variable as `${NAME}`, or `$${` for a literal `${`.")
		return ""
	}
	name := match[2 : len(match)-1]
	text, set := v.getenv(name)
	if !set {
		v.fail("The environment variable %s is not set. Set it before starting the bot.", name)
	} else if strings.TrimSpace(text) == "" {
		v.fail("The environment variable %s is empty. Give it a value before starting the bot.", name)
	}
	return text
}

// word reads one line of visible text.
func word(v value) string {
	text := prose(v)
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
		v.fail("The value holds a line break or an invisible character. Type it again, on one line.")
	}
	return text
}

// matching reads a word that has the given shape.
func matching(v value, shape *regexp.Regexp, fix string) string {
	text := word(v)
	if !shape.MatchString(text) {
		v.fail("%s", fix)
	}
	return text
}

func boolean(v value) bool {
	switch strings.ToLower(word(v)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.fail("Write `true` or `false`.")
	}
	return false
}

func between(least, most int) func(value) int {
	return func(v value) int {
		number, err := strconv.Atoi(word(v))
		if err != nil || number < least || number > most {
			v.fail("Write a whole number from %d to %d.", least, most)
		}
		return number
	}
}

func oneOf[S ~string](choices []S) func(value) S {
	return func(v value) S {
		choice := S(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(word(v))))
		if !slices.Contains(choices, choice) {
			words := make([]string, len(choices))
			for i, known := range choices {
				words[i] = string(known)
			}
			v.fail("Write one of %s.%s", core.Choices(words), core.Hint(string(choice), words))
		}
		return choice
	}
}

// duration reads Go's form, which may open with days of 24 hours.
func duration(v value) time.Duration {
	text := strings.ToLower(strings.ReplaceAll(word(v), " ", ""))
	text = leadingDays.ReplaceAllStringFunc(text, func(match string) string {
		days, _ := strconv.Atoi(strings.TrimSuffix(match, "d")) // at most four digits
		return fmt.Sprintf("%dh", 24*days)
	})
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		v.fail("Write a time above zero with its unit, such as `90s`, `30m`, `12h` or `3d`.")
	}
	return length
}

func zone(v value) *time.Location {
	name := word(v)
	if strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		v.fail("Write an IANA time zone with its capitals, such as `Europe/Berlin`, `America/New_York` or `UTC`.")
	}
	return location
}

// path reads a path, which may start at the file's directory or at ~.
func path(v value) string {
	if v.node.Value == "~" { // to YAML, a null
		return v.resolve("~")
	}
	return v.resolve(word(v))
}

func (v value) resolve(text string) string {
	switch first, rest, _ := strings.Cut(text, "/"); {
	case first == "~":
		home, _ := v.getenv("HOME")
		if !filepath.IsAbs(home) {
			v.fail("`~` needs the environment variable HOME. Set it, or write the full path.")
		}
		return filepath.Join(home, rest)
	case strings.HasPrefix(first, "~"):
		v.fail("Only `~/` is understood. Write the full path.")
	case strings.HasPrefix(first, "$"):
		v.fail(needsBraces)
	case filepath.IsAbs(text):
		return filepath.Clean(text)
	}
	return filepath.Join(v.dir, text)
}

const needsBraces = "A variable needs braces: `${NAME}`."
