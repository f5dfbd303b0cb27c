package git_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// newBoxedSite is a site whose commands run in the sandbox.
func newBoxedSite(t *testing.T) *site {
	s := newSite(t)
	s.box()
	return s
}

func (s *site) box() {
	var err error
	if s.options.Box, err = sandbox.New(sandbox.Options{Env: s.options.Env, DataDir: filepath.Join(s.root, "data"), Workspaces: []core.Workspace{s.ws}}); err != nil {
		s.Fatal(err)
	}
	s.restart()
}

// worked makes a worktree, and runs a script in it.
func (s *site) worked(script string) core.Work {
	s.Helper()
	tree := s.create()
	s.sh(tree.Path, script)
	return core.Work{Workspace: s.ws, Worktree: &tree}
}

func (s *site) changes(work core.Work) core.Changes {
	s.Helper()
	changes, err := s.Changes(s.Context(), core.ChangesRequest{Work: work, Patch: true})
	if err != nil {
		s.Fatal(err)
	}
	return changes
}

func (s *site) wantFiles(changes core.Changes, want ...string) {
	s.Helper()
	var got []string
	for _, f := range changes.List {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s +%d -%d %s%s%s", f.Path, f.Added, f.Removed, f.Kind, f.Was, map[bool]string{true: " opaque"}[f.Opaque])))
	}
	if !slices.Equal(got, want) || changes.Files != len(want) {
		s.Errorf("the changes are %q, want %q", got, want)
	}
}

func TestChangesAreAllThatDiffers(t *testing.T) {
	s := newBoxedSite(t)
	s.sh(s.ws.Path, "echo PORT=1 >local.cfg")
	s.ws.Copy, s.ws.Setup = []string{"local.cfg"}, "echo built >deps"
	work := s.worked("")
	s.wantFiles(s.changes(work))
	s.sh(work.Worktree.Path, "git add -A")
	s.wantFiles(s.changes(work))
	s.sh(work.Worktree.Path, `git reset -q; echo two >>a.txt; git commit -qam two; git mv src/b.txt c.txt; echo x >x.log; printf 'a\0b' >pic
		echo 1 >'a "b" c'; echo 2 >"$(printf 'line\nbreak')"; echo 3 >':(glob)*'; echo '* -diff' >.gitattributes; git init -q inner`)
	status := s.sh(work.Worktree.Path, "git status --porcelain")
	changes := s.changes(work)
	s.wantFiles(changes, ".gitattributes +1 -0 new", ":(glob)* +1 -0 new", `a "b" c +1 -0 new`, "a.txt +1 -0", "c.txt +0 -0 renamedsrc/b.txt", "line\nbreak +1 -0 new", "pic +0 -0 new opaque")
	if patch := string(changes.Patch); !strings.HasPrefix(patch, "diff --git") || !strings.Contains(patch, " one\n+two\n") || changes.Base != "main" || changes.Added != 5 || !slices.Equal(changes.Nested, []string{"inner/"}) {
		t.Errorf("got %+v:\n%s", changes.Tally, patch)
	}
	if now := s.sh(work.Worktree.Path, "git status --porcelain"); now != status {
		t.Errorf("looking changed the worker's index to:\n%s", now)
	}
	if s.sh(work.Worktree.Path, "git commit -qm moved"); s.changes(work).Version != changes.Version {
		t.Error("committing the same files changed the version")
	}
	if s.sh(work.Worktree.Path, "chmod +x a.txt"); s.changes(work).Version == changes.Version {
		t.Error("a new mode did not change the version")
	}
}

func TestFilesAndDirectoriesMayTradePlaces(t *testing.T) {
	s := newBoxedSite(t)
	work := s.worked(`rm -r a.txt src; mkdir a.txt; echo deep >a.txt/in; ln -s a.txt src`)
	s.wantFiles(s.changes(work), "a.txt +0 -1 deleted", "a.txt/in +1 -0 new", "src +1 -0 new", "src/b.txt +0 -1 deleted")
}

func TestLargeChangesAreBounded(t *testing.T) {
	s := newBoxedSite(t)
	work := s.worked(`yes | head -c 50000000 >big; mkdir many; for i in $(seq 501); do echo >many/$i; done
		for i in 1 2 3 4 5; do yes $i-$(seq -s- 30) | head -c 1000000 >text$i; done`)
	changes := s.changes(work)
	if changes.Files != 507 || len(changes.List) != core.MaxFiles || !changes.List[0].Opaque {
		t.Errorf("it counts %d files, lists %d, and begins with %+v", changes.Files, len(changes.List), changes.List[0])
	}
	if n := len(changes.Patch); !changes.Cut || n > core.MaxPatch || n < core.MaxPatch-100 || changes.Patch[n-1] != '\n' {
		t.Errorf("the patch has %d bytes, cut: %v", n, changes.Cut)
	}
	s.sh(work.Worktree.Path, "truncate -s 2G big")
	_, err := s.Changes(t.Context(), core.ChangesRequest{Work: work})
	s.wantRefusal(err, core.Conflict, ".gitignore")
}

func TestSharedCheckoutIsOnlyRead(t *testing.T) {
	s := newSite(t)
	repo := s.ws.Path
	s.ws.Path = filepath.Join(repo, "src")
	s.box()
	work := core.Work{Workspace: s.ws, At: core.Location{Dir: s.ws.Path, Head: s.sh(repo, "git rev-parse HEAD")}}
	const state = "find .git -type f | sort | xargs cksum"
	before := s.sh(repo, `echo more >>src/b.txt; echo theirs >>a.txt; git commit -qam more; echo new >src/new; echo theirs >outside
		mkdir -p ~/.config/git; echo notes >~/.config/git/ignore; echo mine >>.git/info/exclude; touch src/mine src/notes; `+state)
	s.wantFiles(s.changes(work), "src/b.txt +1 -0", "src/new +1 -0 new")
	if s.sh(repo, state) != before {
		t.Error("the repository was written to")
	}
	_, err := s.Merge(t.Context(), core.CommitRequest{Work: work})
	s.wantRefusal(err, core.Invalid, "Only a worktree")
	s.sh(repo, "rm -rf .git")
	_, err = s.Changes(t.Context(), core.ChangesRequest{Work: work})
	s.wantRefusal(err, core.NotFound, "not in a Git repository")
}

func TestCommandsAreConfined(t *testing.T) {
	s := newBoxedSite(t)
	s.sh(s.root, "echo private >outside")
	const tries = `cat a.txt; cat "$ROOT/outside"; touch "$REPO/planted"; touch "$REPO/.git/hooks/planted"; git branch planted; `
	s.ws.Setup, s.ws.Check = "("+tries+") >setup.log 2>&1; true", tries+"exit 3"
	work := s.worked("")
	checked, err := s.Check(t.Context(), work)
	if err != nil || checked.Failure != "exit status 3" {
		t.Fatalf("the check gave %+v, %v", checked, err)
	}
	for _, output := range []string{checked.Output, s.sh(work.Worktree.Path, "cat setup.log")} {
		if !strings.HasPrefix(output, "one\n") || strings.Count(output, "Permission denied") != 4 {
			t.Errorf("a command wrote:\n%s", output)
		}
	}
	work.Workspace.Check = "echo fine"
	if checked, err := s.Check(t.Context(), work); err != nil || checked != (core.Checked{Output: "fine\n"}) {
		t.Errorf("a passing check gave %+v, %v", checked, err)
	}

	// Git itself cannot be led to another repository's objects.
	s.sh(work.Worktree.Path, `git clone -q "$REPO" "$ROOT/other"; cd "$ROOT/other"; echo private >b; git add b; git commit -qm private
		echo "$ROOT/other/.git/objects" >"$REPO/.git/objects/info/alternates"; git rev-parse HEAD >"$REPO/.git/refs/heads/ompbot/omp_1/work"`)
	_, err = s.Changes(t.Context(), core.ChangesRequest{Work: work, Patch: true})
	s.wantRefusal(err, core.Unavailable, "Git failed")
	s.options.Box = nil
	s.restart()
	s.wantFiles(s.changes(work)) // unconfined, it reads them
}

func TestWorkInASubmoduleIsNamed(t *testing.T) {
	s := newSite(t)
	s.sh(s.ws.Path, `git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add "$ROOT/lib" lib; git commit -qm lib`)
	s.ws.Setup = "git -c protocol.file.allow=always submodule -q update"
	work := s.worked("chmod +x a.txt")
	if changes := s.changes(work); len(changes.Nested) > 0 {
		t.Errorf("what set-up filled is named: %v", changes.Nested)
	}
	s.sh(work.Worktree.Path, "echo two >lib/a.txt")
	changes := s.changes(work)
	if s.wantFiles(changes, "a.txt +0 -0 new mode"); !slices.Equal(changes.Nested, []string{"lib/"}) {
		t.Errorf("left out: %v", changes.Nested)
	}
}
