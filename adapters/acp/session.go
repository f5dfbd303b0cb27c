package acp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"ompbot/adapters/harness"
	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	// maxLine is the longest message that is read from an agent.
	maxLine = 64 << 20
	// authRequired is the protocol's error code for a missing login.
	authRequired = -32000
	// mayHaveRun is for an agent that, at a denial, records the step's other calls as aborted even if they have ended.
	mayHaveRun = "Any other call of that step may have run to its end, even if its result says that it was aborted. Check before you repeat it."
)

var unauthorized = regexp.MustCompile(`\b401\b`)

// session implements harness.Driver for one process and the one session in it.
type session struct {
	profile
	name   string
	launch core.Launch
	setup  setup
	worker *harness.Worker
	conn   *sdk.Connection
	// id and images do not change once the session is open.
	id     sdk.SessionId
	images bool

	mu      sync.Mutex
	choices choices
	tools   map[string]*tool
	// denied says that a call of the present run was denied.
	denied bool
	asked  int
	// running holds a channel for each approved call, which closes when that is over.
	running map[string]chan struct{}
	// used is the last size of the context, until the model is next heard from.
	used atomic.Int64
}

func (e *Engine) newSession() *session {
	return &session{profile: e.profile, name: e.name, tools: map[string]*tool{}, running: map[string]chan struct{}{}}
}

// Prepare implements harness.Driver.
func (s *session) Prepare(place *harness.Place) (args, env []string, err error) {
	s.launch = place.Launch
	s.setup, err = s.prepare(place)
	return s.setup.args, s.setup.env, err
}

// Connect implements harness.Driver. Updates are handled as they are read, so that a talkative
// agent is slowed down: the SDK would queue them, and hang up when its queue was full.
func (s *session) Connect(w *harness.Worker, child *process.Child) func() {
	in, out := io.Pipe()
	s.worker, s.conn = w, sdk.NewConnection(s.serve, child, in)
	s.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log what the agent wrote
	return func() {
		defer out.Close()
		go func() {
			<-s.conn.Done()
			in.Close()
		}()
		lines := bufio.NewScanner(child)
		for lines.Buffer(nil, maxLine); lines.Scan(); {
			if gjson.GetBytes(lines.Bytes(), "method").Str == sdk.ClientMethodSessionUpdate {
				s.updated(gjson.GetBytes(lines.Bytes(), "params.update"))
			} else if _, err := io.WriteString(out, lines.Text()+"\n"); err != nil {
				break
			}
		}
	}
}

func (s *session) connected() bool {
	select {
	case <-s.conn.Done():
		return false
	default:
		return true
	}
}

// call makes a request. The agent's own refusal has the code Rejected, or Unavailable for a missing login.
func (s *session) call(ctx context.Context, method string, params any) (gjson.Result, error) {
	result, err := sdk.SendRequest[json.RawMessage](s.conn, ctx, method, params)
	refusal, refused := errors.AsType[*sdk.RequestError](err)
	switch {
	// The SDK words its own failures as the agent's refusals.
	case !refused || !s.connected() || ctx.Err() != nil || gjson.GetBytes(refusal.Data, "error").Exists():
		return gjson.ParseBytes(result), err
	case refusal.Code == authRequired:
		return gjson.Result{}, core.Errorf(core.Unavailable, "%s has no login, or its login was refused. %s", s.Title, s.login)
	}
	data := gjson.ParseBytes(refusal.Data)
	reason := cmp.Or(data.Get("message").Str, data.Get("details").Str, data.Str, strings.TrimPrefix(refusal.Message, "Internal error: "))
	if reason = core.Head(harness.Clean(reason), 600); startsWithAny(reason, s.deaths) {
		s.worker.Kill(core.Exited{Reason: s.Title + " ended unexpectedly: " + reason + "\nIf it had not begun on the last message, send that again."})
		return gjson.Result{}, errors.New(reason)
	}
	if unauthorized.MatchString(reason) {
		reason += "\nThe provider did not accept the login. " + s.login
	}
	return gjson.Result{}, core.Errorf(core.Rejected, "%s: %s", s.Title, reason)
}

func startsWithAny(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Open implements harness.Driver. The agent is offered no files or terminals, so it works inside its own sandbox.
func (s *session) Open(ctx context.Context) (harness.Session, error) {
	hello, err := s.call(ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
	if err != nil {
		return harness.Session{}, err
	}
	can := hello.Get("agentCapabilities")
	s.images = can.Get("promptCapabilities.image").Bool()
	opened, err := s.openSession(ctx, can)
	if core.CodeOf(err) == core.Unavailable && s.setup.authMethod != "" {
		if _, err = s.call(ctx, sdk.AgentMethodAuthenticate, object{"methodId": s.setup.authMethod}); err == nil {
			opened, err = s.openSession(ctx, can)
		}
	}
	if err != nil {
		return harness.Session{}, err
	}
	s.id = cmp.Or(s.id, sdk.SessionId(opened.Get("sessionId").Str))
	settings, err := s.tune(ctx, opened)
	return harness.Session{ID: core.AgentSessionID(s.id), Settings: settings, Models: s.catalog()}, err
}

func (s *session) openSession(ctx context.Context, can gjson.Result) (gjson.Result, error) {
	if s.launch.Resume == nil {
		return s.call(ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: s.launch.Dir, McpServers: []sdk.McpServer{}, Meta: s.setup.meta})
	}
	s.id = sdk.SessionId(s.launch.Resume.ID)
	method := sdk.AgentMethodSessionResume
	if !can.Get("sessionCapabilities.resume").Exists() {
		method = sdk.AgentMethodSessionLoad // its replay of the history comes outside any turn, and is dropped
		if !can.Get("loadSession").Bool() {
			return gjson.Result{}, core.Errorf(core.Invalid, "%s cannot reopen a session. Start a new one with `/omp start`.", s.Title)
		}
	}
	opened, err := s.call(ctx, method, sdk.LoadSessionRequest{SessionId: s.id, Cwd: s.launch.Dir, McpServers: []sdk.McpServer{}, Meta: s.setup.meta})
	if core.CodeOf(err) == core.Rejected {
		err = core.Errorf(core.Conflict, "That session cannot be resumed. %v. Start a new session.", err)
	}
	return opened, err
}

// Run implements harness.Driver. The protocol has no word for a prompt that was accepted.
func (s *session) Run(ctx context.Context, message harness.Message, accepted func()) harness.Ending {
	blocks := []sdk.ContentBlock{sdk.TextBlock(message.Text)}
	for _, image := range message.Images {
		block := sdk.TextBlock("A picture came with this message, but you cannot be shown pictures. Say so in your answer.")
		if s.images {
			block = sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
		}
		blocks = append(blocks, block)
	}
	accepted()
	result, err := s.call(ctx, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: s.id, Prompt: blocks})
	denied := s.endRun()
	switch reason := result.Get("stopReason").Str; {
	case core.CodeOf(err) == core.Internal:
		return harness.Ending{Lost: true}
	case denied && (s.denialEnds || reason == "cancelled") && core.CodeOf(err) != core.Unavailable:
		return harness.Ending{Denied: true, Advice: map[bool]string{true: mayHaveRun}[s.denialKills]}
	case err != nil:
		return harness.Ending{Error: err.Error()}
	case reason == "max_tokens":
		return harness.Ending{CutOff: true}
	case reason != "end_turn":
		return harness.Ending{Error: s.Title + " stopped before it had finished (" + core.Line(strings.ReplaceAll(reason, "_", " "), 40) + ")."}
	}
	return harness.Ending{}
}

// Steer implements harness.Driver. What a second prompt does to a running one is up to each agent, so none is sent.
func (*session) Steer(context.Context, harness.Message) (bool, error) { return false, nil }

// Abort implements harness.Driver.
func (s *session) Abort(ctx context.Context) {
	_ = s.conn.SendNotification(ctx, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: s.id})
	s.allOver()
}

// Transcript implements harness.Driver.
func (s *session) Transcript(context.Context, string, int) (core.Transcript, error) {
	return core.Transcript{}, core.Errorf(core.Rejected, "%s does not report its subagents.", s.Title)
}
