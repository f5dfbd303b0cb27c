package slack

import (
	"context"

	"github.com/slack-go/slack"

	"ompbot/bot/chat"
	"ompbot/core"
)

// acceptedMark is the reaction to a message that was carried out.
const acceptedMark = "eyes"

// responder answers one request.
type responder struct {
	adapter *Adapter
	user    string
	// place is never a thread without replies, where Slack would show no private message.
	place core.Place
	// replyURL comes with commands and clicks. It works where the bot is not a member.
	replyURL core.Secret
	// said is the message to react to, if the request was one.
	said core.MessageID
}

func (r responder) Whisper(ctx context.Context, message chat.Message) error {
	if message.File != nil {
		return r.sendFile(ctx, message)
	}
	a := r.adapter
	if r.replyURL.IsSet() {
		reply := a.renderer().reply(message)
		reply.ResponseType, reply.ThreadTimestamp = slack.ResponseTypeEphemeral, string(r.place.Thread)
		err := slack.PostWebhookCustomHTTPContext(ctx, r.replyURL.Reveal(), a.http, reply)
		// An address that has expired leaves the other way.
		if err == nil || passing(err) != nil {
			return a.explain(err)
		}
	}
	options := []slack.MsgOption{a.renderer().options(message)}
	if r.place.Thread != "" {
		options = append(options, slack.MsgOptionTS(string(r.place.Thread)))
	}
	return a.confirm(a.api.PostEphemeralContext(ctx, r.place.Conversation.Channel(), r.user, options...))
}

// sendFile uses a DM, because a private message cannot carry a file.
func (r responder) sendFile(ctx context.Context, message chat.Message) error {
	a := r.adapter
	dm, _, _, err := a.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{r.user}})
	if err == nil && dm == nil {
		err = errEmptyReply
	}
	if err != nil {
		return a.explain(err)
	}
	place := core.Place{Conversation: Platform.Conversation(dm.ID)}
	if place.Conversation == r.place.Conversation {
		return a.upload(ctx, chat.Post{Place: r.place, Message: message})
	}
	if err := a.upload(ctx, chat.Post{Place: place, Message: message}); err != nil {
		return err
	}
	err = r.Whisper(ctx, chat.Message{Summary: "I sent you a file.", Blocks: []chat.Block{chat.Paragraph{Text: chat.Text{
		{Text: "I sent you "}, {Text: message.File.Name, Style: chat.Mono}, {Text: " in a "},
		{Text: "direct message", Thread: &place}, {Text: "."},
	}}}})
	if err != nil {
		a.log.Warn("could not point to a file sent by direct message", "error", err)
	}
	return nil
}

func (r responder) Finish(ctx context.Context, accepted bool) {
	if !accepted || r.said == "" {
		return
	}
	item := slack.NewRefToMessage(r.place.Conversation.Channel(), string(r.said))
	if err := r.adapter.api.AddReactionContext(ctx, acceptedMark, item); err != nil {
		r.adapter.log.Debug("could not react to a message", "error", r.adapter.explain(err))
	}
}
