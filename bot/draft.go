package bot

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/core"
	"ompbot/core/action"
)

// draftPrefix opens the value of a button that runs a draft. No command can begin so.
const draftPrefix = "!"

// Draft is a choice of commands that are too long for a button, kept until their author picks one.
type Draft struct {
	Calls  []action.Call `json:"calls"`
	Author core.UserID   `json:"author"`
	// Place, OwnsThread and Direct are the first request's, because the button may be in a DM.
	Place      core.Place `json:"place"`
	OwnsThread bool       `json:"ownsThread"`
	Direct     bool       `json:"direct"`
	Spoken     Spoken     `json:"spoken,omitzero"`
}

// Drafts keeps drafts until their button is pressed.
type Drafts interface {
	KeepDraft(ctx context.Context, token string, draft Draft) error
	// TakeDraft returns a draft once, and after that NotFound.
	TakeDraft(ctx context.Context, token string) (Draft, error)
}

// offer puts a button for each command under the refusal, and reports whether it could.
// A draft holds neither attachments nor secrets, so a request with either gets none.
func (x *exchange) offer(ctx context.Context, lines map[string]command.Line) bool {
	token := core.NewID[string]("")
	draft := Draft{Author: x.caller.Person.ID, Place: x.caller.Place, OwnsThread: x.caller.OwnsThread, Direct: x.caller.Direct, Spoken: x.spoken}
	var buttons []chat.Button
	for i, label := range slices.Sorted(maps.Keys(lines)) {
		call, err := lines[label].Call()
		if err != nil || len(x.request.Files) > 0 || x.actions.Policy.Redactor.Text(string(call.Args)) != string(call.Args) {
			return false
		}
		draft.Calls = append(draft.Calls, call)
		buttons = append(buttons, chat.Button{Label: core.Head(label, 40), Value: draftPrefix + token + " " + strconv.Itoa(i), Tone: chat.Good})
	}
	if err := x.store.KeepDraft(ctx, token, draft); err != nil {
		x.log.Error("keep a draft", "error", err)
		return false
	}
	x.offers = buttons
	return true
}

var errSpent = core.Errorf(core.NotFound, "That button has been used, or is too old. Send the message again if it is still wanted.")

// redeem runs a draft once. One that is refused is kept, so that its text is not lost.
func (x *exchange) redeem(ctx context.Context, value string) (result action.Result, err error) {
	token, number, _ := strings.Cut(value, " ")
	draft, err := x.store.TakeDraft(ctx, token)
	if err != nil {
		return nil, errSpent
	}
	defer func() {
		if err != nil && core.CodeOf(err) != core.OutcomeUnknown {
			_ = x.store.KeepDraft(ctx, token, draft) // at worst, the message is typed again
		}
	}()
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(draft.Calls) || draft.Author != x.caller.Person.ID {
		return nil, errSpent
	}
	if in := draft.Place.Conversation; in != x.caller.Place.Conversation {
		if x.caller.Person, err = x.courier.Person(ctx, in, draft.Author); err != nil {
			return nil, core.Errorf(core.Unavailable, "Your access could not be checked just now. Press the button again in a moment.")
		}
	}
	x.caller.Place, x.caller.OwnsThread, x.caller.Direct = draft.Place, draft.OwnsThread, draft.Direct
	x.spoken = draft.Spoken
	return x.dispatch(ctx, draft.Calls[i])
}
