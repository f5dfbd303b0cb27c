package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const maxRequestBytes = 64 << 20

// New serves POST /v1/chat/completions, /v1/messages and /v1/responses, always as a stream.
func New(script Script) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", serve[chatRequest](script))
	mux.HandleFunc("POST /v1/messages", serve[messagesRequest](withoutChores(script)))
	mux.HandleFunc("POST /v1/responses", serve[responsesRequest](script))
	return mux
}

// api is the body of a call to one provider's API, and knows how that API answers.
type api interface {
	request() Request
	play(s stream, reply Reply)
}

func serve[Body api](script Script) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		// The server notices a hang-up only once the body has been read to its end.
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err = cmp.Or(err, json.Unmarshal(data, &body)); err != nil {
			fail(w, http.StatusBadRequest, err.Error())
			return
		}
		reply := script(r.Context(), body.request())
		if reply.Status != 0 {
			fail(w, reply.Status, cmp.Or(reply.Text, http.StatusText(reply.Status)))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		reply.Usage = cmp.Or(reply.Usage, Usage{Input: 1000, Output: 50})
		body.play(stream{w}, reply)
	}
}

type object = map[string]any

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": message}})
}

func newID(kind string) string { return kind + "_" + rand.Text()[:16] }

type stream struct{ w http.ResponseWriter }

// send reports whether the caller is still there. The event's name may be empty.
func (s stream) send(name string, event object) bool {
	if name != "" {
		event["type"] = name
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	data, _ := json.Marshal(event)
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	return http.NewResponseController(s.w).Flush() == nil
}

// pieces yields the reply's text as it is to be sent.
func (r Reply) pieces(yield func(string) bool) {
	text := []rune(r.Text)
	for piece := range slices.Chunk(text, cmp.Or(r.Chunk, len(text), 1)) {
		if !yield(string(piece)) {
			return
		}
	}
	if r.Stream != nil {
		r.Stream(yield)
	}
}

// content is a message's parts. On the wire it may also be one string, or null.
type content []part

type part struct {
	Type, Text, Name string
	Input            json.RawMessage
	Content          content
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]part)(c))
}

// aside matches what agents add to the user's words.
var aside = regexp.MustCompile(`(?s)<` + asideTag + `>.*?</` + asideTag + `>\s*|# AGENTS.md instructions.*?</INSTRUCTIONS>`)

const asideTag = `(?:system-reminder|environment_context|turn_aborted)`

func (c content) message(role string) Message {
	message := Message{Role: role}
	for _, part := range c {
		message.Text += part.Text
		if strings.Contains(part.Type, "image") {
			message.Images++
		}
	}
	if role == "user" {
		message.Asides = strings.Join(aside.FindAllString(message.Text, -1), "")
		message.Text = aside.ReplaceAllString(message.Text, "")
	}
	return message
}

func (r *Request) add(message Message) {
	if len(r.Messages) == 0 && (message.Role == "system" || message.Role == "developer") {
		r.System += message.Text + "\n"
	} else {
		r.Messages = append(r.Messages, message)
	}
}

func parseCall(name string, args []byte) Call {
	call := Call{Name: name}
	_ = json.Unmarshal(args, &call.Args)
	return call
}
