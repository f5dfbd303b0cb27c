package git_test

import (
	"slices"
	"strings"
	"testing"

	"ompbot/core"
)

func (s *site) request(work core.Work) core.CommitRequest {
	s.Helper()
	return core.CommitRequest{Work: work, Version: s.changes(work).Version, Message: "Fix it"}
}

func (s *site) merge(work core.Work) core.Shipped {
	s.Helper()
	shipped, err := s.Merge(s.Context(), s.request(work))
	if err != nil {
		s.Fatal(err)
	}
	return shipped
}

func (s *site) want(dir, script, want string) {
	s.Helper()
	if got := s.sh(dir, script); got != want {
		s.Errorf("%s gave %q, want %q", script, got, want)
	}
}

// checkoutState is all that a refused merge must leave as it was.
const checkoutState = `git rev-parse main; git status --porcelain --ignored; git diff HEAD; cat .env 2>/dev/null || :; ls .git | grep MERGE || :`

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ meanwhile, files, history string }{
		"fast-forward":   {"", "two\ncode\nnew", "Fix it\nfirst"},
		"moved base":     {"echo other >src/b.txt; git commit -qam other; git pack-refs --all", "two\nother\nnew", "Merge: Fix it\nother\nfirst"},
		"touched file":   {"touch -t 200001010000 a.txt; echo x >x.log", "two\ncode\nnew", "Fix it\nfirst"},
		"another branch": {"git checkout -qb side; echo mine >a.txt", "mine\ncode", "Fix it\nfirst"},
		"after a kill":   {`echo two >a.txt; echo new >'n "1"'; git add .`, "two\ncode\nnew", "Fix it\nfirst"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBoxedSite(t)
			work := s.worked(`echo two >a.txt; echo new >'n "1"'`)
			s.sh(s.ws.Path, c.meanwhile)
			s.want(s.ws.Path, "git rev-parse main", s.merge(work).Commit)
			s.want(s.ws.Path, "cat a.txt src/b.txt; cat n* 2>/dev/null || :", c.files)
			s.want(s.ws.Path, "git log --first-parent --format=%s main", c.history)
			s.want(work.Worktree.Path, "git status --porcelain; git log -1 --format=%s", "Fix it")
			s.wantFiles(s.changes(work))
			if name != "another branch" {
				s.want(s.ws.Path, "git status --porcelain", "")
				s.release(*work.Worktree, "removed 0 0")
			}
		})
	}
}

func TestRefusedMergeChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ worker, person, want string }{
		"edited":               {"", "echo mine >src/b.txt", "uncommitted changes (`src/b.txt`)"},
		"staged":               {"", "echo mine >src/b.txt; git add .; echo code >src/b.txt", "uncommitted changes"},
		"untracked":            {"", "touch mine", "uncommitted changes (`mine`)"},
		"ignored":              {"echo theirs >.env; git add -f .env; git commit -qm env", "echo mine >.env", "overwrite ignored files"},
		"bisecting":            {"", "git bisect start >/dev/null", "in the middle of"},
		"elsewhere":            {"", "git checkout -q --detach; git worktree add -q ../mine main", "now checked out in"},
		"locked index":         {"", "touch .git/index.lock", "index.lock"},
		"locked branch":        {"", "touch .git/refs/heads/main.lock", "main.lock"},
		"cannot write":         {"echo changed >src/b.txt; echo new >new", "chmod a-w src", "src/b.txt"},
		"filtered":             {"echo '*.key filter=git-crypt' >.gitattributes; echo plain >new.key", "", "`new.key` needs the Git filter `git-crypt`"},
		"hidden history":       {"echo key >keys; git add keys; git commit -qm add; git rm -q keys; git commit -qm remove", "", "add `keys` and then remove it"},
		"hidden, then deleted": {"echo key >keys; git add keys; git commit -qm add; rm keys", "", "add `keys` and then remove it"},
		"hidden in a merge": {"git checkout -qb side; git commit -q --allow-empty -m side; git checkout -q -; git merge -q --no-ff --no-commit side 2>/dev/null; echo key >keys; git add keys; git commit -qm merge; rm keys",
			"", "add `keys` and then remove it"},
		"worker on main": {"git symbolic-ref HEAD refs/heads/main", "", "left its branch"},
		"worker merging": {`git rev-parse HEAD >"$(git rev-parse --git-dir)/MERGE_HEAD"`, "", "finish that first"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBoxedSite(t)
			work := s.worked("echo two >a.txt\n" + c.worker)
			before := s.sh(s.ws.Path, c.person+"\n"+checkoutState)
			_, err := s.Merge(t.Context(), s.request(work))
			if err == nil || core.CodeOf(err) == core.Internal || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			s.want(s.ws.Path, "chmod u+w src\n"+checkoutState, before)
			s.want(work.Worktree.Path, "cat a.txt", "two")
		})
	}
}

func TestOrdinaryHistoriesAreMerged(t *testing.T) {
	for name, c := range map[string]struct{ worker, person, then string }{
		"renamed":         {"seq 9 >n1; git add .; git commit -qm add; git mv n1 n2; git commit -qm move", "", ""},
		"renamed on disk": {"seq 9 >n1; git add .; git commit -qm add; mv n1 n2", "", ""},
		"put back":        {"git rm -q a.txt; git commit -qm remove; git revert --no-edit HEAD; touch new", "", ""},
		"removed by both": {"git rm -q a.txt; touch new; git add .; git commit -qm remove", "git rm -q a.txt; git commit -qm too", "git merge -q main"},
		"moved directory": {"seq 9 >src/new; git add .; git commit -qm add", "git mv src lib; git commit -qm move", "git -c merge.directoryRenames=true merge -q main"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBoxedSite(t)
			work := s.worked(c.worker)
			s.sh(s.ws.Path, c.person)
			s.sh(work.Worktree.Path, c.then)
			s.want(s.ws.Path, "git rev-parse main", s.merge(work).Commit)
		})
	}
}

func TestMergeIsTiedToItsVersion(t *testing.T) {
	for name, script := range map[string]string{
		"another file": "touch late",
		// The files are the same, but would now undo the base's commit.
		"another ancestry": "git commit -qam two; git merge -q -s ours main",
	} {
		t.Run(name, func(t *testing.T) {
			s := newBoxedSite(t)
			work := s.worked("echo two >a.txt")
			before := s.sh(s.ws.Path, "echo other >src/b.txt; git commit -qam other; "+checkoutState)
			request := s.request(work)
			s.sh(work.Worktree.Path, script)
			if shipped, err := s.Merge(t.Context(), request); err != nil || !shipped.Stale {
				t.Errorf("got %+v, %v", shipped, err)
			}
			s.want(s.ws.Path, checkoutState, before)
		})
	}
}

func TestConflictIsNamedAndCanBeResolved(t *testing.T) {
	s := newBoxedSite(t)
	work := s.worked(`echo mine >a.txt; echo mine >'b c'; echo '* merge=union' >.gitattributes`)
	before := s.sh(s.ws.Path, `echo theirs >a.txt; echo theirs >'b c'; git add .; git commit -qm theirs; `+checkoutState)
	want := []string{"a.txt", "b c"}
	if foreseen, met := s.changes(work).Conflicts, s.merge(work).Conflicts; !slices.Equal(foreseen, want) || !slices.Equal(met, want) {
		t.Errorf("it foresaw %q, and met %q", foreseen, met)
	}
	s.want(s.ws.Path, checkoutState, before)
	s.sh(work.Worktree.Path, "git add .; git commit -qm mine; git merge -q main")
	s.merge(work)
	s.want(s.ws.Path, "cat a.txt", "mine\ntheirs")
}

func TestAMergeIsWhatGitWouldCommit(t *testing.T) {
	const files = "git ls-tree -r --name-only main | tr '\\n' ' '"
	for name, c := range map[string]struct{ person, worker, proof, want string }{
		"sparse checkout": {"mkdir doc; touch doc/x; git add .; git commit -qm doc; git sparse-checkout set doc",
			"git reset -q --hard; echo two >>src/b.txt", "git show main:src/b.txt", "code\ntwo"},
		"sparse worker":     {"", "git sparse-checkout set none; echo two >a.txt", files, ".gitignore a.txt src/b.txt"},
		"added by force":    {"", "echo x >x.log; echo y >y.log; git add -f x.log", files, ".gitignore a.txt src/b.txt x.log"},
		"no longer tracked": {"", "git rm -q --cached a.txt src/b.txt; echo a.txt >>.gitignore", files, ".gitignore src/b.txt"},
		"line endings": {"git config core.autocrlf true", "echo two >>a.txt; git commit -qam two 2>/dev/null; rm a.txt; git checkout -q a.txt",
			"git cat-file -s main:a.txt", "8"},
		"mode set by hand": {"git config core.fileMode false", "chmod +x a.txt; git add --chmod=+x a.txt", "git ls-tree main a.txt | cut -c1-6", "100755"},
		"no file modes":    {"git config core.fileMode false; chmod +x a.txt", "echo new >new", files, ".gitignore a.txt new src/b.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBoxedSite(t)
			s.sh(s.ws.Path, c.person)
			s.merge(s.worked(c.worker))
			s.want(s.ws.Path, c.proof, c.want)
		})
	}
}
