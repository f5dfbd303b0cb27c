package markdown_test

import (
	"slices"
	"strings"
	"testing"

	"ompbot/bot/chat"
	"ompbot/bot/markdown"
)

func within(bytes int) func([]chat.Block) bool {
	return func(blocks []chat.Block) bool { return len(words(blocks)) <= bytes }
}

func TestSplit(t *testing.T) {
	for _, example := range []struct {
		name, source string
		bytes        int
		want         []string
	}{
		{"nothing", "", 5, nil},
		{"whole", "a\n\nb", 5, []string{"P a ¶ P b"}},
		{"blocks", "aa\n\nbb\n\ncc dd", 5, []string{"P aa ¶ P bb", "P cc dd"}},
		{"items", "# a\n1. bb\n2. cc\n3. dd", 4, []string{"H a ¶ L0.1 bb", "L0.2 cc ¶ L0.3 dd"}},
		{"long item", "1. aa bb cc\n2. d", 6, []string{"L0.1 aa bb ", "P cc ¶ L0.2 d"}},
		{"lines", "a\n```go\nb c\nd e\nf g\n```", 7, []string{"P a ¶ C(go) b c\n", "C(go) d e\nf g"}},
		{"whole lines", "aaaa\n```\nb c d\ne f\n```", 7, []string{"P aaaa", "C() b c d\n", "C() e f"}},
		{"words", "> aa **bb cc** dd", 7, []string{"Q aa {b:bb }", "Q {b:cc} dd"}},
		{"characters", "e\u0301e\u0301e\u0301", 7, []string{"P e\u0301e\u0301", "P e\u0301"}},
		{"link and host", "aaaa [b c](http://d.test) e", 14, []string{"P aaaa ", "P {:b c>http://d.test} (d.test) e"}},
		{"nothing fits", "aa\n\nbb", 0, []string{"P aa", "P bb"}},
	} {
		t.Run(example.name, func(t *testing.T) {
			var got []string
			for _, part := range markdown.Split(markdown.Parse(example.source), within(example.bytes)) {
				got = append(got, show(part))
			}
			if !slices.Equal(got, example.want) {
				t.Errorf("got  %q\nwant %q", got, example.want)
			}
		})
	}
}

func TestSplitPingsOnce(t *testing.T) {
	text := chat.Text{{Text: "aaa"}, {Text: "the approver", Mention: "U1"}, {Text: "bbbbbbbbbbbb"}}
	pings := 0
	for _, part := range markdown.Split([]chat.Block{chat.Note{Text: text}}, within(16)) {
		for _, span := range slices.Concat(texts(part)...) {
			if span.Mention != "" {
				pings++
			}
		}
	}
	if pings != 1 {
		t.Errorf("%d pings", pings)
	}
}

func TestSplitMeasuresLittle(t *testing.T) {
	for name, source := range map[string]string{
		"code":       "```\n" + strings.Repeat("some code\n", 50_000),
		"one word":   strings.Repeat("x", 500_000),
		"paragraphs": strings.Repeat("some words\n\n", 50_000),
		"items":      strings.Repeat("- some words\n", 50_000),
	} {
		blocks := markdown.Parse(source)
		calls, measured := 0, 0
		parts := markdown.Split(blocks, func(part []chat.Block) bool {
			size := len(words(part))
			calls, measured = calls+1, measured+size
			return size <= 2000
		})
		if len(parts) != 250 || calls > 20*len(parts) || measured > 20*len(source) {
			t.Errorf("%s: %d parts took %d calls on %d bytes", name, len(parts), calls, measured)
		}
		if words(slices.Concat(parts...)) != words(blocks) {
			t.Errorf("%s: the parts do not add up", name)
		}
	}
}
