package action

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ompbot/core"
	"ompbot/core/session"
)

func (d *Dispatcher) pending(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	result := &Approvals{Approvals: []core.Approval{}}
	for _, live := range d.Board.Live(caller.scope()) {
		for _, pending := range live.PendingApprovals {
			approval, err := d.Records.Approval(ctx, pending.ID)
			if err != nil {
				return nil, err
			}
			result.Approvals = append(result.Approvals, approval)
		}
	}
	result.Text = fmt.Sprintf("%d waiting. Decide in the thread, or with `approvals approve ID` and `approvals deny ID`.", len(result.Approvals))
	if len(result.Approvals) == 0 {
		result.Text = "Nothing is waiting for approval."
	}
	return result, nil
}

// Request is the approval that an action is about.
type Request struct {
	ID core.ApprovalID `json:"id" at:"lead" of:"approval" need:"yes" help:"The request, as its message shows it"`
}

type approveArgs struct {
	Request
	Allow core.Reach `json:"allow" in:"edits prefix" help:"Also allow this session's edits, or this command's prefix in this conversation"`
}

func (d *Dispatcher) approve(ctx context.Context, caller Caller, args approveArgs) (Result, error) {
	return d.decide(ctx, caller, session.Decision{Approval: args.ID, Approve: true, Reach: args.Allow})
}

type denyArgs struct {
	Request
	Reason string `json:"reason" at:"text" help:"Why, or what to do instead; the agent reads it"`
}

func (d *Dispatcher) deny(ctx context.Context, caller Caller, args denyArgs) (Result, error) {
	return d.decide(ctx, caller, session.Decision{Approval: args.ID, Reason: args.Reason})
}

func (d *Dispatcher) decide(ctx context.Context, caller Caller, decision session.Decision) (Result, error) {
	approval, err := d.Records.Approval(ctx, decision.Approval)
	if core.CodeOf(err) == core.NotFound || err == nil && !caller.sees(approval.Conversation) {
		return nil, core.Errorf(core.NotFound, "Request %s was not found. See what is waiting with `/omp approvals list`.", core.Typed(string(decision.Approval)))
	}
	if err != nil {
		return nil, err
	}
	decision.By = caller.Person
	failure := d.Sessions.Decide(ctx, approval.Session, decision)
	code := core.CodeOf(failure)
	if failure != nil && code != core.Conflict && code != core.NotRunning {
		return nil, failure
	}
	if approval, err = d.Records.Approval(ctx, approval.ID); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("`%s` is %s.", approval.ID, approval.Verdict)
	switch {
	case failure != nil:
		return nil, tooLate(approval)
	case approval.Verdict == core.Pending:
		text = fmt.Sprintf("`%s` has %d of the %d approvals that it needs.", approval.ID, len(approval.Votes), approval.Needs)
	}
	return d.done(ctx, approval.Session, Head{Text: text, Shown: caller.Spoken})
}

func tooLate(approval core.Approval) error {
	switch approval.Verdict {
	case core.Approved, core.Denied:
		return core.Errorf(core.Conflict, "That request was already %s by %s, so nothing changed.", approval.Verdict, approval.By)
	case core.Undelivered:
		return core.Errorf(core.NotRunning, "Your decision was not delivered: the worker had gone, and the call did not run. `/omp resume %s --continue` carries on.", approval.Session)
	case core.Dropped:
		return core.Errorf(core.Conflict, "That request was withdrawn, and the call did not run.")
	default:
		return core.Errorf(core.Conflict, "That request has expired, and the call did not run.")
	}
}

func (d *Dispatcher) rules(ctx context.Context, caller Caller, _ struct{}) (Result, error) {
	grants, err := d.Records.Grants(ctx, caller.scope())
	result := &Rules{Grants: grants, Head: Head{Text: "These commands are decided without asking. `/omp approvals revoke` takes back one that a person allowed."}}
	for _, ws := range d.Planner.Usable(caller.Place.Conversation) {
		result.Allow, result.Deny = append(result.Allow, ws.Allow...), append(result.Deny, ws.Deny...)
	}
	result.Allow, result.Deny = slices.Compact(slices.Sorted(slices.Values(result.Allow))), slices.Compact(slices.Sorted(slices.Values(result.Deny)))
	if slices.ContainsFunc(grants, func(g core.Grant) bool { return !g.InForce(d.Policy.Required) }) {
		result.Text += fmt.Sprintf(" Those that fewer than %d people allowed are no longer in force.", d.Policy.Required)
	}
	if len(grants)+len(result.Allow)+len(result.Deny) == 0 {
		result.Text = "There are no rules here, so every command asks."
	}
	return result, err
}

type revokeArgs struct {
	Prefix string `json:"prefix" at:"text" need:"yes" help:"The command prefix, as approvals rules shows it"`
}

func (d *Dispatcher) revoke(ctx context.Context, caller Caller, args revokeArgs) (Result, error) {
	prefix := strings.Join(strings.Fields(strings.Trim(args.Prefix, "`\"“”")), " ")
	found, err := d.Records.Revoke(ctx, caller.scope(), prefix)
	if err == nil && !found {
		err = core.Errorf(core.NotFound, "Nobody has allowed %s here. See `/omp approvals rules`; a rule from the config is changed there.", core.Typed(prefix))
	}
	return &Done{Head: Head{Text: core.Typed(prefix) + " asks again from now on."}}, err
}
