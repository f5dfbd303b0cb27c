package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"ompbot/bot/chat"
	"ompbot/core"
)

const (
	maxText  = 256 << 10
	maxFiles = 10
	// maxBody has room for the text and for files in base64.
	maxBody = 2 * maxFile
)

var (
	validKey = regexp.MustCompile(`^[\w-]{8,64}$`)
	command  = regexp.MustCompile(`(?i)^/omp(?:[\s\p{Zs}]+|$)`)
	mention  = regexp.MustCompile(`(?i)^@omp(?:bot)?(?:[\s\p{Zs}]+|$)`)

	errTooMuch = core.Errorf(core.Invalid,
		"That is too large. A message can have %d KiB of text, and up to %d files of %d MiB in all.",
		maxText>>10, maxFiles, maxFile>>20)
)

// draft is a message that the person sends.
type draft struct {
	// Key is chosen by the page, so that sending again after a lost answer does no harm.
	Key    string         `json:"key"`
	Thread core.MessageID `json:"thread"`
	Text   string         `json:"text"`
	Files  []core.File    `json:"files"`
}

func (d draft) check() error {
	size := 0
	for _, f := range d.Files {
		size += len(f.Data)
	}
	switch {
	case !validKey.MatchString(d.Key):
		return core.Errorf(core.Invalid, "A message needs a key of 8 to 64 letters and digits.")
	case d.Text == "" && len(d.Files) == 0:
		return core.Errorf(core.Invalid, "The message is empty. Write something or attach a file.")
	case len(d.Text) > maxText || len(d.Files) > maxFiles || size > maxFile:
		return errTooMuch
	}
	return nil
}

func (d draft) input(id core.MessageID) chat.Input {
	if opening := command.FindString(d.Text); opening != "" {
		return chat.Typed{Text: d.Text[len(opening):]}
	}
	opening := mention.FindString(d.Text)
	return chat.Said{ID: id, Text: d.Text[len(opening):], Mentioned: d.Thread == "" || opening != ""}
}

// message shows what the person wrote and passes it to the bot.
func (s server) message(w http.ResponseWriter, r *http.Request) error {
	d, err := decode[draft](w, r)
	if err != nil {
		return err
	}
	d.Text = strings.TrimSpace(d.Text)
	if err := d.check(); err != nil {
		return err
	}
	if d.Thread != "" {
		root, err := s.feed.get(r.Context(), d.Thread)
		if err != nil {
			return err
		}
		d.Thread = cmp.Or(root.Thread, root.ID)
	}

	e := entry{ID: core.MessageID("u_" + d.Key), Thread: d.Thread, Own: true}
	if d.Text != "" {
		e.Blocks = []block{{Kind: "paragraph", Spans: []span{{Text: d.Text}}}}
	}
	request := s.request(e.Thread, e.ID, d.input(e.ID))
	for _, f := range d.Files {
		name := core.Line(f.Name, 255)
		e.Files = append(e.Files, file{Name: name, Size: len(f.Data)})
		request.Files = append(request.Files, chat.Attachment{
			Name: name, MediaType: core.Line(f.MediaType, 255), Size: int64(len(f.Data)),
			Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(f.Data)), nil },
		})
	}
	// Once the message may be stored, the bot must get it, even if the page has gone.
	if err := s.feed.add(context.WithoutCancel(r.Context()), e, d.Files...); err != nil {
		return err
	}
	s.handOver(r, request)
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(map[string]core.MessageID{"id": e.ID})
}

type press struct {
	Message core.MessageID `json:"message"`
	Value   string         `json:"value"`
	Text    string         `json:"text"`
}

// click passes on a press even when the button has gone since: the bot says what became of it.
func (s server) click(w http.ResponseWriter, r *http.Request) error {
	p, err := decode[press](w, r)
	if err != nil {
		return err
	}
	if p.Value == "" || len(p.Value) > 100 {
		return core.Errorf(core.Invalid, "No button has that value. Reload the page.")
	}
	if len(p.Text) > maxText {
		return errTooMuch
	}
	e, err := s.feed.get(r.Context(), p.Message)
	if err != nil {
		return err
	}
	s.handOver(r, s.request(e.Thread, "", chat.Click{Value: p.Value, Text: strings.TrimSpace(p.Text)}))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// handOver returns once the page may be told that its request has arrived.
func (s server) handOver(r *http.Request, request chat.Request) {
	s.inbox.Receive(request)
	s.inbox.Expect(r.Context(), request)
}

func (s server) request(thread, said core.MessageID, input chat.Input) chat.Request {
	return chat.Request{
		Key:       cmp.Or(string(said), rand.Text()),
		From:      operator,
		Place:     core.Place{Conversation: Conversation, Thread: thread},
		Direct:    true,
		Input:     input,
		Responder: responder{chat: s.Chat, thread: thread, said: said},
	}
}

func decode[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	var body Body
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return body, errTooMuch
	}
	if err != nil {
		return body, core.Errorf(core.Invalid, "The request is not the JSON that the page sends. Reload the page.")
	}
	return body, nil
}
