package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ompbot/adapters/process"
	"ompbot/core"
)

// Create makes a worktree, which is sure to hold the counterpart of at.Dir.
func (c *Checkouts) Create(ctx context.Context, ws core.Workspace, at core.Location, id core.SessionID) (core.Worktree, error) {
	var err error
	if ws.Path, err = filepath.EvalSymlinks(ws.Path); err != nil {
		return core.Worktree{}, fmt.Errorf("find the workspace: %w", err)
	}
	t, err := c.plan(ws, at, id)
	if err != nil {
		return core.Worktree{}, err
	}
	unlock, err := c.locks.Lock(ctx, t.path)
	if err != nil {
		return core.Worktree{}, err
	}
	defer unlock()
	if err = c.claim(ctx, t); err == nil {
		if err = c.build(ctx, t, ws, at); err != nil {
			c.remove(ctx, t)
		}
	}
	switch {
	case err == nil:
		return t.public(), nil
	case ctx.Err() != nil:
		return core.Worktree{}, ctx.Err()
	case core.CodeOf(err) == core.Internal:
		err = core.Errorf(core.Unavailable, "The worktree could not be made. Ask the operator to check the repository and the disk. The cause: %v", err)
	}
	return core.Worktree{}, err
}

func (c *Checkouts) plan(ws core.Workspace, at core.Location, id core.SessionID) (*tree, error) {
	_, gitErr := process.LookPath("git", c.options.Env)
	repo, trusted := openRepository(at.Repo, ws.Path)
	switch {
	case !validID.MatchString(string(id)):
		return nil, fmt.Errorf("%q cannot name a worktree", id)
	case gitErr != nil:
		return nil, core.Errorf(core.Unavailable, "Git is not installed, and isolation needs it. Ask the operator to install `git`.")
	case at.Repo == "":
		return nil, core.Errorf(core.Invalid, "Isolation needs a Git repository, and this directory of workspace `%s` is not in one. Run `git init` and commit there, or start without `isolate`.", ws.Name)
	case !trusted:
		return nil, core.Errorf(core.Invalid, "The `.git` of this checkout is broken, or points to a repository outside workspace `%s`. Ask the operator to repair it.", ws.Name)
	case !commitID.MatchString(at.Head):
		return nil, core.Errorf(core.Invalid, "Isolation starts from a commit, and this repository in workspace `%s` has no commit. Make a first commit, or start without `isolate`.", ws.Name)
	}
	if err := os.MkdirAll(c.options.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the directory for worktrees: %w", err)
	}
	dir, err := filepath.EvalSymlinks(c.options.Dir)
	return &tree{path: filepath.Join(dir, string(id)), Repo: repo, Base: at.Head}, err
}

// claim makes sure that the names are free, so that all under them is ours to remove.
func (c *Checkouts) claim(ctx context.Context, t *tree) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Budget)
	defer cancel()
	branch, err := c.refs(t.Repo.GitDir).run(ctx, "for-each-ref", "refs/heads/"+t.branch())
	if err != nil {
		return err
	}
	if branch != "" || exists(t.path) || exists(t.private()) {
		return core.Errorf(core.Conflict, "The branch `%s` or its worktree already exists. Start a new session.", t.branch())
	}
	return os.Mkdir(t.private(), 0o700)
}

func (c *Checkouts) build(ctx context.Context, t *tree, ws core.Workspace, at core.Location) error {
	t.Onto = c.branchAt(ctx, t.Repo.GitDir)
	if err := errors.Join(t.save(), c.initPrivate(ctx, t)); err != nil {
		return err
	}
	if err := c.checkOut(ctx, t); err != nil {
		return err
	}
	if err := copyIn(ctx, t, ws); err != nil {
		return fmt.Errorf("copy the workspace's files: %w", err)
	}
	if err := c.setUp(ctx, t, ws); err != nil {
		return err
	}
	if _, err := t.counterpart(at.Dir); err != nil {
		return err
	}
	t.Start = t.Base
	if ws.Setup != "" || len(ws.Copy) > 0 {
		if err := c.noteSetUp(ctx, t); err != nil {
			return err
		}
	}
	t.InUse = true
	return t.save()
}

// checkOut has the repository register an empty worktree, and fills it from the private directory.
func (c *Checkouts) checkOut(ctx context.Context, t *tree) error {
	err := c.change(ctx, t.Repo, func(ctx context.Context, git command) error {
		if err := os.Mkdir(t.path, 0o777); err != nil {
			return err
		}
		// It is filled with every file, so it must not inherit a sparse checkout's patterns.
		_, err := git.writing(t.path).set("core.sparseCheckout=false").run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", t.branch(), t.path, t.Base)
		return err
	})
	if err != nil {
		return err
	}
	t.GitDir = pointer(filepath.Join(t.path, ".git"), "gitdir: ")
	if filepath.Dir(t.GitDir) != filepath.Join(t.Repo.Common, "worktrees") {
		return errors.New("the worktree was registered outside its repository")
	}
	if err := t.save(); err != nil {
		return err
	}
	if _, err := c.files(t).run(ctx, "read-tree", "--reset", "-u", t.Base); err != nil {
		return err
	}
	from, err := os.OpenRoot(t.private())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(t.GitDir)
	if err != nil {
		return err
	}
	defer to.Close()
	return copier{from: from, to: to}.copy(ctx, "index", "index")
}

func (c *Checkouts) setUp(ctx context.Context, t *tree, ws core.Workspace) error {
	if ws.Setup == "" {
		return nil
	}
	output, err := c.shell(ctx, t, ws, ws.Setup, c.options.SetupTimeout)
	if err == nil || core.CodeOf(err) == core.Invalid {
		return err
	}
	outcome := fmt.Sprintf("failed (%v)", err)
	if errors.Is(err, context.DeadlineExceeded) {
		outcome = fmt.Sprintf("did not finish in %v", c.options.SetupTimeout)
	}
	if output = lastLines(output); output != "" {
		output = " Its output ends:\n" + strings.ReplaceAll(output, "`", "'")
	}
	return core.Errorf(core.Unavailable, "The `setup` command of workspace `%s` %s, so nothing was started. Ask the operator to fix it.%s", ws.Name, outcome, output)
}

// counterpart returns the worktree's version of a directory of the main checkout.
func (t *tree) counterpart(dir string) (string, error) {
	rel, _ := filepath.Rel(t.Repo.Root, dir) // both are absolute
	inTree := filepath.Join(t.path, rel)
	if resolved, _ := filepath.EvalSymlinks(inTree); resolved != inTree || !isDir(inTree) {
		return "", core.Errorf(core.Invalid, "The directory %s is not committed, so a worktree lacks it. Commit it, or start without `isolate`.", core.Typed(rel))
	}
	return inTree, nil
}
