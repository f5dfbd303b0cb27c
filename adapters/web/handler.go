package web

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	"ompbot/bot/chat"
	"ompbot/core"
)

//go:embed assets
var assets embed.FS

// writePatience is how long a page may take to read one event.
const writePatience = 30 * time.Second

// server is the HTTP side of a chat.
type server struct {
	*Chat
	inbox chat.Inbox
}

// Handler serves the page at "/", its files under "/assets/" and its data under "/api/".
func (c *Chat) Handler(inbox chat.Inbox) http.Handler {
	s := server{Chat: c, inbox: inbox}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/index.html")
	})
	mux.Handle("GET /assets/{name}", http.FileServerFS(assets))
	mux.Handle("GET /api/events", s.api(s.events))
	mux.Handle("GET /api/files/{id}", s.api(s.download))
	mux.Handle("POST /api/messages", s.api(s.message))
	mux.Handle("POST /api/clicks", s.api(s.click))
	return local(mux)
}

var statuses = map[core.Code]int{
	core.Invalid:     http.StatusBadRequest,
	core.NotFound:    http.StatusNotFound,
	core.Busy:        http.StatusTooManyRequests,
	core.Unavailable: http.StatusServiceUnavailable,
}

// api guards an endpoint, and answers its error with text that the page shows.
func (s server) api(handle func(http.ResponseWriter, *http.Request) error) http.Handler {
	return s.authorised(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := handle(w, r)
		if refusal, ok := errors.AsType[*core.Error](err); ok && statuses[refusal.Code] != 0 {
			http.Error(w, refusal.Message, statuses[refusal.Code])
		} else if err != nil && r.Context().Err() == nil {
			s.log.ErrorContext(r.Context(), "serve the web chat", "endpoint", r.Pattern, "error", err)
			http.Error(w, "ompbot could not do that. Its log says why.", http.StatusInternalServerError)
		}
	}))
}

// hello is the first event of a stream.
type hello struct {
	Notice    string         `json:"notice"`
	Example   string         `json:"example"`
	Commands  []chat.Command `json:"commands"`
	FileBytes int            `json:"fileBytes"`
}

// events streams "hello", a "message" for each recent one, "ready", and then each new version.
func (s server) events(w http.ResponseWriter, r *http.Request) error {
	greeting, err := json.Marshal(hello{s.notice, s.example, s.inbox.Commands(), maxFile})
	if err != nil {
		return err
	}
	recent, page, err := s.feed.watch(r.Context())
	if err != nil {
		return err
	}
	defer s.feed.drop(page)

	w.Header().Set("Content-Type", "text/event-stream")
	stream := http.NewResponseController(w)
	// A write that fails makes the next flush fail.
	send := func(event string, data []byte) {
		_ = stream.SetWriteDeadline(time.Now().Add(writePatience))
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, data)
	}
	send("hello", greeting)
	for _, body := range recent {
		send("message", body)
	}
	send("ready", []byte("{}"))
	for stream.Flush() == nil {
		select {
		case body, open := <-page:
			if !open {
				_ = stream.SetWriteDeadline(time.Now().Add(writePatience))
				return nil
			}
			send("message", body)
		case <-r.Context().Done():
			return nil
		}
	}
	return nil
}

func (s server) download(w http.ResponseWriter, r *http.Request) error {
	file, err := s.feed.file(r.Context(), core.MessageID(r.PathValue("id")), 0)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	_, _ = w.Write(file.Data)
	return nil
}
