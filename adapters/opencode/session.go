package opencode

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"regexp"
	"sync"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/core"
)

// session implements harness.Driver for one server and the one root session in it.
type session struct {
	engine    *Engine
	launch    core.Launch
	worker    *harness.Worker
	api       api
	listening chan string
	// id and catalog do not change once the session is open.
	id      string
	catalog map[string]model

	// steering keeps a run from ending while a message is added to it.
	steering sync.Mutex

	mu        sync.Mutex
	settings  core.Settings
	fallbacks []string
	run       *run
	// answers holds our own replies, until the server reports them.
	answers map[string]string
	// reasons holds what is to be said with a refusal, by its request.
	reasons map[string]string
}

func (e *Engine) newSession() *session {
	return &session{
		engine: e, listening: make(chan string, 1), answers: map[string]string{}, reasons: map[string]string{},
		api: api{client: http.Client{Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 4}}},
	}
}

var listeningLine = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)

// Connect implements harness.Driver.
func (s *session) Connect(w *harness.Worker, child *process.Child) func() {
	s.worker = w
	return func() {
		defer s.api.client.CloseIdleConnections()
		for lines := bufio.NewScanner(child); lines.Scan(); {
			if match := listeningLine.FindStringSubmatch(lines.Text()); match != nil {
				s.listening <- match[1]
				break
			}
		}
		_, _ = io.Copy(io.Discard, child)
	}
}

// Open implements harness.Driver.
func (s *session) Open(ctx context.Context) (harness.Session, error) {
	select {
	case s.api.address = <-s.listening:
	case <-ctx.Done():
		return harness.Session{}, ctx.Err()
	}
	preferred, err := s.readCatalog(ctx)
	if err == nil {
		want := s.launch.Settings
		s.fallbacks = s.launch.Role.Fallbacks
		s.settings, err = s.fit(core.Settings{Model: cmp.Or(want.Model, preferred), Thinking: want.Thinking}, core.Invalid)
	}
	if err == nil {
		s.id, err = s.openSession(ctx)
	}
	if err == nil {
		err = s.subscribe(ctx)
	}
	if core.CodeOf(err) == core.Rejected {
		err = core.Errorf(core.Unavailable, "%v. Check that `opencode` runs on the bot's machine.", err)
	}
	return harness.Session{ID: core.AgentSessionID(s.id), Settings: s.settings, Models: s.models()}, err
}

func (s *session) openSession(ctx context.Context) (string, error) {
	if s.launch.Resume == nil {
		created, err := s.api.call(ctx, "/session", object{"title": "ompbot " + string(s.launch.ID)})
		return created.Get("id").Str, err
	}
	id := string(s.launch.Resume.ID)
	stored, err := s.api.call(ctx, sessionPath(id, ""), nil)
	if err == nil && stored.Get("directory").Str != s.launch.Dir {
		// A session works in the directory that it has stored, whatever a request says.
		_, err = s.api.call(ctx, "/experimental/control-plane/move-session", object{"sessionID": id, "destination": object{"directory": s.launch.Dir}})
	}
	if core.CodeOf(err) == core.Rejected {
		err = core.Errorf(core.Conflict, "That session cannot be resumed here. %v. Start a new session.", err)
	}
	return id, err
}

// subscribe returns once no event can be missed.
func (s *session) subscribe(ctx context.Context) error {
	connected := make(chan error, 1)
	s.worker.Go(func(life context.Context) {
		stream, err := s.api.open(life, http.MethodGet, "/event", nil)
		if err != nil {
			connected <- err
			return
		}
		defer stream.Close()
		newWatcher(s).watch(stream, sync.OnceFunc(func() { connected <- nil }))
		s.worker.Hangup() // without its events, a request could be answered unseen
	})
	select {
	case err := <-connected:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
