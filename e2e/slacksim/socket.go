package slacksim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

const (
	ackWithin = 3 * time.Second
	retries   = 3
	// tick is the time between pings, and the precision of the deadline for an ack.
	tick = 200 * time.Millisecond
)

// Envelope is something that Slack sent, or tried to send, over the socket.
type Envelope struct {
	// Type is "events_api", "slash_commands" or "interactive".
	Type    string
	Payload json.RawMessage
}

// delivery is an envelope that awaits its ack. Without a socket it awaits one of those.
type delivery struct {
	Envelope
	id      string
	attempt int
	socket  *socket
	due     time.Time
	// repeat is set on a redelivery, which nobody waits for.
	repeat bool
}

type socket struct {
	conn *websocket.Conn
	// out holds frames for the writer. Nil is a ping.
	out    chan []byte
	silent bool
}

// write drops the frame if the bot has long stopped reading.
func (k *socket) write(frame []byte) {
	if k.silent {
		return
	}
	select {
	case k.out <- frame:
	default:
	}
}

func (s *Sim) openSocket(url.Values) object {
	ticket := s.newID("ticket")
	s.tickets[ticket] = true
	return object{"url": "ws" + strings.TrimPrefix(s.server.URL, "http") + "/socket/" + ticket}
}

func (s *Sim) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.running.Add(1)
	defer s.running.Done()
	k := s.accept(w, r)
	if k == nil {
		return
	}
	s.running.Go(func() {
		for frame := range k.out {
			kind := websocket.TextMessage
			if frame == nil {
				kind = websocket.PingMessage
			}
			_ = k.conn.WriteMessage(kind, frame) // The reader sees a broken socket too.
		}
	})
	for {
		_, frame, err := k.conn.ReadMessage()
		if err != nil {
			break
		}
		s.acknowledge(k, frame)
	}
	defer s.lock()()
	s.dropLocked(k)
	close(k.out)
}

func (s *Sim) accept(w http.ResponseWriter, r *http.Request) *socket {
	defer s.lock()()
	ticket := r.PathValue("ticket")
	if s.outage || !s.tickets[ticket] {
		http.Error(w, "no such socket", http.StatusServiceUnavailable)
		return nil
	}
	delete(s.tickets, ticket)
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	k := &socket{conn: conn, out: make(chan []byte, 1<<14)}
	s.sockets = append(s.sockets, k)
	s.opened++
	k.write(encode(object{"type": "hello", "num_connections": len(s.sockets) + s.options.OtherSockets}))
	k.write(nil)
	s.flush()
	return k
}

func (s *Sim) acknowledge(k *socket, frame []byte) {
	defer s.lock()()
	id := as[struct {
		ID string `json:"envelope_id"`
	}](frame).ID
	if id == "" || len(frame) >= 20480 {
		s.violation("bad_ack", "%s", frame)
	} else if !k.silent {
		s.unacked = slices.DeleteFunc(s.unacked, func(d *delivery) bool { return d.id == id })
	}
}

// live is the socket that gets the next envelope, or nil.
func (s *Sim) live() *socket {
	if len(s.sockets) == 0 {
		return nil
	}
	return s.sockets[len(s.sockets)-1]
}

func (s *Sim) send(envelope Envelope) {
	if s.delayed != nil {
		s.delayed = append(s.delayed, envelope)
		return
	}
	s.envelopes = append(s.envelopes, envelope)
	s.unacked = append(s.unacked, &delivery{Envelope: envelope})
	s.flush()
}

// flush sends all that awaits a socket. Each attempt has a new envelope id.
func (s *Sim) flush() {
	k := s.live()
	for _, d := range s.unacked {
		switch {
		case d.socket != nil:
		case k == nil:
			d.attempt = max(d.attempt, 1)
		default:
			d.id, d.socket, d.due = s.newID("envelope"), k, time.Now().Add(ackWithin)
			k.write(encode(object{"type": d.Type, "envelope_id": d.id, "payload": d.Payload, "retry_attempt": d.attempt}))
		}
	}
}

// expire gives up on the acks that match. Events are tried again; commands and clicks are not.
func (s *Sim) expire(overdue func(*delivery) bool) {
	s.unacked = slices.DeleteFunc(s.unacked, func(d *delivery) bool {
		if d.socket == nil || !overdue(d) {
			return false
		}
		s.missedAcks++
		d.socket = nil
		d.attempt++
		if d.Type != "events_api" && !d.repeat {
			s.failed = append(s.failed, d.Envelope)
		}
		return d.Type != "events_api" || d.attempt > retries
	})
	s.flush()
}

func (s *Sim) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.closed:
			return
		case now := <-ticker.C:
			unlock := s.lock()
			for _, k := range s.sockets {
				k.write(nil)
			}
			// Slack's later retries are minutes apart, so they outlast a silent socket.
			s.expire(func(d *delivery) bool { return !d.socket.silent && now.After(d.due) })
			unlock()
		}
	}
}

func (s *Sim) dropLocked(k *socket) {
	_ = k.conn.Close()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == k })
	s.expire(func(d *delivery) bool { return d.socket == k })
}

func (s *Sim) dropSocketsLocked() {
	for len(s.sockets) > 0 {
		s.dropLocked(s.sockets[0])
	}
}

// DropSocket cuts the bot's sockets without a word.
func (s *Sim) DropSocket() {
	defer s.lock()()
	s.dropSocketsLocked()
}

// RefreshSocket asks the bot to reconnect, as Slack does every few hours.
func (s *Sim) RefreshSocket() {
	defer s.lock()()
	for _, k := range s.sockets {
		k.write(encode(object{"type": "disconnect", "reason": "refresh_requested"}))
	}
}

// SilenceSocket leaves the bot's sockets open, but nothing passes, not even pings.
// A new socket works.
func (s *Sim) SilenceSocket() {
	defer s.lock()()
	for _, k := range s.sockets {
		k.silent = true
	}
}

// LoseEvents keeps messages from the socket, so that they are in history alone, as after a
// long outage. Otherwise what is said while the bot is away arrives when it connects.
func (s *Sim) LoseEvents(lose bool) {
	defer s.lock()()
	s.losing = lose
}

// Connections counts the sockets that were ever opened.
func (s *Sim) Connections() int {
	defer s.lock()()
	return s.opened
}

// AwaitConnection waits until the nth socket, or a later one, is live.
func (s *Sim) AwaitConnection(t testing.TB, n int) {
	t.Helper()
	s.await(t, fmt.Sprint("socket number ", n), func() bool { return s.opened >= n && s.live() != nil && !s.live().silent })
}

// AwaitDisconnection waits until the bot has no socket, as after it was killed.
func (s *Sim) AwaitDisconnection(t testing.TB) {
	t.Helper()
	s.await(t, "the socket close", func() bool { return s.live() == nil })
}

// AwaitAcks waits until no envelope awaits an ack. MissedAcks tells whether any was given up.
func (s *Sim) AwaitAcks(t testing.TB) {
	t.Helper()
	s.await(t, "every ack", func() bool { return len(s.unacked) == 0 })
}

// MissedAcks counts the deliveries that got no ack within three seconds, or lost their socket first.
func (s *Sim) MissedAcks() int {
	defer s.lock()()
	return s.missedAcks
}

// Envelopes returns those so far whose JSON holds the text, oldest first. A message's id
// finds its events, and "block_actions" finds the clicks.
func (s *Sim) Envelopes(containing string) []Envelope {
	defer s.lock()()
	return slices.DeleteFunc(slices.Clone(s.envelopes), func(e Envelope) bool { return !strings.Contains(string(e.Payload), containing) })
}

// Redeliver sends envelopes as retries, now or when the bot next connects.
func (s *Sim) Redeliver(t testing.TB, envelopes ...Envelope) {
	t.Helper()
	if len(envelopes) == 0 {
		t.Fatal("there is nothing to redeliver")
	}
	defer s.lock()()
	for _, envelope := range envelopes {
		s.unacked = append(s.unacked, &delivery{Envelope: envelope, attempt: 1, repeat: true})
	}
	s.flush()
}

// Reorder holds back all that people do. Release sends it, newest first.
func (s *Sim) Reorder() (release func()) {
	defer s.lock()()
	s.delayed = []Envelope{}
	return func() {
		defer s.lock()()
		delayed := s.delayed
		s.delayed = nil
		for _, envelope := range slices.Backward(delayed) {
			s.send(envelope)
		}
	}
}

// Failures counts the commands and clicks in a channel whose authors Slack has told that they failed.
func (s *Sim) Failures(channel string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, envelope := range s.failed {
		if strings.Contains(string(envelope.Payload), `"`+channel+`"`) {
			count++
		}
	}
	return count
}

// HangUp closes the bot's HTTP connections, and leaves its sockets.
func (s *Sim) HangUp() { s.server.CloseClientConnections() }
