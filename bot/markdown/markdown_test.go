package markdown_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"ompbot/bot/chat"
	"ompbot/bot/markdown"
)

// show writes blocks in a short form: a span with styles or a link is {styles:text>address}.
func show(blocks []chat.Block) string {
	var lines []string
	for _, block := range blocks {
		switch block := block.(type) {
		case chat.Heading:
			lines = append(lines, "H "+showText(block.Text))
		case chat.Paragraph:
			lines = append(lines, "P "+showText(block.Text))
		case chat.Note:
			lines = append(lines, "N "+showText(block.Text))
		case chat.Quote:
			lines = append(lines, "Q "+showText(block.Text))
		case chat.Code:
			lines = append(lines, "C("+block.Syntax+") "+block.Text)
		case chat.List:
			for _, item := range block.Items {
				lines = append(lines, fmt.Sprintf("L%d.%d %s", item.Depth, item.Number, showText(item.Text)))
			}
		}
	}
	return strings.Join(lines, " ¶ ")
}

func showText(text chat.Text) string {
	var out strings.Builder
	for _, span := range text {
		styles := ""
		for i, letter := range "bism" {
			if span.Style&(1<<i) != 0 {
				styles += string(letter)
			}
		}
		switch {
		case span.URL != "":
			fmt.Fprintf(&out, "{%s:%s>%s}", styles, span.Text, span.URL)
		case styles != "":
			fmt.Fprintf(&out, "{%s:%s}", styles, span.Text)
		default:
			out.WriteString(span.Text)
		}
	}
	return out.String()
}

var examples = []struct{ name, source, want string }{
	{"nothing", " \n", ""},
	{"styles", "**b** *i* _i_ ~~s~~ `m` ***both*** __two words__", "P {b:b} {i:i} {i:i} {s:s} {m:m} {bi:both} {b:two words}"},
	{"bold without spaces", "这是**重点**内容", "P 这是{b:重点}内容"},
	{"bold path", "**/omp start** in **src/**", "P {b:/omp start} in {b:src/}"},
	{"breaks", "one\ntwo  \nthree\n\nfour", "P one\ntwo\nthree ¶ P four"},
	{"headings", "# One `x`\nTwo\n---\n#\n***", "H One {m:x} ¶ H Two ¶ P ———"},
	{"escapes", `\*a\* &amp; &lt; \&lt; &notes; a&b`, "P *a* & < &lt; &notes; a&b"},
	{"identifiers", "__init__.py, __name__, a*b*c, 2**3**4, (a)*(b)*c", "P __init__.py, __name__, a*b*c, 2**3**4, (a)*(b)*c"},
	{"paths", "src/**/x/**/*.go, *.ts or x.*, ~/a~/b, /_a_/", "P src/**/x/**/*.go, *.ts or x.*, ~/a~/b, /_a_/"},
	{"html", "<b>x</b> <!channel>\n\n<!-- aside -->\n\n<script>\ny\n</script>", "P <b>x</b> <!channel> ¶ P <!-- aside --> ¶ P <script>\ny\n</script>"},
	{"fence", "```py\ndef f(**kwargs):\n\t&amp; \\*  \n\n```", "C(py) def f(**kwargs):\n\t&amp; \\*  \n"},
	{"open fence", "````\n```\nx", "C() ```\nx"},
	{"fence with a name", "```src/a.go:12\nx\n```", "P {m:src/a.go:12} ¶ C() x"},
	{"indented code", "    a\n     b", "C() a\n b"},
	{"lists", "- a\n  1. b\n  1. c\n- [x] d\n- [ ] e\n\n  more", "L0.0 a ¶ L1.1 b ¶ L1.2 c ¶ L0.0 ☑ d ¶ L0.0 ☐ e\nmore"},
	{"written numbers", "0. a\n3. b\n7. c", "L0.0 0. a ¶ L0.3 b ¶ L0.7 c"},
	{"only a number", "42.", "P 42."},
	{"only a mark", "-", "P -"},
	{"deep list", "- - - - - - a", "L4.0 a"},
	{"code in a list", "1. run\n   ```sh\n   ls\n   ```\n   then\n2. done", "L0.1 run ¶ C(sh) ls ¶ P then ¶ L0.2 done"},
	{"quote", "> a\n> > b\n>\n> - c\n> # d", "Q a\nb\n• c\n{b:d}"},
	{"link", "[the **docs**](https://go.dev/doc)", "P {:the >https://go.dev/doc}{b:docs>https://go.dev/doc} (go.dev)"},
	{"bare link", "see https://go.dev/a_b_c?x=1&copy=2.", "P see {:https://go.dev/a_b_c?x=1&copy=2>https://go.dev/a_b_c?x=1&copy=2}."},
	{"local link", "<http://localhost:3000>", "P {:http://localhost:3000>http://localhost:3000}"},
	{"false label", "[https://a.test](https://b.test)", "P {:https://a.test>https://b.test} (b.test)"},
	{"user in address", "[a](https://a.test@b.test)", "P a (https://a.test@b.test)"},
	{"look-alike host", "[a](https://\u0430.test)", "P a (https://\u0430.test)"},
	{"reversing label", "[a\u202e](https://b.test)", "P a\u202e (https://b.test)"},
	{"other schemes", "[a](javascript:x) [b](src/b.go) <mailto:c@d.test>", "P a (javascript:x) b (src/b.go) mailto:c@d.test"},
	{"image", `![](https://a.test/x) ![b](https://a.test "c")`, `P {:https://a.test/x>https://a.test/x} {:b>https://a.test} (a.test) "c"`},
	{"link in a list", "- [x](https://a.test)", "L0.0 {:x>https://a.test} (a.test)"},
	{"definition", "[a]: b", "P [a]: b"},
	{"table", "Sizes:\n| Name | n | ok |\n|---|--:|:-:|\n| **日本** | 100 | ✅ |\n| `a|b` \\| | 2 | no! | spare |",
		"P Sizes: ¶ C() Name  |   n | ok\n------+-----+-----+------\n日本  | 100 | ✅\na|b | |   2 | no! | spare"},
	{"link in a table", "|a|\n|-|\n|[b](http://c.test)|", "C() a\n-----------------\nb (http://c.test)"},
}

func TestParse(t *testing.T) {
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			if got := show(markdown.Parse(example.source)); got != example.want {
				t.Errorf("got  %q\nwant %q", got, example.want)
			}
		})
	}
}

// hostile makes inputs of about n repeats that cost a plain parser quadratic time or memory.
func hostile(n int) map[string]string {
	r := func(s string) string { return strings.Repeat(s, n) }
	return map[string]string{
		"quotes":        r(">") + "a" + r("\nb"),
		"lists":         r("- ") + "a" + r("\n"),
		"many items":    r("1. a\n\n"),
		"long item":     "- a\n" + r("\n  b\n"),
		"long quote":    r("> a\n>\n"),
		"emphasis":      r("*a **a ") + r(" a** a*"),
		"mismatched":    r("*a_ "),
		"stars":         r("***"),
		"brackets":      r("[") + "a" + r("]"),
		"open links":    r("[a](<b"),
		"images":        r("![") + "a" + r("](b)"),
		"angles":        r("<a"),
		"addresses":     r("(http://a"),
		"ticks":         r("`a``"),
		"wide table":    r("a|") + "\n" + r("-|") + r("\nb"),
		"one wide cell": "|" + r("a") + "|b\n-|-" + r("\nc|`\\|`"),
	}
}

func TestParseStaysLinear(t *testing.T) {
	allocated := func(source string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		markdown.Parse(source)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	small := hostile(2000)
	for name, large := range hostile(16000) {
		if a, b := allocated(small[name]), allocated(large); b > 20*a {
			t.Errorf("%s: 8 times the input took %d bytes, against %d", name, b, a)
		}
	}
}

func BenchmarkHostile(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		for name, source := range hostile(n) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					markdown.Parse(source)
				}
			})
		}
	}
}

// texts returns the content of each block and item.
func texts(blocks []chat.Block) []chat.Text {
	var all []chat.Text
	for _, block := range blocks {
		switch block := block.(type) {
		case chat.Heading:
			all = append(all, block.Text)
		case chat.Paragraph:
			all = append(all, block.Text)
		case chat.Note:
			all = append(all, block.Text)
		case chat.Quote:
			all = append(all, block.Text)
		case chat.Code:
			all = append(all, chat.Text{{Text: block.Text}})
		case chat.List:
			for _, item := range block.Items {
				all = append(all, item.Text)
			}
		}
	}
	return all
}

func words(blocks []chat.Block) string {
	var out strings.Builder
	for _, text := range texts(blocks) {
		for _, span := range text {
			out.WriteString(span.Text)
		}
	}
	return out.String()
}

func checkSpans(t *testing.T, blocks []chat.Block) {
	t.Helper()
	for _, text := range texts(blocks) {
		if strings.TrimSpace(words([]chat.Block{chat.Paragraph{Text: text}})) == "" {
			t.Fatalf("a blank block in %q", show(blocks))
		}
		for _, span := range text {
			if span.Text == "" || !utf8.ValidString(span.Text) || span.Mention != "" || span.Thread != nil || !span.Time.IsZero() {
				t.Fatalf("bad span %+v", span)
			}
		}
	}
}

func checkLinks(t *testing.T, blocks []chat.Block) {
	t.Helper()
	for _, text := range texts(blocks) {
		for i, span := range text {
			if span.URL == "" {
				continue
			}
			u, err := url.Parse(span.URL)
			line := words([]chat.Block{chat.Paragraph{Text: text}})
			if err != nil || u.Scheme != "http" && u.Scheme != "https" ||
				!strings.Contains(line, span.URL) && !strings.Contains(showText(text[i:]), " ("+u.Host+")") {
				t.Fatalf("a link hides its target in %q", showText(text))
			}
		}
	}
}

func FuzzParseAndSplit(f *testing.F) {
	for _, example := range examples {
		f.Add(example.source, uint8(9))
	}
	f.Fuzz(checkProperties)
}

func TestMixedMarkup(t *testing.T) {
	pieces := []string{
		"a", "b", "é", " ", "  ", "\t", "\n", "\n", "\n\n", "\r\n", "- ", "1. ", "0) ", ">", "# ", "|", "\n-|-\n", "---", "===",
		"*", "**", "_", "~~", "`", "```", "\\", "[", "![", "]", "](", ")", "[x] ", "<", `"`, "http://c.test", "](http://c.test)",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		var source strings.Builder
		for range random.IntN(16) {
			source.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkProperties(t, source.String(), uint8(random.IntN(30)))
	}
}

func checkProperties(t *testing.T, source string, size uint8) {
	blocks := markdown.Parse(source)
	checkSpans(t, blocks)
	checkLinks(t, blocks)
	// No markup uses these letters, except in an entity.
	for _, letter := range []string{"a", "b", "é"} {
		if !strings.Contains(source, "&") && strings.Contains(source, letter) && !strings.Contains(show(blocks), letter) {
			t.Fatalf("%q lost %q: %q", source, letter, show(blocks))
		}
	}
	fits := within(int(size) + utf8.UTFMax)
	var joined strings.Builder
	for _, part := range markdown.Split(blocks, fits) {
		if checkSpans(t, part); len(part) == 0 || !fits(part) {
			t.Fatalf("the part %q does not fit", show(part))
		}
		joined.WriteString(words(part))
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if squeeze(joined.String()) != squeeze(words(blocks)) {
		t.Fatalf("split %q into %q", words(blocks), joined.String())
	}
}
