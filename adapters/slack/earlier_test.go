package slack

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestContentOfAMessage(t *testing.T) {
	for raw, want := range map[string]string{
		`{"user":"U1","text":"see <https://a.example|this>","blocks":[{"type":"section","text":{"text":"again"}}]}`:       "see this (https://a.example)",
		`{"bot_id":"B1","attachments":[{"fallback":"only this"}]}`:                                                        "only this",
		`{"bot_id":"B1","attachments":[{"fallback":"no","pretext":"Firing","image_url":"http://10.0.0.1/a.png","id":1}]}`: "Firing|http://10.0.0.1/a.png",
		`{"bot_id":"B1","text":"Down","blocks":[{"type":"header","text":{"text":"Down"}},{"type":"novel","elements":7},
			{"type":"section","fields":[{"text":"a"},{"text":"b"}],"accessory":{"type":"button","text":{"text":"Ack"},"value":"opaque"}}]}`: "Down|a|b|Ack",
		`{"bot_id":"B1","blocks":[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"text":"one "},{"text":"line"}]}]}]}`: "one line",
	} {
		var m message
		if err := json.Unmarshal([]byte(raw), &m); err != nil {
			t.Fatal(err)
		}
		if got := contentOf(m); strings.Join(got.lines, "|") != want || len(got.files) > 0 {
			t.Errorf("%s reads as %q with files %v, want %q and nothing to fetch", raw, got.lines, got.files, want)
		}
	}
}
