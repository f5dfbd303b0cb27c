package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"ompbot/bot/command"
)

// TestTheManualsCommandsExist reads those in its shell blocks whole. One in a sentence may leave out its arguments.
func TestTheManualsCommandsExist(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	count := 0
	for _, page := range append(pages, "../../README.md") {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		check := func(line string, whole bool) {
			if count++; parse(line, whole) != nil {
				t.Errorf("%s: ompbot %s: %v", page, line, parse(line, whole))
			}
		}
		for _, block := range regexp.MustCompile("(?s)```sh\n.*?```").FindAllString(string(data), -1) {
			for _, match := range regexp.MustCompile(`(?m)(?:^ *|\| |exec ompbot |\./)ompbot ([^#|>\n]+)`).FindAllStringSubmatch(block, -1) {
				check(match[1], true)
			}
		}
		for _, match := range regexp.MustCompile("`ompbot ([a-z-][^`]*)`").FindAllStringSubmatch(string(data), -1) {
			check(match[1], false)
		}
	}
	if count == 0 {
		t.Error("no command was found")
	}
}

func parse(line string, whole bool) error {
	var words []string
	for _, word := range regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(line, -1) {
		words = append(words, strings.Trim(word, `"`))
	}
	var cli commands
	parser := kong.Must(&cli)
	if !whole && (words[0] != "ctl" || len(words) == 1) {
		traced, err := kong.Trace(parser, words)
		return cmp.Or(err, traced.Error)
	}
	if _, err := parser.Parse(words); err != nil || words[0] != "ctl" {
		return err
	}
	cli.Ctl.liftFlags()
	if i := slices.Index(cli.Ctl.Command, "-"); i >= 0 {
		cli.Ctl.Command[i] = "input"
	}
	chat, err := command.Parse(command.Join(cli.Ctl.Command))
	if err == nil && whole {
		_, err = chat.Call()
	}
	return err
}
