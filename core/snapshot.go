package core

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// Status is where a session is in its life.
type Status string

// The statuses. Closed and Failed are final.
const (
	Queued   Status = "queued"
	Starting Status = "starting"
	Running  Status = "running"
	Idle     Status = "idle"
	Parked   Status = "parked" // no worker, while its approvals wait
	Closed   Status = "closed"
	Failed   Status = "failed"
)

// Ended reports whether the worker is gone for good.
func (s Status) Ended() bool { return s == Closed || s == Failed }

// Settled reports whether there is no turn to wait for.
func (s Status) Settled() bool { return s == Idle || s.Ended() }

// Outcome is how a turn ended. It is empty before the first one has.
type Outcome string

// The outcomes.
const (
	Completed   Outcome = "completed"
	Aborted     Outcome = "aborted"
	Errored     Outcome = "error"
	Interrupted Outcome = "interrupted"
)

// MarshalJSON writes null for no outcome.
func (o Outcome) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// How many characters of an answer are posted and kept, and how many of them a snapshot holds.
const (
	MaxAnswer = 2_000_000
	MaxResult = 8000
)

// Snapshot is what callers see of a session. Every string and list in it is bounded.
// Its slices are shared, so they are replaced and never changed in place.
type Snapshot struct {
	ID             SessionID      `json:"id"`
	AgentSessionID AgentSessionID `json:"ompSessionId"`
	Title          string         `json:"title"`
	Conversation   Conversation   `json:"conversation"`
	Requester      Person         `json:"requester"`
	Workspace      string         `json:"workspace"`
	Engine         string         `json:"engine"`
	// Runner names the machine that holds its files, and is empty for the bot's own.
	Runner string `json:"runner,omitempty"`
	// Unreachable says that the runner does not answer, so the rest may be out of date.
	Unreachable bool `json:"unreachable,omitempty"`
	// Agent is the named agent that it runs as, if any.
	Agent    string    `json:"agent,omitempty"`
	Dir      string    `json:"cwd"`
	Worktree *Worktree `json:"worktree"`
	// Shipping is what is known of its changes, and of their way to being merged.
	Shipping Shipping `json:"shipping,omitzero"`
	Model    string   `json:"model"`
	Thinking string   `json:"thinking"`
	// ApprovalMode is nil when the engine's own setting applies.
	ApprovalMode *ApprovalMode `json:"approvalMode"`
	// Note explains a choice that the bot made at the start, such as a worktree.
	Note string `json:"note,omitempty"`

	Status         Status         `json:"status"`
	LastTurn       Outcome        `json:"lastTurn"`
	Activity       string         `json:"activity"`
	ActiveTools    List[Tool]     `json:"activeTools"`
	RecentTools    List[Tool]     `json:"recentTools"`
	Todos          List[Todo]     `json:"todos"`
	Subagents      List[Subagent] `json:"subagents"`
	Usage          Usage          `json:"usage"`
	ContextPercent float64        `json:"contextPercent"`
	LastText       string         `json:"lastText"`
	Result         string         `json:"result"`
	Error          string         `json:"error"`

	DeclinedPrompts  int                   `json:"declinedPrompts"`
	PendingApprovals List[PendingApproval] `json:"pendingApprovals"`
	Approvals        ApprovalCounts        `json:"approvals"`

	CreatedAt     Time  `json:"createdAt"`
	UpdatedAt     Time  `json:"updatedAt"`
	TurnStartedAt Time  `json:"turnStartedAt,omitempty"`
	TurnEndedAt   Time  `json:"turnEndedAt,omitempty"`
	EndedAt       Time  `json:"endedAt,omitempty"`
	Exit          *Exit `json:"exit"`
}

// CutShort reports whether its last turn was stopped by something other than a person, which Error names.
func (s Snapshot) CutShort() bool { return s.LastTurn == Aborted && s.Error != "" }

// Tool is one tool call.
type Tool struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Summary   string `json:"summary"`
	Failed    bool   `json:"failed,omitempty"`
	StartedAt Time   `json:"startedAt"`
	EndedAt   Time   `json:"endedAt,omitempty"`
}

// Todo is one item of the agent's plan.
type Todo struct {
	Phase   string `json:"phase"`
	Content string `json:"content"`
	// Status is pending, in_progress, completed, abandoned or blocked.
	Status string `json:"status"`
}

// Usage counts tokens and dollars. Input leaves out cache reads.
type Usage struct {
	Input       int64   `json:"input"`
	Output      int64   `json:"output"`
	CacheRead   int64   `json:"cacheRead"`
	CacheWrite  int64   `json:"cacheWrite"`
	TotalTokens int64   `json:"totalTokens"`
	Cost        float64 `json:"cost"`
	// Unpriced counts those of the tokens whose price is not known, and which Cost leaves out.
	Unpriced int64 `json:"unpricedTokens,omitempty"`
}

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead,
		u.CacheWrite + v.CacheWrite, u.TotalTokens + v.TotalTokens, u.Cost + v.Cost, u.Unpriced + v.Unpriced,
	}
}

// Price never shows what is unknown as free. With no tokens counted, nothing is known.
func (u Usage) Price() string {
	switch {
	case u.Cost == 0 && (u.Unpriced > 0 || u.TotalTokens == 0):
		return "cost unknown"
	case u.Unpriced > 0:
		return Dollars(u.Cost) + " + " + Short(u.Unpriced) + " unpriced"
	}
	return Dollars(u.Cost)
}

// Combined sums what sessions have used. A resumed one's usage includes its earlier parts', so only the largest counts.
func Combined(sessions []Snapshot) (total Usage) {
	largest := map[string]Usage{}
	for _, s := range sessions {
		if key := cmp.Or(string(s.AgentSessionID), string(s.ID)); s.Usage.TotalTokens >= largest[key].TotalTokens && s.Usage.Cost >= largest[key].Cost {
			largest[key] = s.Usage
		}
	}
	for _, key := range slices.Sorted(maps.Keys(largest)) {
		total = total.Plus(largest[key])
	}
	return total
}

// Subagent is a child that the agent gave part of its task to.
type Subagent struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Status is pending, running, completed, failed or aborted.
	Status           string `json:"status"`
	Description      string `json:"description"`
	Index            int    `json:"index"`
	ParentToolCallID string `json:"parentToolCallId"`
	// Activity is its current tool and intent.
	Activity    string             `json:"activity"`
	ToolCalls   int                `json:"toolCalls"`
	RecentTools List[SubagentTool] `json:"recentTools"`
	Usage       SubagentUsage      `json:"usage"`
	Model       string             `json:"model"`
	StartedAt   Time               `json:"startedAt"`
	EndedAt     Time               `json:"endedAt,omitempty"`
	DurationMs  int64              `json:"durationMs"`
	LastText    string             `json:"lastText"`
	Error       string             `json:"error,omitempty"`
}

// SubagentTool is a tool that a subagent has used.
type SubagentTool struct {
	Name    string `json:"name"`
	EndedAt Time   `json:"endedAt"`
}

// SubagentUsage holds only what the engine supplied. Tokens and Cost are totals over
// the child's whole life, and Tokens leaves out cache reads.
type SubagentUsage struct {
	Tokens        int64   `json:"tokens,omitempty"`
	Cost          float64 `json:"cost,omitempty"`
	ContextTokens int64   `json:"contextTokens,omitempty"`
	ContextWindow int64   `json:"contextWindow,omitempty"`
}

// PendingApproval is the short form of an Approval that waits.
type PendingApproval struct {
	ID          ApprovalID `json:"id"`
	Tool        string     `json:"tool"`
	Details     string     `json:"details"`
	RequestedAt Time       `json:"requestedAt"`
}

// ApprovalCounts leaves out requests that were withdrawn.
type ApprovalCounts struct {
	Approved int `json:"approved"`
	Denied   int `json:"denied"`
	Expired  int `json:"expired"`
	// ByRule counts those of the approved that no person was asked about.
	ByRule int `json:"byRule"`
}

// Exit is how a worker's process ended.
type Exit struct {
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
}

// List is a slice that JSON shows as a list even when it is empty.
type List[T any] []T

// MarshalJSON never writes null.
func (l List[T]) MarshalJSON() ([]byte, error) { return json.Marshal(append([]T{}, l...)) }
