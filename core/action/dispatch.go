package action

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"

	"ompbot/core"
	"ompbot/core/access"
	"ompbot/core/budget"
	"ompbot/core/host"
	"ompbot/core/plan"
	"ompbot/core/schedule"
	"ompbot/core/session"
	"ompbot/core/ship"
)

// Caller is who asks, and from where.
type Caller struct {
	Person core.Person
	Place  core.Place
	// OwnsThread says that Place's thread begins with this request.
	OwnsThread bool
	// Direct is set in a DM, where nobody else can approve.
	Direct bool
	// Spoken says that the conversation has seen the request itself.
	Spoken bool
	// Everywhere lets the operator reach the sessions of all conversations.
	Everywhere bool
	// Program marks another agent. It has a user's rights, and can neither decide nor loosen anything.
	Program bool
	// Progress, when set, makes waits block and gets their updates. Otherwise a wait is a card.
	Progress func([]core.Snapshot)
	// Enrich adds what came with the request to its prompt: attachments, and the thread
	// around it. It is called only once the request is accepted, and may be nil.
	Enrich func(ctx context.Context, prompt core.Prompt) (core.Prompt, error)
}

// scope is the conversation that the caller sees, or "" for all of them.
func (c Caller) scope() core.Conversation {
	if c.Everywhere {
		return ""
	}
	return c.Place.Conversation
}

func (c Caller) sees(in core.Conversation) bool { return c.Everywhere || in == c.Place.Conversation }

// Call is an action's name and its arguments, as a JSON object.
type Call struct {
	Action string          `json:"action"`
	Args   json.RawMessage `json:"args"`
}

// Records is what the actions read and write beside the live sessions.
// An empty conversation stands for all of them.
type Records interface {
	SessionRecords
	ApprovalRecords
	Ledger
	Commit(ctx context.Context, change core.Change) error
}

// SessionRecords looks up stored sessions. Lists are newest first.
type SessionRecords interface {
	Ended(ctx context.Context, in core.Conversation, limit int) ([]core.Session, error)
	// Resumable lists the latest invocation of each agent session whose id has the prefix.
	// An empty workspace stands for all.
	Resumable(ctx context.Context, in core.Conversation, workspace, prefix string, limit int) ([]core.Session, error)
	// Known reports which of these agent sessions any conversation has opened.
	Known(ctx context.Context, ids []core.AgentSessionID) (map[core.AgentSessionID]bool, error)
	// Texts returns a session's opening prompt and its last answer.
	Texts(ctx context.Context, id core.SessionID) (prompt, answer string, err error)
}

// ApprovalRecords looks up approvals, grants and the audit trail.
type ApprovalRecords interface {
	// Approval refuses an unknown id with NotFound.
	Approval(ctx context.Context, id core.ApprovalID) (core.Approval, error)
	Grants(ctx context.Context, in core.Conversation) ([]core.Grant, error)
	Revoke(ctx context.Context, in core.Conversation, prefix string) (found bool, err error)
	// Audit returns the newest entries since a moment, stopping at limit entries or about maxBytes.
	Audit(ctx context.Context, in core.Conversation, since core.Time, limit, maxBytes int) (entries []core.AuditEntry, more bool, err error)
}

// Directory knows people's present groups, and where threads are.
type Directory interface {
	// Permalink is the web address of a session's thread, or "" when it has none that others could open.
	Permalink(ctx context.Context, id core.SessionID) string
	Person(ctx context.Context, in core.Conversation, id core.UserID) (core.Person, error)
}

// Dispatcher runs actions. Every field is required, and it is safe for concurrent use.
type Dispatcher struct {
	// Fleet lists the runners, and is nil on one machine.
	Fleet    func() []host.Runner
	Access   access.Lists
	Policy   session.Policy
	Planner  *plan.Planner
	Sessions *session.Supervisor
	Board    *session.Board
	Clock    *schedule.Clock
	Budget   *budget.Keeper
	Shipper  *ship.Shipper
	Records  Records
	People   Directory
	// Zone is for schedules that name none.
	Zone string
	Log  *slog.Logger
	// Observe hears of each finished call; the code is empty for a success.
	Observe func(action string, code core.Code)
}

// Dispatch authorises, validates, scopes, runs and audits a call. Its error always holds a
// *core.Error that is fit to show: a fault is logged, and replaced by a reference to the log.
func (d *Dispatcher) Dispatch(ctx context.Context, caller Caller, call Call) (Result, error) {
	a, known := Find(call.Action)
	if !known {
		return nil, core.Errorf(core.Invalid, "There is no action %s.%s See `/omp help`.", core.Typed(call.Action), core.Hint(call.Action, Names()))
	}
	result, subject, err := d.dispatch(ctx, caller, a, call.Args)
	code := core.CodeOf(err)
	d.Observe(a.Name, code)
	if a.Audited && code != core.Invalid || code == core.Forbidden || a.Role == access.Approver && err != nil {
		d.record(ctx, caller, a, subject, call, err)
	}
	if err != nil {
		return nil, d.presentable(a, err)
	}
	result.Header().Action = a.Name
	return result, nil
}

func (d *Dispatcher) dispatch(ctx context.Context, caller Caller, a Action, raw json.RawMessage) (result Result, subject string, err error) {
	args, run, err := a.bind(raw)
	for _, p := range a.Params {
		if p.Position == Leading && p.Type == String && subject == "" {
			subject = core.Line(args.FieldByIndex(p.field).String(), 100)
		}
	}
	if refusal := d.Authorise(caller, a.Role); refusal != nil {
		return nil, subject, refusal
	}
	if err == nil {
		err = check(a, a.Params, args)
	}
	if err == nil {
		err = d.confine(ctx, caller, a, args)
	}
	if err == nil {
		result, err = run(d, ctx, caller)
	}
	if core.CodeOf(err) == core.NotRunning {
		if now, lookErr := d.latest(ctx, caller, core.SessionID(subject)); lookErr == nil && now.ID != core.SessionID(subject) && !now.Status.Ended() {
			err = core.Errorf(core.Conflict, "That was not done, because `%s` has been continued as `%s`. Use that id, or its thread.", subject, now.ID)
		}
	}
	if done, ok := result.(*Done); ok && err == nil && done.Session != nil {
		subject = string(done.Session.ID)
	}
	return result, subject, err
}

func (d *Dispatcher) role(caller Caller) access.Role {
	if caller.Program {
		return access.User
	}
	return d.Access.Role(caller.Person)
}

// Authorise refuses a caller who lacks a role, and says how to get it.
func (d *Dispatcher) Authorise(caller Caller, need access.Role) error {
	switch {
	case d.role(caller) >= need:
		return nil
	case caller.Program:
		return core.Errorf(core.Forbidden, "Only a person can do that, in the conversation itself.")
	}
	return d.Access.Refusal(caller.Person, need)
}

// confine refuses every session id that the caller may not see, so that no action has to.
func (d *Dispatcher) confine(ctx context.Context, caller Caller, a Action, args reflect.Value) error {
	for _, p := range a.Params {
		if p.Refers != ASession {
			continue
		}
		ids, many := reflect.TypeAssert[[]core.SessionID](args.FieldByIndex(p.field))
		if id := args.FieldByIndex(p.field); !many && id.Len() > 0 {
			ids = []core.SessionID{core.SessionID(id.String())}
		}
		for _, id := range ids {
			if _, err := d.visible(ctx, caller, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// visible answers alike for another conversation's session and for one that never existed.
func (d *Dispatcher) visible(ctx context.Context, caller Caller, id core.SessionID) (core.Session, error) {
	found, err := d.Board.Session(ctx, id)
	if core.CodeOf(err) == core.NotFound || err == nil && !caller.sees(found.Conversation) {
		return core.Session{}, core.Errorf(core.NotFound, "Session %s was not found. See this conversation's with `/omp list`.", core.Typed(string(id)))
	}
	return found, err
}

func (d *Dispatcher) record(ctx context.Context, caller Caller, a Action, subject string, call Call, failure error) {
	mask := d.Policy.Redactor.Text
	entry := core.AuditEntry{
		At: core.Now(), Conversation: caller.Place.Conversation, Actor: caller.Person, Action: a.Name,
		Outcome: "done", Subject: mask(subject), Detail: core.Head(mask(string(call.Args)), 2000),
	}
	if failure != nil {
		entry.Outcome = "refused: " + string(core.CodeOf(failure))
	}
	if err := d.Records.Commit(context.WithoutCancel(ctx), core.Change{Audit: []core.AuditEntry{entry}}); err != nil {
		d.Log.Error("record an action", "action", a.Name, "error", err)
	}
}

func (d *Dispatcher) presentable(a Action, err error) error {
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		// The masked copy comes first, so it is the one that callers find.
		return &shown{core.Error{Code: refusal.Code, Message: core.Head(d.Policy.Redactor.Text(refusal.Message), 3000)}, err}
	}
	if errors.Is(err, context.Canceled) {
		return core.Errorf(core.OutcomeUnknown, "The request was cut off before it ended. Check with `/omp list` before you repeat it.")
	}
	reference := core.NewID[string]("")
	d.Log.Error("an action failed", "action", a.Name, "reference", reference, "error", err)
	return core.Errorf(core.Internal, "Something went wrong inside ompbot. Whoever runs it will find `%s` in its log.", reference)
}

// shown is a refusal in the form that may be shown, with its details behind it.
type shown struct {
	refusal core.Error
	details error
}

func (s *shown) Error() string   { return s.refusal.Message }
func (s *shown) Unwrap() []error { return []error{&s.refusal, s.details} }
