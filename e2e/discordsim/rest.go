package discordsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"ompbot/e2e/room"
)

// Call names a route of the REST API.
type Call string

// The calls.
const (
	CreateMessage    Call = "create_message"
	EditMessage      Call = "edit_message"
	DeleteMessage    Call = "delete_message"
	ListMessages     Call = "list_messages"
	GetMessage       Call = "get_message"
	React            Call = "react"
	StartThread      Call = "start_thread"
	StartForumPost   Call = "start_forum_post"
	GetChannel       Call = "get_channel"
	EditChannel      Call = "edit_channel"
	OpenDM           Call = "open_dm"
	GetUser          Call = "get_user"
	GetMember        Call = "get_member"
	ListRoles        Call = "list_roles"
	ListThreads      Call = "list_threads"
	ListServers      Call = "list_servers"
	GetApplication   Call = "get_application"
	GetGateway       Call = "get_gateway"
	RegisterCommands Call = "register_commands"
	Callback         Call = "callback"
	FollowUp         Call = "follow_up"
	EditOriginal     Call = "edit_original"
	DeleteOriginal   Call = "delete_original"
)

const maxFileBytes = 10 << 20

// A handler runs under the lock. Its nil reply is HTTP 204.
type handler func(r *request) (reply any, refused *refusal)

func (s *Sim) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(call Call, method, path string, handle handler) {
		mux.HandleFunc(method+" /api/v10"+path, func(w http.ResponseWriter, r *http.Request) { s.serve(call, handle, w, r) })
	}
	route(CreateMessage, "POST", "/channels/{channel}/messages", s.createMessage)
	route(EditMessage, "PATCH", "/channels/{channel}/messages/{message}", s.editMessage)
	route(DeleteMessage, "DELETE", "/channels/{channel}/messages/{message}", s.deleteMessage)
	route(ListMessages, "GET", "/channels/{channel}/messages", s.listMessages)
	route(GetMessage, "GET", "/channels/{channel}/messages/{message}", s.getMessage)
	route(React, "PUT", "/channels/{channel}/messages/{message}/reactions/{emoji}/@me", s.react)
	route(StartThread, "POST", "/channels/{channel}/messages/{message}/threads", s.startThread)
	route(StartForumPost, "POST", "/channels/{channel}/threads", s.startForumPost)
	route(GetChannel, "GET", "/channels/{channel}", func(r *request) (any, *refusal) { return r.channel.wire(), nil })
	route(EditChannel, "PATCH", "/channels/{channel}", s.editChannel)
	route(OpenDM, "POST", "/users/@me/channels", s.openDM)
	route(GetUser, "GET", "/users/{user}", getUser)
	route(GetMember, "GET", "/guilds/{server}/members/{user}", s.getMember)
	route(ListRoles, "GET", "/guilds/{server}/roles", func(*request) (any, *refusal) { return s.wireRoles(), nil })
	route(ListThreads, "GET", "/guilds/{server}/threads/active", func(*request) (any, *refusal) { return object{"threads": s.wireChannels(true)}, nil })
	route(ListServers, "GET", "/users/@me/guilds", func(*request) (any, *refusal) { return s.wireServers(), nil })
	route(GetApplication, "GET", "/applications/@me", s.getApplication)
	route(GetGateway, "GET", "/gateway/bot", s.getGateway)
	route(RegisterCommands, "PUT", "/applications/"+Application+"/commands", s.registerCommands)
	route(Callback, "POST", "/interactions/{id}/{token}/callback", s.callback)
	route(FollowUp, "POST", "/webhooks/"+Application+"/{token}", s.followUp)
	route(EditOriginal, "PATCH", "/webhooks/"+Application+"/{token}/messages/@original", s.editOriginal)
	route(DeleteOriginal, "DELETE", "/webhooks/"+Application+"/{token}/messages/@original", s.deleteOriginal)
	mux.HandleFunc("GET /gateway/", s.serveGateway)
	mux.HandleFunc("GET /resume/", s.serveGateway)
	mux.HandleFunc("GET /attachments/{id}", s.serveAttachment)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.t.Errorf("Discord has no route %s %s", r.Method, r.URL.Path)
		refuse(http.StatusNotFound, 0, "404: Not Found").write(w)
	})
	return mux
}

// request is a call with its body read and its path looked up.
type request struct {
	*http.Request
	body    []byte
	file    *room.File
	channel *channel
	message *message
}

func (s *Sim) serve(call Call, handle handler, w http.ResponseWriter, raw *http.Request) {
	r := &request{Request: raw}
	malformed := r.read()
	if errors.Is(malformed, io.ErrUnexpectedEOF) || raw.Context().Err() != nil {
		return // the bot has gone
	}
	fault := s.admit(call, r)
	if fault.Kind == held {
		select {
		case <-fault.released:
		case <-s.closed:
		case <-raw.Context().Done():
			return
		}
	}
	var reply any
	refused := fault.refusal()
	if malformed != nil {
		refused = badBody(malformed)
	}
	if refused == nil {
		unlock := s.lock()
		if refused = s.check(call, r, w.Header()); refused == nil {
			reply, refused = handle(r)
		}
		unlock()
	}
	if refused != nil && refused.violation {
		s.t.Errorf("Discord refused %s: %s\n%.2000s", call, refused.message, r.body)
	}
	switch {
	case fault.Kind == LostReply:
		panic(http.ErrAbortHandler)
	case refused != nil:
		refused.write(w)
	case reply == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(encode(reply))
	}
}

func (r *request) read() (err error) {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "multipart/form-data" {
		if r.body, err = io.ReadAll(r.Body); err == nil && (len(r.body) > 0) != (kind == "application/json") {
			return fmt.Errorf("a body of %d bytes has the content type %q", len(r.body), kind)
		}
		return err
	}
	if err := r.ParseMultipartForm(4 * maxFileBytes); err != nil {
		return err
	}
	r.body = []byte(r.FormValue("payload_json"))
	file, header, err := r.FormFile("files[0]")
	if err != nil {
		return err
	}
	defer file.Close()
	r.file = &room.File{Name: header.Filename, MediaType: header.Header.Get("Content-Type")}
	r.file.Data, err = io.ReadAll(file)
	return err
}

func (r *request) shownText() string {
	var d draft
	_ = json.Unmarshal(r.body, &d) // other bodies show nothing
	return d.text()
}

// check applies what all routes share: the token, the rate limits and the ids in the path.
func (s *Sim) check(call Call, r *request, header http.Header) *refusal {
	token, id := r.PathValue("token"), r.PathValue("channel")
	switch {
	case s.outage:
		return refuse(http.StatusServiceUnavailable, 0, "")
	case !strings.HasPrefix(r.UserAgent(), "DiscordBot ("):
		return violation(http.StatusForbidden, 40333, "the User-Agent is not a bot's")
	case token == "" && (s.revoked || r.Header.Get("Authorization") != "Bot "+Token):
		return refuse(http.StatusUnauthorized, 0, "401: Unauthorized")
	case r.file != nil && len(r.file.Data) > maxFileBytes:
		return violation(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
	}
	if token == "" {
		if refused := s.spend("global", 50, time.Second, nil); refused != nil {
			return refused
		}
	}
	per := time.Second
	if call == CreateMessage || call == EditMessage {
		per = 5 * time.Second
	}
	if refused := s.spend(string(call)+" "+id+token, 5, per, header); refused != nil {
		return refused
	}
	if server := r.PathValue("server"); server != "" && (server != Server || s.options.NotInvited) {
		return refuse(http.StatusNotFound, 10004, "Unknown Guild")
	}
	if id == "" {
		return nil
	}
	if r.channel = s.channel(id); r.channel == nil {
		return refuse(http.StatusNotFound, 10003, "Unknown Channel")
	}
	if !s.may(r.channel, ViewChannel) {
		return refuse(http.StatusForbidden, 50001, "Missing Access")
	}
	if id := r.PathValue("message"); id != "" {
		if r.message = s.messages[id]; r.message == nil || r.message.channel != r.channel || r.message.deleted || r.message.onlyFor != "" {
			return refuse(http.StatusNotFound, 10008, "Unknown Message")
		}
	}
	return nil
}

// refusal is an error answer. With no message, it comes from a proxy and is not JSON.
type refusal struct {
	status, code int
	message      string
	wait         time.Duration
	global       bool
	// violation is set when no correct bot could have caused it.
	violation bool
}

func refuse(status, code int, message string) *refusal {
	return &refusal{status: status, code: code, message: message}
}

func violation(status, code int, message string) *refusal {
	return &refusal{status: status, code: code, message: message, violation: true}
}

// badBody is nil for a nil error.
func badBody(err error) *refusal {
	if err == nil {
		return nil
	}
	return violation(http.StatusBadRequest, 50035, "Invalid Form Body: "+err.Error())
}

func noPermission() *refusal { return refuse(http.StatusForbidden, 50013, "Missing Permissions") }

func (r *refusal) write(w http.ResponseWriter) {
	body := object{"code": r.code, "message": r.message}
	if r.status == http.StatusTooManyRequests {
		body["retry_after"], body["global"] = r.wait.Seconds(), r.global
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(r.wait.Seconds()))))
	}
	if r.message == "" {
		w.WriteHeader(r.status)
		_, _ = io.WriteString(w, "<html>"+http.StatusText(r.status)+"</html>")
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(encode(body))
}

func (s *Sim) serveAttachment(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		s.t.Errorf("the bot sent its token to Discord's file host")
	}
	unlock := s.lock()
	data, ok := s.files[r.PathValue("id")]
	unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(data)
}

func (s *Sim) openDM(r *request) (any, *refusal) {
	var body struct {
		Recipient string `json:"recipient_id"`
	}
	if err := json.Unmarshal(r.body, &body); err != nil || number(body.Recipient) == 0 {
		return nil, badBody(cmp.Or(err, errors.New("recipient_id is not an id")))
	}
	return s.directWith(body.Recipient).wire(), nil
}

func getUser(r *request) (any, *refusal) {
	return wireUser(strings.Replace(r.PathValue("user"), "@me", BotUser, 1)), nil
}

func (s *Sim) getMember(r *request) (any, *refusal) {
	user := r.PathValue("user")
	if s.outsiders[user] {
		return nil, refuse(http.StatusNotFound, 10007, "Unknown Member")
	}
	member := s.wireMember(user)
	member["user"] = wireUser(user)
	return member, nil
}

func (s *Sim) wireServers() []object {
	if s.options.NotInvited {
		return []object{}
	}
	return []object{{"id": Server, "name": "Team", "permissions": (granted &^ s.options.Deny).wire()}}
}

func (s *Sim) getApplication(*request) (any, *refusal) {
	flags := 1 << 19
	if s.options.NoMessageContent && !s.options.StaleFlags {
		flags = 0
	}
	return object{"id": Application, "name": "omp", "flags": flags, "interactions_endpoint_url": s.options.InteractionsEndpoint}, nil
}

func (s *Sim) getGateway(*request) (any, *refusal) {
	return object{"url": s.socketURL("gateway"), "shards": 1, "session_start_limit": object{
		"total": maxIdentifies, "remaining": maxIdentifies - s.identifies, "reset_after": 24 * 3600 * 1000, "max_concurrency": 1,
	}}, nil
}
