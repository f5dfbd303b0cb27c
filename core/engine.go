package core

import (
	"context"
	"maps"
	"slices"
)

// Engine is the port to a coding agent. It is safe for concurrent use. When the
// agent is not installed, every method refuses with Unavailable and says how to install it.
type Engine interface {
	Lookup
	// Start returns a worker that is ready for its first prompt, and its session.
	// The context covers only the start. After a failure no process is left.
	Start(ctx context.Context, launch Launch) (Worker, Opened, error)
	// Fingerprint changes whenever a worker started in dir now would get other
	// instructions or settings than one started before. It is quick, and it is
	// the one way to learn cheaply that the agent is missing.
	Fingerprint(dir string) (string, error)
}

// Lookup is the part of an engine that can be used from another machine.
type Lookup interface {
	// Abilities does no I/O, and never changes.
	Abilities() Abilities
	// Models lists the models that have credentials. It answers from a cache when it can.
	Models(ctx context.Context) ([]Model, error)
	// History lists the sessions that the agent's own users ran in dir, newest first.
	History(ctx context.Context, dir string) ([]Stored, error)
	// Inspect reads the given session files, keeping their order and leaving out
	// those that are gone or are no session.
	Inspect(ctx context.Context, files []string) ([]Stored, error)
}

// Engines are a machine's engines, by name.
type Engines[E Lookup] map[string]E

// DefaultEngine serves the workspaces that name none.
const DefaultEngine = "omp"

// Names are sorted.
func (e Engines[E]) Names() []string { return slices.Sorted(maps.Keys(e)) }

// Get refuses an unknown name.
func (e Engines[E]) Get(name string) (engine E, err error) {
	engine, known := e[name]
	if !known {
		err = Errorf(Invalid, "There is no engine %s.%s Use one of %s.", Typed(name), Hint(name, e.Names()), Choices(e.Names()))
	}
	return engine, err
}

// Abilities says what an engine can do. The bot refuses the rest before it asks the engine.
type Abilities struct {
	// Steer says that a message reaches a running turn. Without it, the worker
	// treats Steer as FollowUp.
	Steer bool
	// Models says that there is a catalog, and that a worker can be given a model from it.
	Models bool
	// Thinking says that a worker can be given a thinking level.
	Thinking bool
	// Configure says that Worker.Configure works, for whichever of those two there is.
	Configure bool
	// SettingsWait says that new settings apply from the next message, not from the next model call.
	SettingsWait bool
	Resume       bool
	// Subagents says that children are reported, and that Worker.Transcript works.
	Subagents bool
	// UnaskedSubagents says that children run their calls without asking.
	UnaskedSubagents bool
	Todos            bool
	// Cost says that usage has a price. Without it, the cost is unknown, not zero.
	Cost bool
	// Roles says that Launch.Role is kept, so that named agents can run on it.
	Roles bool
	// Modes are the approval modes that it can be held to.
	Modes []ApprovalMode
}

// Launch is what is fixed for the life of a worker.
type Launch struct {
	// ID is empty, as is all the rest, for a trial of an engine other than the default, which keeps nothing.
	ID SessionID
	// Engine and Workspace are names.
	Engine, Workspace string
	Dir               string
	// Paths are what it needs of the workspace, for the sandbox.
	Paths Paths
	Mode  ApprovalMode
	Web   bool
	// Deny lists the leading words of commands that must not run in any mode, even in subagents.
	Deny []string
	// Settings that are empty are left to the agent, or to the resumed session.
	Settings Settings
	// Role is the zero value for an ordinary worker.
	Role Role
	// Resume is the session to reopen, in Dir whatever its file says. If the file
	// has gone or holds another session, the start fails.
	Resume *Stored
}

// Role narrows a worker to one kind of job.
type Role struct {
	// Instructions are added to the system prompt.
	Instructions string
	// ReadOnly leaves it no shell, no writes and no subagents.
	ReadOnly bool
	// Fallbacks are the selectors to move to, in order and in the same session,
	// when a provider fails.
	Fallbacks []string
}

// Opened is the session that a worker holds.
type Opened struct {
	ID       AgentSessionID
	File     string
	Settings Settings
}

// Settings are what can change while a worker runs.
type Settings struct {
	// Model is an exact "provider/id" selector.
	Model    string
	Thinking string
}

// Worker is one running agent. Its methods are safe for concurrent use. They return nil
// only once the agent has accepted the request; otherwise the code is Rejected,
// NotRunning or OutcomeUnknown.
type Worker interface {
	// Events delivers in order, and closes after Exited. Keep receiving, or the agent stalls.
	Events() <-chan Event
	// Send gives the agent a message, which is never taken as a command to the agent's
	// own program. If that opens a turn, TurnStarted is in Events before Send returns.
	// A redirect withdraws the open requests and carries on the same turn.
	Send(ctx context.Context, prompt Prompt) error
	// Answer settles a request. It does not wait behind other calls.
	Answer(ctx context.Context, request RequestID, approve bool) error
	// Cancel aborts the turn, even while requests are open; it withdraws them.
	Cancel(ctx context.Context) error
	// Configure sets the model and then the thinking level, skipping what is empty, and
	// returns what the agent reports afterwards. It may fail with a *PartialError.
	Configure(ctx context.Context, settings Settings) (Settings, error)
	// Transcript returns a subagent's last messages.
	Transcript(ctx context.Context, subagent string, limit int) (Transcript, error)
	// Close asks the agent to end and returns at once. Exited follows within seconds,
	// and by then no process that the worker started is left.
	Close()
}

// SendMode says what a message does to a running turn.
type SendMode string

// The ways to send. Each starts a turn when none is running.
const (
	Steer    SendMode = "steer"     // read before the next model call
	FollowUp SendMode = "follow_up" // read after the answer
	Redirect SendMode = "redirect"  // stop, and start over with this
)

// Prompt is a message for the agent.
type Prompt struct {
	Text  string
	Mode  SendMode
	Files []File
	// Replay asks a resumed worker to raise again the requests that were cancelled
	// before it closed. Text is sent only if it cannot.
	Replay bool
	// About is the open request for whose denial this is the reason, if it is one.
	About RequestID
}

// File is an attachment, on its way in or out.
type File struct {
	Name      string
	MediaType string
	Data      []byte
}

// Model is an entry of the catalog.
type Model struct {
	Selector      string `json:"selector"`
	Provider      string `json:"provider"`
	Name          string `json:"name"`
	ContextWindow int    `json:"contextWindow"`
	// Price is nil when it is not known.
	Price *Price `json:"price"`
	// Images says whether the model can look at pictures.
	Images bool `json:"images"`
	// Default marks the one that the operator has set the engine to use when none is named.
	Default bool `json:"default,omitempty"`
}

// Price is in dollars per million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// Free reports whether the model is known to cost nothing.
func (m Model) Free() bool { return m.Price != nil && *m.Price == Price{} }

// Stored is a session file, as far as its head and tail tell.
type Stored struct {
	ID   AgentSessionID `json:"ompSessionId"`
	File string         `json:"-" cbor:"file"`
	// Runner names the machine that has the file, and is empty for the bot's own.
	Runner string `json:"-" cbor:"runner"`
	// Title is the session's name, or else the start of its first prompt.
	Title string `json:"title"`
	// Dir comes from the file, so it must be checked before it is used.
	Dir       string `json:"cwd"`
	UpdatedAt Time   `json:"updatedAt"`
	// Interrupted says that the last turn has no end, which is also true while it runs.
	Interrupted bool `json:"interrupted"`
	// ActiveElsewhere says that a process which is not one of ours may have it open.
	ActiveElsewhere bool `json:"activeElsewhere"`
}

// Transcript is the tail of a subagent's messages.
type Transcript struct {
	Messages []TranscriptMessage `json:"messages"`
	FromByte int64               `json:"fromByte"`
	NextByte int64               `json:"nextByte"`
	Reset    bool                `json:"reset"`
}

// TranscriptMessage keeps only text: no thinking, images or raw entries.
type TranscriptMessage struct {
	Role     string `json:"role"`
	Text     string `json:"text"`
	ToolName string `json:"toolName,omitempty"`
}
