package slacksim

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"ompbot/e2e/room"
)

var allScopes = []string{
	"commands", "chat:write", "app_mentions:read", "channels:history", "groups:history", "im:history", "mpim:history",
	"im:write", "files:read", "files:write", "reactions:write", "users:read", "usergroups:read",
}

// method is one call of the Web API. Its function runs under the mutex.
type method struct {
	scope     string
	perMinute int
	run       func(*Sim, url.Values) object
}

var methods = map[string]method{
	"apps.connections.open":        {"", 50, (*Sim).openSocket},
	"auth.test":                    {"", 0, (*Sim).authTest},
	"chat.postMessage":             {"chat:write", 300, (*Sim).postMessage},
	"chat.update":                  {"chat:write", 50, (*Sim).update},
	"chat.postEphemeral":           {"chat:write", 100, (*Sim).postEphemeral},
	"conversations.history":        {"", 50, (*Sim).history},
	"conversations.replies":        {"", 50, (*Sim).history},
	"conversations.open":           {"im:write", 50, (*Sim).openDM},
	"reactions.add":                {"reactions:write", 50, (*Sim).react},
	"views.open":                   {"", 100, (*Sim).openView},
	"users.info":                   {"users:read", 100, (*Sim).userInfo},
	"usergroups.users.list":        {"usergroups:read", 20, (*Sim).groupMembers},
	"files.info":                   {"files:read", 100, (*Sim).fileInfo},
	"files.getUploadURLExternal":   {"files:write", 100, (*Sim).startUpload},
	"files.completeUploadExternal": {"files:write", 100, (*Sim).completeUpload},
}

// jsonBody is where a method finds a body that was not a form.
const jsonBody = "(json)"

func (s *Sim) serveAPI(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return // The caller went away in the middle.
	}
	if body, _ := io.ReadAll(r.Body); len(body) > 0 {
		r.Form.Set(jsonBody, string(body))
	}
	name := r.PathValue("method")
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostForm.Get("token"))
	var payload strings.Builder
	for _, values := range r.Form {
		payload.WriteString(strings.Join(values, "\n") + "\n")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-OAuth-Scopes", strings.Join(s.options.Scopes, ","))
	s.call(w, r, name, payload.String(), func() (int, []byte) {
		reply := s.dispatch(name, token, r.Form)
		if reply["ok"] == nil {
			reply["ok"] = true
		}
		return http.StatusOK, encode(reply)
	})
}

func (s *Sim) dispatch(name, token string, form url.Values) object {
	method, known := methods[name]
	switch {
	case !known:
		return s.violation("unknown_method", "%s", name)
	case token == "":
		return failure("not_authed")
	case token != BotToken && token != AppToken:
		return failure("invalid_auth")
	case (token == AppToken) != (name == "apps.connections.open"):
		return failure("not_allowed_token_type")
	case method.scope != "" && !s.granted(method.scope):
		return missingScope(method.scope)
	}
	for key, values := range form {
		if len(values) > 1 {
			return s.violation("invalid_array_arg", "%s got %s twice", name, key)
		}
	}
	return method.run(s, form)
}

func (s *Sim) granted(scope string) bool { return slices.Contains(s.options.Scopes, scope) }

func missingScope(scope string) object {
	return object{"ok": false, "error": "missing_scope", "needed": scope}
}

func (s *Sim) authTest(url.Values) object {
	return object{"url": Site, "team": "Workspace", "team_id": homeTeam, "user": "omp", "user_id": BotUser, "bot_id": botID}
}

func (s *Sim) userInfo(form url.Values) object {
	id := form.Get("user")
	if !strings.HasPrefix(id, "U") {
		return failure("user_not_found")
	}
	return object{"user": object{
		"id": id, "team_id": s.teamOf(id), "name": strings.ToLower(id), "profile": object{"display_name": Name(id)},
	}}
}

func (s *Sim) groupMembers(form url.Values) object {
	members, exists := s.groups[form.Get("usergroup")]
	if !exists {
		return failure("no_such_subteam")
	}
	return object{"users": members}
}

func (s *Sim) openDM(form url.Values) object {
	if user := form.Get("users"); strings.HasPrefix(user, "U") {
		return object{"channel": object{"id": DM(user)}}
	}
	return failure("user_not_found")
}

// message is a stored message, in the shape that events and history give it.
type message struct {
	Type        string          `json:"type"`
	Subtype     string          `json:"subtype,omitempty"`
	TS          string          `json:"ts"`
	ThreadTS    string          `json:"thread_ts,omitempty"`
	ParentUser  string          `json:"parent_user_id,omitempty"`
	User        string          `json:"user,omitempty"`
	AppName     string          `json:"username,omitempty"`
	Attachments json.RawMessage `json:"attachments,omitempty"`
	Team        string          `json:"team"`
	BotID       string          `json:"bot_id,omitempty"`
	Text        string          `json:"text"`
	Blocks      json.RawMessage `json:"blocks,omitempty"`
	Metadata    *metadata       `json:"metadata,omitempty"`
	Files       []object        `json:"files,omitempty"`
	Edited      object          `json:"edited,omitempty"`

	reactions []string
}

type metadata struct {
	Type    string `json:"event_type"`
	Payload object `json:"event_payload,omitempty"`
}

// thread is "" for a root, although one with replies names itself in ThreadTS.
func (m *message) thread() string {
	if m.ThreadTS == m.TS {
		return ""
	}
	return m.ThreadTS
}

// refuse returns why the bot cannot write in a place, or nil.
func (s *Sim) refuse(id, thread string) object {
	c := s.channel(id)
	switch {
	case c.state == Hidden, id == "", !strings.Contains("CDG", id[:1]):
		return failure("channel_not_found")
	case c.state == NotJoined:
		return failure("not_in_channel")
	case c.state == Archived:
		return failure("is_archived")
	case thread == "":
		return nil
	}
	if root := c.find(thread); root == nil || root.thread() != "" {
		return s.violation("invalid_thread_ts", "%s is not a top-level message in %s", thread, id)
	}
	return nil
}

// store adds a message to a channel, and tells the bot.
func (s *Sim) store(channel string, m *message) {
	c := s.channel(channel)
	m.Type, m.TS, m.Team = "message", s.newTS(), s.teamOf(m.User)
	if m.ThreadTS != "" {
		root := c.find(m.ThreadTS)
		root.ThreadTS, m.ParentUser = root.TS, root.User
	}
	c.messages = append(c.messages, m)
	s.announce(channel, m, "message")
}

func (s *Sim) postMessage(form url.Values) object {
	channel, thread := form.Get("channel"), form.Get("thread_ts")
	if refusal := s.refuse(channel, thread); refusal != nil {
		return refusal
	}
	post := contentOf(form)
	m := &message{ThreadTS: thread, User: BotUser, BotID: botID, Text: post.Text, Blocks: post.Blocks}
	if raw := form.Get("metadata"); raw != "" && (json.Unmarshal([]byte(raw), &m.Metadata) != nil || m.Metadata.Type == "") {
		return s.violation("invalid_metadata_format", "%s", raw)
	}
	shown, refusal := s.view(post)
	if refusal != nil {
		return refusal
	}
	s.store(channel, m)
	s.show(shown, channel, thread, m.TS)
	return object{"channel": channel, "ts": m.TS, "message": m}
}

func (s *Sim) show(m room.Message, channel, thread, id string) {
	m.Channel, m.Thread, m.ID = channel, thread, id
	s.screen.Show(m)
}

func (s *Sim) update(form url.Values) object {
	return s.replace(form.Get("channel"), form.Get("ts"), contentOf(form))
}

func (s *Sim) replace(channel, ts string, edit content) object {
	if refusal := s.refuse(channel, ""); refusal != nil {
		return refusal
	}
	m := s.channel(channel).find(ts)
	if m == nil {
		return failure("message_not_found")
	}
	if m.User != BotUser {
		return failure("cant_update_message")
	}
	// An edit has no arguments for previews, and parses like a person's client by default.
	edit.UnfurlLinks, edit.UnfurlMedia, edit.Parse = nil, nil, cmp.Or(edit.Parse, "full")
	shown, refusal := s.view(edit)
	if refusal != nil {
		return refusal
	}
	m.Text, m.Blocks = edit.Text, edit.Blocks
	s.announceEdit(channel, m)
	s.show(shown, channel, m.thread(), m.TS)
	return object{"channel": channel, "ts": m.TS, "text": m.Text}
}

func (s *Sim) postEphemeral(form url.Values) object {
	if refusal := s.refuse(form.Get("channel"), form.Get("thread_ts")); refusal != nil {
		return refusal
	}
	return s.whisper(contentOf(form), form.Get("user"), form.Get("channel"), form.Get("thread_ts"))
}

func (s *Sim) whisper(private content, user, channel, thread string) object {
	if !strings.HasPrefix(user, "U") {
		return failure("user_not_in_channel")
	}
	if root := s.channel(channel).find(thread); thread != "" && (root == nil || root.ThreadTS == "") {
		return s.violation("never_shown", "a private message went to %s, which has no replies", thread)
	}
	shown, refusal := s.view(private)
	if refusal != nil {
		return refusal
	}
	shown.OnlyFor = user
	ts := s.newTS()
	s.show(shown, channel, thread, ts)
	return object{"message_ts": ts}
}

// replyURL is the response_url of a command or a click.
type replyURL struct {
	user, channel string
	// clicked is the message whose button was pressed.
	clicked string
	uses    int
	expires time.Time
}

func (s *Sim) newReplyURL(user, channel, clicked string) string {
	id := s.newID("secret")
	s.replyURLs[id] = &replyURL{user: user, channel: channel, clicked: clicked, expires: time.Now().Add(30 * time.Minute)}
	return s.server.URL + "/reply/" + id
}

func (s *Sim) serveReply(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.call(w, r, ResponseURL, string(body), func() (int, []byte) {
		if reply := s.reply(s.replyURLs[r.PathValue("id")], body); reply["error"] != nil {
			return http.StatusNotFound, encode(reply)
		}
		return http.StatusOK, []byte("ok")
	})
}

func (s *Sim) reply(to *replyURL, body []byte) object {
	var reply struct {
		content
		Type    string `json:"response_type"`
		Thread  string `json:"thread_ts"`
		Replace *bool  `json:"replace_original"`
	}
	switch err := json.Unmarshal(body, &reply); {
	case err != nil:
		return s.violation("invalid_payload", "%v", err)
	case to == nil || time.Now().After(to.expires):
		return failure("expired_url")
	case to.uses == 5:
		return s.violation("used_url", "a response_url was used a sixth time")
	case to.clicked != "" && (reply.Replace == nil || *reply.Replace && (reply.Type != "" || reply.Thread != "")):
		return s.violation("replaced_original", "a reply to a click overwrote the clicked message")
	case reply.Type == "in_channel":
		return s.violation("in_channel", "a reply to one person was shown to the channel")
	}
	to.uses++
	if reply.raw = string(body); to.clicked != "" && *reply.Replace {
		return s.replace(to.channel, to.clicked, reply.content)
	}
	return s.whisper(reply.content, to.user, to.channel, reply.Thread)
}

func (s *Sim) react(form url.Values) object {
	m := s.channel(form.Get("channel")).find(form.Get("timestamp"))
	switch name := form.Get("name"); {
	case m == nil:
		return failure("message_not_found")
	case slices.Contains(m.reactions, name):
		return failure("already_reacted")
	default:
		m.reactions = append(m.reactions, name)
		return object{}
	}
}

func historyScope(channel string) (scope, kind string) {
	switch {
	case strings.HasPrefix(channel, "D"):
		return "im:history", "im"
	case strings.HasPrefix(channel, "G"):
		return "groups:history", "group"
	}
	return "channels:history", "channel"
}

// pageSize is small because Slack may return fewer messages than were asked for.
const pageSize = 50

// history serves a top level newest first, and a thread oldest first after its root.
func (s *Sim) history(form url.Values) object {
	channel, thread, oldest := form.Get("channel"), form.Get("ts"), form.Get("oldest")
	c := s.channel(channel)
	if scope, _ := historyScope(channel); !s.granted(scope) {
		return missingScope(scope)
	}
	if refusal := s.refuse(channel, ""); refusal != nil && c.state != Archived {
		return refusal
	}
	if thread != "" && c.find(thread) == nil {
		return failure("thread_not_found")
	}
	found := []message{}
	for _, stored := range c.messages {
		m := *stored
		recent := len(m.TS) > len(oldest) || m.TS > oldest || m.TS == oldest && isTrue(form.Get("inclusive"))
		if m.Metadata != nil && !isTrue(form.Get("include_all_metadata")) {
			m.Metadata = &metadata{Type: m.Metadata.Type}
		}
		if m.TS == thread || m.thread() == thread && recent {
			found = append(found, m)
		}
	}
	if thread == "" {
		slices.Reverse(found)
	}
	start, _ := strconv.Atoi(form.Get("cursor"))
	end, next := min(start+pageSize, len(found)), ""
	if end < len(found) {
		next = strconv.Itoa(end)
	}
	return object{"messages": found[min(start, end):end], "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

func isTrue(value string) bool { return value == "true" || value == "1" }
