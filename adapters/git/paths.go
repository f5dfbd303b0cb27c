package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// Paths implements core.Checkouts.
func (c *Checkouts) Paths(ws core.Workspace, at core.Location, worktree *core.Worktree) (core.Paths, error) {
	if worktree != nil {
		t, err := c.load(worktree.Path)
		if err != nil {
			return core.Paths{}, err
		}
		return c.workPaths(t)
	}
	root, err := filepath.EvalSymlinks(ws.Path)
	if err != nil || !within(root, at.Dir) {
		return core.Paths{Read: []string{at.Dir}}, nil // an agent that works outside the workspaces
	}
	paths := core.Paths{Write: []string{root}}
	if repo, ok := openRepository(at.Repo, root); ok {
		paths.Read, paths.Write = []string{repo.Root}, append(paths.Write, repo.Common)
	}
	return paths, nil
}

func (c *Checkouts) workPaths(t *tree) (core.Paths, error) {
	paths, err := t.paths()
	if err == nil {
		paths.Programs, err = c.wrapGit(t)
	}
	return paths, err
}

// paths lets a worker commit on its own branch, and move no other.
func (t *tree) paths() (core.Paths, error) {
	paths := core.Paths{Read: []string{t.Repo.Common}, Write: []string{t.path, t.GitDir, filepath.Join(t.Repo.Common, "objects")}}
	repo, err := os.OpenRoot(t.Repo.Common)
	if err != nil {
		return paths, err
	}
	defer repo.Close()
	if exists(filepath.Join(t.Repo.Common, "reftable")) { // one table holds all the branches
		paths.Write = append(paths.Write, filepath.Join(t.Repo.Common, "reftable"))
		return paths, nil
	}
	for _, dir := range t.refDirs() {
		// Git removes an empty directory, and a rule does not cover the one that replaces it.
		err = errors.Join(err, repo.MkdirAll(dir, 0o777), repo.WriteFile(filepath.Join(dir, keepName), nil, 0o666))
		paths.Write = append(paths.Write, filepath.Join(t.Repo.Common, dir))
	}
	return paths, err
}

// keepName ends like a lock file, which every Git command passes over.
const keepName = "keep.lock"

func (t *tree) refDirs() []string {
	dir := filepath.Join("refs", "heads", filepath.Dir(t.branch()))
	return []string{dir, filepath.Join("logs", dir)}
}

// shell runs one of a workspace's commands in a worktree, as confined as its worker,
// and returns the end of its output. It fails with context.DeadlineExceeded past the timeout.
func (c *Checkouts) shell(ctx context.Context, t *tree, ws core.Workspace, command string, timeout time.Duration) (output string, err error) {
	dir := t.path
	if root, _ := filepath.EvalSymlinks(ws.Path); within(t.Repo.Root, root) {
		if dir, err = t.counterpart(root); err != nil {
			return "", err
		}
	}
	cell := sandbox.Cell{Workspace: ws.Name}
	if cell.Paths, err = c.workPaths(t); err != nil {
		return "", err
	}
	if cell.Home, err = os.MkdirTemp(t.private(), "home"); err != nil {
		return "", err
	}
	defer func() { _ = sandbox.Clear(cell.Home) }()
	spec, err := c.options.Box.Confine(process.Spec{Owner: c.options.Owner, Dir: dir, Argv: []string{"/bin/sh", "-c", command}, Env: c.options.Env}, cell)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return process.Run(ctx, spec)
}
