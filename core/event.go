package core

// Event is news from a worker. Its strings are untrusted and uncut: the session
// masks secrets in them first, and bounds them afterwards.
//
//sumtype:decl
type Event interface{ event() }

// TurnStarted opens a turn. Exactly one TurnEnded follows, unless the worker exits first.
type TurnStarted struct{}

// TurnEnded closes a turn. Requests that are still open end with it.
type TurnEnded struct {
	// Outcome is Completed, Aborted or Errored.
	Outcome Outcome
	// Text is the turn's last assistant message, whole, unless Answered carried it.
	Text  string
	Error string
}

// Answered is a finished answer after which the turn goes on, because a follow-up
// is queued or background work will wake the agent.
type Answered struct {
	Text string
	// Error, in place of Text, says why a message got no answer.
	Error string
}

// Working says in a few words what the agent does between tools, such as "Thinking".
type Working struct{ Activity string }

// Writing is the assistant message so far. It comes a few times a second at most.
type Writing struct{ Text string }

// Spoke is a finished assistant message, and what that one model call used.
type Spoke struct {
	Text  string
	Usage Usage
	// ContextPercent is from 0 to 100, and 0 when it is not known.
	ContextPercent float64
}

// Tuned says that the agent itself moved to another model.
type Tuned struct{ Model string }

// ToolStarted does not mean that the call was approved.
type ToolStarted struct {
	ID, Name string
	// Summary is the command, the path or the agent's stated intent.
	Summary string
}

// ToolEnded follows the ToolStarted with the same ID.
type ToolEnded struct {
	ID     string
	Failed bool
}

// Planned replaces the to-do list.
type Planned struct{ Todos []Todo }

// Delegated replaces all that is known of one subagent.
type Delegated struct{ Subagent Subagent }

// RequestID is a worker's own name for a request.
type RequestID string

// Asked is a tool call that waits for Worker.Answer.
type Asked struct {
	Request RequestID
	Call    Call
}

// Withdrawn says that a request needs no answer any more, and that its call did not run.
type Withdrawn struct{ Request RequestID }

// Blocked says that the agent itself refused a call, for one of the deny rules that it was given.
type Blocked struct{ Call Call }

// Declined says that a question other than an approval was dismissed.
type Declined struct{}

// Exited is the last event.
type Exited struct {
	Exit Exit
	// Reason says what went wrong, and is empty after a clean end.
	Reason string
	// Tampered says that it was ended because somebody other than the bot answered one of its requests.
	Tampered bool
}

// Numbered is an event from a runner, with its place among its worker's events.
type Numbered struct {
	Number uint64
	Event  Event
}

// Reached says that a worker's runner has gone out of reach, or has come back.
type Reached struct{ OK bool }

// Evicted says that a worker's runner is stopping, or has restarted. Exited follows.
type Evicted struct{}

func (Numbered) event()    {}
func (Reached) event()     {}
func (Evicted) event()     {}
func (TurnStarted) event() {}
func (TurnEnded) event()   {}
func (Answered) event()    {}
func (Working) event()     {}
func (Writing) event()     {}
func (Spoke) event()       {}
func (Tuned) event()       {}
func (ToolStarted) event() {}
func (ToolEnded) event()   {}
func (Planned) event()     {}
func (Delegated) event()   {}
func (Asked) event()       {}
func (Withdrawn) event()   {}
func (Blocked) event()     {}
func (Declined) event()    {}
func (Exited) event()      {}

// Call is a tool call as an approver must see it: all that decides what it does.
type Call struct {
	Tool string `json:"tool"`
	// Intent is the agent's own account of why. It has no effect on what runs.
	Intent string `json:"intent,omitempty"`
	// Arguments are the real ones, whole, with the most telling first.
	Arguments []Argument `json:"arguments"`
	// Delegates says that the call starts subagents, which then run without asking.
	Delegates bool `json:"delegates,omitempty"`
	// Shell is the command line, when the call runs one.
	Shell string `json:"-" cbor:"shell"`
	// Plain says that Shell runs in the worker's own directory and environment.
	Plain bool `json:"-" cbor:"plain"`
	// Unmasked is the fingerprint from before a runner masked its secrets.
	Unmasked string `json:"-" cbor:"unmasked"`
	// LocalEdit says that the call only changes ordinary files inside the worker's
	// directory: none of Git's, and no agent's settings.
	LocalEdit bool `json:"localEdit,omitempty"`
}

// Argument is one part of a call.
type Argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Syntax is a code block's language, such as "sh" or "diff". It may be empty.
	Syntax string `json:"syntax,omitempty"`
}
