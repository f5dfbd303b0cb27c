package core

import "slices"

// Session is all that is stored of one invocation: its snapshot, and what it takes to reopen it.
type Session struct {
	Snapshot
	// File is the engine's session file.
	File string `json:"file,omitempty"`
	// Source is the directory that was asked for. Dir is its twin in the worktree, if there is one.
	Source   string `json:"source"`
	Isolated bool   `json:"isolated,omitempty"`
	// Requesters are those who started the sessions that it carries on.
	Requesters []UserID `json:"requesters,omitempty"`
	// Loosened says that an admin chose a looser approval mode than its workspace had then.
	Loosened bool `json:"loosened,omitempty"`
	// Visiting says that its thread is somebody else's, where only mentions reach it.
	Visiting bool `json:"visiting,omitempty"`
	// Ping lists whom its approvals notify.
	Ping []UserID `json:"ping,omitempty"`
	// Worked says that the model has answered at least once, so its file must exist.
	Worked bool `json:"worked,omitempty"`
	// AnsweredWith is the model that wrote its last answer.
	AnsweredWith string `json:"answeredWith,omitempty"`
	// Brief closes it as soon as its turn ends.
	Brief bool `json:"brief,omitempty"`
	// EditsAllowedBy names who let it edit its own directory unasked, and EditVotes counts them.
	EditsAllowedBy string `json:"editsAllowedBy,omitempty"`
	EditVotes      int    `json:"editVotes,omitempty"`
	Ending         Ending `json:"ending,omitempty"`
	EndedBy        string `json:"endedBy,omitempty"`
	// First is the invocation that it descends from through resumes, or its own id.
	First       SessionID `json:"first"`
	ResumedFrom SessionID `json:"resumedFrom,omitempty"`
	ResumedAs   SessionID `json:"resumedAs,omitempty"`
	// Unread are the messages that the agent has accepted and not yet read.
	// They are sent again if it is parked first.
	Unread []Unread `json:"unread,omitempty"`
	Review Review   `json:"review,omitzero"`
	// Replayable says that it was parked before any call of the model's last message had ended.
	Replayable bool `json:"replayable,omitempty"`
	Link       Link `json:"link,omitzero"`
	// Told counts its news, to give each a key of its own.
	Told int `json:"told"`
}

// Link ties a session to a worker on a runner, which outlives the bot.
type Link struct {
	// Key names the worker, and Heard is the number of its last event that has been applied.
	Key   string `json:"key"`
	Heard uint64 `json:"heard"`
	// The rest is where the turn stood then.
	Turn      bool                     `json:"turn,omitempty"`
	Mixed     bool                     `json:"mixed,omitempty"`
	Doing     string                   `json:"doing,omitempty"`
	StoppedBy string                   `json:"stoppedBy,omitempty"`
	Before    Usage                    `json:"before"`
	Children  map[string]SubagentUsage `json:"children,omitempty"`
	Askers    map[ApprovalID]RequestID `json:"askers,omitempty"`
}

// Unread is a message in the agent's queue.
type Unread struct {
	Text string   `json:"text"`
	Mode SendMode `json:"mode"`
}

// Mode is the approval mode that it runs under.
func (s Session) Mode() ApprovalMode {
	if s.ApprovalMode == nil {
		return Inherit
	}
	return *s.ApprovalMode
}

// RequestedBy reports whether a person started it, or any session that it carries on.
func (s Session) RequestedBy(id UserID) bool {
	return id == s.Requester.ID || slices.Contains(s.Requesters, id)
}

// KeptWork reports whether it left a worktree that nobody has taken up.
func (s Session) KeptWork() bool {
	return s.ResumedAs == "" && s.Worktree != nil && s.Worktree.Cleanup != nil && s.Worktree.Kept
}

// TheBudget is the name under which a cap stops a session.
const TheBudget = "the budget"

// Ending says why a session ended.
type Ending string

// The endings.
const (
	ClosedByPerson Ending = "person"
	ClosedIdle     Ending = "idle"
	ClosedDone     Ending = "done" // a brief session finished its turn
	ClosedShutdown Ending = "shutdown"
	Crashed        Ending = "crash"
)

// Change is a set of writes that are stored together or not at all.
type Change struct {
	Sessions  []Session
	Approvals []Approval
	News      []News
	Audit     []AuditEntry
	Spend     []Spend
	Grants    []Grant
	// Schedules replace those that still exist.
	Schedules []Schedule
	// Amended names ended sessions that have changed, so that their cards are edited again.
	Amended []SessionID
	// Prompt, when set, is the first session's opening prompt, whole.
	Prompt string
}

// Add appends another change's writes.
func (c *Change) Add(more Change) {
	c.Sessions = append(c.Sessions, more.Sessions...)
	c.Approvals = append(c.Approvals, more.Approvals...)
	c.News = append(c.News, more.News...)
	c.Audit = append(c.Audit, more.Audit...)
	c.Spend = append(c.Spend, more.Spend...)
	c.Grants = append(c.Grants, more.Grants...)
	c.Schedules = append(c.Schedules, more.Schedules...)
	c.Amended = append(c.Amended, more.Amended...)
}

// Spend is what one person's workers used of one model in one conversation.
type Spend struct {
	Conversation Conversation `json:"-"`
	Session      SessionID    `json:"-"`
	// Day is YYYY-MM-DD in the config's zone.
	Day      string  `json:"-"`
	Person   Person  `json:"person"`
	Model    string  `json:"model"`
	Tokens   int64   `json:"tokens"`
	Unpriced int64   `json:"unpricedTokens,omitempty"`
	Cost     float64 `json:"cost"`
}

// AuditEntry records one decision, action or refused attempt.
type AuditEntry struct {
	At           Time         `json:"at"`
	Conversation Conversation `json:"conversation"`
	// Actor is the person, or a name alone for a rule or a timer.
	Actor   Person `json:"actor"`
	Action  string `json:"action"`
	Outcome string `json:"outcome"`
	// Subject is the id of what was acted on.
	Subject string `json:"subject,omitempty"`
	// Requester and Detail say who asked for a call, and the call itself.
	Requester Person `json:"requester,omitzero"`
	Detail    string `json:"detail,omitempty"`
}
