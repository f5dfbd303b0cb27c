// Package discordsim is a strict Discord on loopback: one server, one bot, its gateway and
// its REST API. It enforces Discord's limits, takes the harsher reading where they are not
// published, and fails the test when the bot breaks the protocol.
//
// Any numeric id is a member or a text channel until it is marked as something else.
package discordsim

import (
	"cmp"
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"ompbot/e2e/room"
)

// The bot's token and the ids that are taken.
const (
	Token       = "simulated-discord-bot-token"
	BotUser     = "900000000000000001"
	Application = "900000000000000002"
	// Server is also the id of the @everyone role.
	Server = "900000000000000003"
	// BotRole is the role that Discord manages for the bot.
	BotRole = "900000000000000004"
)

// Options set up the server. The zero value is a good set-up with no rate limits.
type Options struct {
	// RateLimits starts with Discord's rate limits on.
	RateLimits bool
	// NoMessageContent has that intent switched off in the portal.
	NoMessageContent bool
	// StaleFlags makes the application claim the intent all the same.
	StaleFlags bool
	// NotInvited leaves the bot in no server.
	NotInvited bool
	// Deny takes permissions from the bot's role, in every channel.
	Deny Permission
	// InteractionsEndpoint is that setting in the portal.
	InteractionsEndpoint string
	// Heartbeat is the gateway's interval. It is 10 s when zero.
	Heartbeat time.Duration
}

type object = map[string]any

// Sim is Discord. It is safe for concurrent use.
type Sim struct {
	// APIURL is the value for discord.api_url.
	APIURL string

	t       testing.TB
	server  *httptest.Server
	screen  room.Screen
	closed  chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{}
	options Options
	// ahead is how far Advance has moved the clock.
	ahead  time.Duration
	lastID int64

	channels     map[string]*channel
	messages     map[string]*message
	roles        map[string][]string
	outsiders    map[string]bool
	noDMs        map[string]bool
	files        map[string][]byte
	interactions map[string]*interaction
	commands     []option
	unfurled     []string

	faults                        []*Fault
	outage, losing, late, revoked bool
	requests                      []Request
	calls                         map[Call]int
	windows                       map[string]*window
	rateLimited, missedAcks       int

	sockets                 map[*socket]bool
	sessions                map[string]*session
	events                  []event
	connections, identifies int
	// delayed is not nil while Reorder holds events back.
	delayed []event
}

var _ room.Room = (*Sim)(nil)

// New starts a simulator that stops with the test.
func New(t testing.TB, options Options) *Sim {
	options.Heartbeat = cmp.Or(options.Heartbeat, 10*time.Second)
	s := &Sim{
		t: t, options: options, closed: make(chan struct{}), changed: make(chan struct{}),
		channels: map[string]*channel{}, messages: map[string]*message{}, roles: map[string][]string{Server: nil, BotRole: nil},
		outsiders: map[string]bool{}, noDMs: map[string]bool{}, files: map[string][]byte{}, interactions: map[string]*interaction{},
		calls: map[Call]int{}, windows: map[string]*window{}, sockets: map[*socket]bool{}, sessions: map[string]*session{},
	}
	s.server = httptest.NewUnstartedServer(s.routes())
	s.APIURL = "http://" + s.server.Listener.Addr().String()
	s.server.Start()
	t.Cleanup(func() {
		close(s.closed)
		s.Outage(true)
		s.server.Close()
		s.running.Wait()
	})
	return s
}

// Screen is all that the bot has shown. A mention reads "@" and the id, a time is in
// RFC 3339, and a list item starts with "• " or its number. A DM is only for its person.
// A message's Pings take in those of its earlier versions.
func (s *Sim) Screen() *room.Screen { return &s.screen }

// lock takes the mutex. What it returns gives it back, and wakes whoever awaits a change.
func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	return func() {
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// await waits until done, which runs under the lock, is true.
func (s *Sim) await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.After(room.Patience)
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("Discord never saw %s. The screen shows:\n%s", what, &s.screen)
		}
	}
}

func (s *Sim) now() time.Time { return time.Now().Add(s.ahead) }

// Advance ages all that exists. Nonces lapse after 2 minutes, interaction tokens after 15,
// and messages meet the limit on old edits after an hour.
func (s *Sim) Advance(d time.Duration) {
	defer s.lock()()
	s.ahead += d
}

func (s *Sim) newID() string {
	const epoch = 1420070400000
	s.lastID = max(s.lastID+1, (time.Now().UnixMilli()-epoch)<<22)
	return strconv.FormatInt(s.lastID, 10)
}

func number(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}

func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Unfurled lists the addresses in the bot's messages that got a preview.
func (s *Sim) Unfurled() []string {
	defer s.lock()()
	return slices.Clone(s.unfurled)
}

// AwaitReaction waits for the bot to react to a message, and returns the emoji.
func (s *Sim) AwaitReaction(t testing.TB, id string) (emoji string) {
	t.Helper()
	s.await(t, "a reaction to "+id, func() bool {
		if m := s.messages[id]; m != nil {
			emoji = m.reaction
		}
		return emoji != ""
	})
	return emoji
}
