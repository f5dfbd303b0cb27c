package slack

import (
	"context"
	"time"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// postEvent is the type of the metadata that carries a post's key.
	postEvent = "ompbot_post"
	// clockSkew is how far this machine's clock may be ahead of Slack's.
	clockSkew = 5 * time.Minute
)

// Post sends a message or a file, unless an earlier attempt turns out to have done so.
func (a *Adapter) Post(ctx context.Context, post chat.Post) (core.MessageID, error) {
	if !post.TriedSince.IsZero() {
		id, err := a.findPost(ctx, post)
		if _, mayPass := retryWait(err, 0); mayPass || id != "" {
			return id, err
		}
		if err != nil {
			a.log.Warn("cannot look for an earlier attempt, so this post may appear twice", "error", err)
		}
	}
	if post.Message.File != nil {
		return "", a.upload(ctx, post)
	}
	options := []slack.MsgOption{
		a.renderer().options(post.Message),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: postEvent, EventPayload: map[string]any{"key": post.Key}}),
	}
	if post.Place.Thread != "" {
		options = append(options, slack.MsgOptionTS(string(post.Place.Thread)))
	}
	_, ts, err := a.api.PostMessageContext(ctx, post.Place.Conversation.Channel(), options...)
	return core.MessageID(ts), a.confirm(ts, err)
}

// confirm is explain for a call that must return an id.
func (a *Adapter) confirm(id string, err error) error {
	if err == nil && id == "" {
		err = errEmptyReply
	}
	if err == nil || badToken(codeOf(err)) {
		a.rejected.Store(err != nil)
	}
	return a.explain(err)
}

// findPost returns the id of the bot's own message with the post's key, or "". A file's
// message cannot have metadata, so it carries the key as a block id.
func (a *Adapter) findPost(ctx context.Context, post chat.Post) (core.MessageID, error) {
	self, err := a.identify(ctx)
	if err != nil {
		return "", err
	}
	for m, err := range a.history(ctx, post.Place, post.TriedSince.Add(-clockSkew), nil) {
		if err != nil {
			return "", err
		}
		if m.isFrom(self) && (m.Metadata.Type == postEvent && string(m.Metadata.Payload.Key) == post.Key || m.hasBlock(post.Key)) {
			return core.MessageID(m.TS), nil
		}
	}
	return "", nil
}
