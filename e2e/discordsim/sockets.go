package discordsim

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

// DropSocket cuts the connection with no word. The session can be resumed.
func (s *Sim) DropSocket() { s.CloseSocket(0) }

// CloseSocket ends the connection with one of Discord's close codes.
func (s *Sim) CloseSocket(code int) {
	defer s.lock()()
	if s.closeSockets(code); code == 4007 || code == 4009 {
		clear(s.sessions)
	}
}

// SilenceSocket leaves the connection open, but nothing more comes down it.
func (s *Sim) SilenceSocket() {
	defer s.lock()()
	for k := range s.sockets {
		k.retire()
	}
}

// RefreshSocket asks the bot to reconnect and resume (op 7).
func (s *Sim) RefreshSocket() {
	defer s.lock()()
	for k := range s.sockets {
		k.send(frame{Op: 7})
	}
}

// InvalidateSession ends the session with all that it had yet to replay (op 9).
func (s *Sim) InvalidateSession() {
	defer s.lock()()
	clear(s.sessions)
	for k := range s.sockets {
		k.send(frame{Op: 9, Data: encode(false)})
		k.retire()
		k.session, k.mute = nil, false // it may identify again
	}
}

// LoseEvents keeps all events from the bot while it is on. Messages still go into history,
// and people do not wait for the bot to be connected.
func (s *Sim) LoseEvents(lose bool) {
	defer s.lock()()
	s.losing = lose
}

// Redeliver sends again each message and interaction whose JSON holds a string.
func (s *Sim) Redeliver(t testing.TB, containing string) {
	t.Helper()
	s.awaitBot(t)
	defer s.lock()()
	found := false
	for _, e := range s.events {
		if e.intent == intentServers || !bytes.Contains(e.data, []byte(containing)) {
			continue
		}
		if found = true; e.interaction != nil {
			e.interaction.repeated = true
		}
		for _, n := range s.sessions {
			n.deliver(e)
		}
	}
	if !found {
		t.Fatalf("no event holds %q", containing)
	}
}

// Connections counts the sockets that have identified or resumed.
func (s *Sim) Connections() int {
	defer s.lock()()
	return s.connections
}

// Identifies counts the IDENTIFYs, refused ones included.
func (s *Sim) Identifies() int {
	defer s.lock()()
	return s.identifies
}

// AwaitConnection waits until there have been n connections in all, and one is live.
func (s *Sim) AwaitConnection(t testing.TB, n int) {
	t.Helper()
	s.await(t, fmt.Sprintf("connection %d", n), func() bool { return s.connections >= n && s.connected() })
}

// AwaitIdentifies waits until there have been n IDENTIFYs in all.
func (s *Sim) AwaitIdentifies(t testing.TB, n int) {
	t.Helper()
	s.await(t, fmt.Sprintf("IDENTIFY %d", n), func() bool { return s.identifies >= n })
}

// AwaitDisconnection waits until no socket is open.
func (s *Sim) AwaitDisconnection(t testing.TB) {
	t.Helper()
	s.await(t, "the bot disconnect", func() bool { return len(s.sockets) == 0 })
}

// Reorder holds back messages and interactions. Release sends them, newest first.
func (s *Sim) Reorder() (release func()) {
	defer s.lock()()
	s.delayed = []event{}
	return func() {
		defer s.lock()()
		delayed := s.delayed
		s.delayed = nil
		for _, e := range slices.Backward(delayed) {
			s.publish(e)
		}
	}
}

// Failures counts the interactions in a channel and its threads whose authors Discord has told that they failed.
func (s *Sim) Failures(channel string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	late := s.now().Add(-ackWindow)
	for _, i := range s.interactions {
		if i.response == 0 && i.at.Before(late) && i.channel.home().id == channel {
			count++
		}
	}
	return count
}

// HangUp closes the bot's HTTP connections, and leaves its sockets.
func (s *Sim) HangUp() { s.server.CloseClientConnections() }
