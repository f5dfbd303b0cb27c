// Package webroom uses the web chat through its HTTP interface, as its page does.
package webroom

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"testing"

	"ompbot/e2e/room"
)

const (
	// Channel is the web chat's only channel.
	Channel = "local"
	// User is its only user.
	User = "operator"
)

// Room implements room.Room. It ignores the users and channels that it is given.
type Room struct {
	screen room.Screen

	mu          sync.Mutex
	base, token string
	hangUp      func()
	// shown is the last payload of each message. One stream at a time uses it.
	shown map[string]string
}

// Open connects to the link that the bot printed.
func Open(t testing.TB, link string) *Room {
	t.Helper()
	r := &Room{shown: map[string]string{}, hangUp: func() {}}
	r.Connect(t, link)
	return r
}

// Connect moves to a restarted bot's link and keeps the Screen. It returns once the Screen
// has caught up with the history.
func (r *Room) Connect(t testing.TB, link string) {
	t.Helper()
	base, token, ok := strings.Cut(strings.TrimSpace(link), "/#token=")
	if !ok {
		t.Fatalf("%q is not a link to the web chat", link)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var reading sync.WaitGroup
	hangUp := func() { cancel(); reading.Wait() }
	t.Cleanup(hangUp)

	r.mu.Lock()
	previous := r.hangUp
	r.base, r.token, r.hangUp = base, token, hangUp
	r.mu.Unlock()
	previous()

	ready := make(chan error, 1)
	reading.Go(func() {
		// Like the page, it connects again after a stream that worked has ended.
		caughtUp := sync.OnceFunc(func() { ready <- nil })
		for {
			if err := r.follow(ctx, caughtUp); err != nil {
				select {
				case ready <- err:
				default:
				}
				return
			}
		}
	})
	if err := <-ready; err != nil {
		t.Fatalf("connect to the web chat: %v", err)
	}
}

// follow shows one stream's messages. It fails unless the stream got as far as "ready".
func (r *Room) follow(ctx context.Context, caughtUp func()) error {
	response, err := r.call(ctx, http.MethodGet, "events", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var event string
	err = io.ErrUnexpectedEOF
	for lines := bufio.NewReader(response.Body); ; {
		line, ended := lines.ReadString('\n')
		if ended != nil {
			return err
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "event":
			event = value
		case field == "data" && event == "ready":
			err = nil
			caughtUp()
		case field == "data" && event == "message":
			if err := r.show(ctx, value); err != nil {
				return err
			}
		}
	}
}

type span struct{ Text, Mention string }

type entry struct {
	ID, Thread   string
	Own, Private bool
	Blocks       []struct {
		Spans []span
		Items []struct {
			Spans         []span
			Depth, Number int
		}
	}
	Summary string
	Buttons []struct{ Label, Value string }
	Files   []struct{}
}

func (r *Room) show(ctx context.Context, raw string) error {
	var e entry
	if err := json.Unmarshal([]byte(raw), &e); err != nil || e.Own || r.shown[e.ID] == raw {
		return err
	}
	m := room.Message{ID: e.ID, Channel: Channel, Thread: e.Thread, Raw: raw, Buttons: map[string]string{}}
	var lines []string
	addLine := func(line string, spans []span) {
		for _, s := range spans {
			if line += s.Text; s.Mention != "" {
				m.Pings = append(m.Pings, s.Mention)
			}
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	for _, block := range e.Blocks {
		addLine("", block.Spans)
		for _, item := range block.Items {
			marker := "• "
			if item.Number > 0 {
				marker = fmt.Sprint(item.Number, ". ")
			}
			addLine(strings.Repeat("  ", item.Depth)+marker, item.Spans)
		}
	}
	m.Text = strings.Join(lines, "\n")
	for _, button := range e.Buttons {
		m.Buttons[button.Label] = button.Value
	}
	if e.Private {
		m.OnlyFor = User
	}
	if len(e.Files) > 0 {
		file, err := r.download(ctx, e.ID)
		if err != nil {
			return err
		}
		m.Text, m.File = e.Summary, file
	}
	r.shown[e.ID] = raw
	r.screen.Show(m)
	return nil
}

func (r *Room) download(ctx context.Context, id string) (*room.File, error) {
	response, err := r.call(ctx, http.MethodGet, "files/"+id, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, disposition, err := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(response.Body)
	return &room.File{Name: disposition["filename"], MediaType: response.Header.Get("Content-Type"), Data: data}, err
}

func (r *Room) call(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	r.mu.Lock()
	base, token := r.base, r.token
	r.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	// A kept connection could belong to a bot that has since been killed.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s", response.Status, reason)
	}
	return response, err
}

func (r *Room) post(t testing.TB, path string, fields map[string]any) []byte {
	t.Helper()
	body, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	response, err := r.call(t.Context(), http.MethodPost, path, body)
	if err != nil {
		t.Fatalf("post to the web chat's %s: %v", path, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// Command implements room.Room.
func (r *Room) Command(t testing.TB, user, channel string, command room.Command) {
	t.Helper()
	r.Say(t, user, channel, "", "/omp "+command.String())
}

// Say implements room.Room. At the top level, the web chat takes every message as a mention.
func (r *Room) Say(t testing.TB, _, _, thread, text string, files ...room.File) string {
	t.Helper()
	var posted struct{ ID string }
	answer := r.post(t, "messages", map[string]any{"key": rand.Text(), "thread": thread, "text": text, "files": files})
	if err := json.Unmarshal(answer, &posted); err != nil {
		t.Fatal(err)
	}
	return posted.ID
}

// Mention implements room.Room.
func (r *Room) Mention(t testing.TB, user, channel, thread, text string, files ...room.File) string {
	t.Helper()
	return r.Say(t, user, channel, thread, "@omp "+text, files...)
}

// Click implements room.Room.
func (r *Room) Click(t testing.TB, user string, message room.Message, label string) {
	t.Helper()
	r.Answer(t, user, message, label, "")
}

// Answer presses a button that asks a question, and answers it.
func (r *Room) Answer(t testing.TB, _ string, message room.Message, label, text string) {
	t.Helper()
	value, ok := message.Buttons[label]
	if !ok {
		t.Fatalf("no %q button on %q", label, message.Text)
	}
	r.post(t, "clicks", map[string]any{"message": message.ID, "value": value, "text": text})
}

// Screen implements room.Room.
func (r *Room) Screen() *room.Screen { return &r.screen }
