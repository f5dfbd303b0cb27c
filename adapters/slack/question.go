package slack

import (
	"context"
	"encoding/json"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

// askMark parts a button's action id from the question that it asks. Nothing about a
// question is kept here, so one that is open survives a restart.
const askMark = "?"

// pressed rides in a modal, whose submission names neither the button nor its place.
type pressed struct {
	Value string     `json:"value"`
	Place core.Place `json:"place"`
}

// ask opens the modal. The trigger lasts three seconds, so there is one attempt and no queue.
func (a *Adapter) ask(ctx context.Context, trigger, question string, button pressed) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	state, _ := json.Marshal(button) // strings always encode
	answer := slack.NewPlainTextInputBlockElement(nil, "answer")
	answer.Multiline = true
	_, err := a.api.OpenViewContext(ctx, trigger, slack.ModalViewRequest{
		Type: slack.VTModal, Title: plainText("ompbot"), Submit: plainText("Send"), Close: plainText("Cancel"), PrivateMetadata: string(state),
		Blocks: slack.Blocks{BlockSet: []slack.Block{slack.NewInputBlock("answer", plainText(question), nil, answer).WithOptional(true)}},
	})
	if err != nil {
		a.log.Warn("could not open a form", "error", a.explain(err))
	}
}

// submission is the modal that ask opened, as it comes back.
type submission struct {
	ID       string `json:"id"`
	Metadata string `json:"private_metadata"`
	State    struct {
		Values map[string]map[string]struct {
			Value string `json:"value"`
		} `json:"values"`
	} `json:"state"`
}

func (a *Adapter) readSubmission(view submission, by author) (*arrival, error) {
	var button pressed
	if err := json.Unmarshal([]byte(view.Metadata), &button); err != nil {
		return nil, err
	}
	return &arrival{author: by, request: chat.Request{
		Key: "view:" + view.ID, Place: button.Place, Direct: isDirect(button.Place.Conversation.Channel()),
		Input:     chat.Click{Value: button.Value, Text: view.State.Values["answer"]["answer"].Value},
		Responder: responder{adapter: a, user: string(by.id), place: button.Place},
	}}, nil
}
