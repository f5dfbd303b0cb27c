package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/slack-go/slack"
	"github.com/tidwall/gjson"

	"ompbot/bot/chat"
	"ompbot/core"
)

// messageKey names a message. Its id is unique only in its conversation.
type messageKey struct {
	in core.Conversation
	id core.MessageID
}

// editIsFree holds for the first edit after a click. That goes to the click's own reply
// address, and leaves the workspace's 50 edits a minute to the cards.
func (a *Adapter) editIsFree(in core.Conversation, id core.MessageID) bool {
	_, clicked := a.clicks.get(messageKey{in, id})
	return clicked
}

// Edit replaces a message.
func (a *Adapter) Edit(ctx context.Context, place core.Place, id core.MessageID, message chat.Message) error {
	r := a.renderer()
	r.editing = true
	if replyURL, clicked := a.clicks.take(messageKey{place.Conversation, id}); clicked {
		if !a.replace(ctx, replyURL, r.reply(message)) {
			// Whatever the cause, the next attempt takes the usual way.
			return &chat.RetryError{Err: errors.New("a click's reply address did not take an edit")}
		}
		return nil
	}
	_, ts, _, err := a.api.UpdateMessageContext(ctx, place.Conversation.Channel(), string(id), r.options(message))
	return a.confirm(ts, err)
}

// replace reports whether Slack confirmed the change. The library's call would take any HTTP 200 for that.
func (a *Adapter) replace(ctx context.Context, replyURL core.Secret, with *slack.WebhookMessage) bool {
	with.ReplaceOriginal = true
	body, _ := json.Marshal(with)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, replyURL.Reveal(), bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.http.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return string(answer) == "ok" || gjson.GetBytes(answer, "ok").Bool()
}
