package discord_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ompbot/adapters/discord"
	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/discordsim"
	"ompbot/e2e/room"
)

const (
	author, approver   = "11", "12"
	reviewers          = "21"
	general, elsewhere = "31", "32"
)

var commands = []chat.Command{
	{Name: "start", Help: "Start a worker", Options: []chat.Option{
		{Name: "model", Help: "The model", Kind: chat.Word, Suggested: true},
		{Name: "isolate", Help: "Use a worktree", Kind: chat.Switch},
		{Name: "thinking", Help: "How hard", Kind: chat.Word, Choices: []string{"low", "high"}},
		{Name: "prompt", Help: "The task", Kind: chat.Prose, Required: true},
	}},
	{Name: "wait", Help: "Wait for a worker", Options: []chat.Option{
		{Name: "timeout_seconds", Help: "How long", Kind: chat.Number},
		{Name: "id", Help: "The worker", Kind: chat.Word, Required: true},
	}},
	{Name: "list", Help: "List the workers"},
	{Name: "digest now", Help: "Post a digest"},
	{Name: "digest add", Help: "Schedule a digest", Options: []chat.Option{{Name: "when", Help: "The schedule", Kind: chat.Prose}}},
}

type inbox struct {
	commands []chat.Command
	requests chan chat.Request
	mu       sync.Mutex
	watched  []chat.Watch
}

func (i *inbox) Receive(request chat.Request) { i.requests <- request }
func (i *inbox) Commands() []chat.Command     { return i.commands }

func (i *inbox) Expect(context.Context, chat.Request) {}

func (i *inbox) Refuse(request chat.Request, why error) {
	_ = request.Responder.Whisper(context.Background(), chat.Message{Summary: why.Error()})
}

// Suggest echoes what it was asked, and then offers more than Discord takes.
func (i *inbox) Suggest(_ context.Context, from core.Person, in core.Conversation, command, option, typed string) []chat.Suggestion {
	if typed == "nothing" {
		return nil
	}
	all := []chat.Suggestion{{Label: strings.Join([]string{string(from.ID), string(in), command, option, typed}, " "), Value: "echo"}, {Value: strings.Repeat("v", 101)}}
	for range 30 {
		all = append(all, chat.Suggestion{Label: strings.Repeat("😀", 80), Value: "v"})
	}
	return all
}

func (i *inbox) Watched(context.Context, core.Platform) ([]chat.Watch, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.watched, nil
}

func (i *inbox) watch(place core.Place, since time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.watched = append(i.watched, chat.Watch{Place: place, Since: since})
}

// kit is a client and a simulated Discord.
type kit struct {
	*discord.Client
	t     *testing.T
	sim   *discordsim.Sim
	inbox *inbox
	dir   string
	// logs has each line that the client logs.
	logs  chan string
	ended chan error
	stop  func()
}

// offline has a client that is not running.
func offline(t *testing.T, options discordsim.Options) *kit {
	k := &kit{t: t, sim: discordsim.New(t, options), dir: t.TempDir(), inbox: &inbox{commands: commands, requests: make(chan chat.Request, 1024)}}
	k.sim.SetRole(reviewers, approver)
	k.renew()
	return k
}

func running(t *testing.T, options discordsim.Options) *kit {
	k := offline(t, options)
	k.run()
	k.sync()
	return k
}

// renew replaces the client with one that remembers only its state directory.
func (k *kit) renew() {
	if k.stop != nil {
		k.stop()
		k.sim.AwaitDisconnection(k.t)
	}
	k.logs = make(chan string, 1024)
	k.Client = discord.New(discord.Options{
		Token: core.NewSecret(discordsim.Token), APIURL: k.sim.APIURL, StateDir: k.dir,
		Log: slog.New(slog.NewTextHandler(logWriter{k.t, k.logs}, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
}

func (k *kit) run() {
	ctx, cancel := context.WithCancel(k.t.Context())
	client, ended := k.Client, make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- client.Run(ctx, k.inbox) })
	k.ended, k.stop = ended, func() { cancel(); running.Wait() }
	k.t.Cleanup(k.stop)
}

// sync returns once the client has read all earlier events, and fails if one was a request.
func (k *kit) sync() {
	k.t.Helper()
	k.sim.Command(k.t, author, general, room.Command{Action: "list"})
	request := k.next()
	if filled, _ := request.Input.(chat.Filled); filled.Command != "list" {
		k.t.Fatalf("an unexpected request: %+v", request)
	}
	request.Responder.Finish(k.t.Context(), true)
}

type logWriter struct {
	t     *testing.T
	lines chan string
}

func (w logWriter) Write(line []byte) (int, error) {
	noToken(w.t, string(line))
	select {
	case w.lines <- string(line):
	default:
	}
	return len(line), nil
}

func noToken(t *testing.T, text string) {
	if strings.Contains(text, discordsim.Token) || strings.Contains(text, "interaction-token") {
		t.Errorf("a token shows in %q", text)
	}
}

func take[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(room.Patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

func (k *kit) next() chat.Request {
	k.t.Helper()
	return take(k.t, k.inbox.requests)
}

func (k *kit) awaitLog(part string) {
	k.t.Helper()
	for !strings.Contains(take(k.t, k.logs), part) {
	}
}

func at[ID ~string](channel string, thread ID) core.Place {
	return core.Place{Conversation: discord.Platform.Conversation(channel), Thread: core.MessageID(thread)}
}

func words(text string) chat.Message {
	return chat.Message{Summary: "summary", Blocks: []chat.Block{chat.Paragraph{Text: chat.Text{{Text: text}}}}}
}

func card(text string, buttons ...chat.Button) chat.Message {
	message := words(text)
	message.Tone, message.Buttons = chat.Active, buttons
	return message
}

func (k *kit) post(place core.Place, message chat.Message) room.Message {
	k.t.Helper()
	return k.send(chat.Post{Place: place, Message: message, Key: core.NewID[string]("k")})
}

func (k *kit) send(post chat.Post) room.Message {
	k.t.Helper()
	id, err := k.Post(k.t.Context(), post)
	must(k.t, err)
	return k.shown(string(id))
}

func (k *kit) edit(place core.Place, id string, message chat.Message) room.Message {
	k.t.Helper()
	must(k.t, k.Edit(k.t.Context(), place, core.MessageID(id), message))
	return k.shown(id)
}

func (k *kit) shown(id string) room.Message {
	k.t.Helper()
	return k.sim.Screen().Await(k.t, "message "+id, func(m room.Message) bool { return m.ID == id })
}

func (k *kit) showing(text string) room.Message {
	k.t.Helper()
	return k.sim.Screen().Await(k.t, text, func(m room.Message) bool { return m.Has(text) })
}

func (k *kit) count(text string) int {
	return len(k.sim.Screen().Messages(func(m room.Message) bool { return m.Has(text) }))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func passing(t *testing.T, err error) *chat.RetryError {
	t.Helper()
	retry, ok := errors.AsType[*chat.RetryError](err)
	if !ok {
		t.Fatalf("got %v, want a failure that may pass", err)
	}
	noToken(t, err.Error())
	return retry
}

func final(t *testing.T, err error, fix string) {
	t.Helper()
	if _, retry := errors.AsType[*chat.RetryError](err); err == nil || retry || core.CodeOf(err) == core.Internal || !strings.Contains(err.Error(), fix) {
		t.Fatalf("got %v, want a final refusal that names %q", err, fix)
	}
	noToken(t, err.Error())
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}
