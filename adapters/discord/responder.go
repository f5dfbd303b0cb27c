package discord

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

const acceptedMark = "👀"

// aside answers an ordinary message. Discord has no private reply to one, so it whispers by DM.
type aside struct {
	*Client
	person string
	in     channel
	place  core.Place
	// message is what they said, if it was a message.
	message string
}

func (a *aside) Whisper(ctx context.Context, message chat.Message) error {
	body, err := a.compose(ctx, "", message)
	if err != nil {
		return err
	}
	to := a.in.ID
	if a.in.isDirect() {
		body = body.replyingTo(string(a.place.Thread))
	} else {
		if to, err = a.direct(ctx, a.person); err != nil {
			return err
		}
		if a.in.ID != "" {
			body = body.withButtons(discordgo.Button{Style: discordgo.LinkButton, Label: "Go to the conversation", URL: linkTo(a.in, a.message)})
		}
	}
	id, err := a.send(ctx, to, body, time.Time{})
	if err == nil {
		a.posted.put(id, "")
	}
	return err
}

func (a *aside) Finish(ctx context.Context, accepted bool) {
	if !accepted {
		return
	}
	path := "/channels/" + a.in.ID + "/messages/" + a.message + "/reactions/" + url.PathEscape(acceptedMark) + "/@me"
	if err := a.rest.call(ctx, http.MethodPut, path, nil, nil); err != nil {
		a.log.Debug("could not react to a Discord message", "channel", a.in.ID, "error", err)
	}
}

// followUp answers an interaction, and falls back on a DM once its token has died.
type followUp struct {
	aside
	webhook      string
	acknowledged <-chan struct{}
	// loading is set while the first response still shows that the bot is thinking.
	loading bool
	expired bool
}

func (f *followUp) Whisper(ctx context.Context, message chat.Message) error {
	body, err := f.compose(ctx, f.in.Server, message)
	if err != nil {
		return err
	}
	if f.loading {
		if err = f.callWebhook(ctx, http.MethodPatch, "/messages/@original", body); err == nil {
			f.loading = false
		}
	} else {
		body.Flags |= discordgo.MessageFlagsEphemeral
		err = f.callWebhook(ctx, http.MethodPost, "", body)
	}
	if f.expired {
		return f.aside.Whisper(ctx, message)
	}
	return err
}

// Finish takes away a loading state that no whisper has replaced.
func (f *followUp) Finish(ctx context.Context, _ bool) {
	if !f.loading {
		return
	}
	if err := f.callWebhook(ctx, http.MethodDelete, "/messages/@original", nil); err != nil {
		f.log.Debug("could not clear a loading state on Discord", "channel", f.in.ID, "error", err)
	}
}

// say is the adapter's own last word on an interaction that the bot never gets.
func (f *followUp) say(ctx context.Context, message chat.Message) {
	if err := f.Whisper(ctx, message); err != nil {
		f.log.Warn("could not answer a Discord interaction", "channel", f.in.ID, "error", err)
	}
}

func (f *followUp) callWebhook(ctx context.Context, method, path string, body any) error {
	select {
	case <-f.acknowledged:
	case <-ctx.Done():
		return classify(ctx.Err())
	}
	if f.expired {
		return nil
	}
	err := f.rest.call(ctx, method, f.webhook+path, body, nil)
	f.expired = refusedWith(err, codeNoWebhook, codeTokenExpired, codeNoMessage)
	return err
}
