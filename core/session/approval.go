package session

import (
	"fmt"
	"slices"
	"strings"

	"ompbot/core"
	"ompbot/core/host"
	"ompbot/core/rules"
)

const (
	maxRequests = 50
	maxDetails  = 2000
	// maxCall is the size in bytes of the largest call that is shown to an approver.
	maxCall = 4 << 20
)

// request is an approval that the session still has to do with.
type request struct {
	core.Approval
	brief core.PendingApproval
	// asker is the worker's name for it, and empty while no worker is asking.
	asker   core.RequestID
	askedAt core.Time
	// delivering is set while its verdict is on the way to the worker.
	delivering bool
	// repeat is the worker asking again meanwhile. It counts only if the verdict does not arrive.
	repeat *heard
}

func newRequest(a core.Approval) request {
	return request{Approval: a, brief: core.PendingApproval{
		ID: a.ID, Tool: a.Call.Tool, Details: core.Head(a.Call.Details(), maxDetails), RequestedAt: a.RequestedAt,
	}}
}

func (r request) pending() bool { return r.Verdict == core.Pending }
func (r request) held() bool    { return r.Held }

// answer is a verdict for the worker. Approval is empty when no person was asked.
type answer struct {
	request  core.RequestID
	approval core.ApprovalID
	approve  bool
	reason   string
}

// asked handles a call: one that was asked about before the worker was parked is taken up
// again, rules decide what they can, and the rest goes to people.
func (m *move) asked(event core.Asked, id core.ApprovalID, grants []core.Grant) {
	// A runner repeats what is unanswered when it is reached again, which can cross with the answer.
	if i := slices.IndexFunc(m.requests, func(r request) bool { return r.asker == event.Request }); i >= 0 {
		if m.requests[i].delivering {
			m.requests[i].repeat = &heard{event: event, approval: id, grants: grants}
		}
		return
	}
	fingerprint := event.Call.Fingerprint()
	approval := core.Approval{
		ID: id, Session: m.ID, Conversation: m.Conversation, Call: m.masked(event.Call), Fingerprint: fingerprint,
		RequestedAt: m.now, ExpiresAt: m.now.Add(m.policy.ApprovalTimeout), Needs: max(1, m.policy.Required),
	}
	verdict, by := m.rule(event.Call, grants)
	earlier := slices.IndexFunc(m.requests, func(r request) bool {
		return r.asker == "" && !r.delivering && r.Fingerprint == fingerprint
	})
	switch {
	case earlier >= 0 && verdict != core.Denied:
		m.requests[earlier].asker, m.requests[earlier].askedAt = event.Request, m.now
		if m.requests[earlier].Held {
			m.deliver(&m.requests[earlier])
		}
	case verdict != core.Pending:
		m.ruled(approval, verdict, by)
		m.answers = append(m.answers, answer{request: event.Request, approve: verdict == core.Approved})
	default:
		if prefix, ok := rules.Prefix(event.Call.Shell); ok && event.Call.Plain && prefix == m.policy.Redactor.Text(prefix) {
			approval.Prefix = prefix
		}
		r := newRequest(approval)
		r.asker, r.askedAt = event.Request, m.now
		m.requests = append(m.requests, r)
		m.change.Approvals = append(m.change.Approvals, approval)
		m.tell(core.News{Key: string(id), Kind: core.ApprovalNews, Approval: id})
	}
}

func (m *move) masked(call core.Call) core.Call {
	shown := core.Call{
		Tool: m.line(call.Tool, maxName), Intent: m.line(call.Intent, maxLine),
		Delegates: call.Delegates, LocalEdit: call.LocalEdit,
	}
	for _, argument := range call.Arguments {
		argument.Name, argument.Value = m.line(argument.Name, maxLine), m.text(argument.Value, maxCall)
		shown.Arguments = append(shown.Arguments, argument)
	}
	return shown
}

// rule decides a call without a person where it can, and says what did.
func (m *move) rule(call core.Call, grants []core.Grant) (core.Verdict, string) {
	if m.stoppedBy != "" {
		return core.Denied, "a stop by " + m.stoppedBy
	}
	if rule, denied := m.rules.Denies(call.Shell); denied {
		return core.Denied, "the rule `" + rule + "`"
	}
	set := rules.Set{Allow: slices.Clip(m.rules.Allow)}
	for _, grant := range grants {
		if grant.InForce(m.policy.Required) {
			set.Allow = append(set.Allow, grant.Prefix)
		}
	}
	rule, allowed := set.Allows(call.Shell)
	switch {
	case allowed && call.Plain:
		return core.Approved, "the rule `" + rule + "`"
	case call.LocalEdit && m.EditsAllowedBy != "" && max(1, m.EditVotes) >= m.policy.Required:
		return core.Approved, "the edits that " + m.EditsAllowedBy + " allowed"
	case m.policy.Decline:
		return core.Denied, "the setting `approvals.decline`"
	case len(m.requests) >= maxRequests:
		return core.Denied, fmt.Sprintf("the limit of %d open approvals", maxRequests)
	case len(call.Details()) > maxCall:
		return core.Denied, fmt.Sprintf("the limit of %d MB for one call", maxCall>>20)
	}
	return core.Pending, ""
}

// refused records a call that the agent has denied by itself.
func (m *move) refused(call core.Call) {
	by := "a deny rule"
	if rule, ours := m.rules.Denies(call.Shell); ours {
		by = "the rule `" + rule + "`"
	}
	m.ruled(core.Approval{Call: m.masked(call)}, core.Denied, by)
}

func (m *move) ruled(approval core.Approval, verdict core.Verdict, by string) {
	approval.ID = ""
	m.audit(approval, core.Person{Name: by}, string(verdict))
	switch {
	case verdict == core.Approved:
		m.Approvals.Approved++
		m.Approvals.ByRule++
	case m.policy.Decline:
		m.DeclinedPrompts++
	case m.stoppedBy == "":
		m.Approvals.Denied++
		m.notice(core.Notice{Text: "A call was denied by " + by + ":", Quote: core.Head(approval.Call.Details(), maxLine)})
	}
}

func (m *move) audit(a core.Approval, actor core.Person, outcome string) {
	m.change.Audit = append(m.change.Audit, core.AuditEntry{
		At: m.now, Conversation: m.Conversation, Actor: actor, Action: "approval", Outcome: outcome,
		Subject: strings.TrimSpace(string(m.ID) + " " + string(a.ID)), Requester: m.Requester,
		Detail: a.Call.Tool + "\n" + a.Call.Details(),
	})
}

// Decision is one person's answer to an approval.
type Decision struct {
	Approval core.ApprovalID
	By       core.Person
	Approve  bool
	Reach    core.Reach
	// Reason is passed on to the agent with a denial.
	Reason string
}

// errSettled refuses a decision on an approval that no longer waits for one.
var errSettled = core.Errorf(core.Conflict, "That request no longer waits for a decision.")

func (in Decision) apply(m *move) error {
	i := slices.IndexFunc(m.requests, func(r request) bool { return r.ID == in.Approval && r.pending() })
	if i < 0 || m.now >= m.requests[i].ExpiresAt {
		return errSettled
	}
	if m.Unreachable {
		return m.unreachable()
	}
	r := &m.requests[i]
	if !in.Approve {
		r.Reason = m.text(in.Reason, maxError)
		m.decide(r, core.Denied, in.By, in.By.Name)
		return nil
	}
	switch {
	case m.policy.ExcludeRequester && m.RequestedBy(in.By.ID):
		return core.Errorf(core.Forbidden, "You started or reopened this worker, so somebody else must approve its calls. You can still deny one.")
	case slices.ContainsFunc(r.Votes, func(v core.Vote) bool { return v.Person.ID == in.By.ID }):
		return core.Errorf(core.Forbidden, "You have already approved this. It needs %d different people.", r.Needs)
	case in.Reach == core.AllEdits && !r.Call.LocalEdit, in.Reach == core.ThisPrefix && r.Prefix == "":
		return core.Errorf(core.Invalid, "This call can only be approved by itself. Leave out `--allow`.")
	}
	r.Votes = append(slices.Clip(r.Votes), core.Vote{Person: in.By, Reach: in.Reach})
	if len(r.Votes) < r.Needs {
		m.audit(r.Approval, in.By, fmt.Sprintf("approved %d of %d", len(r.Votes), r.Needs))
		m.change.Approvals = append(m.change.Approvals, r.Approval)
		return nil
	}
	m.approve(r, in)
	return nil
}

// approve goes beyond the one call only when every voter asked for the same reach.
func (m *move) approve(r *request, last Decision) {
	var names []string
	r.Reach = last.Reach
	for _, vote := range r.Votes {
		names = append(names, vote.Person.Name)
		if vote.Reach != last.Reach {
			r.Reach = core.ThisCall
		}
	}
	by := strings.Join(names, " and ")
	switch r.Reach {
	case core.AllEdits:
		m.EditsAllowedBy, m.EditVotes = by, len(r.Votes)
		m.audit(r.Approval, last.By, "allowed edits for this session")
	case core.ThisPrefix:
		m.change.Grants = append(m.change.Grants, core.Grant{Conversation: m.Conversation, Prefix: r.Prefix, By: by, Votes: len(r.Votes), At: m.now})
		m.audit(r.Approval, last.By, "always allowed "+r.Prefix)
	case core.ThisCall:
	}
	m.decide(r, core.Approved, last.By, by)
}

// decide records a verdict, and sends it on or holds it for a parked worker.
func (m *move) decide(r *request, verdict core.Verdict, actor core.Person, by string) {
	r.Verdict, r.DecidedAt, r.By = verdict, m.now, by
	m.audit(r.Approval, actor, string(verdict))
	switch verdict {
	case core.Approved:
		m.Approvals.Approved++
	case core.Denied:
		m.Approvals.Denied++
	default:
		m.Approvals.Expired++
	}
	if r.asker != "" {
		m.deliver(r)
		return
	}
	r.Held = verdict != core.Expired
	m.change.Approvals = append(m.change.Approvals, r.Approval)
}

func (m *move) deliver(r *request) {
	r.Held, r.delivering = false, true
	m.change.Approvals = append(m.change.Approvals, r.Approval)
	m.answers = append(m.answers, answer{r.asker, r.ID, r.Verdict == core.Approved, r.Reason})
}

// delivered says whether an answer reached the worker.
type delivered struct {
	approval core.ApprovalID
	err      error
}

func (in delivered) apply(m *move) error {
	i := slices.IndexFunc(m.requests, func(r request) bool { return r.ID == in.approval })
	if i < 0 {
		return nil
	}
	r := m.requests[i]
	if m.requests = slices.Delete(m.requests, i, i+1); in.err == nil {
		return nil
	}
	// After silence the call may have run. If it has not, the worker asks again.
	if core.CodeOf(in.err) != core.OutcomeUnknown && r.Verdict == core.Approved {
		m.abandon(r, core.Undelivered, r.By)
	}
	if r.repeat != nil && host.IsAway(in.err) {
		return r.repeat.apply(m)
	}
	return nil
}

func (m *move) withdraw(asker core.RequestID) {
	m.requests = slices.DeleteFunc(m.requests, func(r request) bool {
		gone := r.asker == asker && !r.delivering
		if gone {
			m.abandon(r, core.Dropped, m.stoppedBy)
		}
		return gone
	})
}

// dropRequests ends all that are open. Those on their way to the worker end when they arrive.
func (m *move) dropRequests(verdict core.Verdict, by string) {
	m.requests = slices.DeleteFunc(m.requests, func(r request) bool {
		if !r.delivering {
			m.abandon(r, verdict, by)
		}
		return !r.delivering
	})
}

// abandon records that a call did not run. A denial that was held stays a denial.
func (m *move) abandon(r request, verdict core.Verdict, by string) {
	r.Held = false
	if r.Verdict != core.Denied {
		r.Verdict, r.DecidedAt, r.By = verdict, m.now, by
		m.audit(r.Approval, core.Person{Name: by}, string(verdict))
	}
	m.change.Approvals = append(m.change.Approvals, r.Approval)
}
