package discordsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

const (
	ackWindow = 3 * time.Second
	tokenLife = 15 * time.Minute
)

// The types of interaction.
const (
	commandRun = 2 + iota
	buttonPress
	completion
	formSubmit
)

// The types of first response.
const (
	replyNow = 4 + iota
	replyLater
	updateLater
	_
	offerChoices
	openForm
)

type interaction struct {
	id, user string
	kind     int
	channel  *channel
	// clicked is the message whose button began it.
	clicked *message
	at      time.Time
	// fill is submitted as soon as a form opens, unless it is nil.
	fill *string
	// repeated is set once it has been delivered twice.
	repeated bool

	response int
	choices  []Choice
	form     form
	original *message
	loading  bool
}

type form struct {
	ID         string `json:"custom_id"`
	Title      string
	Components []component
}

// interact sends an interaction to the bot.
func (s *Sim) interact(i *interaction, data object) *interaction {
	i.id, i.at = s.newID(), s.now()
	if s.late {
		i.at = i.at.Add(-2 * ackWindow)
	}
	token := "interaction-token-" + i.id
	s.interactions[token] = i
	w := object{
		"id": i.id, "application_id": Application, "type": i.kind, "token": token, "version": 1, "data": data,
		"channel_id": i.channel.id, "channel": i.channel.wire(), "app_permissions": s.permissions(i.channel).wire(),
	}
	if i.channel.Kind == direct {
		w["user"] = wireUser(i.user)
	} else {
		member := s.wireMember(i.user)
		member["user"], member["permissions"] = wireUser(i.user), granted.wire()
		w["guild_id"], w["member"] = Server, member
	}
	if i.clicked != nil {
		w["message"] = s.wireMessage(i.clicked, true)
	}
	s.publish(event{name: "INTERACTION_CREATE", data: encode(w), interaction: i})
	return i
}

func (s *Sim) submit(opener *interaction, text string) {
	field := opener.form.Components[0].Children[0]
	var r rules
	if r.length("the text", text, 0, cmp.Or(field.MaxLength, 4000)); r.err() != nil {
		s.t.Errorf("nobody could submit that form: %v", r.err())
		return
	}
	s.interact(&interaction{kind: formSubmit, user: opener.user, channel: opener.channel, clicked: opener.clicked}, object{
		"custom_id":  opener.form.ID,
		"components": []object{{"type": 1, "components": []object{{"type": 4, "custom_id": field.ID, "value": text}}}},
	})
}

func (s *Sim) registerCommands(r *request) (any, *refusal) {
	if err := CheckCommands(r.body); err != nil {
		return nil, badBody(err)
	}
	s.commands = nil
	return json.RawMessage(r.body), badBody(json.Unmarshal(r.body, &s.commands))
}

func (s *Sim) callback(r *request) (any, *refusal) {
	var response struct {
		Type int
		Data json.RawMessage
	}
	i := s.interactions[r.PathValue("token")]
	switch err := json.Unmarshal(r.body, &response); {
	case err != nil:
		return nil, badBody(err)
	case i == nil || i.id != r.PathValue("id"):
		return nil, violation(http.StatusNotFound, 10062, "Unknown interaction")
	case i.response != 0:
		// The same response again is a retry.
		return nil, &refusal{status: http.StatusBadRequest, code: 40060, message: "Interaction has already been acknowledged.", violation: response.Type != i.response && !i.repeated}
	case s.now().Sub(i.at) > ackWindow:
		s.missedAcks++
		return nil, refuse(http.StatusNotFound, 10062, "Unknown interaction")
	}
	allowed := map[int][]int{
		commandRun: {replyNow, replyLater, openForm}, buttonPress: {replyNow, replyLater, updateLater, openForm},
		completion: {offerChoices}, formSubmit: {replyNow, replyLater, updateLater},
	}
	if !slices.Contains(allowed[i.kind], response.Type) || response.Type == updateLater && i.clicked == nil {
		return nil, badBody(fmt.Errorf("an interaction of type %d cannot have a response of type %d", i.kind, response.Type))
	}
	if refused := s.respond(i, response.Type, response.Data, r); refused != nil {
		return nil, refused
	}
	if i.response = response.Type; i.response == openForm && i.fill != nil {
		s.submit(i, *i.fill)
	}
	return nil, nil
}

func (s *Sim) respond(i *interaction, kind int, data json.RawMessage, r *request) (refused *refusal) {
	var check rules
	switch kind {
	case replyNow:
		i.original, refused = s.reply(i, data, r)
		return refused
	case replyLater:
		var d draft
		check.require(data == nil || json.Unmarshal(data, &d) == nil && d.Flags&^ephemeral == 0, "a deferral takes only the ephemeral flag")
		i.loading, i.original = true, &message{draft: draft{Flags: d.Flags}, author: BotUser, fromBot: true, channel: i.channel}
		if d.Flags&ephemeral != 0 {
			i.original.onlyFor = i.user
		}
		s.add(i.original)
	case updateLater:
		i.original = i.clicked
	case offerChoices:
		var offer struct{ Choices []Choice }
		check.require(json.Unmarshal(data, &offer) == nil && offer.Choices != nil, "choices are missing")
		check.choices(offer.Choices)
		i.choices = offer.Choices
	case openForm:
		check.require(json.Unmarshal(data, &i.form) == nil && len(i.form.Components) > 0, "the form has no fields")
		check.length("a form's title", i.form.Title, 1, 45)
		check.length("a form's custom_id", i.form.ID, 1, 100)
		check.rows(i.form.Components, 4, 1)
	}
	return badBody(check.err())
}

func (s *Sim) reply(i *interaction, body []byte, r *request) (*message, *refusal) {
	m, refused := s.compose(i.channel, body, r.file, suppressEmbeds|silent|ephemeral)
	if refused != nil {
		return nil, refused
	}
	if m.Flags&ephemeral != 0 {
		m.onlyFor = i.user
	}
	s.show(s.add(m), body, false)
	return m, nil
}

// webhook finds the interaction of a token that can be used.
func (s *Sim) webhook(r *request) (*interaction, *refusal) {
	i := s.interactions[r.PathValue("token")]
	switch {
	case i == nil || i.original == nil:
		return nil, refuse(http.StatusNotFound, 10015, "Unknown Webhook")
	case s.now().Sub(i.at) > tokenLife:
		return nil, refuse(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
	}
	return i, nil
}

func (s *Sim) followUp(r *request) (any, *refusal) {
	i, refused := s.webhook(r)
	if refused != nil {
		return nil, refused
	}
	if i.loading {
		return s.editOriginal(r)
	}
	m, refused := s.reply(i, r.body, r)
	if refused != nil {
		return nil, refused
	}
	return s.wireMessage(m, true), nil
}

func (s *Sim) editOriginal(r *request) (any, *refusal) {
	i, refused := s.webhook(r)
	if refused != nil {
		return nil, refused
	}
	if i.original.deleted {
		return nil, refuse(http.StatusNotFound, 10008, "Unknown Message")
	}
	i.loading = false
	return s.revise(i.original, r)
}

func (s *Sim) deleteOriginal(r *request) (any, *refusal) {
	i, refused := s.webhook(r)
	switch {
	case refused != nil:
	case i.loading:
		i.loading, i.original.deleted = false, true
	default:
		s.remove(i.original)
	}
	return nil, refused
}

// AwaitSettled waits until every interaction that is still in time has had its first
// response, and none shows that the bot is thinking.
func (s *Sim) AwaitSettled(t testing.TB) {
	t.Helper()
	s.await(t, "every interaction settled", func() bool {
		for _, i := range s.interactions {
			if age := s.now().Sub(i.at); i.loading && age < tokenLife || i.response == 0 && age < ackWindow {
				return false
			}
		}
		return true
	})
}
