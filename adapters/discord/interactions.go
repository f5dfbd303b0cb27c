package discord

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	// answerWithin is how long Discord waits for the first response to an interaction.
	answerWithin = 3 * time.Second
	maxFormTitle = 45
	maxFormText  = 4000
)

var backLink = regexp.MustCompile(`^` + site + `/channels/\d+/(\d+)`)

// form is a command that waits for its text to be typed into a modal.
type form struct {
	invocation
	option string
}

// response is the first answer to an interaction.
type response struct {
	Type discordgo.InteractionResponseType `json:"type"`
	Data any                               `json:"data,omitempty"`
}

func (l *listener) interaction(ctx context.Context, i interaction) {
	if l.seen.has(i.ID) || i.author().Bot {
		return
	}
	l.seen.put(i.ID, true)
	if i.Channel.ID != "" && (i.Channel.Parent != "" || !i.Channel.isThread()) {
		i.Channel.Server = i.Server
		l.channels.put(i.Channel.ID, i.Channel)
	}
	i.ChannelID = cmp.Or(i.ChannelID, i.Channel.ID)
	switch i.Type {
	case discordgo.InteractionApplicationCommandAutocomplete:
		l.answer(ctx, i, func(ctx context.Context) response { return l.suggestions(ctx, i) })
	case discordgo.InteractionMessageComponent:
		value, question, asks := strings.Cut(i.Data.CustomID, askMark)
		if !asks {
			l.handOver(ctx, i, chat.Click{Value: value}, nil)
			return
		}
		l.answer(ctx, i, func(context.Context) response {
			return modal(value+askMark, "omp", discordgo.TextInput{CustomID: "answer", Label: cmp.Or(question, "Your answer"), Style: discordgo.TextInputShort})
		})
	case discordgo.InteractionModalSubmit:
		l.submitted(ctx, i)
	case discordgo.InteractionApplicationCommand:
		call := l.invocationOf(i)
		missing, ok := findOption(l.commands, call.Command, func(o chat.Option) bool {
			return o.Kind == chat.Prose && o.Required && strings.TrimSpace(call.Options[o.Name]) == ""
		})
		if !ok {
			l.handOver(ctx, i, call.Filled, call.files)
			return
		}
		l.forms.put(i.ID, form{call, missing.Name})
		l.answer(ctx, i, func(context.Context) response {
			return modal(i.ID, "/omp "+call.Command, discordgo.TextInput{
				CustomID: missing.Name, Label: strings.ToUpper(missing.Name[:1]) + missing.Name[1:], Placeholder: clip(missing.Help, maxHelp),
				Style: discordgo.TextInputParagraph, Required: true,
			})
		})
	default:
	}
}

// answer sends the first response in the background, and closes the channel when that is over.
func (l *listener) answer(ctx context.Context, i interaction, respond func(context.Context) response) <-chan struct{} {
	done := make(chan struct{})
	l.answering.Go(func() error {
		defer close(done)
		// It outlives a shutdown, so that the refusal can still be whispered.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*answerWithin)
		defer cancel()
		body := respond(ctx)
		err := persist(ctx, answerWithin, func() error {
			return l.rest.call(ctx, http.MethodPost, "/interactions/"+i.ID+"/"+i.Token+"/callback", body, nil)
		})
		if err != nil && !refusedWith(err, codeAcknowledged) {
			l.log.Warn("could not acknowledge a Discord interaction", "channel", i.ChannelID, "error", err)
		}
		return nil
	})
	return done
}

// acknowledge answers a click silently, and a command with a loading state that only its author sees.
// The request, if there is one, is on disk first.
func (l *listener) acknowledge(ctx context.Context, i interaction, request *chat.Request) *followUp {
	ack := response{Type: discordgo.InteractionResponseDeferredMessageUpdate}
	loading := i.Message.ID == ""
	if loading {
		ack = response{discordgo.InteractionResponseDeferredChannelMessageWithSource, map[string]discordgo.MessageFlags{"flags": discordgo.MessageFlagsEphemeral}}
	}
	return &followUp{
		aside:   aside{Client: l.Client, person: i.author().ID},
		webhook: "/webhooks/" + i.Application + "/" + i.Token, loading: loading,
		acknowledged: l.answer(ctx, i, func(ctx context.Context) response {
			if request != nil {
				l.inbox.Expect(ctx, *request)
			}
			return ack
		}),
	}
}

func (l *listener) handOver(ctx context.Context, i interaction, input chat.Input, files []attachment) {
	origin := originOf(i)
	known, _ := l.channels.get(origin)
	known.ID = origin
	expected := chat.Request{Key: i.ID, From: core.Person{ID: core.UserID(i.author().ID)}, Place: placeOfInteraction(known, i), Input: input}
	responder := l.acknowledge(ctx, i, &expected)
	l.lanes.do(origin, l.channels.has(origin) && i.Member != nil, func() {
		request := expected
		request.Responder = responder
		in, ok := l.find(ctx, origin)
		if !ok {
			l.inbox.Refuse(request, core.Errorf(core.Unavailable,
				"I cannot see the channel that this belongs to, so nothing was done. Check that it still exists and is open to me."))
			return
		}
		responder.in, responder.place = in, placeOfInteraction(in, i)
		request.From, request.Place, request.Direct, request.Files = l.identify(ctx, in, i.author(), i.Member), responder.place, in.isDirect(), l.files(files)
		l.inbox.Receive(request)
	})
}

func placeOfInteraction(in channel, i interaction) core.Place {
	place := placeOf(in)
	switch {
	case in.isThread() && i.Message.ID == in.ID:
		place.Thread = "" // the first message of a forum post
	case !in.isThread():
		place.Thread = core.MessageID(i.Message.repliesTo())
	}
	return place
}

// originOf is the channel that an interaction is about. A whisper that went by DM links
// back to its place, and its buttons act there. Only the bot can put a link button on it.
func originOf(i interaction) string {
	for _, button := range inRows(i.Message.Components) {
		if match := backLink.FindStringSubmatch(button.URL); match != nil && i.Server == "" {
			return match[1]
		}
	}
	return i.ChannelID
}

func modal(id, title string, field discordgo.TextInput) response {
	field.Label, field.MaxLength = clip(field.Label, maxFormTitle), maxFormText
	return response{discordgo.InteractionResponseModal, map[string]any{
		"custom_id": id, "title": clip(title, maxFormTitle),
		"components": []discordgo.ActionsRow{{Components: []discordgo.MessageComponent{field}}},
	}}
}

func (l *listener) submitted(ctx context.Context, i interaction) {
	var text string
	for _, field := range inRows(i.Data.Components) {
		text += field.Value
	}
	if value, asked := strings.CutSuffix(i.Data.CustomID, askMark); asked {
		l.handOver(ctx, i, chat.Click{Value: value, Text: text}, nil)
		return
	}
	if pending, ok := l.forms.get(i.Data.CustomID); ok {
		l.forms.remove(i.Data.CustomID)
		pending.Options[pending.option] = text
		l.handOver(ctx, i, pending.Filled, pending.files)
		return
	}
	responder := l.acknowledge(ctx, i, nil)
	responder.in = channel{ID: i.ChannelID, Server: i.Server}
	l.lanes.do(i.ID, false, func() {
		responder.say(ctx, chat.Message{
			Summary: "That form has expired, so nothing was done. Run the command again. Here is what you typed.",
			File:    &core.File{Name: "text.txt", MediaType: "text/plain", Data: []byte(text)},
		})
	})
}

func (l *listener) suggestions(ctx context.Context, i interaction) response {
	ctx, cancel := context.WithTimeout(ctx, answerWithin-500*time.Millisecond)
	defer cancel()
	call := l.invocationOf(i)
	typed := call.Options[call.focus]
	var all []chat.Suggestion
	if fixed, ok := findOption(l.commands, call.Command, func(o chat.Option) bool { return o.Name == call.focus && len(o.Choices) > 0 }); ok {
		for _, choice := range fixed.Choices {
			if strings.Contains(choice, strings.ToLower(typed)) {
				all = append(all, chat.Suggestion{Value: choice})
			}
		}
	} else if in, ok := l.find(ctx, i.ChannelID); ok {
		all = l.inbox.Suggest(ctx, l.identify(ctx, in, i.author(), i.Member), placeOf(in).Conversation, call.Command, call.focus, typed)
	}
	choices := []discordgo.ApplicationCommandOptionChoice{}
	for _, s := range all {
		// A value that is cut short would name something else.
		if len(choices) < maxChoices && s.Value != "" && units(s.Value) <= maxChoice {
			choices = append(choices, discordgo.ApplicationCommandOptionChoice{Name: cmp.Or(clip(s.Label, maxChoice), s.Value), Value: s.Value})
		}
	}
	return response{discordgo.InteractionApplicationCommandAutocompleteResult, map[string]any{"choices": choices}}
}
