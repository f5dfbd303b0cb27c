package web_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ompbot/adapters/web"
	"ompbot/bot/chat"
	"ompbot/core"
	"ompbot/e2e/room"
	"ompbot/e2e/webroom"
)

type history struct {
	mu     sync.Mutex
	order  []core.MessageID
	bodies map[core.MessageID][]byte
	broken error
}

func (h *history) SaveWebMessage(_ context.Context, id core.MessageID, body []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.broken != nil {
		return h.broken
	}
	if h.bodies[id] == nil {
		h.order = append(h.order, id)
	}
	h.bodies[id] = body
	return nil
}

func (h *history) WebMessage(_ context.Context, id core.MessageID) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bodies[id], nil
}

func (h *history) WebMessages(_ context.Context, limit int) ([][]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var bodies [][]byte
	for _, id := range h.order[max(len(h.order)-limit, 0):] {
		bodies = append(bodies, h.bodies[id])
	}
	return bodies, nil
}

type inbox struct {
	chat.Inbox
	requests chan chat.Request
}

func (i inbox) Receive(request chat.Request) { i.requests <- request }

func (inbox) Expect(context.Context, chat.Request) {}

func (inbox) Commands() []chat.Command {
	return []chat.Command{
		{Name: "start", Help: "Start a worker on a task", Options: []chat.Option{
			{Name: "prompt", Help: "The task", Kind: chat.Prose, Required: true},
			{Name: "approval_mode", Help: "When to ask", Kind: chat.Word, Choices: []string{"always-ask", "write"}},
		}},
		{Name: "status", Help: "Show a session"},
		{Name: "help", Help: "List the commands"},
	}
}

// site is a chat on a listener, which can be restarted on the same address and history.
type site struct {
	*web.Chat
	t       *testing.T
	options web.Options
	history *history
	inbox   inbox
	addr    string

	mu      sync.Mutex
	handler http.Handler
}

func serve(t *testing.T, options web.Options) *site {
	s := &site{t: t, options: options, inbox: inbox{requests: make(chan chat.Request, 100)}}
	s.history = &history{bodies: map[core.MessageID][]byte{}}
	s.options.History, s.options.Log = s.history, slog.New(slog.DiscardHandler)
	s.restart()
	server := httptest.NewServer(s)
	s.addr = server.Listener.Addr().String()
	t.Cleanup(func() { s.Close(); server.Close() })
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handler
	s.mu.Unlock()
	handler.ServeHTTP(w, r)
}

func (s *site) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Chat != nil {
		s.Close()
	}
	s.Chat = web.New(s.options)
	s.handler = s.Handler(s.inbox)
}

func (s *site) link() string { return s.Link(s.addr) }

func (s *site) post(key string, thread core.MessageID, message chat.Message) core.MessageID {
	s.t.Helper()
	id, err := s.Post(s.t.Context(), chat.Post{Place: place(thread), Key: key, Message: message})
	if err != nil {
		s.t.Fatal(err)
	}
	return id
}

func (s *site) edit(id core.MessageID, message chat.Message) {
	s.t.Helper()
	if err := s.Edit(s.t.Context(), place(""), id, message); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) request() chat.Request {
	s.t.Helper()
	select {
	case request := <-s.inbox.requests:
		return request
	case <-time.After(room.Patience):
		s.t.Fatal("the bot got no request")
		return chat.Request{}
	}
}

// call makes the page's request, as changed by alter.
func (s *site) call(method, path, body string, alter func(*http.Request)) *httptest.ResponseRecorder {
	_, token, _ := strings.Cut(s.link(), "#token=")
	r := httptest.NewRequest(method, "http://"+s.addr+path, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:5000"
	r.Header.Set("Authorization", "Bearer "+token)
	if alter != nil {
		alter(r)
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func place(thread core.MessageID) core.Place {
	return core.Place{Conversation: web.Conversation, Thread: thread}
}

func text(words string) chat.Text { return chat.Text{{Text: words}} }

func says(words string, buttons ...chat.Button) chat.Message {
	return chat.Message{Summary: words, Blocks: []chat.Block{chat.Paragraph{Text: text(words)}}, Buttons: buttons}
}

func has(words string) func(room.Message) bool {
	return func(m room.Message) bool { return m.Has(words) }
}

func read(t *testing.T, file chat.Attachment) string {
	t.Helper()
	content, err := file.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var (
	_ chat.Chat = (*web.Chat)(nil)
	_ room.Room = (*webroom.Room)(nil)
)

func TestWhatThePersonWrites(t *testing.T) {
	s := serve(t, web.Options{})
	r := webroom.Open(t, s.link())
	card := s.post("card", "", says("card"))
	for _, example := range []struct {
		thread core.MessageID
		text   string
		want   chat.Input
	}{
		{"", "/omp start fix\nit", chat.Typed{Text: "start fix\nit"}},
		{"", " /Omp\u00a0list", chat.Typed{Text: "list"}},
		{"", "/omp", chat.Typed{}},
		{card, "/omp cancel", chat.Typed{Text: "cancel"}},
		{"", "/ompbot/main.go is slow", chat.Said{Text: "/ompbot/main.go is slow", Mentioned: true}},
		{card, "use the cache", chat.Said{Text: "use the cache"}},
		{card, "@omp status", chat.Said{Text: "status", Mentioned: true}},
	} {
		id := r.Say(t, "", "", string(example.thread), example.text)
		if said, ok := example.want.(chat.Said); ok {
			said.ID = core.MessageID(id)
			example.want = said
		}
		got := s.request()
		if got.Input != example.want || got.Place != place(example.thread) || got.From.ID != core.Operator || !got.Direct {
			t.Errorf("%q gave %+v", example.text, got)
		}
	}
}

func TestSendingAgainIsOneMessage(t *testing.T) {
	s := serve(t, web.Options{})
	for range 2 {
		s.call("POST", "/api/messages", `{"key":"12345678","text":"hi"}`, nil)
		s.post("same", "", says("hello"))
		s.restart()
	}
	if a, b := s.request(), s.request(); a.Key != b.Key || len(s.history.order) != 2 {
		t.Errorf("keys %q and %q, messages %v", a.Key, b.Key, s.history.order)
	}
}

func TestOldCardsWorkAfterARestart(t *testing.T) {
	s := serve(t, web.Options{})
	r := webroom.Open(t, s.link())
	root := core.MessageID(r.Say(t, "", "", "", "fix it"))
	s.request()
	id := s.post("ask", root, says("May I?", chat.Button{Label: "Approve", Value: "yes:1"}))
	asked := r.Screen().Await(t, "the question", has("May I?"))

	s.restart()
	s.edit(id, says("Expired"))
	s.post("ask", root, says("May I?"))
	r.Connect(t, s.link())
	if m := r.Screen().Await(t, "the edit", has("Expired")); m.ID != asked.ID || len(m.Buttons) > 0 {
		t.Errorf("the edit gave %+v", m)
	}

	r.Click(t, "", asked, "Approve")
	click := s.request()
	if click.Input != (chat.Click{Value: "yes:1"}) || click.Place != place(root) {
		t.Errorf("the click gave %+v", click)
	}
	if err := click.Responder.Whisper(t.Context(), says("Too late")); err != nil {
		t.Fatal(err)
	}
	if m := r.Screen().Await(t, "the whisper", has("Too late")); m.OnlyFor != webroom.User || m.Thread != string(root) {
		t.Errorf("the whisper gave %+v", m)
	}
}

func TestFiles(t *testing.T) {
	s := serve(t, web.Options{})
	page := core.File{Name: `résumé "1".html`, MediaType: "text/html", Data: []byte("<p>the content")}
	id := s.post("file", "", chat.Message{Summary: "A page", File: &page})
	r := webroom.Open(t, s.link())
	m := r.Screen().Await(t, "the file", has("A page"))
	if m.File.Name != page.Name || !slices.Equal(m.File.Data, page.Data) || len(m.Raw) > 150 {
		t.Errorf("got %+v in %s", m.File, m.Raw)
	}
	h := s.call("GET", "/api/files/"+string(id), "", nil).Header()
	if h.Get("Content-Type") != "application/octet-stream" || h.Get("X-Content-Type-Options") != "nosniff" ||
		!strings.HasPrefix(h.Get("Content-Disposition"), "attachment;") {
		t.Errorf("a browser could show the file: %v", h)
	}

	r.Say(t, "", "", "", "", room.File{Name: "a.txt", MediaType: "text/plain", Data: []byte("abc")})
	if f := s.request().Files[0]; f.Name != "a.txt" || f.MediaType != "text/plain" || f.Size != 3 || read(t, f) != "abc" {
		t.Errorf("got %+v", f)
	}
}

func TestALongThreadKeepsItsCard(t *testing.T) {
	s := serve(t, web.Options{})
	card := s.post("card", "", says("the card"))
	for i := range 500 {
		s.post(fmt.Sprint(i), card, says("reply"))
	}
	shown := webroom.Open(t, s.link()).Screen().Versions()
	if len(shown) != 401 || !shown[0].Has("the card") {
		t.Errorf("%d messages, from %q", len(shown), shown[0].Text)
	}
}

// stalled is a page that has stopped reading.
type stalled struct {
	*httptest.ResponseRecorder
	flushing func()
}

func (s stalled) Flush() { s.flushing() }

func TestAStalledPageIsDropped(t *testing.T) {
	s := serve(t, web.Options{})
	card := s.post("card", "", says("0"))
	var r *http.Request
	s.call("GET", "/", "", func(made *http.Request) { r = made.Clone(t.Context()) })
	r.URL.Path = "/api/events"
	w := stalled{httptest.NewRecorder(), sync.OnceFunc(func() {
		for i := range 1000 {
			s.edit(card, says(fmt.Sprint(i)))
		}
	})}
	s.ServeHTTP(w, r)
	if events := strings.Count(w.Body.String(), "event: message"); events < 2 || events > 300 {
		t.Errorf("%d events were queued", events)
	}
}

func TestFailures(t *testing.T) {
	s := serve(t, web.Options{})
	if err := s.Edit(t.Context(), place(""), "b_none", says("x")); core.CodeOf(err) != core.NotFound {
		t.Errorf("an edit of nothing gave %v", err)
	}
	large := says(strings.Repeat("x", 70_000))
	if _, err := s.Post(t.Context(), chat.Post{Key: "large", Message: large}); s.Fits(large) || core.CodeOf(err) != core.Invalid {
		t.Errorf("a large post gave %v", err)
	}
	s.history.broken = errors.New("disk full")
	_, err := s.Post(t.Context(), chat.Post{Key: "a", Message: says("x")})
	if _, retry := errors.AsType[*chat.RetryError](err); !retry {
		t.Errorf("a failed save gave %v", err)
	}
	if w := s.call("POST", "/api/messages", `{"key":"12345678","text":"hi"}`, nil); w.Code != 500 || len(s.inbox.requests) > 0 {
		t.Errorf("an unsaved message gave %d", w.Code)
	}
}

func TestBadInput(t *testing.T) {
	s := serve(t, web.Options{})
	for _, example := range []struct{ path, body, want string }{
		{"messages", `hello`, "not the JSON"},
		{"messages", `{"text":"hi"}`, "needs a key"},
		{"messages", `{"key":"12345678","text":" "}`, "empty"},
		{"messages", `{"key":"12345678","text":"hi","thread":"b_none"}`, "not in the web chat's history"},
		{"messages", `{"key":"12345678","text":"` + strings.Repeat("x", 300<<10) + `"}`, "too large"},
		{"messages", `{"key":"12345678","files":[{"data":"` + strings.Repeat("x", 17<<20) + `"}]}`, "too large"},
		{"clicks", `{"message":"b_none","value":"x"}`, "not in the web chat's history"},
		{"clicks", `{"message":"b_none"}`, "No button"},
	} {
		w := s.call("POST", "/api/"+example.path, example.body, nil)
		if w.Code/100 != 4 || !strings.Contains(w.Body.String(), example.want) || len(s.inbox.requests) > 0 {
			t.Errorf("%.60s gave %d %s", example.body, w.Code, w.Body)
		}
	}
}

func TestOnlyOurPageGetsIn(t *testing.T) {
	s := serve(t, web.Options{})
	id := string(s.post("file", "", chat.Message{Summary: "A file", File: &core.File{Name: "a"}}))
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	for name, example := range map[string]struct {
		alter func(*http.Request)
		want  int
	}{
		"no token":        {header("Authorization", ""), 401},
		"wrong token":     {header("Authorization", "Bearer ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 401},
		"another port":    {header("Origin", "http://127.0.0.1:1"), 403},
		"opaque origin":   {header("Origin", "null"), 403},
		"same site":       {header("Sec-Fetch-Site", "same-site"), 403},
		"another name":    {func(r *http.Request) { r.Host = "localhost.example.test:8787" }, 403},
		"another machine": {func(r *http.Request) { r.RemoteAddr = "192.0.2.1:5000" }, 403},
	} {
		for _, endpoint := range []string{"GET /api/events", "GET /api/files/" + id, "POST /api/messages", "POST /api/clicks"} {
			method, path, _ := strings.Cut(endpoint, " ")
			if w := s.call(method, path, "{}", example.alter); w.Code != example.want {
				t.Errorf("%s: %s gave %d", name, endpoint, w.Code)
			}
		}
	}
	for _, host := range []string{"localhost:9000", "[::1]:8787", "127.0.0.1"} {
		w := s.call("GET", "/", "", func(r *http.Request) { r.Host, r.RemoteAddr = host, "[::1]:5000" })
		if h := w.Header(); w.Code != 200 || h.Get("Referrer-Policy") != "no-referrer" || h.Get("Set-Cookie") != "" ||
			!strings.Contains(h.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s gave %d %v", host, w.Code, h)
		}
	}
}

func TestLinkNamesLoopback(t *testing.T) {
	c := web.New(web.Options{})
	for addr, want := range map[string]string{
		":1": "127.0.0.1:1", "0.0.0.0:1": "127.0.0.1:1", "[::]:1": "127.0.0.1:1", "[::1]:1": "[::1]:1",
	} {
		if got := c.Link(addr); !strings.HasPrefix(got, "http://"+want+"/#token=") {
			t.Errorf("%s gave %s", addr, got)
		}
	}
}
