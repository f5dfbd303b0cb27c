package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/slack-go/slack/socketmode"

	"ompbot/bot/chat"
	"ompbot/core"
)

// arrival is a request whose author has yet to be looked up.
type arrival struct {
	request chat.Request
	author  author
	files   []fileRef
	// unaddressed is set on a reply that shows no sign of being meant for the bot.
	unaddressed bool
	// ask is set for a button that asks a question first. It is run in place of the request.
	ask func(context.Context)
}

// read returns the request in an envelope, or nil if it holds nothing for the bot.
func (a *Adapter) read(self *identity, envelope socketmode.Request) (*arrival, error) {
	switch envelope.Type {
	case socketmode.RequestTypeEventsAPI:
		return a.readEvent(self, envelope.Payload)
	case socketmode.RequestTypeSlashCommands:
		return a.readCommand(self, envelope.Payload)
	case socketmode.RequestTypeInteractive:
		return a.readClick(envelope.Payload)
	}
	return nil, nil
}

func (a *Adapter) readEvent(self *identity, payload []byte) (*arrival, error) {
	var outer struct {
		Event message `json:"event"`
	}
	// Other kinds of event have other shapes, and fail to decode for that reason alone.
	err := json.Unmarshal(payload, &outer)
	m := outer.Event
	if m.Type != "message" && m.Type != "app_mention" || m.Edited != nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return a.readMessage(self, m), nil
}

func (a *Adapter) readMessage(self *identity, m message) *arrival {
	human := m.Subtype == "" || m.Subtype == "file_share" || m.Subtype == "thread_broadcast"
	if !human || m.BotID != "" || m.User == "" || m.User == self.user || m.User == "USLACKBOT" {
		return nil
	}
	said := readSaid(m.Text, self)
	said.ID = core.MessageID(m.TS)
	place := placeOf(m.Channel, m.TS, m.ThreadTS)
	direct := isDirect(m.Channel)
	if place.Thread == "" && !direct && !said.Mentioned {
		return nil
	}
	return &arrival{
		// One message can come as two types of event, and again from history.
		request: chat.Request{
			Key: "message:" + m.Channel + ":" + m.TS, Place: place, Direct: direct, Input: said,
			Responder: responder{adapter: a, user: m.User, place: place, said: said.ID},
		},
		author:      author{id: core.UserID(m.User), team: cmp.Or(m.UserTeam, m.Team)},
		files:       m.Files,
		unaddressed: !direct && !said.Mentioned && m.ParentUser != self.user,
	}
}

func (a *Adapter) readCommand(self *identity, payload []byte) (*arrival, error) {
	var command struct {
		Text     string `json:"text"`
		Channel  string `json:"channel_id"`
		User     string `json:"user_id"`
		UserName string `json:"user_name"`
		Trigger  string `json:"trigger_id"`
		ReplyURL string `json:"response_url"`
	}
	if err := json.Unmarshal(payload, &command); err != nil {
		return nil, err
	}
	place := placeOf(command.Channel, "", "")
	return &arrival{
		request: chat.Request{
			Key: "command:" + command.Trigger, Place: place, Direct: isDirect(command.Channel),
			Input:     chat.Typed{Text: asTyped(command.Text)},
			Responder: responder{adapter: a, user: command.User, place: place, replyURL: core.NewSecret(command.ReplyURL)},
		},
		// Slack offers an app's commands to its own organisation only.
		author: author{id: core.UserID(command.User), name: command.UserName, team: self.team},
	}, nil
}

func (a *Adapter) readClick(payload []byte) (*arrival, error) {
	var click struct {
		Type     string `json:"type"`
		Trigger  string `json:"trigger_id"`
		ReplyURL string `json:"response_url"`
		User     struct {
			ID   string `json:"id"`
			Name string `json:"username"`
			Team string `json:"team_id"`
		} `json:"user"`
		Container struct {
			Channel  string `json:"channel_id"`
			TS       string `json:"message_ts"`
			ThreadTS string `json:"thread_ts"`
		} `json:"container"`
		Message struct {
			ThreadTS string `json:"thread_ts"`
		} `json:"message"`
		Actions []struct {
			ID    string `json:"action_id"`
			Value string `json:"value"`
		} `json:"actions"`
		View submission `json:"view"`
	}
	if err := json.Unmarshal(payload, &click); err != nil {
		return nil, err
	}
	by := author{id: core.UserID(click.User.ID), name: click.User.Name, team: click.User.Team}
	if click.Type == "view_submission" {
		return a.readSubmission(click.View, by)
	}
	in := click.Container
	if click.Type != "block_actions" || in.Channel == "" || len(click.Actions) == 0 {
		return nil, nil
	}
	place := placeOf(in.Channel, in.TS, cmp.Or(in.ThreadTS, click.Message.ThreadTS))
	if _, question, asks := strings.Cut(click.Actions[0].ID, askMark); asks {
		return &arrival{ask: func(ctx context.Context) { a.ask(ctx, click.Trigger, question, pressed{click.Actions[0].Value, place}) }}, nil
	}
	a.clicks.put(messageKey{place.Conversation, core.MessageID(in.TS)}, core.NewSecret(click.ReplyURL))
	return &arrival{
		request: chat.Request{
			Key: "click:" + click.Trigger, Place: place, Direct: isDirect(in.Channel),
			Input:     chat.Click{Value: click.Actions[0].Value},
			Responder: responder{adapter: a, user: click.User.ID, place: place, replyURL: core.NewSecret(click.ReplyURL)},
		},
		author: by,
	}, nil
}

// placeOf is where a message was posted. Once it has replies, a root names itself as its thread.
func placeOf(channel, ts, threadTS string) core.Place {
	if threadTS == ts {
		threadTS = ""
	}
	return core.Place{Conversation: Platform.Conversation(channel), Thread: core.MessageID(threadTS)}
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }
