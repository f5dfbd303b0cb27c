package core

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Approval is one tool call's request to run, and what became of it.
type Approval struct {
	ID           ApprovalID   `json:"id"`
	Session      SessionID    `json:"sessionId"`
	Conversation Conversation `json:"conversation"`
	// Call has its secrets masked. Fingerprint is of the call as it would run.
	Call        Call   `json:"call"`
	Fingerprint string `json:"fingerprint"`
	// Prefix is the command prefix that approvers may allow for good, if there is one.
	Prefix      string `json:"prefix,omitempty"`
	RequestedAt Time   `json:"requestedAt"`
	ExpiresAt   Time   `json:"expiresAt"`
	Reminded    bool   `json:"reminded,omitempty"`
	// Needs is how many people must approve. Votes are those who have.
	Needs int    `json:"needs"`
	Votes []Vote `json:"votes,omitempty"`

	Verdict   Verdict `json:"verdict,omitempty"`
	DecidedAt Time    `json:"decidedAt,omitempty"`
	// By names who or what decided.
	By string `json:"by,omitempty"`
	// Reach is how far the approval went.
	Reach  Reach  `json:"reach,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Held says that the decision waits for its parked worker to ask again. It is used once.
	Held bool `json:"held,omitempty"`
}

// Open reports whether anything can still become of it.
func (a Approval) Open() bool { return a.Verdict == Pending || a.Held }

// Verdict is what became of an approval.
type Verdict string

// The verdicts. Only under Approved does the call run.
const (
	Pending  Verdict = ""
	Approved Verdict = "approved"
	Denied   Verdict = "denied"
	Expired  Verdict = "expired"
	// Dropped means that the turn was stopped or moved on first.
	Dropped Verdict = "withdrawn"
	// Undelivered means that the worker went away before a decision reached it.
	Undelivered Verdict = "undelivered"
)

// Reach is how much an approval allows.
type Reach string

// The reaches.
const (
	ThisCall   Reach = ""
	AllEdits   Reach = "edits"  // edits inside the worker's directory, for this session
	ThisPrefix Reach = "prefix" // commands with the approval's Prefix, in this conversation
)

// Vote is one person's approval.
type Vote struct {
	Person Person `json:"person"`
	Reach  Reach  `json:"reach,omitempty"`
}

// Grant lets commands that begin with some words run unasked in one conversation.
type Grant struct {
	Conversation Conversation `json:"conversation"`
	Prefix       string       `json:"prefix"`
	By           string       `json:"by"`
	// Votes counts those people.
	Votes int  `json:"votes,omitempty"`
	At    Time `json:"at"`
}

// InForce reports whether as many people gave it as are now required.
func (g Grant) InForce(required int) bool { return max(1, g.Votes) >= required }

// Fingerprint is equal for two calls only if they do the same. It leaves out the intent.
func (c Call) Fingerprint() string {
	if c.Unmasked != "" {
		return c.Unmasked
	}
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q", c.Tool)
	for _, argument := range c.Arguments {
		_, _ = fmt.Fprintf(sum, "%q%q", argument.Name, argument.Value)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Details is the arguments as plain text.
func (c Call) Details() string {
	lines := make([]string, len(c.Arguments))
	for i, argument := range c.Arguments {
		gap := " "
		if strings.Contains(argument.Value, "\n") {
			gap = "\n"
		}
		lines[i] = argument.Name + ":" + gap + argument.Value
	}
	return strings.Join(lines, "\n")
}
