package slack_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"ompbot/adapters/slack"
	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/room"
	"ompbot/e2e/slacksim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var c1 = core.Place{Conversation: "slack:C1"}

func inThread(id string) core.Place {
	return core.Place{Conversation: c1.Conversation, Thread: core.MessageID(id)}
}

// rig is an adapter between the simulator and an inbox that only records.
type rig struct {
	*slack.Adapter
	t        *testing.T
	sim      *slacksim.Sim
	requests chan chat.Request
	logs     chan string

	mu      sync.Mutex
	watches []chat.Watch
}

func newRig(t *testing.T, options slacksim.Options, change ...func(*slack.Options)) *rig {
	t.Parallel()
	return connect(t, slacksim.New(t, options), change...)
}

func connect(t *testing.T, sim *slacksim.Sim, change ...func(*slack.Options)) *rig {
	r := &rig{t: t, sim: sim, requests: make(chan chat.Request, 4096), logs: make(chan string, 4096)}
	options := slack.Options{
		BotToken: core.NewSecret(slacksim.BotToken), AppToken: core.NewSecret(slacksim.AppToken),
		APIURL: sim.APIURL, Log: slog.New(slog.NewTextHandler(r, nil)),
	}
	for _, apply := range change {
		apply(&options)
	}
	r.Adapter = slack.New(options)
	return r
}

func access(ids ...core.UserID) func(*slack.Options) {
	return func(o *slack.Options) { o.Groups = ids }
}

// start runs the adapter until stop is called or the test ends.
func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx, r) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Errorf("Run: %v", err)
		}
	})
	r.t.Cleanup(stop)
	r.awaitLog("msg=connected")
	return stop
}

func (r *rig) Write(line []byte) (int, error) {
	noSecret(r.t, string(line))
	r.logs <- string(line)
	return len(line), nil
}

func noSecret(t *testing.T, text string) {
	for _, secret := range []string{slacksim.BotToken, slacksim.AppToken, "/reply/", "/upload/", "/socket/"} {
		if strings.Contains(text, secret) {
			t.Errorf("a secret leaked: %s", text)
		}
	}
}

func (r *rig) Receive(request chat.Request) { r.requests <- request }
func (r *rig) Commands() []chat.Command     { return nil }

func (r *rig) Suggest(context.Context, core.Person, core.Conversation, string, string, string) []chat.Suggestion {
	return nil
}

func (r *rig) Expect(context.Context, chat.Request) {}

func (r *rig) Refuse(request chat.Request, why error) {
	_ = request.Responder.Whisper(context.Background(), chat.Message{Summary: why.Error()})
}

func (r *rig) Watched(context.Context, core.Platform) ([]chat.Watch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.watches, nil
}

func (r *rig) watch(thread string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches = append(r.watches, chat.Watch{Place: inThread(thread), Since: time.Now()})
}

func await[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(room.Patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func (r *rig) next() chat.Request {
	r.t.Helper()
	return await(r.t, r.requests)
}

// said waits for the next request, which must be a message with this text.
func (r *rig) said(text string) chat.Request {
	r.t.Helper()
	request := r.next()
	if said, _ := request.Input.(chat.Said); said.Text != text {
		r.t.Fatalf("got %+v, want the message %q", request.Input, text)
	}
	return request
}

func (r *rig) awaitLog(part string) {
	r.t.Helper()
	for !strings.Contains(await(r.t, r.logs), part) {
	}
}

// post sends a message, and returns it as people see it.
func (r *rig) post(place core.Place, message chat.Message) room.Message {
	r.t.Helper()
	if _, err := r.Post(r.t.Context(), chat.Post{Place: place, Key: core.NewID[string]("k"), Message: message}); err != nil {
		r.t.Fatal(err)
	}
	return r.last()
}

func (r *rig) last() room.Message {
	versions := r.sim.Screen().Versions()
	return versions[len(versions)-1]
}

func words(text string) chat.Text { return chat.Text{{Text: text}} }

func saying(text string, buttons ...chat.Button) chat.Message {
	return chat.Message{Summary: text, Blocks: []chat.Block{chat.Paragraph{Text: words(text)}}, Buttons: buttons}
}

func fileOf(name, data string) chat.Message {
	return chat.Message{Summary: "The file " + name, File: &core.File{Name: name, Data: []byte(data)}}
}

func wantRetry(t *testing.T, err error) chat.RetryError {
	t.Helper()
	retry, ok := errors.AsType[*chat.RetryError](err)
	if !ok {
		t.Fatalf("got %v, want an error that may pass", err)
	}
	noSecret(t, err.Error())
	return *retry
}

func wantRefusal(t *testing.T, err error, part string) {
	t.Helper()
	if _, final := errors.AsType[*core.Error](err); !final || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want a refusal with %q", err, part)
	}
	noSecret(t, err.Error())
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
