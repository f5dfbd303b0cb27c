package discordsim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"ompbot/e2e/discordsim"
)

// witness counts the failures that the simulator reports.
type witness struct {
	testing.TB
	failures atomic.Int32
}

func (w *witness) Errorf(string, ...any) { w.failures.Add(1) }

func post(t *testing.T, sim *discordsim.Sim, body string) (status int) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, sim.APIURL+"/api/v10/channels/1/messages", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bot " + discordsim.Token}, "User-Agent": {"DiscordBot (test, 1)"}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

func TestBadMessagesFailTheTest(t *testing.T) {
	button := func(id string) string { return `{"type":2,"style":1,"label":"x","custom_id":"` + id + `"}` }
	row := func(buttons ...string) string {
		return `{"content":"x","components":[{"type":1,"components":[` + strings.Join(buttons, ",") + `]}]}`
	}
	long := `{"description":"` + strings.Repeat("x", 4000) + `"}`
	for name, body := range map[string]string{
		"empty":       `{"content":" "}`,
		"long":        `{"content":"` + strings.Repeat("😀", 1001) + `"}`,
		"long embeds": `{"embeds":[` + long + `,` + long + `]}`,
		"repeated id": row(button("a"), button("a")),
		"long id":     row(button(strings.Repeat("a", 101))),
		"wide row":    row(button("a"), button("b"), button("c"), button("d"), button("e"), button("f")),
		"ephemeral":   `{"content":"x","flags":64}`,
		"mentions":    `{"content":"x","allowed_mentions":{"parse":["users"],"users":["1"]}}`,
	} {
		w := &witness{TB: t}
		if status := post(t, discordsim.New(w, discordsim.Options{}), body); status != http.StatusBadRequest || w.failures.Load() != 1 {
			t.Errorf("%s: HTTP %d and %d failures", name, status, w.failures.Load())
		}
	}
}

func TestCarelessMessagePingsAndUnfurls(t *testing.T) {
	sim := discordsim.New(t, discordsim.Options{})
	sim.SetRole("7")
	post(t, sim, `{"content":"@here <@5> <@&7> https://example.com"}`)
	if pings := sim.Screen().Versions()[0].Pings; !slices.Equal(pings, []string{"everyone", "5", "7"}) || len(sim.Unfurled()) != 1 {
		t.Errorf("it pinged %v and unfurled %v", pings, sim.Unfurled())
	}
}

func TestRateLimitRefusesABurst(t *testing.T) {
	sim := discordsim.New(t, discordsim.Options{RateLimits: true})
	for sent := 0; post(t, sim, `{"content":"x"}`) != http.StatusTooManyRequests; sent++ {
		if sent > 100 {
			t.Fatal("nothing was refused")
		}
	}
	if taken := len(sim.Screen().Versions()); taken < 5 || sim.RateLimited() != 1 {
		t.Errorf("%d were taken and %d refused", taken, sim.RateLimited())
	}
}

func TestCommandLimits(t *testing.T) {
	type node = map[string]any
	leaf := func(name string, kind int, more node) node {
		n := node{"name": name, "type": kind, "description": strings.Repeat("d", 100)}
		for key, value := range more {
			n[key] = value
		}
		return n
	}
	holding := func(name string, kind int, options ...node) node { return leaf(name, kind, node{"options": options}) }
	var wordy []node
	for i := range 20 {
		wordy = append(wordy, holding(fmt.Sprint("c", i), 1, leaf("a", 3, nil), leaf("b", 3, nil), leaf("c", 3, nil)))
	}
	for cause, options := range map[string][]node{
		"valid name":          {leaf("Bad Name", 1, nil)},
		"twice":               {leaf("a", 1, nil), leaf("a", 2, nil)},
		"follows an optional": {holding("a", 1, leaf("x", 3, nil), leaf("y", 3, node{"required": true}))},
		"cannot hold":         {holding("a", 2, holding("b", 2))},
		"both choices":        {holding("a", 1, leaf("x", 3, node{"autocomplete": true, "choices": []node{{"name": "n", "value": "v"}}}))},
		"8000":                wordy,
	} {
		body, _ := json.Marshal([]node{holding("omp", 1, options...)})
		if err := discordsim.CheckCommands(body); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestRead(t *testing.T) {
	for markdown, want := range map[string]string{
		`***a*** \*b\* __c__ ||d||`:        "a *b* c d [bold italic underline spoiler]",
		"```go\na```b\n```":                "ab\n``` [block]",
		"**`a**b`**":                       "`ab`** [bold]",
		"-# a\n> b\n- c":                   "a\nb\n• c [small quote list]",
		"[a](<https://x.io>) https://y.io": "a https://y.io [link link]",
		"snake_case_name <@5> :ship:":      "snake_case_name @5 :ship: [mention shortcut]",
	} {
		if reading := discordsim.Read(markdown); fmt.Sprint(reading.Text, " ", reading.Live) != want {
			t.Errorf("%q reads %q with %v, want %q", markdown, reading.Text, reading.Live, want)
		}
	}
}
