package discordsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	intentServers        = 1
	intentServerMessages = 1 << 9
	intentDirectMessages = 1 << 12
	intentContent        = 1 << 15
	// intentsNeverGranted are the other privileged ones: members and presences.
	intentsNeverGranted = 1<<1 | 1<<8

	maxIdentifies = 1000
)

type frame struct {
	Op   int             `json:"op"`
	Data json.RawMessage `json:"d"`
	Seq  int             `json:"s,omitempty"`
	Name string          `json:"t,omitempty"`
	// closeCode ends the socket instead.
	closeCode int
}

type event struct {
	name   string
	intent int
	// blind is the data without Message Content, when that differs.
	data, blind json.RawMessage
	interaction *interaction
}

// session outlives its sockets, and keeps all its events for a resume.
type session struct {
	id      string
	intents int
	log     []frame
	socket  *socket
}

type socket struct {
	conn     *websocket.Conn
	out      chan frame
	session  *session
	resuming bool
	// mute sockets are silent or closing: they send nothing more, and heed nothing.
	mute bool
	// recent are the times of the frames that the bot sent in the last minute.
	recent []time.Time
}

func (k *socket) send(f frame) {
	if k.mute {
		return
	}
	select {
	case k.out <- f:
	default:
		k.conn.Close() // Discord drops a reader that falls far behind
	}
}

// retire parts a socket from its session. It sends nothing after this.
func (k *socket) retire() {
	if k.mute = true; k.session != nil && k.session.socket == k {
		k.session.socket = nil
	}
}

// close with the code 0 cuts the connection with no word.
func (k *socket) close(code int) {
	if code == 0 || k.mute {
		k.conn.Close()
	} else {
		k.send(frame{closeCode: code})
	}
	k.retire()
}

func (s *Sim) socketURL(path string) string {
	return "ws" + strings.TrimPrefix(s.APIURL, "http") + "/" + path
}

func (s *Sim) serveGateway(w http.ResponseWriter, r *http.Request) {
	s.running.Add(1)
	defer s.running.Done()
	if r.FormValue("v") != "10" || r.FormValue("encoding") != "json" {
		s.t.Errorf("the gateway was dialled with %q", r.URL.RawQuery)
	}
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	k := &socket{conn: conn, out: make(chan frame, 1<<13), resuming: strings.HasPrefix(r.URL.Path, "/resume")}
	unlock := s.lock()
	if s.sockets[k] = true; s.outage {
		k.close(0)
	}
	k.send(frame{Op: 10, Data: encode(object{"heartbeat_interval": s.options.Heartbeat.Milliseconds()})})
	unlock()
	s.running.Go(k.write)
	for err == nil {
		var data []byte
		if _, data, err = conn.ReadMessage(); err == nil {
			s.receive(k, data)
		}
	}
	defer s.lock()()
	if k.session != nil && !k.mute && websocket.IsCloseError(err, websocket.CloseNormalClosure, websocket.CloseGoingAway) {
		delete(s.sessions, k.session.id)
	}
	k.close(0)
	close(k.out)
	delete(s.sockets, k)
}

// write leaves a failure for the reader to find.
func (k *socket) write() {
	for f := range k.out {
		if f.closeCode != 0 {
			_ = k.conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(f.closeCode, ""))
		} else {
			_ = k.conn.WriteJSON(f)
		}
	}
}

// greeting is an IDENTIFY or a RESUME.
type greeting struct {
	Token      string
	Intents    int
	Properties map[string]string
	Session    string `json:"session_id"`
	Seq        int
}

func (s *Sim) receive(k *socket, data []byte) {
	defer s.lock()()
	broke := func(code int, rule string) {
		s.t.Errorf("the bot broke a rule of the gateway: %s", rule)
		k.close(code)
	}
	var f frame
	var g greeting
	err := json.Unmarshal(data, &f)
	if err == nil && f.Op != 1 {
		err = json.Unmarshal(f.Data, &g)
	}
	// The window shrinks with a short heartbeat, which would otherwise fill it.
	window := min(time.Minute, 10*s.options.Heartbeat)
	k.recent = append(slices.DeleteFunc(k.recent, func(at time.Time) bool { return time.Since(at) > window }), time.Now())
	switch {
	case k.mute:
	case err != nil || len(data) > 4096:
		broke(4002, "a frame is JSON of at most 4096 bytes")
	case len(k.recent) > 120:
		broke(4008, "at most 120 frames a minute")
	case f.Op == 1:
		k.send(frame{Op: 11})
	case f.Op != 2 && f.Op != 6:
		broke(4001, fmt.Sprintf("op %d is not for this bot", f.Op))
	case k.session != nil:
		broke(4005, "a socket is introduced once")
	case s.revoked || strings.TrimPrefix(g.Token, "Bot ") != Token:
		k.close(4004)
	case f.Op == 6 && !k.resuming:
		broke(4000, "a resume goes to resume_gateway_url")
	case f.Op == 6:
		s.resume(k, g)
	case len(g.Properties) == 0:
		broke(4002, "IDENTIFY has properties")
	case s.identifies >= maxIdentifies:
		s.revoked = true
		broke(4004, "at most 1000 IDENTIFYs a day")
	default:
		s.identify(k, g.Intents)
	}
}

func (s *Sim) identify(k *socket, intents int) {
	s.identifies++
	if intents&intentsNeverGranted != 0 || intents&intentContent != 0 && s.options.NoMessageContent {
		k.close(4014)
		return
	}
	k.session = &session{id: "session-" + s.newID(), intents: intents, socket: k}
	s.sessions[k.session.id] = k.session
	s.connections++
	servers := []object{}
	if !s.options.NotInvited {
		servers = append(servers, object{"id": Server, "unavailable": true})
	}
	k.session.deliver(event{name: "READY", data: encode(object{
		"v": 10, "session_id": k.session.id, "resume_gateway_url": s.socketURL("resume"),
		"user": wireUser(BotUser), "application": object{"id": Application}, "guilds": servers,
	})})
	if len(servers) > 0 {
		channels := s.wireChannels(false)
		for _, c := range channels {
			delete(c, "guild_id")
		}
		k.session.deliver(event{name: "GUILD_CREATE", intent: intentServers, data: encode(object{
			"id": Server, "name": "Team", "roles": s.wireRoles(), "channels": channels, "threads": s.wireChannels(true),
		})})
	}
}

func (s *Sim) resume(k *socket, g greeting) {
	found := s.sessions[g.Session]
	if found == nil {
		k.send(frame{Op: 9, Data: encode(false)})
		return
	}
	if g.Seq < 1 || g.Seq > len(found.log) {
		s.t.Errorf("the bot resumed from event %d of %d", g.Seq, len(found.log))
		k.close(4007)
		return
	}
	if found.socket != nil {
		found.socket.close(0)
	}
	k.session, found.socket = found, k
	s.connections++
	for _, f := range found.log[g.Seq:] {
		k.send(f)
	}
	found.deliver(event{name: "RESUMED", data: encode(object{})})
}

func (n *session) deliver(e event) {
	if n.intents&e.intent != e.intent {
		return
	}
	f := frame{Name: e.name, Data: e.data, Seq: len(n.log) + 1}
	if e.blind != nil && n.intents&intentContent == 0 {
		f.Data = e.blind
	}
	if n.log = append(n.log, f); n.socket != nil {
		n.socket.send(f)
	}
}

func (s *Sim) publish(e event) {
	if s.losing {
		return
	}
	if s.delayed != nil && e.intent != intentServers {
		s.delayed = append(s.delayed, e)
		return
	}
	s.events = append(s.events, e)
	for _, n := range s.sessions {
		n.deliver(e)
	}
}

// announce publishes a change to the server.
func (s *Sim) announce(name string, data object) {
	s.publish(event{name: name, intent: intentServers, data: encode(data)})
}

func (s *Sim) connected() bool {
	for _, n := range s.sessions {
		if n.socket != nil {
			return true
		}
	}
	return false
}

func (s *Sim) closeSockets(code int) {
	for k := range s.sockets {
		k.close(code)
	}
}
