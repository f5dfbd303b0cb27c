package slacksim_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"ompbot/e2e/slacksim"
)

// lenient collects the violations that would fail a test.
type lenient struct {
	testing.TB
	violations chan string
}

func (l lenient) Errorf(format string, args ...any) { l.violations <- fmt.Sprintf(format, args...) }

// call takes its arguments as names and values in turn.
func call(t *testing.T, sim *slacksim.Sim, method string, arguments ...string) gjson.Result {
	t.Helper()
	form := url.Values{"token": {slacksim.BotToken}, "channel": {"C1"}, "text": {"text"}}
	for i := 0; i < len(arguments); i += 2 {
		form.Set(arguments[i], arguments[i+1])
	}
	response, err := http.PostForm(sim.APIURL+method, form)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return gjson.ParseBytes(body)
}

func section(text string, verbatim bool) string {
	return fmt.Sprintf(`[{"type":"section","text":{"type":"mrkdwn","text":%q,"verbatim":%t}}]`, text, verbatim)
}

func TestBrokenRulesFailTheTest(t *testing.T) {
	const button = `{"type":"button","action_id":"a","value":"v","text":{"type":"plain_text","text":"Go"}}`
	for _, c := range [][3]string{
		{"msg_too_long", "text", strings.Repeat("é", 2001)},
		{"no_text", "text", ""},
		{"invalid_thread_ts", "thread_ts", "1.000001"},
		{"invalid_blocks_format", "blocks", "{"},
		{"msg_blocks_too_long", "blocks", section(strings.Repeat("a", 11_000), true)},
		{"invalid_blocks", "blocks", section(strings.Repeat("a", 3001), true)},
		{"invalid_blocks", "blocks", section("", true)},
		{"invalid_blocks", "blocks", "[" + strings.Repeat(`{"type":"divider"},`, 50) + `{"type":"divider"}]`},
		{"invalid_blocks", "blocks", `[{"type":"context","elements":[]}]`},
		{"invalid_blocks", "blocks", `[{"type":"actions","elements":[` + button + "," + button + `]}]`},
		{"invalid_blocks", "blocks", `[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text"}]}]}]`},
	} {
		test := lenient{t, make(chan string, 1)}
		sim := slacksim.New(test, slacksim.Options{})
		got := call(t, sim, "chat.postMessage", c[1], c[2]).Get("error").String()
		if got != c[0] || len(test.violations) != 1 || len(sim.Screen().Versions()) > 0 {
			t.Errorf("%s %.80s: got %q with %d violations, want %s", c[1], c[2], got, len(test.violations), c[0])
		}
	}
}

func TestPingsAndPreviews(t *testing.T) {
	for _, c := range []struct {
		arguments []string
		want      string
	}{
		{[]string{"text", "<!channel> <@U1>", "blocks", section("quiet", true)}, "[everyone U1] []"},
		{[]string{"text", "@here &lt;!channel&gt;"}, "[] []"},
		{[]string{"text", "@here", "link_names", "1"}, "[everyone] []"},
		{[]string{"blocks", section("@here https://a.io", false)}, "[everyone] [https://a.io]"},
		{[]string{"blocks", section("@here https://a.io", true)}, "[] []"},
		{[]string{"blocks", section("```<!subteam^S1>```", true)}, "[S1] []"},
		{[]string{"text", "<https://a.io|a>", "unfurl_links", "false"}, "[] [https://a.io]"},
		{[]string{"text", "<https://a.io|a>", "unfurl_links", "false", "unfurl_media", "false"}, "[] []"},
	} {
		sim := slacksim.New(t, slacksim.Options{})
		call(t, sim, "chat.postMessage", c.arguments...)
		if got := fmt.Sprint(sim.Screen().Versions()[0].Pings, sim.Unfurled()); got != c.want {
			t.Errorf("%v: got %s, want %s", c.arguments, got, c.want)
		}
	}
}

func TestEditsShareOneLimit(t *testing.T) {
	sim := slacksim.New(t, slacksim.Options{RateLimits: true})
	for _, channel := range []string{"C1", "C2"} {
		ts := call(t, sim, "chat.postMessage", "channel", channel).Get("ts").String()
		for range 30 {
			call(t, sim, "chat.update", "channel", channel, "ts", ts)
		}
	}
	if sim.RateLimited() != 10 || sim.Calls("chat.update") != 60 {
		t.Errorf("refused %d of %d edits, want 10 of 60", sim.RateLimited(), sim.Calls("chat.update"))
	}
}

func TestAnEventWithoutAnAckComesAgain(t *testing.T) {
	sim := slacksim.New(t, slacksim.Options{})
	address := call(t, sim, "apps.connections.open", "token", slacksim.AppToken).Get("url").String()
	conn, _, err := websocket.DefaultDialer.Dial(address, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	sim.Say(t, "U1", "C1", "", "a<b in setup.py")
	var frames []string
	for range 3 {
		_, frame, err := conn.ReadMessage()
		if err != nil {
			t.Fatal(err)
		}
		frames = append(frames, fmt.Sprint(gjson.GetManyBytes(frame, "retry_attempt", "payload.event.text")))
	}
	const text = "a&lt;b in <http://setup.py|setup.py>"
	if frames[1] != "[0 "+text+"]" || frames[2] != "[1 "+text+"]" || sim.MissedAcks() == 0 {
		t.Errorf("got %q", frames)
	}
}
