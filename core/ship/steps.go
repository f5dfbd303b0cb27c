package ship

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"ompbot/core"
)

// How much of a check's output is shown when it passes and when it fails, and how much the worker gets.
const maxPassed, maxFailed, maxSent = 300, 1200, 8000

// colours are the escapes that a test runner writes for a terminal.
var colours = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// passed names a version together with the command that it has passed.
func passed(ws core.Workspace, version string) string {
	return fmt.Sprintf("%s %.8x", version, sha256.Sum256([]byte(ws.Check)))
}

func (j *job) carryOut(ctx context.Context) (string, error) {
	ws := j.work.Workspace
	if j.Step == Check || ws.Check != "" && j.s.Review.Passed != passed(ws, j.Version) {
		if text, err := j.check(ctx); err != nil || j.Step == Check {
			return text, err
		}
	}
	title := cmp.Or(core.Line(j.s.Title, 72), string(j.s.ID))
	request := core.CommitRequest{Work: j.work, Version: j.Version, Message: fmt.Sprintf("%s\n\nRequested-by: %s\nApproved-by: %s\nSession: %s",
		title, core.Line(j.requester.Name, 100), core.Line(j.names(), 500), j.s.ID)}
	if j.Step == Merge {
		return j.merge(context.WithoutCancel(ctx), request) // unlike a push, it cannot simply be repeated
	}
	return j.propose(ctx, request)
}

func (j *job) check(ctx context.Context) (string, error) {
	ws := j.work.Workspace
	command := core.Typed(j.Policy.Redactor.Text(ws.Check))
	if err := j.tell(ctx, j.s, core.Report{Notice: core.Notice{Text: fmt.Sprintf("⏳ Running the check, %s, for %s.", command, j.names())}}, nil); err != nil {
		return "", err
	}
	checked, err := j.Reviews.Check(ctx, j.work)
	if err != nil {
		text := fmt.Sprintf("⚠️ The check was cut off or could not be run, so `%s` did nothing.", j.Step)
		return "", cmp.Or(j.tell(ctx, j.s, core.Report{Notice: core.Notice{Text: text, Offers: []core.Offer{j.Step.offer(j.s.ID, j.Version)}}}, nil), err)
	}
	output := strings.TrimSpace(j.Policy.Redactor.Text(colours.ReplaceAllString(checked.Output, "")))
	if checked.Failure != "" {
		text := fmt.Sprintf("The check %s failed (%s)%s", command, checked.Failure, map[Step]string{Check: ".", Merge: ", so nothing was merged.", Propose: ", so nothing was pushed."}[j.Step])
		report := core.Report{Notice: core.Notice{Text: "❌ " + text, Output: core.Tail(output, maxFailed), Offers: []core.Offer{Failure.offer(j.s.ID)}}}
		return "", cmp.Or(j.tell(ctx, j.s, report, func(s *core.Session) {
			s.Review.Passed, s.Review.Failure = "", strings.TrimSpace(core.Tail(output, maxSent)+"\n"+checked.Failure)
		}), core.Errorf(core.Rejected, "%s Its output is in the thread of `%s`.", text, j.s.ID))
	}
	// A pass counts only for the files that it ran on.
	switch now, err := j.Shipper.changes(ctx, j.s, false); {
	case err != nil:
		return "", err
	case now.Version != j.Version:
		return "", j.stale(ctx, "The check passed, but files changed while it ran")
	}
	j.s.Review.Passed = passed(ws, j.Version)
	report := core.Report{Notice: core.Notice{Text: fmt.Sprintf("✅ The check %s passed.", command), Output: core.Tail(output, maxPassed)}}
	if j.Step == Check {
		report.Offers = j.offers(j.s, j.changes)
	}
	return report.Text, j.tell(ctx, j.s, report, func(s *core.Session) { s.Review.Passed, s.Review.Failure = j.s.Review.Passed, "" })
}

func (j *job) merge(ctx context.Context, request core.CommitRequest) (string, error) {
	merged, err := j.Reviews.Merge(ctx, request)
	switch {
	case err != nil:
		return "", err
	case merged.Stale:
		return "", j.stale(ctx, "The files changed at the last moment")
	case len(merged.Conflicts) > 0:
		return "", j.conflict(ctx, j.masked(merged.Conflicts))
	}
	commit := fmt.Sprintf("%.7s", merged.Commit)
	text := fmt.Sprintf("🔀 Merged into %s as `%s`, approved by %s. The merge is local: nothing was pushed.", core.Typed(j.changes.Base), commit, j.names())
	if merged.Combined && j.work.Workspace.Check != "" {
		text += fmt.Sprintf(" %s had moved on, and the check ran without its newer commits.", core.Typed(j.changes.Base))
	}
	err = cmp.Or(j.audit(ctx, "merged as "+commit), j.tell(ctx, j.s, core.Report{Notice: core.Notice{Text: text}}, func(s *core.Session) {
		s.Shipping.Changes, s.Shipping.MergedInto, s.Shipping.MergedAs = core.Tally{}, j.changes.Base, commit
		s.Review = core.Review{Start: s.Review.Start, From: s.Review.From, Seen: s.Review.Seen}
	}))
	if j.s.KeptWork() {
		j.Sessions.SweepSoon()
	}
	if err := cmp.Or(j.findOverlaps(ctx, j.s.Conversation), j.warnOthers(ctx, j.s)); err != nil {
		j.Log.Warn("tell other sessions of a merge", "session", j.s.ID, "error", err)
	}
	return text, err
}

func (j *job) conflict(ctx context.Context, files []string) error {
	base := core.Typed(j.changes.Base)
	return cmp.Or(j.tell(ctx, j.s, conflicted(j.s, fmt.Sprintf("⚠️ Nothing was merged, because this work conflicts with %s in:", base), files), nil),
		core.Errorf(core.Conflict, "Nothing was merged, because `%s` conflicts with %s, first in %s. `/omp %s` has the worker resolve it.",
			j.s.ID, base, core.Typed(files[0]), Conflict.offer(j.s.ID).Command))
}

func conflicted(s core.Session, text string, files []string) core.Report {
	return core.Report{Notice: core.Notice{Text: text, Offers: []core.Offer{Conflict.offer(s.ID)}}, Conflicts: files}
}

func (j *job) propose(ctx context.Context, request core.CommitRequest) (string, error) {
	remote, branch := j.work.Workspace.Remote, j.s.Worktree.Branch
	token, err := j.Forge.Token(remote)
	if err != nil {
		return "", err
	}
	pushed, err := j.Reviews.Push(ctx, core.PushRequest{CommitRequest: request, Token: token.Reveal()})
	switch {
	case err != nil:
		return "", err
	case pushed.Stale:
		return "", j.stale(ctx, "The files changed at the last moment")
	}
	if err := j.audit(ctx, fmt.Sprintf("pushed %.7s", pushed.Commit)); err != nil {
		return "", err
	}
	pull, err := j.Forge.Propose(ctx, core.Proposal{
		Remote: remote, Branch: branch, Base: j.changes.Base, Title: cmp.Or(j.s.Title, string(j.s.ID)), Summary: j.s.Result,
		Requester: j.requester.Name, Approvers: j.approvers, Thread: j.Permalink(ctx, j.s.ID), Session: j.s.ID,
	})
	if err != nil {
		return "", core.Errorf(core.CodeOf(err), "`%s` was pushed, but no pull request was opened. %v", branch, err)
	}
	text := fmt.Sprintf("🚀 Pushed `%s` and opened a draft pull request against %s, approved by %s.", branch, core.Typed(j.changes.Base), j.names())
	if pull == j.s.Shipping.Pull {
		text = fmt.Sprintf("🚀 Pushed `%.7s` and updated the pull request, approved by %s.", pushed.Commit, j.names())
	}
	if pushed.Carried > 0 {
		text += fmt.Sprintf(" ⚠️ It also carries %s of %s that the remote lacks.", english.Plural(pushed.Carried, "local commit", ""), core.Typed(j.changes.Base))
	}
	return text + " " + pull.URL, j.tell(ctx, j.s, core.Report{Notice: core.Notice{Text: text}, Pull: pull}, func(s *core.Session) {
		s.Shipping.Pull, s.Review.Pushed = pull, j.Version
	})
}
