package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ompbot/adapters/git"
	"ompbot/core"
)

// patience keeps a loaded machine from running out of time.
const patience = 5 * time.Minute

// site is a repository with one commit, and a place for its worktrees, in a scratch directory.
type site struct {
	*testing.T
	*git.Checkouts
	root    string
	ws      core.Workspace
	options git.Options
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &site{T: t, root: root, ws: core.Workspace{Name: "app", Path: filepath.Join(root, "my app")}}
	s.options = git.Options{Dir: filepath.Join(root, "worktrees"), Budget: patience, Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "ROOT=" + root, "REPO=" + s.ws.Path, "GIT_CONFIG_NOSYSTEM=1", "GIT_DEFAULT_REF_FORMAT=files",
		"GIT_AUTHOR_NAME=U1", "GIT_AUTHOR_EMAIL=u1@example.com", "GIT_COMMITTER_NAME=U1", "GIT_COMMITTER_EMAIL=u1@example.com",
	}}
	s.restart()
	s.sh(root, `git init -q -b main "$REPO"; cd "$REPO"; mkdir src; echo one >a.txt; echo code >src/b.txt
		printf '.env\nnode_modules/\n*.log\n' >.gitignore; git add .; git commit -qm first`)
	return s
}

func (s *site) restart() { s.Checkouts = git.New(s.options) }

// sh runs a script as a person or a worker would.
func (s *site) sh(dir, script string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, s.options.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s *site) tryCreate(path string, id core.SessionID) (core.Worktree, error) {
	at, err := s.Locate(s.Context(), s.ws, path)
	if err != nil {
		return core.Worktree{}, err
	}
	return s.Create(s.Context(), s.ws, at, id)
}

func (s *site) create() core.Worktree {
	s.Helper()
	tree, err := s.tryCreate("", "omp_1")
	if err != nil {
		s.Fatal(err)
	}
	return tree
}

// release checks the outcome, written as "kept 1 0" or "removed 0 0", against the report and the disk.
func (s *site) release(tree core.Worktree, want string) {
	s.Helper()
	cleanup := s.Release(s.Context(), tree)
	if got := describe(cleanup); got != want {
		s.Fatalf("released as %q, want %q", got, want)
	}
	if !cleanup.Kept {
		s.wantNothingLeft()
	} else if _, err := os.Stat(tree.Path); err != nil {
		s.Errorf("said to be kept: %v", err)
	}
}

func describe(c core.Cleanup) string {
	count := func(n *int) string {
		if n == nil {
			return "?"
		}
		return fmt.Sprint(*n)
	}
	return map[bool]string{true: "kept", false: "removed"}[c.Kept] + " " + count(c.Dirty) + " " + count(c.Commits)
}

func (s *site) wantNothingLeft() {
	s.Helper()
	left := s.sh(s.ws.Path, `ls -A "$ROOT/worktrees" 2>/dev/null || :
		ls -A "$(git rev-parse --git-common-dir)/worktrees" 2>/dev/null || :; git for-each-ref refs/heads/ompbot`)
	if left != "" {
		s.Errorf("left behind:\n%s", left)
	}
}

func (s *site) wantRefusal(err error, code core.Code, words string) {
	s.Helper()
	if core.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		s.Errorf("got %s %v, want %s with %q", core.CodeOf(err), err, code, words)
	}
}
