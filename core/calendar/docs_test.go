package calendar_test

import (
	"os"
	"regexp"
	"testing"

	"ompbot/core/calendar"
)

func TestTheManualsExamples(t *testing.T) {
	page, _ := os.ReadFile("../../docs/schedules.md")
	table := regexp.MustCompile(`(?s)\| Form \|.*?\n\n`).Find(page)
	examples := regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(string(table), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no table of forms")
	}
	for _, example := range examples {
		when, task, _ := calendar.Cut(example[1] + " update the docs")
		if _, err := calendar.Parse(when, ""); err != nil || task != "update the docs" {
			t.Errorf("%s: the task is %q: %v", example[0], task, err)
		}
	}
}
