package git_test

import (
	"os"
	"path/filepath"
	"testing"

	"ompbot/core"
)

// Each case names $TRAP in a setting, and has an everyday command that proves the setting live.
func TestNothingThatAWorkerWroteRuns(t *testing.T) {
	const (
		hooks  = `for h in post-checkout reference-transaction post-index-change; do cp "$TRAP" "$D/$h"; done`
		filter = `git config $F filter.x.clean "$TRAP"; git config $F filter.x.smudge "$TRAP"; `
		attrs  = `echo '* filter=x diff=x' >"$REPO/.git/info/attributes"; `
		hash   = "git hash-object a.txt"
	)
	for name, c := range map[string]struct{ plant, proof string }{
		"hooks":            {`D="$REPO/.git/hooks"; ` + hooks, "git branch x"},
		"hooks path":       {`D="$ROOT"; git config core.hooksPath "$D"; ` + hooks, "git branch x"},
		"fsmonitor":        {`git config core.fsmonitor "$TRAP"`, "git status"},
		"filter":           {attrs + filter, hash},
		"filter process":   {attrs + `git config filter.x.process "$TRAP"`, hash},
		"committed filter": {`echo '* filter=x' >.gitattributes; git add .; git commit -qm x; ` + merge + filter, hash},
		"textconv":         {attrs + `git config diff.x.textconv "$TRAP"`, "git show"},
		"external diff":    {`git config diff.external "$TRAP"`, "git show --ext-diff"},
		"include":          {attrs + `F="-f $ROOT/inc"; git config include.path "$ROOT/inc"; git config $F core.fsmonitor "$TRAP"; ` + filter, hash},
		"worktree config":  {attrs + `git config extensions.worktreeConfig true; F=--worktree; ` + filter, hash},
		"home's config":    {attrs + `F=--global; git config --global core.fsmonitor "$TRAP"; ` + filter, hash},
		"pager":            {`git config core.pager "$TRAP"; git config pager.log "$TRAP"; git config pager.branch "$TRAP"`, `"$(git var GIT_PAGER)"`},
		"signature": {`git config log.showSignature true; git config gpg.program "$TRAP"
			git reset -q $(git cat-file commit HEAD | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----' | git hash-object -t commit -w --stdin)
			git -C "$REPO" reset -q ompbot/omp_1/work`, "git log"},
	} {
		t.Run(name, func(t *testing.T) {
			s, trap := newSiteWithTrap(t)
			first := s.create()
			s.sh(first.Path, c.plant+"\n"+c.proof+" || :")
			trap.want(true)
			s.sh(first.Path, "touch -t 200001010000 a.txt") // so that Git must read it
			s.sh(s.ws.Path, "git pack-refs --all; rm -f ../sprung")

			second, err := s.tryCreate("", "omp_2")
			if err != nil {
				t.Fatal(err)
			}
			if got := s.sh(second.Path, "cat a.txt"); got != "one" {
				t.Errorf("checked out %q", got)
			}
			if got := describe(s.Release(t.Context(), second)); got != "removed 0 0" {
				t.Errorf("released as %s", got)
			}
			s.release(first, "removed 0 0")
			trap.want(false)
		})
	}
}

// Only newer Git has hooks in its settings, so no command can prove this one live everywhere.
func TestConfiguredHooksDoNotRun(t *testing.T) {
	s, trap := newSiteWithTrap(t)
	s.sh(s.ws.Path, `git config hook.a=b.command "$TRAP"; git config hook.a=b.event reference-transaction`)
	s.release(s.create(), "removed 0 0")
	trap.want(false)
}

func TestInnerRepositoriesRunNothing(t *testing.T) {
	s, trap := newSiteWithTrap(t)
	tree := s.create()
	s.sh(tree.Path, `git clone -q "$REPO" lib; git add lib 2>/dev/null; git commit -qm lib; `+merge+`git config submodule.recurse true
		cd lib; git config core.fsmonitor "$TRAP"; git config filter.x.clean "$TRAP"; echo '* filter=x' >.git/info/attributes
		cd ..; git status; touch -t 200001010000 lib/a.txt`)
	trap.want(true)
	s.release(tree, "kept 1 0")
	trap.want(false)
	s.sh(tree.Path, "git -C lib commit -qm moved --allow-empty")
	trap.want(true)
	s.wantFiles(s.changes(core.Work{Worktree: &tree}), "lib +1 -1")
	trap.want(false)
}

func TestMissingObjectIsNotFetched(t *testing.T) {
	s, trap := newSiteWithTrap(t)
	tree := s.create()
	s.sh(tree.Path, `git config remote.origin.url "$ROOT"; git config remote.origin.promisor true; git config remote.origin.uploadpack "$TRAP"
		missing=$(git rev-parse HEAD | tr 0-9a-f 1-9a-f0); echo $missing >"$(git rev-parse --git-dir)/HEAD"
		GIT_NO_LAZY_FETCH=0 git cat-file -p $missing || :`)
	trap.want(true)
	s.release(tree, "kept ? ?")
	trap.want(false)
}

func TestNothingThatAWorkerWroteHidesWork(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"untracked hidden": {"touch new; git config status.showUntrackedFiles no", "kept 1 0"},
		"info/exclude":     {`touch new; echo new >>"$REPO/.git/info/exclude"`, "kept 1 0"},
		"excludes file":    {`touch new; echo new >"$ROOT/x"; git config core.excludesFile "$ROOT/x"`, "kept 1 0"},
		"home's ignore":    {`touch new; mkdir -p ~/.config/git; echo new >~/.config/git/ignore`, "kept 1 0"},
		"file mode":        {"chmod +x a.txt; git config core.fileMode false", "kept 1 0"},
		"letter case":      {"touch A.TXT; git config core.ignoreCase true", "kept 1 0"},
		"clean filter":     {`echo two >a.txt; echo 'a.txt filter=x' >"$REPO/.git/info/attributes"; git config filter.x.clean 'echo one'; git add .`, "kept 1 0"},
		"other work tree":  {`touch new; git config extensions.worktreeConfig true; git config --worktree core.worktree "$REPO"`, "kept 1 0"},
		"replaced commit":  {commit + "git replace --graft main HEAD", "kept 0 1"},
		"grafts":           {commit + `echo $(git rev-parse main HEAD) >"$REPO/.git/info/grafts"`, "kept 0 1"},
		"log encoding":     {"echo two >a.txt; git stash -q; git config i18n.logOutputEncoding UTF-16", "kept 1 0"},
		"replaced .git":    {commit + `echo "gitdir: $REPO/.git" >.git`, "kept ? ?"},
		"new repository":   {"rm .git; git init -q; git add .; git commit -qm own", "kept ? ?"},
		"other commondir":  {`git clone -q "$REPO" "$ROOT/x"; echo "$ROOT/x/.git" >"$(git rev-parse --git-dir)/commondir"`, "kept ? ?"},
		"link to main":     {`cd ..; mv omp_1 moved; ln -s "$REPO" omp_1`, "kept ? ?"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			tree := s.create()
			s.sh(tree.Path, c.script)
			s.release(tree, c.want)
		})
	}
}

func TestBranchThatPointsAtMainTakesOnlyItself(t *testing.T) {
	s := newSite(t)
	tree := s.create()
	s.sh(tree.Path, "git symbolic-ref refs/heads/"+tree.Branch+" refs/heads/main")
	s.Release(t.Context(), tree)
	s.sh(s.ws.Path, "git rev-parse --verify main")
}

// A trap is a program that leaves a file when it runs.
type trap struct{ *site }

func newSiteWithTrap(t *testing.T) (*site, trap) {
	s := newSite(t)
	s.sh(s.root, `printf '#!/bin/sh\ntouch "%s/sprung"\n' "$ROOT" >trap; chmod +x trap`)
	s.options.Env = append(s.options.Env, "TRAP="+filepath.Join(s.root, "trap"))
	return s, trap{s}
}

// want checks whether it ran, and sets it again.
func (t trap) want(ran bool) {
	t.Helper()
	if got := os.Remove(filepath.Join(t.root, "sprung")) == nil; got != ran {
		t.Fatalf("the worker's program ran: %v, want %v", got, ran)
	}
}
