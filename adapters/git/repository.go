package git

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// inTable is what the file HEAD names when the real one is in a reftable.
const inTable = "refs/heads/.invalid"

// A repository is a checkout that worktrees are made from.
type repository struct {
	Root string `json:"root"`
	// GitDir has the checkout's HEAD, and Common the refs and objects.
	// They differ when the checkout is itself a linked worktree.
	GitDir string `json:"gitDir"`
	Common string `json:"common"`
}

// checkoutOf returns the nearest directory at or above dir that has a .git, or "".
func checkoutOf(dir string) string {
	for !exists(filepath.Join(dir, ".git")) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// openRepository follows root's .git, unless that leads to a repository which has
// nothing to do with the workspace: a worker could point it at another team's code.
func openRepository(root, workspace string) (repository, bool) {
	if root == "" {
		return repository{}, false
	}
	dotGit := filepath.Join(root, ".git")
	gitDir, err := filepath.EvalSymlinks(dotGit)
	if err != nil || !isDir(gitDir) {
		gitDir = pointer(dotGit, "gitdir: ")
	}
	repo := repository{Root: root, GitDir: gitDir, Common: gitDir}
	if gitDir == "" {
		return repo, false
	}
	if exists(filepath.Join(gitDir, "commondir")) {
		repo.Common = filepath.Dir(filepath.Dir(gitDir))
		return repo, isLinked(root, gitDir)
	}
	outer := checkoutOf(filepath.Dir(root))
	isSubmodule := outer != "" && within(filepath.Join(outer, ".git"), gitDir)
	return repo, gitDir == dotGit || within(workspace, gitDir) || isSubmodule
}

// isLinked reports whether a worktree and its directory in the repository name each other.
func isLinked(root, gitDir string) bool {
	dotGit := filepath.Join(root, ".git")
	return pointer(dotGit, "gitdir: ") == gitDir && isRegistered(gitDir) && pointer(filepath.Join(gitDir, "gitdir"), "") == dotGit
}

// isRegistered reports whether a worktree's Git directory belongs to the repository that holds it.
func isRegistered(gitDir string) bool {
	return pointer(filepath.Join(gitDir, "commondir"), "") == filepath.Dir(filepath.Dir(gitDir))
}

// pointer returns the real path that a file names after prefix, or "".
func pointer(file, prefix string) string {
	target, ok := strings.CutPrefix(firstLine(file), prefix)
	if !ok || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	target, _ = filepath.EvalSymlinks(target)
	return target
}

// head returns the checkout's commit, or "".
func (c *Checkouts) head(ctx context.Context, repo repository) string {
	head := firstLine(filepath.Join(repo.GitDir, "HEAD"))
	switch {
	case commitID.MatchString(head):
		return head
	case head == "ref: "+inTable:
		return c.ask(ctx, repo.GitDir, "rev-parse", "--verify", "HEAD")
	}
	return c.tip(ctx, repo, c.branchAt(ctx, repo.GitDir))
}

// tip returns a branch's commit, or "". Git is asked only when the branch has no file of its own.
func (c *Checkouts) tip(ctx context.Context, repo repository, branch string) string {
	if !filepath.IsLocal(branch) {
		return ""
	}
	if commit := firstLine(filepath.Join(repo.Common, "refs", "heads", branch)); commitID.MatchString(commit) {
		return commit
	}
	return c.ask(ctx, repo.GitDir, "show-ref", "--verify", "--hash", "refs/heads/"+branch)
}

// branchAt returns the branch that is checked out, or "".
func (c *Checkouts) branchAt(ctx context.Context, gitDir string) string {
	ref, _ := strings.CutPrefix(firstLine(filepath.Join(gitDir, "HEAD")), "ref: ")
	if ref == inTable {
		ref = c.ask(ctx, gitDir, "symbolic-ref", "--quiet", "HEAD")
	}
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return branch
	}
	return ""
}

// ask returns what a command on refs writes, or "" if it fails.
func (c *Checkouts) ask(ctx context.Context, gitDir string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, c.options.Budget)
	defer cancel()
	answer, _ := c.refs(gitDir).word(ctx, args...)
	return answer
}

func (g command) head(ctx context.Context) (string, error) {
	return g.word(ctx, "rev-parse", "--verify", "HEAD")
}

// firstLine returns "" for what cannot be read.
func firstLine(path string) string {
	file, err := openPlain(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSuffix(line, "\r")
}

// openPlain opens a regular file. It neither follows a link nor waits on a pipe.
func openPlain(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, os.ErrInvalid
	}
	return file, nil
}
