package discord_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/room"
)

func content(t *testing.T, m room.Message) string {
	var sent struct{ Content string }
	must(t, json.Unmarshal([]byte(m.Raw), &sent))
	return sent.Content
}

func TestMarkup(t *testing.T) {
	k := offline(t, discordsim.Options{})
	root := k.post(at(general, ""), card("card"))
	shown := k.post(at(general, ""), chat.Message{Summary: "s", Blocks: []chat.Block{
		chat.Heading{Text: chat.Text{{Text: "Fixed "}, {Text: "a**b", Style: chat.Mono}}},
		chat.Paragraph{Text: chat.Text{
			{Text: "See "}, {Text: "the docs", URL: "https://example.com/a_(b)"}, {Text: ", "},
			{Text: "https://example.org", URL: "https://example.com"}, {Text: ", "},
			{Text: "omp_abc", Thread: new(at(general, root.ID))}, {Text: ", "},
			{Text: "on Slack", Thread: &core.Place{Conversation: "slack:C1", Thread: "1.2"}}, {Text: " at "},
			{Text: "noon", Time: time.Unix(1_800_000_000, 0)},
		}},
		chat.List{Items: []chat.Item{{Text: chat.Text{{Text: "one"}}, Number: 1}, {Text: chat.Text{{Text: "two\nlines", Style: chat.Italic}}, Depth: 1}}},
		chat.Code{Syntax: "python", Text: "f(**kwargs)"},
		chat.Quote{Text: chat.Text{{Text: "said\n-# so"}}},
		chat.Note{Text: chat.Text{{Text: "12:30"}}},
	}})
	equal(t, content(t, shown), "**Fixed** `a**b`\n"+
		`See [the docs](<https://example.com/a_%28b%29>), https\://example.org (<https://example.com>), `+
		"[omp_abc](<https://discord.com/channels/"+discordsim.Server+"/"+root.ID+">), on Slack at <t:1800000000:f>\n\n"+
		"1. one\n  - *two*\n    *lines*\n```python\nf(**kwargs)\n```\n> said\n> \\-# so\n-# 12:30")
}

func TestOnlyMentionSpansPing(t *testing.T) {
	k := offline(t, discordsim.Options{})
	const hostile = "@everyone @here <@11> <@&21> <!channel> https://example.com"
	for _, tone := range []chat.Tone{chat.Plain, chat.Attention} {
		message := chat.Message{Summary: hostile, Tone: tone, Blocks: []chat.Block{chat.Paragraph{Text: chat.Text{{Text: hostile}}}, chat.Code{Text: hostile}}}
		equal(t, k.post(at(general, ""), message).Pings, nil)

		message.Blocks = append(message.Blocks, chat.Paragraph{Text: chat.Text{
			{Text: "a", Mention: approver}, {Text: "b", Mention: reviewers}, {Text: "on Slack", Mention: "U01"}, {Text: " all", Mention: discordsim.Server},
		}})
		shown := k.post(at(general, ""), message)
		equal(t, slices.Sorted(slices.Values(shown.Pings)), []string{approver, reviewers})
		equal(t, shown.Has("@12@21 all"), true)
	}
	equal(t, k.sim.Unfurled(), nil)
}

func TestWhatFitsIsTaken(t *testing.T) {
	k := offline(t, discordsim.Options{})
	for _, unit := range []string{"a", "😀", "*", "```"} {
		for _, tone := range []chat.Tone{chat.Plain, chat.Good} {
			build := func(n int) chat.Message {
				return chat.Message{Summary: "s", Tone: tone, Blocks: []chat.Block{
					chat.Paragraph{Text: chat.Text{{Text: "r", Mention: reviewers}, {Text: "t", Thread: new(at(general, "77"))}, {Text: strings.Repeat(unit, n)}}},
					chat.Code{Text: strings.Repeat(unit, n)},
				}}
			}
			n := 1
			for step := 2048; step > 0; step /= 2 {
				if k.Fits(build(n + step)) {
					n += step
				}
			}
			if shown := k.post(at(general, ""), build(n)); n < 100 || !shown.Has(strings.Repeat(unit, n)) {
				t.Errorf("%d of %q fit, and show as %q", n, unit, shown.Text)
			}
		}
	}
	equal(t, [2]bool{k.Fits(words(strings.Repeat("😀", 1000))), k.Fits(words(strings.Repeat("😀", 1001)))}, [2]bool{true, false})
}

// checkInert holds that a text shows as it is in each kind of block, and that all which is live is ours.
func checkInert(t *testing.T, k *kit, parts []string, styles []chat.Style) {
	var spans chat.Text
	for i, part := range parts {
		spans = append(spans, chat.Span{Text: part, Style: styles[i]})
	}
	text := strings.Join(parts, "")
	ours := []string{"bold", "italic", "strike", "code"}
	if slices.Max(styles) == 0 {
		ours = nil
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, "\u200b", "")), " ") }
	for _, c := range []struct {
		block chat.Block
		live  []string
	}{
		{chat.Paragraph{Text: spans}, nil}, {chat.Heading{Text: spans}, []string{"bold"}}, {chat.Quote{Text: spans}, []string{"quote"}},
		{chat.Note{Text: spans}, []string{"small"}}, {chat.Code{Text: text}, []string{"block"}},
	} {
		message := chat.Message{Summary: "s", Blocks: []chat.Block{c.block, c.block}}
		if !k.Fits(message) {
			continue
		}
		id, err := k.Post(t.Context(), chat.Post{Place: at(general, ""), Message: message})
		must(t, err)
		versions := k.sim.Screen().Versions()
		last := versions[len(versions)-1]
		reading := discordsim.Read(content(t, last))
		foreign := slices.DeleteFunc(reading.Live, func(kind string) bool { return slices.Contains(ours, kind) || slices.Contains(c.live, kind) })
		if last.ID != string(id) || len(foreign) > 0 || strings.TrimSpace(text) != "" && squeeze(reading.Text) != squeeze(text+" "+text) {
			t.Fatalf("%#v\nwas sent as %q\nand reads %q, with %v", c.block, content(t, last), reading.Text, foreign)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := []string{
		"*", "**", "_", "__", "~", "~~", "||", "`", "``", "```", `\`, "\n", " ", "a", "é", "1", ". ", "# ", "-# ", "> ", ">>> ", "- ", "[", "]", "(", ")",
		"https:", "//x.io", ":", "smile", "<", "@", "everyone", "<@11>", "<t:1>", ">",
	}
	random := rand.New(rand.NewPCG(3, 4))
	k := offline(t, discordsim.Options{})
	for round := range 150 {
		parts, styles := make([]string, 4), make([]chat.Style, 4)
		for i := range parts {
			for range 1 + random.IntN(4) {
				parts[i] += pieces[random.IntN(len(pieces))]
			}
			styles[i] = chat.Style(round % 2 * random.IntN(10))
		}
		checkInert(t, k, parts, styles)
	}
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("```\n-# x", "[a](https://x.io)", uint8(1), uint8(8))
	f.Fuzz(func(t *testing.T, a, b string, first, second uint8) {
		if utf8.ValidString(a) && utf8.ValidString(b) {
			checkInert(t, offline(t, discordsim.Options{}), []string{a, b}, []chat.Style{chat.Style(first % 16), chat.Style(second % 16)})
		}
	})
}
