package slacksim

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"ompbot/e2e/room"
)

// modal is a form with one text input.
type modal struct {
	Type     string `json:"type"`
	Title    node   `json:"title"`
	Submit   *node  `json:"submit"`
	Metadata string `json:"private_metadata"`
	Blocks   []struct {
		Type    string `json:"type"`
		BlockID string `json:"block_id"`
		Label   node   `json:"label"`
		Element node   `json:"element"`
	} `json:"blocks"`
}

// openView takes a trigger once.
func (s *Sim) openView(form url.Values) object {
	var request struct {
		Trigger string `json:"trigger_id"`
		View    modal  `json:"view"`
	}
	if err := json.Unmarshal([]byte(form.Get(jsonBody)), &request); err != nil {
		return s.violation("invalid_json", "%v", err)
	}
	switch opened, known := s.modals[request.Trigger]; {
	case !known:
		return s.violation("invalid_trigger_id", "%s", request.Trigger)
	case opened != nil:
		return failure("exchanged_trigger_id")
	}
	view, r := request.View, &reader{}
	r.plainObject(view.Title, 24)
	r.require(view.Type == "modal" && view.Submit != nil, "a modal with an input needs a submit button")
	r.require(utf8.RuneCountInString(view.Metadata) <= 3000, "private_metadata is too long")
	r.require(len(view.Blocks) == 1 && view.Blocks[0].Type == "input" && view.Blocks[0].Element.Type == "plain_text_input", "want one text input")
	for _, block := range view.Blocks {
		r.plainObject(block.Label, 2000)
	}
	if len(r.faults) > 0 {
		return s.violation("invalid_arguments", "%s", strings.Join(r.faults, "; "))
	}
	s.modals[request.Trigger] = &view
	return object{"view": object{"id": "V" + request.Trigger}}
}

// Answer presses a button that opens a form, and submits the text.
func (s *Sim) Answer(t testing.TB, user string, m room.Message, label, text string) {
	t.Helper()
	trigger := s.press(t, user, m, label)
	s.await(t, "a form", func() bool { return s.modals[trigger] != nil })
	defer s.lock()()
	view := s.modals[trigger]
	input := view.Blocks[0]
	s.send(Envelope{"interactive", encode(object{
		"type": "view_submission", "team": object{"id": homeTeam}, "trigger_id": s.newID("trigger"),
		"user": object{"id": user, "username": strings.ToLower(user), "team_id": s.teamOf(user)},
		"view": object{"id": "V" + trigger, "private_metadata": view.Metadata, "state": object{"values": object{
			input.BlockID: object{input.Element.ActionID: object{"type": "plain_text_input", "value": text}},
		}}},
	})})
}
