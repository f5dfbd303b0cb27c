package action

import (
	"errors"

	"ompbot/core"
	"ompbot/core/agent"
)

// Result is what an action returns. Its JSON is the details that programs get.
// All strings but those of its Head may come from an agent, and are untrusted.
//
//sumtype:decl
type Result interface {
	Header() *Head
	result()
}

// Head is what every result has.
type Head struct {
	Action string `json:"action"`
	// Text is the bot's own summary, marked up as in a core.Error.
	Text string `json:"text,omitempty"`
	// Shown says that the conversation sees the outcome anyway, on a card.
	Shown bool `json:"-"`
	// Waited says that it reports the end of a wait.
	Waited bool `json:"-"`
	// Export is a file that was asked for.
	Export *core.File `json:"-"`
}

// Header returns the head.
func (h *Head) Header() *Head { return h }
func (*Head) result()         {}

// Done says that something was done, to a session if it has one.
type Done struct {
	Head
	Session *core.Snapshot `json:"session,omitempty"`
	// TimedOut says that a wait gave up. The work goes on.
	TimedOut bool `json:"timedOut,omitempty"`
}

// Status is one session in full.
type Status struct {
	Head
	Session core.Snapshot `json:"session"`
}

// Answer is a session's last answer, whole.
type Answer struct {
	Head
	Session core.Snapshot `json:"session"`
	Output  string        `json:"output,omitempty"`
}

// Sessions is several sessions, with their combined usage.
type Sessions struct {
	Head
	Sessions []core.Snapshot `json:"sessions"`
	Usage    core.Usage      `json:"usage"`
	Errors   []TaskError     `json:"errors,omitempty"`
	TimedOut bool            `json:"timedOut,omitempty"`
}

func sessionsOf(text string, snapshots []core.Snapshot) *Sessions {
	return &Sessions{Head: Head{Text: text}, Sessions: append([]core.Snapshot{}, snapshots...), Usage: core.Combined(snapshots)}
}

// TaskError is a task of a batch that did not start.
type TaskError struct {
	// Index counts from 0.
	Index int `json:"index"`
	// ID is set when the session exists, as it does when the outcome is unknown.
	ID    core.SessionID `json:"id,omitempty"`
	Error string         `json:"error"`
}

// History is stored sessions.
type History struct {
	Head
	Sessions []Found `json:"sessions"`
}

// Found is a stored session.
type Found struct {
	core.Stored
	// Source is "bot" for the conversation's own, and "omp" for one from omp's own history.
	Source string `json:"source"`
	// ID is its latest invocation, and LiveID the same while that has not ended.
	ID     core.SessionID `json:"id,omitempty"`
	LiveID core.SessionID `json:"liveId,omitempty"`
	// Branch is set when it has a kept worktree.
	Branch string `json:"branch,omitempty"`
}

// Catalog is the cheapest models that match.
type Catalog struct {
	Head
	Models []core.Model `json:"models"`
	Total  int          `json:"total"`
}

// Transcript is the tail of a subagent's messages.
type Transcript struct {
	Head
	ID         core.SessionID  `json:"id"`
	SubagentID string          `json:"subagentId"`
	Transcript core.Transcript `json:"transcript"`
}

// Diff is a session's changes. Its Export is the patch, byte for byte.
type Diff struct {
	Head
	ID      core.SessionID `json:"id"`
	Changes core.Changes   `json:"changes"`
	Patch   string         `json:"patch"`
}

// Approvals is the calls that wait.
type Approvals struct {
	Head
	Approvals []core.Approval `json:"approvals"`
}

// Rules is what is decided without a person.
type Rules struct {
	Head
	Allow  []string     `json:"allow"`
	Deny   []string     `json:"deny"`
	Grants []core.Grant `json:"grants"`
}

// Audit is the newest entries of the audit trail, or an export of them.
type Audit struct {
	Head
	Entries []core.AuditEntry `json:"entries"`
}

// Schedules is scheduled digests or tasks.
type Schedules struct {
	Head
	Schedules []Scheduled `json:"schedules"`
}

// Scheduled is a schedule with its next run times.
type Scheduled struct {
	core.Schedule
	Upcoming []core.Time `json:"upcoming"`
}

// Digest is a digest that was posted.
type Digest struct {
	Head
	Digest core.Digest `json:"digest"`
}

// Help explains some actions, or the agents.
type Help struct {
	Head
	Actions []Action      `json:"actions,omitempty"`
	Agents  []agent.Agent `json:"agents,omitempty"`
	// Detailed is set when the actions were asked about by name.
	Detailed bool `json:"-"`
}

// SessionsOf returns the snapshots in a result.
func SessionsOf(result Result) []core.Snapshot {
	switch result := result.(type) {
	case *Done:
		if result.Session != nil {
			return []core.Snapshot{*result.Session}
		}
	case *Status:
		return []core.Snapshot{result.Session}
	case *Answer:
		return []core.Snapshot{result.Session}
	case *Sessions:
		return result.Sessions
	default:
	}
	return nil
}

// Failure is a refusal as programs get it.
type Failure struct {
	core.Error
	// Applied, FailedStep and Cause are set when a configure stopped part of the way.
	Applied    []string  `json:"applied,omitempty"`
	FailedStep string    `json:"failedStep,omitempty"`
	Cause      core.Code `json:"cause,omitempty"`
}

// FailureOf describes an error of Dispatch.
func FailureOf(err error) Failure {
	failure := Failure{Error: core.Error{Code: core.CodeOf(err), Message: err.Error()}}
	if partial, ok := errors.AsType[*core.PartialError](err); ok {
		failure.Applied, failure.FailedStep, failure.Cause = partial.Applied, partial.FailedStep, core.CodeOf(partial.Cause)
	}
	return failure
}
