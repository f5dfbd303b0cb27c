package git_test

import (
	"testing"

	"ompbot/core"
	"ompbot/e2e/githubsim"
)

func (s *site) withRemote() *githubsim.Sim {
	sim := githubsim.New(s.T, s.ws.Path)
	s.ws.Remote, s.options.Env = sim.Remote, append(s.options.Env, "BARE="+sim.Bare)
	return sim
}

func (s *site) push(work core.Work) (core.Shipped, error) {
	return s.Push(s.Context(), core.PushRequest{CommitRequest: s.request(work), Token: githubsim.Token})
}

func TestPushOverwritesOnlyItsOwn(t *testing.T) {
	s := newBoxedSite(t)
	sim := s.withRemote()
	s.sh(s.ws.Path, "git commit -qm local --allow-empty")
	work := s.worked("")
	for _, script := range []string{"echo two >a.txt", "echo three >a.txt", "echo four >a.txt; git commit -qa --amend -m amended"} {
		s.sh(work.Worktree.Path, script)
		if pushed, err := s.push(work); err != nil || pushed.Carried != 1 || pushed.Commit != s.sh(sim.Bare, "git rev-parse ompbot/omp_1/work") {
			t.Fatalf("after %s: %+v, %v", script, pushed, err)
		}
	}
	s.want(sim.Bare, "git show ompbot/omp_1/work:a.txt main:a.txt", "four\none")
	theirs := s.sh(sim.Bare, `b=ompbot/omp_1/work; git branch -f $b $(git commit-tree -p $b -m theirs $b^{tree}); git rev-parse $b`)
	s.sh(work.Worktree.Path, "echo five >a.txt")
	_, err := s.push(work)
	s.wantRefusal(err, core.Conflict, "somebody else has pushed")
	s.want(sim.Bare, "git rev-parse ompbot/omp_1/work", theirs)
	s.want(s.ws.Path, "git show ompbot/omp_1/work:a.txt", "five")
}

func TestRefusedPushSaysWhy(t *testing.T) {
	s := newBoxedSite(t)
	sim := s.withRemote()
	work := s.worked("echo two >a.txt")
	for fault, want := range map[githubsim.Fault]string{githubsim.Revoked: "renew `github.token`", githubsim.ReadOnly: "write access"} {
		sim.Fail(fault)
		_, err := s.push(work)
		s.wantRefusal(err, core.Unavailable, want)
	}
	sim.Fail(githubsim.None)
	s.sh(sim.Bare, `mkdir -p hooks; printf '#!/bin/sh\necho Commits must be signed.; exit 1' >hooks/pre-receive; chmod +x hooks/pre-receive`)
	_, err := s.push(work)
	s.wantRefusal(err, core.Rejected, "Commits must be signed. (pre-receive hook declined)")
	work.Workspace.Remote += "-typo"
	_, err = s.push(work)
	s.wantRefusal(err, core.Unavailable, "check the workspace's `remote`")
}

// The sandbox is off, so that it is not what stops them.
func TestNothingThatAWorkerWroteTakesPartInShipping(t *testing.T) {
	s, trap := newSiteWithTrap(t)
	sim := s.withRemote()
	work := s.worked(`echo two >a.txt; git init -q --bare "$ROOT/decoy"; echo '* filter=x merge=x diff=x' >.gitattributes
		for h in pre-push pre-commit post-commit post-merge post-checkout reference-transaction post-index-change; do cp "$TRAP" "$REPO/.git/hooks/$h"; done
		git config url."$ROOT/decoy".insteadOf ` + sim.Remote + `; git config --global url."$ROOT/decoy".pushInsteadOf ` + sim.Remote + `
		for k in credential.helper core.askPass core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver gpg.program; do git config $k "$TRAP"; done
		git config commit.gpgSign true; git push -q ` + sim.Remote + ` HEAD:refs/heads/proof`)
	trap.want(true)
	_, err := s.push(work)
	s.wantRefusal(err, core.Conflict, "needs the Git filter `x`")
	s.sh(work.Worktree.Path, `printf '* merge=x diff=x\nsrc/* filter=x\n' >.gitattributes`)
	if _, err := s.push(work); err != nil {
		t.Fatal(err)
	}
	s.merge(work)
	trap.want(false)
	s.want(s.root, `git -C decoy branch; git -C "$BARE" show ompbot/omp_1/work:a.txt; cat "$REPO/a.txt"; grep -rl `+githubsim.Token+` . || :`, "proof\ntwo\ntwo")
}

func TestBehind(t *testing.T) {
	s := newBoxedSite(t)
	sim := s.withRemote()
	work := s.worked("")
	want := func(work core.Work, commits int) {
		t.Helper()
		behind, err := s.Behind(t.Context(), core.BehindRequest{Work: work, Token: githubsim.Token})
		if err != nil || behind.Commits != commits || behind.Branch != "main" || commits > 0 && behind.Commit != s.sh(s.ws.Path, "git rev-parse --short=7 main") {
			t.Errorf("got %+v, %v, want %d commits", behind, err, commits)
		}
	}
	want(work, 0)
	s.sh(sim.Bare, `for m in 1 2; do git update-ref refs/heads/main $(git commit-tree -p main -m $m main^{tree}); done`)
	objects := s.sh(s.ws.Path, "git count-objects -v")
	want(work, 2)
	want(core.Work{Workspace: s.ws}, 2)
	s.want(s.ws.Path, "git count-objects -v", objects)

	work.Workspace.Remote = ""
	want(work, 0)
	s.sh(s.ws.Path, `git remote add origin "$BARE"; git fetch -q; git branch -qu origin/main`)
	want(work, 2)
	s.sh(s.ws.Path, `git merge -q; git -C "$ROOT/worktrees/omp_1" merge -q main`)
	want(work, 0)
}
