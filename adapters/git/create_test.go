package git_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ompbot/core"
)

func TestCreateMakesAnOrdinaryWorktree(t *testing.T) {
	s := newSite(t)
	head := s.sh(s.ws.Path, "echo uncommitted >a.txt; git rev-parse HEAD")
	tree, err := s.tryCreate("src", "omp_1")
	want := core.Worktree{Path: filepath.Join(s.options.Dir, "omp_1"), Branch: "ompbot/omp_1/work", Base: head[:7], Repo: s.ws.Path}
	if tree != want || err != nil {
		t.Fatalf("got %+v, %v, want %+v", tree, err, want)
	}
	if got := s.sh(tree.Path, "git status -sb; cat a.txt src/b.txt"); got != "## ompbot/omp_1/work\none\ncode" {
		t.Errorf("in the worktree: %q", got)
	}
	s.restart()
	if trees, err := s.Worktrees(t.Context()); len(trees) != 1 || trees["omp_1"] != tree || !s.Exists(t.Context(), tree) {
		t.Errorf("after a restart: %v, %v", trees, err)
	}
	s.release(tree, "removed 0 0")
	if trees, err := s.Worktrees(t.Context()); len(trees) != 0 || err != nil || s.Exists(t.Context(), tree) {
		t.Errorf("after its release: %v, %v", trees, err)
	}
	s.release(tree, "removed ? ?")
	s.release(s.create(), "removed 0 0")
}

func TestKindsOfCheckout(t *testing.T) {
	for name, script := range map[string]string{
		"shallow":   `git -C "$REPO" commit -qm second --allow-empty; git clone -q --depth 1 "file://$REPO" other`,
		"sha256":    `git init -q --object-format=sha256 other; cd other; echo one >a.txt; git add .; git commit -qm first`,
		"linked":    `git -C "$REPO" worktree add -q ../other; git -C other commit -qm second --allow-empty`,
		"sparse":    `git clone -q --sparse "$REPO" other`,
		"submodule": `git init -q outer; git -C outer -c protocol.file.allow=always submodule -q add "$REPO" inner; ln -s outer/inner other`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.sh(s.root, script)
			s.ws.Path = filepath.Join(s.root, "other")
			tree := s.create()
			s.sh(tree.Path, "echo two >a.txt; git commit -qam work")
			s.release(tree, "kept 0 1")
			s.sh(s.ws.Path, "git merge -q "+tree.Branch)
			if got := describe(s.Release(t.Context(), tree)); got != "removed 0 0" {
				t.Errorf("after the merge: %s", got)
			}
		})
	}
}

func TestCreateRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		script, path string
		code         core.Code
		words        string
	}{
		"no repository":       {"rm -rf .git", "", core.Invalid, "needs a Git repository"},
		"no commit":           {"rm -rf .git; git init -q", "", core.Invalid, "has no commit"},
		"uncommitted":         {"mkdir fresh", "fresh", core.Invalid, "`fresh` is not committed"},
		"committed as a link": {`ln -s "$ROOT" d; git add d; git commit -qm link; rm d; mkdir d`, "d", core.Invalid, "not committed"},
		"branch in the way":   {"git branch ompbot", "", core.Unavailable, "refs/heads/ompbot"},
		"foreign .git file":   {`git clone -q . ../other; echo "gitdir: $ROOT/other/.git" >src/.git`, "src", core.Invalid, "outside workspace"},
		"foreign .git link":   {`git clone -q . ../other; ln -s "$ROOT/other/.git" src/.git`, "src", core.Invalid, "outside workspace"},
		"foreign commondir":   {`git clone -q . ../other; echo "$ROOT/other/.git" >.git/commondir`, "", core.Invalid, "outside workspace"},
		"pipe as .git":        {"mkfifo src/.git", "src", core.Invalid, "is broken"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.sh(s.ws.Path, c.script)
			_, err := s.tryCreate(c.path, "omp_1")
			s.wantRefusal(err, c.code, c.words)
			if left, _ := os.ReadDir(s.options.Dir); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestCreateWithoutGit(t *testing.T) {
	s := newSite(t)
	s.options.Env = []string{"PATH=" + s.root}
	s.restart()
	_, err := s.tryCreate("", "omp_1")
	s.wantRefusal(err, core.Unavailable, "Git is not installed")
}

func TestCreateTakesOverNothing(t *testing.T) {
	s := newSite(t)
	tree := s.create()
	s.sh(tree.Path, "touch work; git branch ompbot/omp_2/work")
	for _, id := range []core.SessionID{"omp_1", "omp_2"} {
		_, err := s.tryCreate("", id)
		s.wantRefusal(err, core.Conflict, "already exists")
	}
	if _, err := s.tryCreate("", "../escape"); err == nil {
		t.Error("a path was taken for an id")
	}
	s.sh(tree.Path, "test -f work; git rev-parse ompbot/omp_2/work")
}

func TestCopy(t *testing.T) {
	s := newSite(t)
	s.sh(s.ws.Path, `echo KEY=1 >.env; echo local >a.txt; mkdir -p src/node_modules/.bin ../private; echo secret >../private/key
		cd src/node_modules; printf '#!/bin/sh\necho ran' >tool; chmod +x tool; ln -s ../tool .bin/tool; mkfifo pipe
		cd "$REPO"; ln -s ../private out`)
	s.ws.Copy = []string{".env", "*/node_modules", "a.txt", "absent", "out/key", "out/*", ".gi*"}
	tree := s.create()
	if got := s.sh(tree.Path, "cat .env a.txt; src/node_modules/.bin/tool; test ! -e out; test -f .git"); got != "KEY=1\none\nran" {
		t.Errorf("in the worktree: %q", got)
	}
	s.release(tree, "removed 0 0")
}

func TestWorkspaceInsideARepository(t *testing.T) {
	s := newSite(t)
	s.ws.Path, s.ws.Copy, s.ws.Setup = filepath.Join(s.ws.Path, "src"), []string{".env"}, "cat .env b.txt >out.log"
	s.sh(s.ws.Path, "echo KEY=1 >.env")
	if got := s.sh(s.create().Path, "cat src/out.log"); got != "KEY=1\ncode" {
		t.Errorf("set-up saw %q", got)
	}
}

func TestFailedSetUpLeavesNothing(t *testing.T) {
	s := newSite(t)
	s.ws.Setup = "mkdir -p cache/x; chmod 500 cache; seq 100000; echo no such package >&2; exit 3"
	_, err := s.tryCreate("", "omp_1")
	s.wantRefusal(err, core.Unavailable, "exit status 3")
	if !strings.HasSuffix(err.Error(), "100000\nno such package") || len(err.Error()) > 2000 {
		t.Errorf("not the tail of the output: %v", err)
	}
	s.wantNothingLeft()

	s.ws.Setup, s.options.SetupTimeout = "sleep 600", 50*time.Millisecond
	s.restart()
	_, err = s.tryCreate("", "omp_1")
	s.wantRefusal(err, core.Unavailable, "did not finish in 50ms")
	s.wantNothingLeft()
}

func TestUnfinishedCreate(t *testing.T) {
	s := newSite(t)
	s.ws.Setup = `echo >"$ROOT/started"; sleep 600`
	s.sh(s.root, "mkfifo started")
	at, _ := s.Locate(t.Context(), s.ws, "")
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	first := s.Checkouts
	wg.Go(func() {
		if _, err := first.Create(ctx, s.ws, at, "omp_1"); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled with %v", err)
		}
	})
	s.sh(s.root, "cat started")
	if trees, _ := first.Worktrees(ctx); len(trees) != 0 {
		t.Errorf("listed while it is being made: %v", trees)
	}
	// To the next bot, this is what a killed one left.
	s.restart()
	trees, _ := s.Worktrees(ctx)
	if len(trees) != 1 || s.Exists(ctx, trees["omp_1"]) {
		t.Fatalf("after a restart: %v", trees)
	}
	s.release(trees["omp_1"], "removed 0 0")
}

func TestKilledBeforeTheRecord(t *testing.T) {
	s := newSite(t)
	if err := os.MkdirAll(filepath.Join(s.options.Dir, "omp_1.git", "refs"), 0o700); err != nil {
		t.Fatal(err)
	}
	if trees, err := s.Worktrees(t.Context()); len(trees) != 0 || err != nil {
		t.Errorf("got %v, %v", trees, err)
	}
	s.wantNothingLeft()
}

func TestEightAtOnce(t *testing.T) {
	s := newSite(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for round := range 3 {
				tree, err := s.tryCreate("", core.SessionID(fmt.Sprintf("omp_%d%d", i, round)))
				if got := describe(s.Release(t.Context(), tree)); err != nil || got != "removed 0 0" {
					t.Errorf("%s, %v", got, err)
				}
			}
		})
	}
	wg.Wait()
	s.wantNothingLeft()
}
