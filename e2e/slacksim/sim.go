// Package slacksim is a strict Slack on loopback: the Web API, Socket Mode, and the people
// of one workspace. Where Slack's behaviour is in doubt it takes the harsher reading, and
// it fails the test when the bot breaks a rule of the protocol.
//
// Any id that starts with U is a colleague, any with C a channel that the bot is in, and
// any with D a DM with the bot, until a test says otherwise.
package slacksim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"ompbot/e2e/room"
)

// The app's tokens and identity.
const (
	BotToken = "xoxb-simulated-bot-token"
	AppToken = "xapp-simulated-app-token"
	BotUser  = "UBOT"
	// Site is the workspace's address, which links to threads start with.
	Site = "https://workspace.slack.example/"

	botID     = "BBOT"
	homeTeam  = "THOME"
	otherTeam = "TOTHER"
)

// Options set up a workspace. The zero value has every scope and no rate limits.
type Options struct {
	// Scopes are the bot token's scopes. Nil grants all.
	Scopes []string
	// RateLimits starts with Slack's rate limits on.
	RateLimits bool
	// OtherSockets is how many sockets other processes hold for the same app.
	OtherSockets int
}

// Sim is one workspace with one app. It is safe for concurrent use.
type Sim struct {
	// APIURL is the value for slack.api_url.
	APIURL string

	t       testing.TB
	options Options
	server  *httptest.Server
	screen  room.Screen
	closed  chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{}
	serial  int
	lastTS  int64

	channels  map[string]*channel
	outsiders map[string]bool
	groups    map[string][]string
	files     map[string]*file
	replyURLs map[string]*replyURL
	unfurled  []string
	// actionIDs holds each button's id by its value, and modals what each click's trigger opened.
	actionIDs map[string]string
	modals    map[string]*modal

	faults      []*Fault
	outage      bool
	calls       map[string]int
	rateLimited int
	recent      map[string][]time.Time

	tickets    map[string]bool
	sockets    []*socket
	opened     int
	envelopes  []Envelope
	unacked    []*delivery
	losing     bool
	missedAcks int
	// failed holds the commands and clicks whose authors were told that they had failed.
	failed []Envelope
	// delayed is not nil while Reorder holds envelopes back.
	delayed []Envelope
}

var _ room.Room = (*Sim)(nil)

// New starts a simulator that stops with the test.
func New(t testing.TB, options Options) *Sim {
	if options.Scopes == nil {
		options.Scopes = allScopes
	}
	s := &Sim{
		t: t, options: options, closed: make(chan struct{}), changed: make(chan struct{}),
		channels: map[string]*channel{}, outsiders: map[string]bool{}, groups: map[string][]string{},
		files: map[string]*file{}, replyURLs: map[string]*replyURL{}, actionIDs: map[string]string{}, modals: map[string]*modal{},
		calls: map[string]int{}, recent: map[string][]time.Time{}, tickets: map[string]bool{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /reply/{id}", s.serveReply)
	mux.HandleFunc("POST /upload/{id}", s.serveUpload)
	mux.HandleFunc("GET /download/{id}", s.serveDownload)
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	mux.HandleFunc("GET /socket/{ticket}", s.serveSocket)
	s.server = httptest.NewServer(mux)
	s.APIURL = s.server.URL + "/api/"
	s.running.Go(s.keepTime)
	t.Cleanup(func() {
		close(s.closed)
		s.Outage(true)
		s.server.Close()
		s.running.Wait()
	})
	return s
}

// Screen is all that the bot has shown. A mention reads "@" and the id, a time its
// fallback text, and a list item starts with "• " or its number.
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

// await waits until done, which runs under the mutex, reports true.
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
			t.Fatalf("Slack never saw %s. The screen shows:\n%s", what, &s.screen)
		}
	}
}

// violation fails the test, and returns the error that Slack answers with.
func (s *Sim) violation(code, format string, args ...any) object {
	s.t.Errorf("the bot broke Slack's rules (%s): %.600s", code, fmt.Sprintf(format, args...))
	return failure(code)
}

func (s *Sim) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%06d", prefix, s.serial)
}

// newTS follows the clock, and never repeats.
func (s *Sim) newTS() string {
	s.lastTS = max(s.lastTS+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
}

// ChannelState is how a channel stands towards the bot.
type ChannelState int

// The states of a channel.
const (
	Joined    ChannelState = iota
	NotJoined              // public, but the bot was never invited
	Hidden                 // private or deleted, so that the bot cannot see it
	Archived
)

type channel struct {
	state ChannelState
	// shared is set once an outsider has written in it.
	shared   bool
	messages []*message
	posts    *rate.Limiter
}

func (s *Sim) channel(id string) *channel {
	if s.channels[id] == nil {
		s.channels[id] = &channel{posts: rate.NewLimiter(1, postBurst)}
	}
	return s.channels[id]
}

func (c *channel) find(ts string) *message {
	for _, m := range slices.Backward(c.messages) {
		if m.TS == ts {
			return m
		}
	}
	return nil
}

// SetChannel changes how a channel stands.
func (s *Sim) SetChannel(id string, state ChannelState) {
	defer s.lock()()
	s.channel(id).state = state
}

// SetOutsider makes somebody a member of another organisation.
func (s *Sim) SetOutsider(user string) {
	defer s.lock()()
	s.outsiders[user] = true
}

// SetGroup makes a user group, whose id starts with S, or replaces its members.
func (s *Sim) SetGroup(id string, members ...string) {
	defer s.lock()()
	s.groups[id] = append([]string{}, members...)
}

// DM is the id of somebody's conversation with the bot.
func DM(user string) string { return "D" + user[1:] }

// Name is somebody's display name.
func Name(user string) string { return "name-" + user }

func (s *Sim) teamOf(user string) string {
	if s.outsiders[user] {
		return otherTeam
	}
	return homeTeam
}

// Unfurled lists the addresses that Slack could have fetched for a preview.
func (s *Sim) Unfurled() []string {
	defer s.lock()()
	return slices.Clone(s.unfurled)
}

// Reactions are the names of the bot's reactions to a message.
func (s *Sim) Reactions(channel, id string) []string {
	defer s.lock()()
	if m := s.channel(channel).find(id); m != nil {
		return slices.Clone(m.reactions)
	}
	return nil
}

// AwaitReaction waits for the bot to react to a message, and returns the reaction's name.
func (s *Sim) AwaitReaction(t testing.TB, channel, id string) string {
	t.Helper()
	s.await(t, "a reaction to "+id, func() bool {
		m := s.channel(channel).find(id)
		return m != nil && len(m.reactions) > 0
	})
	return s.Reactions(channel, id)[0]
}
