package slack

import (
	"strings"
	"testing"
	"unicode/utf8"

	"ompbot/bot/chat"
)

var bot = &identity{user: "UBOT", name: "omp"}

var saidCases = map[string]chat.Said{
	"a &lt;b&gt; &amp;lt; c":                        {Text: "a <b> &lt; c"},
	"&lt;@UBOT&gt; typed out":                       {Text: "<@UBOT> typed out"},
	"<http://setup.py|setup.py>":                    {Text: "setup.py"},
	"<https://a.io/?x=1&amp;y=2>":                   {Text: "https://a.io/?x=1&y=2"},
	"<https://a.io/x|a.io/x>":                       {Text: "https://a.io/x"},
	"<https://a.io/x|the docs>":                     {Text: "the docs (https://a.io/x)"},
	"<mailto:a@a.io|a@a.io> <tel:5550100|555-0100>": {Text: "a@a.io 555-0100"},
	"in <#C1|dev> and <#C2|>":                       {Text: "in #dev and #C2"},
	" <@UBOT> fix it":                               {Text: "fix it", Mentioned: true},
	"<@UBOT|omp>:\u00a0fix it":                      {Text: "fix it", Mentioned: true},
	"<@UBOT>, fix it <@UBOT>":                       {Text: "fix it", Mentioned: true},
	"<@UBOT>:tada:":                                 {Text: ":tada:", Mentioned: true},
	"ask <@UBOT> to":                                {Text: "ask @omp to", Mentioned: true},
	"<@UBOT>":                                       {Mentioned: true},
	"<@UBOT2> look":                                 {Text: "@UBOT2 look", ToOther: true},
	"<!subteam^S1|@ops> look <@UBOT>":               {Text: "@ops look", ToOther: true, Mentioned: true},
	"<!here> look":                                  {Text: "@here look", ToOther: true},
}

func TestReadSaid(t *testing.T) {
	for text, want := range saidCases {
		if got := readSaid(text, bot); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzIncomingText(f *testing.F) {
	for text := range saidCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if said := readSaid(text, bot); utf8.ValidString(text) && !utf8.ValidString(said.Text) {
			t.Errorf("as sent by Slack, it became %q", said.Text)
		}
		if got := asTyped(escape(text)); got != text {
			t.Errorf("as typed, it became %q", got)
		}
		want := chat.Said{Text: strings.TrimSpace(text), Mentioned: true}
		if got := readSaid("<@UBOT> "+escape(text), bot); got != want {
			t.Errorf("after a mention, it became %+v", got)
		}
	})
}
