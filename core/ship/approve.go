package ship

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ompbot/core"
)

// Step is something that approvers can have done with a version of the changes. Its value is its action's name.
type Step string

// The steps. Merge and Propose run the check first.
const (
	Check   Step = "check"
	Merge   Step = "merge"
	Propose Step = "pr"
)

func (step Step) offer(id core.SessionID, version string) core.Offer {
	label := map[Step]string{Check: "Run check", Merge: "Merge", Propose: "Pull request"}[step]
	return core.Offer{Label: label, Command: fmt.Sprintf("%s %s --version %s", step, id, version)}
}

// Order is one approver's word for a step.
type Order struct {
	Step    Step
	Session core.SessionID
	// Version is what they saw. When it is empty, it is what the thread was shown last.
	Version string
	By      core.Person
}

// Outcome is how far an order came. The session's thread has been told the same, unless Repeat is set.
type Outcome struct {
	Session core.SessionID
	// Text is marked up as in a core.Error.
	Text   string
	Repeat bool
}

// job is an order that is being carried out.
type job struct {
	*Shipper
	Order
	s core.Session
	// requester asked for the task. Somebody else may have resumed it since.
	requester core.Person
	work      core.Work
	changes   core.Changes
	approvers []string
}

// Approve counts an order, and carries it out once enough people have given it. It returns when that is done.
func (p *Shipper) Approve(ctx context.Context, order Order) (Outcome, error) {
	s, err := p.latest(ctx, order.Session)
	if err != nil {
		return Outcome{}, err
	}
	if order.Version == "" {
		order.Version = s.Review.Shown
	}
	unlock, err := p.steps.Lock(ctx, string(s.First))
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	j := &job{Shipper: p, Order: order}
	if err := j.admit(ctx); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Session: j.s.ID}
	if pull := j.s.Shipping.Pull; j.Step == Propose && j.s.Review.Pushed == j.Version {
		outcome.Text, outcome.Repeat = fmt.Sprintf("Pull request #%d already has these changes: %s", pull.Number, pull.URL), true
		return outcome, nil
	}
	if outcome.Text, err = j.vote(ctx); err != nil || outcome.Text != "" {
		return outcome, err
	}
	outcome.Text, err = j.carryOut(ctx)
	return outcome, err
}

// admit refuses an order that cannot be carried out, before anybody's approval is counted.
func (j *job) admit(ctx context.Context) (err error) {
	if j.s, err = j.latest(ctx, j.Session); err != nil {
		return err
	}
	if !j.s.Isolated {
		return core.Errorf(core.Invalid, "%s", sharedCheckout)
	}
	if j.work, err = j.Shipper.work(j.s); err != nil {
		return err
	}
	if j.requester = j.s.Requester; j.s.First != j.s.ID {
		if first, err := j.Board.Session(ctx, j.s.First); err == nil { // it may have been pruned
			j.requester = first.Requester
		}
	}
	switch ws := j.work.Workspace; {
	case !j.s.Status.Settled():
		return core.Errorf(core.Busy, "`%s` is still working, so its files may change. Wait for its turn to end, or stop it.", j.s.ID)
	case j.Step == Check && ws.Check == "":
		return core.Errorf(core.Invalid, "The workspace `%s` has no `check` command. Whoever runs ompbot can add one to its config.", ws.Name)
	case j.Step == Propose && ws.Remote == "":
		return core.Errorf(core.Invalid, "The workspace `%s` has no `remote` to push to. Whoever runs ompbot can add one to its config; `merge` works without.", ws.Name)
	case j.Step == Propose && j.Forge == nil:
		return core.Errorf(core.Invalid, "Pull requests need `github.token` in the config. Ask whoever runs ompbot; `merge` works without.")
	case j.Policy.ExcludeRequester && (j.By.ID == j.requester.ID || j.s.RequestedBy(j.By.ID)):
		return core.Errorf(core.Forbidden, "You started or reopened this worker, so somebody else must approve its changes.")
	}
	switch j.changes, err = j.Shipper.changes(ctx, j.s, false); {
	case err != nil:
		return err
	case j.changes.Files == 0:
		return errNothing(j.s)
	case j.changes.Version != j.Version:
		return j.stale(ctx, "The changes are not the ones that were shown")
	case j.Step == Merge && len(j.changes.Conflicts) > 0:
		return j.conflict(ctx, j.changes.Conflicts)
	}
	return nil
}

// stale refuses, and shows the changes as they are now.
func (j *job) stale(ctx context.Context, why string) error {
	if j.Version == "" {
		why = "Nobody has been shown these changes yet"
	}
	why += fmt.Sprintf(", so `%s` did nothing.", j.Step)
	_, changes, err := j.look(ctx, j.s.ID, true, "⚠️ "+why+" This is how they stand now.")
	switch {
	case err != nil:
		return err
	case changes.Files == 0:
		return errNothing(j.s)
	}
	return core.Errorf(core.Conflict, "%s The new diff is in the thread of `%s`. Read it, then try again.", why, j.s.ID)
}

// vote stores and audits an approval. While more are needed, it says so.
func (j *job) vote(ctx context.Context) (waiting string, err error) {
	now, needs := core.Now(), max(1, j.Policy.Required)
	ballots := slices.DeleteFunc(slices.Clone(j.s.Review.Ballots), func(b core.Ballot) bool {
		return b.Version != j.Version || now.Sub(b.At) >= j.Policy.ApprovalTimeout
	})
	again := false
	for _, b := range ballots {
		if b.Step == string(j.Step) {
			j.approvers, again = append(j.approvers, b.By.Name), again || b.By.ID == j.By.ID
		}
	}
	switch {
	case again && len(j.approvers) < needs:
		return "", core.Errorf(core.Forbidden, "You have already approved this. It needs %d different people.", needs)
	case again: // it was approved, and then failed
		return "", nil
	}
	j.approvers = append(j.approvers, j.By.Name)
	if err := j.audit(ctx, fmt.Sprintf("approved %d of %d", len(j.approvers), needs)); err != nil {
		return "", err
	}
	count := func(s *core.Session) {
		s.Review.Ballots = append(ballots, core.Ballot{Step: string(j.Step), Version: j.Version, By: j.By, At: now})
	}
	if len(j.approvers) >= needs {
		return "", j.Sessions.Amend(ctx, j.s.ID, count)
	}
	waiting = fmt.Sprintf("✋ `%s` has %d of the %d approvals that it needs, from %s.", j.Step, len(j.approvers), needs, j.names())
	return waiting, j.tell(ctx, j.s, core.Report{Notice: core.Notice{Text: waiting, Offers: []core.Offer{j.Step.offer(j.s.ID, j.Version)}}}, count)
}

func (j *job) names() string { return strings.ReplaceAll(strings.Join(j.approvers, " and "), "`", "'") }

func (j *job) audit(ctx context.Context, outcome string) error {
	return j.Store.Commit(context.WithoutCancel(ctx), core.Change{Audit: []core.AuditEntry{{
		At: core.Now(), Conversation: j.s.Conversation, Actor: j.By, Action: string(j.Step), Outcome: outcome, Subject: string(j.s.ID), Requester: j.requester,
		Detail: fmt.Sprintf("version %s of %s: %d files, +%d -%d", j.Version, j.s.Worktree.Branch, j.changes.Files, j.changes.Added, j.changes.Removed),
	}}})
}
