package core

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that typed was most likely meant to be, or "".
func Nearest(typed string, known []string) string {
	typed = strings.ToLower(Head(typed, 100))
	best, least := "", 2+len(typed)/4
	for _, word := range known {
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(word))
		if len(typed) > 2 && strings.HasPrefix(word, typed) {
			distance = 1
		}
		if distance < least {
			best, least = word, distance
		}
	}
	return best
}

// Hint is a sentence that suggests the nearest known word, with a space before it, or "".
func Hint(typed string, known []string) string {
	if nearest := Nearest(typed, known); nearest != "" {
		return " Did you mean `" + nearest + "`?"
	}
	return ""
}

// Typed marks up what somebody typed, for use in a refusal.
func Typed(text string) string { return "`" + strings.ReplaceAll(Line(text, 120), "`", "'") + "`" }

// Choices marks up a list of things that can be typed.
func Choices[S ~string](words []S) string {
	marked := make([]string, len(words))
	for i, word := range words {
		marked[i] = "`" + string(word) + "`"
	}
	return strings.Join(marked, ", ")
}
