package opencode

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// eventLag bounds the wait for the events of a run that has already returned its answer.
const eventLag = 5 * time.Second

// run is the server's loop over model calls, until it is idle. The session's lock guards it.
type run struct {
	accepted func()
	// steered holds the ids of the messages that were added to it.
	steered []string
	// failing says that it was aborted to move to the next model, and aborted that this was for good.
	failing, aborted bool
	// problem is the last error that the server reported.
	problem string
	// finished is the last assistant message whose events have all been seen, and progress signals a change of it.
	finished string
	progress chan struct{}
}

// Run implements harness.Driver. The call that waits is used, as the idle event comes twice, early or never.
func (s *session) Run(ctx context.Context, message harness.Message, accepted func()) harness.Ending {
	r := &run{accepted: accepted, progress: make(chan struct{}, 1)}
	s.mu.Lock()
	s.run = r
	s.mu.Unlock()
	for {
		reply, err := s.api.call(ctx, sessionPath(s.id, "/message"), s.body(message))
		if core.CodeOf(err) == core.Internal {
			return harness.Ending{Lost: true}
		}
		s.catchUp(ctx, r, reply.Get("info"))
		ending, again := s.conclude(ctx, r, reply.Get("info"), err)
		if !again {
			return ending
		}
		message = harness.Message{} // the session already holds all that the model is to read
	}
}

func (s *session) body(message harness.Message) object {
	parts := []object{}
	if message.Text != "" {
		parts = append(parts, object{"type": "text", "text": message.Text})
	}
	for _, image := range message.Images {
		parts = append(parts, object{
			"type": "file", "mime": image.MediaType, "filename": image.Name,
			"url": "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data),
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	provider, id, _ := strings.Cut(s.settings.Model, "/")
	body := object{"parts": parts, "agent": agentName, "model": object{"providerID": provider, "modelID": id}}
	if variant := s.catalog[s.settings.Model].variants[s.settings.Thinking]; variant != "" {
		body["variant"] = variant
	}
	if role := s.launch.Role.Instructions; role != "" {
		body["system"] = role
	}
	return body
}

// catchUp waits until the events of the last message have been reported.
func (s *session) catchUp(ctx context.Context, r *run, last gjson.Result) {
	for late := time.After(eventLag); last.Get("time.completed").Exists(); {
		s.mu.Lock()
		seen := r.finished == last.Get("id").Str
		s.mu.Unlock()
		if seen {
			return
		}
		select {
		case <-r.progress:
		case <-late:
			return
		case <-ctx.Done():
			return
		}
	}
}

// conclude says how a run ended, or that it must go on: with the next model, or for a message that came too late for it.
func (s *session) conclude(ctx context.Context, r *run, last gjson.Result, refusal error) (ending harness.Ending, again bool) {
	s.steering.Lock()
	defer s.steering.Unlock()
	s.mu.Lock()
	failure := last.Get("error")
	r.steered = slices.DeleteFunc(r.steered, func(id string) bool { return id <= last.Get("parentID").Str }) // ids ascend
	switch failed := r.failing || failure.Get("name").Str == "APIError" || failure.Get("name").Str == "ProviderAuthError"; {
	case r.aborted:
	case failed && s.fallBackLocked():
		r.failing = false
		tuned := core.Tuned{Model: s.settings.Model}
		s.mu.Unlock()
		s.worker.Report(tuned)
		return ending, true
	case refusal != nil:
		ending.Error = cmp.Or(r.problem, refusal.Error())
	case failure.Exists():
		ending.Error = explain(failure)
		if failure.Get("name").Str == "ProviderAuthError" || failure.Get("data.statusCode").Int() == http.StatusUnauthorized {
			ending.Error += "\nThe provider did not accept OpenCode's login. " + loginHint
		}
	default:
		ending.CutOff, again = last.Get("finish").Str == "length", len(r.steered) > 0
	}
	var unread []string
	if !again {
		s.run, unread = nil, r.steered
	}
	r.steered, ending.Dropped = nil, len(unread) > 0
	s.mu.Unlock()
	for _, id := range unread { // or the next turn would read them
		_, _ = s.api.do(ctx, http.MethodDelete, sessionPath(s.id, "/message/"+url.PathEscape(id)), nil)
	}
	return ending, again
}

func (s *session) fallBackLocked() bool {
	for len(s.fallbacks) > 0 {
		next, err := s.fit(core.Settings{Model: s.fallbacks[0], Thinking: s.settings.Thinking}, core.Invalid)
		if s.fallbacks = s.fallbacks[1:]; err == nil && next.Model != s.settings.Model {
			s.settings = next
			return true
		}
	}
	return false
}

// retrying gives up on a failing model at once if there is another, as OpenCode would try for over a minute.
func (s *session) retrying() {
	s.mu.Lock()
	r := s.run
	leave := r != nil && !r.failing && len(s.fallbacks) > 0
	if leave {
		r.failing = true
	}
	s.mu.Unlock()
	if leave {
		s.worker.Go(func(ctx context.Context) { _, _ = s.api.call(ctx, sessionPath(s.id, "/abort"), object{}) })
	}
}

// during changes the present run, if there is one.
func (s *session) during(change func(*run)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run != nil {
		change(s.run)
	}
}

// Steer implements harness.Driver. The loop finds a stored message before its next model call.
func (s *session) Steer(ctx context.Context, message harness.Message) (bool, error) {
	s.steering.Lock()
	defer s.steering.Unlock()
	running := false
	if s.during(func(r *run) { running = !r.aborted }); !running {
		return false, nil
	}
	if message.About != "" { // it goes with the refusal, which may be a subagent's
		s.during(func(*run) { s.reasons[string(message.About)] = message.Text })
		return true, nil
	}
	body := s.body(message)
	body["noReply"] = true
	stored, err := s.api.call(ctx, sessionPath(s.id, "/message"), body)
	s.during(func(r *run) { r.steered = append(r.steered, stored.Get("info.id").Str) })
	return err == nil, err
}

// Abort implements harness.Driver. It also ends the subagents and their commands.
func (s *session) Abort(ctx context.Context) {
	s.during(func(r *run) { r.aborted = true })
	_, _ = s.api.call(ctx, sessionPath(s.id, "/abort"), object{})
}
