package core

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// Head returns at most limit characters from the start of text, marking a cut with "…".
func Head(text string, limit int) string {
	count, cut := 0, 0
	for i := range text {
		if count == limit-1 {
			cut = i
		}
		if count++; count > limit {
			return text[:cut] + "…"
		}
	}
	return text
}

// Tail returns at most limit characters from the end of text, marking a cut with "…".
func Tail(text string, limit int) string {
	start, last := len(text), 0
	for count := 0; count < limit && start > 0; count++ {
		_, last = utf8.DecodeLastRuneInString(text[:start])
		start -= last
	}
	if start == 0 {
		return text
	}
	return "…" + text[start+last:]
}

// Line folds text onto one line of at most limit characters.
func Line(text string, limit int) string {
	return Head(strings.Join(strings.Fields(Head(text, 16*limit)), " "), limit)
}

// Dollars writes an amount so that a small one does not read as nothing.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.01 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Short writes a count as people do, such as 1.5k.
func Short(n int64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}
