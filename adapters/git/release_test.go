package git_test

import (
	"os"
	"testing"
	"time"

	"ompbot/core"
)

const (
	commit = "echo two >a.txt; git commit -qam work; "
	merge  = `git -C "$REPO" merge -q ompbot/omp_1/work; `
	back   = "git checkout -q ompbot/omp_1/work; "
)

func TestRelease(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"ignored files":      {"mkdir node_modules; touch node_modules/x build.log", "removed 0 0"},
		"made sparse":        {"git sparse-checkout set none", "removed 0 0"},
		"touched only":       {"touch a.txt; git status", "removed 0 0"},
		"merged":             {commit + merge, "removed 0 0"},
		"amended and merged": {commit + "git commit -q --amend -m better; " + merge, "removed 0 0"},
		"merged and left":    {commit + merge + `git -C "$REPO" checkout -qb old HEAD~`, "removed 0 0"},
		"main moved on":      {`git -C "$REPO" commit -qm next --allow-empty`, "removed 0 0"},
		"main went away":     {`cd "$REPO"; git checkout -q --orphan other; git commit -qm other`, "removed 0 0"},
		"visited a branch":   {`git branch other $(git commit-tree -m x HEAD^{tree}); git checkout -q other; ` + back, "removed 0 0"},
		"stash of another":   {`cd "$REPO"; echo two >a.txt; git stash -q`, "removed 0 0"},
		"removed by hand":    {`rm -rf "$PWD"`, "removed 0 0"},
		"removed with git":   {`git worktree remove "$PWD"`, "removed 0 0"},

		"untracked":         {`mkdir new; touch new/a "$(printf 'new/b\n"c')"`, "kept 2 0"},
		"edited":            {"echo two >a.txt", "kept 1 0"},
		"deleted":           {"rm a.txt", "kept 1 0"},
		"made executable":   {"chmod +x a.txt", "kept 1 0"},
		"staged":            {"echo two >a.txt; git add a.txt", "kept 1 0"},
		"only in the index": {"echo two >a.txt; git add a.txt; echo one >a.txt", "kept 1 0"},
		"ignored but added": {"touch x.log; git add -f x.log", "kept 1 0"},
		"assume-unchanged":  {"git update-index --assume-unchanged a.txt; echo two >a.txt", "kept 1 0"},
		"skip-worktree":     {"git update-index --skip-worktree a.txt; echo two >a.txt", "kept 1 0"},
		"inner repository":  {"git init -q inner", "kept 1 0"},
		"stash":             {"echo two >a.txt; git stash push -qm later", "kept 1 0"},
		"detached stash":    {"git checkout -q --detach; echo two >a.txt; git stash -q; " + back, "kept 1 0"},
		"commit":            {commit, "kept 0 1"},
		"tried out":         {commit + `git -C "$REPO" checkout -q --detach ompbot/omp_1/work`, "kept 0 1"},
		"detached":          {"git checkout -q --detach; " + commit, "kept 0 1"},
		"detached and left": {"git checkout -q --detach; " + commit + back, "kept 0 1"},
		"another branch":    {"git checkout -qb other; " + commit + back, "kept 0 1"},
		"branch left":       {commit + "git checkout -q --detach HEAD~", "kept 0 1"},
		"worktree's ref":    {"git update-ref refs/worktree/x $(git commit-tree -p HEAD -m x HEAD^{tree})", "kept 0 1"},
		"unfinished rebase": {commit + merge + "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~", "kept 1 0"},
		"unfinished pick":   {commit + merge + "git cherry-pick HEAD || :", "kept 1 0"},
		"locked":            {`git worktree lock "$PWD"`, "kept 0 0"},

		"broken index":    {`echo junk >"$(git rev-parse --git-dir)/index"`, "kept ? 0"},
		"broken HEAD":     {`echo junk >"$(git rev-parse --git-dir)/HEAD"`, "kept ? ?"},
		"unregistered":    {`rm -rf "$(git rev-parse --git-dir)"`, "kept ? ?"},
		"repository gone": {`rm -rf "$REPO"`, "kept ? ?"},
		"record gone":     {`rm -rf "$PWD.git"`, "kept ? ?"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			tree := s.create()
			s.sh(tree.Path, c.script)
			s.release(tree, c.want)
		})
	}
}

func TestWhatSetUpMadeIsNoWork(t *testing.T) {
	const submodule = `git -c protocol.file.allow=always submodule -q update --init`
	for name, c := range map[string]struct{ setup, script, want string }{
		"files":               {"echo x >lock; echo two >a.txt; rm src/b.txt; ln -s a.txt link", "git status", "removed 0 0"},
		"staged":              {"echo x >lock; git add lock", ":", "removed 0 0"},
		"committed":           {commit, ":", "removed 0 0"},
		"submodule":           {submodule, "touch lib/a.txt; git status", "removed 0 0"},
		"edited afterwards":   {"echo x >lock; echo two >a.txt", "echo y >lock; echo six >a.txt", "kept 2 0"},
		"copy edited":         {":", "echo y >notes", "kept 1 0"},
		"edit in a submodule": {submodule, "echo two >lib/a.txt", "kept 1 0"},
		"submodule's branch":  {submodule, "cd lib; git branch x $(git commit-tree -m x HEAD^{tree})", "kept 1 0"},
		"file in a submodule": {":", "touch lib/new", "kept 1 0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.sh(s.ws.Path, `git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add "$ROOT/lib" lib; git commit -qm lib; echo x >notes`)
			s.ws.Setup, s.ws.Copy = c.setup, []string{"notes"}
			tree := s.create()
			s.sh(tree.Path, c.script)
			s.restart()
			s.release(tree, c.want)
		})
	}
}

func TestUnreadableDirectoryIsKept(t *testing.T) {
	s := newSite(t)
	tree := s.create()
	s.sh(tree.Path, "mkdir new; touch new/work; chmod 0 new")
	defer s.sh(tree.Path, "chmod 700 new")
	if got := s.Release(t.Context(), tree); !got.Kept {
		t.Errorf("released as %s", describe(got))
	}
}

func TestReleaseKeepsWhenGitHangs(t *testing.T) {
	s := newSite(t)
	tree := s.create()
	s.sh(tree.Path, `mkfifo "$ROOT/pipe"; git config include.path "$ROOT/pipe"`)
	s.options.Budget = 100 * time.Millisecond
	s.restart()
	s.release(tree, "kept ? ?")
}

func TestReleaseKeepsTheBranchOfARemovedWorktree(t *testing.T) {
	for script, want := range map[string]string{
		commit + `git worktree remove "$PWD"`:                              "kept 0 1",
		commit + `git worktree remove "$PWD"; cd "$REPO"; ` + back:         "kept 0 1",
		commit + merge + `git worktree remove "$PWD"; cd "$REPO"; ` + back: "removed 0 0",
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t)
			tree := s.create()
			s.sh(tree.Path, script)
			if got := describe(s.Release(t.Context(), tree)); got != want || s.Exists(t.Context(), tree) {
				t.Errorf("released as %s", got)
			}
			s.sh(s.ws.Path, "git rev-parse --verify "+tree.Branch)
		})
	}
}

func TestReleaseTouchesOnlyItsOwn(t *testing.T) {
	s := newSite(t)
	s.create()
	s.release(core.Worktree{Path: s.ws.Path, Branch: "main", Repo: s.ws.Path}, "kept ? ?")
	if _, err := os.Stat(s.ws.Path + "/a.txt"); err != nil {
		t.Error(err)
	}
}

func TestKeptWorkIsNamedWhereItIs(t *testing.T) {
	for name, script := range map[string]string{
		"on its branch": commit, "gone on": "git checkout -q --detach; " + commit, "gone back": commit + "git checkout -q HEAD~",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			tree := s.create()
			s.sh(tree.Path, script)
			tree.Cleanup = new(s.Release(t.Context(), tree))
			s.want(s.ws.Path, "git rev-list --count main.."+tree.Tip(), "1")
		})
	}
}
