//go:build bench

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ompbot/e2e/discordsim"
	"ompbot/e2e/rig"
	"ompbot/e2e/room"
)

// benchDiff times a command to its patch file's arrival. Git gets the same changes in a checkout
// of its own, and does the same work: it stages them, untracked files included, counts them and writes the patch.
func benchDiff(t *testing.T) {
	bot := rig.Prepare(t, rig.Options{Discord: &discordsim.Options{}, App: "isolate: true"})
	write := func(dir string, round int) {
		for file := range 1000 {
			var text strings.Builder
			for line := range 100 {
				fmt.Fprintf(&text, "\tvalue%d := compute(%d, options.Limit) // step %d\n", line, file, round*min(1, line%50/49))
			}
			rig.WriteFile(t, filepath.Join(dir, fmt.Sprintf("pkg%d/file%d.go", file/25, file)), text.String())
		}
	}
	write(bot.Repo, 0)
	rig.Git(t, bot.Repo, "add", ".")
	rig.Git(t, bot.Repo, "commit", "-qm", "Fill")
	own := t.TempDir()
	rig.Git(t, own, "clone", "-q", bot.Repo, ".")
	bot.Run()
	s := bot.Channel(t, "discord").Start()
	s.Next().Say("Ready.")
	s.Posted("Ready.")
	var ours, gits [2]samples
	for turn := range 14 {
		again := turn % 2
		if again == 0 {
			write(worktreeOf(s), turn+1)
			write(own, turn+1)
		}
		time.Sleep(1200 * time.Millisecond) // the allowance of posts refills, and Git comes to trust the files' times
		began := time.Now()
		rig.Git(t, own, "add", "--all")
		rig.Git(t, own, "diff", "--cached", "--numstat", "--patch")
		gits[again].add(began, time.Now())
		settle()
		began = time.Now()
		s.Do("diff", "id", s.SessionID)
		file := s.Room.Screen().Await(t, "the patch", func(m room.Message) bool { return m.File != nil && m.At.After(began) })
		ours[again].add(began, file.At)
		if files := strings.Count(string(file.File.Data), "diff --git"); files != 1000 {
			t.Fatalf("the patch has %d files", files)
		}
	}
	for again, when := range []string{"just changed", "read before"} {
		report("`diff` of 1,000 files, "+when+": command to patch file", "1.5 × Git", "%.0f ms, %.2f × Git's %.0f ms",
			ours[again].median(), ours[again].median()/gits[again].median(), gits[again].median())
	}
}
