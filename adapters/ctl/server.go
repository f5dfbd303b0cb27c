// Package ctl runs chat commands from the operator's terminal against the running bot.
package ctl

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"ompbot/bot/chat"
	"ompbot/bot/command"
	"ompbot/bot/view"
	"ompbot/core"
	"ompbot/core/action"
)

const (
	// Platform has one conversation, which nobody watches.
	Platform core.Platform = "ctl"
	// Path is where the handler is mounted.
	Path = "/ctl"

	keyFile = "ctl.json"
	maxBody = 8 << 20
)

// key is how a terminal finds the bot and proves that it can read the data directory.
type key struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

type request struct {
	Command      string            `json:"command"`
	Conversation core.Conversation `json:"conversation"`
}

// update is one line of an answer. All but the last carry only Progress.
type update struct {
	Progress string `json:"progress,omitempty"`
	// Output is for standard output, and Aside for standard error. Details replaces both.
	Output  []byte          `json:"output,omitempty"`
	Aside   string          `json:"aside,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
	Status  int             `json:"status"`
}

// printable takes the control characters out of text, and leaves it as it is otherwise.
func printable(text string) string {
	return view.Plain([]chat.Block{chat.Paragraph{Text: chat.Text{{Text: text}}}})
}

// inShell makes the bot's advice fit to be typed at a terminal.
var inShell = strings.NewReplacer("`/omp ", "`ompbot ctl ").Replace

func refusal(err error) update {
	failure := action.FailureOf(err)
	failure.Message = inShell(failure.Message)
	details, _ := json.Marshal(map[string]action.Failure{"error": failure}) // plain data
	return update{Aside: printable(failure.Message), Details: details, Status: statuses[failure.Code]}
}

// answer leaves an export, or an agent's own Markdown, alone on standard output, for a pipe.
func answer(result action.Result) update {
	head := result.Header()
	head.Text = inShell(head.Text)
	last := update{Status: statusOf(result)}
	last.Details, _ = json.Marshal(result) // plain data
	switch said, isAnswer := result.(*action.Answer); {
	case head.Export != nil:
		last.Output, last.Aside = head.Export.Data, printable(head.Text)
	case isAnswer:
		if last.Aside = printable(strings.TrimSpace(head.Text + "\n" + said.Session.Error)); said.Output != "" {
			last.Output = []byte(printable(strings.ReplaceAll(said.Output, "\r\n", "\n")) + "\n")
		}
	default:
		last.Output = []byte(described(result) + "\n")
	}
	return last
}

// described shows each session of a finished wait in full, since a terminal has no threads to read.
func described(result action.Result) string {
	many, ok := result.(*action.Sessions)
	if !ok || !many.Waited {
		return view.Plain(newView().Blocks(result))
	}
	parts := []string{view.Plain(newView().Blocks(result))}
	for _, s := range many.Sessions {
		parts = append(parts, view.Plain(newView().Blocks(&action.Status{Session: s})))
	}
	return strings.Join(parts, "\n\n")
}

func newView() view.View {
	return view.View{Now: core.Now(), Thread: func(core.SessionID) *core.Place { return nil }}
}

// Server answers terminals.
type Server struct {
	Actions *action.Dispatcher
	// Home is where work goes that names no conversation.
	Home  core.Conversation
	token core.Secret
}

// Publish writes a new token, and the listener's address, to the data directory. Call it
// before serving, and remove when done.
func (s *Server) Publish(dataDir, address string) (remove func(), err error) {
	if host, port, err := net.SplitHostPort(address); err == nil && net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	s.token = core.NewSecret(rand.Text())
	path := filepath.Join(dataDir, keyFile)
	data, _ := json.Marshal(key{address, s.token.Reveal()}) // strings always encode
	return func() { _ = os.Remove(path) }, os.WriteFile(path, data, 0o600)
}

// local reports whether the peer is this machine.
func local(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	own, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (peer.Addr().IsLoopback() || own != nil && peer.Addr().Unmap() == own.AddrPort().Addr().Unmap())
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !local(r) || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token.Reveal())) != 1 {
		http.Error(w, "This is for `ompbot ctl`, on the bot's own machine.", http.StatusUnauthorized)
		return
	}
	out := json.NewEncoder(w)
	// A terminal that has gone cancels the request, which ends only the waiting.
	caller := action.Caller{Person: core.Person{ID: core.Operator, Name: string(core.Operator)}, Everywhere: true, Progress: func(sessions []core.Snapshot) {
		if (core.Watch{}).Settled(sessions) {
			return // the answer says it
		}
		_ = out.Encode(update{Progress: view.Plain(newView().Progress(sessions))})
		_ = http.NewResponseController(w).Flush()
	}}
	if result, err := s.run(w, r, caller); err != nil {
		_ = out.Encode(refusal(err))
	} else {
		_ = out.Encode(answer(result))
	}
}

func (s *Server) run(w http.ResponseWriter, r *http.Request, caller action.Caller) (action.Result, error) {
	var asked request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&asked); err != nil {
		return nil, core.Errorf(core.Invalid, "The command is longer than %d MB, or is not from this version of ompbot.", maxBody>>20)
	}
	if caller.Place.Conversation = cmp.Or(asked.Conversation, s.Home); caller.Place.Conversation.Channel() == "" {
		return nil, core.Errorf(core.Invalid, "Write the conversation as its platform, a colon and the channel's id, such as `slack:C012AB3CD`.")
	}
	line, err := command.Parse(asked.Command)
	if err != nil {
		return nil, err
	}
	call, err := line.Call()
	if err != nil {
		return nil, err
	}
	return s.Actions.Dispatch(r.Context(), caller, call)
}

// Unwatched is the chat of the ctl platform. It takes every message and shows none,
// because a terminal reads sessions and approvals with commands.
type Unwatched struct{}

// Limits implements chat.Chat.
func (Unwatched) Limits() chat.Limits { return chat.Limits{FileBytes: 1 << 30} }

// Fits implements chat.Chat.
func (Unwatched) Fits(chat.Message) bool { return true }

// Post implements chat.Chat.
func (Unwatched) Post(_ context.Context, post chat.Post) (core.MessageID, error) {
	return core.MessageID(post.Key), nil
}

// Edit implements chat.Chat.
func (Unwatched) Edit(context.Context, core.Place, core.MessageID, chat.Message) error { return nil }

// Person implements chat.Chat.
func (Unwatched) Person(_ context.Context, _ core.Conversation, id core.UserID) (core.Person, error) {
	return core.Person{ID: id, Name: string(id)}, nil
}

// Earlier implements chat.Chat.
func (Unwatched) Earlier(context.Context, core.Place, core.MessageID) ([]chat.Remark, error) {
	return nil, nil
}

// Permalink implements chat.Chat.
func (Unwatched) Permalink(context.Context, core.Place) (string, error) { return "", nil }
