package git

import (
	"context"
	"os"
	"path/filepath"

	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// Release removes a worktree that holds no work. Dirty counts the paths that
// changed, and one more for each stash and for an unfinished rebase, merge or the like.
func (c *Checkouts) Release(ctx context.Context, worktree core.Worktree) core.Cleanup {
	ctx, cancel := context.WithTimeout(ctx, c.options.Budget)
	defer cancel()
	unlock, err := c.locks.Lock(ctx, worktree.Path)
	if err != nil {
		return core.Cleanup{Kept: true}
	}
	defer unlock()
	t, err := c.load(worktree.Path)
	if err != nil {
		_, err := os.Lstat(worktree.Path)
		return core.Cleanup{Kept: !os.IsNotExist(err)}
	}
	found := core.Cleanup{Dirty: new(0), Commits: new(0)}
	if t.InUse {
		found = c.findWork(ctx, t)
		t.InUse = false
		isEmpty := found.Dirty != nil && found.Commits != nil && *found.Dirty+*found.Commits == 0
		// `git worktree lock` is how a person asks for one to stay.
		if !isEmpty || exists(filepath.Join(t.GitDir, "locked")) || t.save() != nil {
			found.Kept = true
			return found
		}
	}
	c.remove(ctx, t)
	found.Kept = exists(t.path)
	return found
}

// findWork leaves a count nil when it cannot be sure of it.
func (c *Checkouts) findWork(ctx context.Context, t *tree) core.Cleanup {
	var found core.Cleanup
	_, err := os.Lstat(t.path)
	gone := os.IsNotExist(err) // a person removed it
	if !gone && !isLinked(t.path, t.GitDir) {
		return found
	}
	past, err := c.readPast(ctx, t)
	if err != nil {
		return found
	}
	if commits, err := c.countCommits(ctx, t, past.tips); err == nil {
		found.Commits = &commits
	}
	if !gone && c.branchAt(ctx, t.GitDir) != t.branch() {
		if _, err := c.history(t).run(ctx, "merge-base", "--is-ancestor", c.tip(ctx, t.Repo, t.branch()), past.head); err == nil {
			found.Head = "worktrees/" + filepath.Base(t.GitDir) + "/HEAD"
		}
	}
	changed := 0
	if !gone {
		if changed, err = c.countChanges(ctx, t, past.head); err != nil {
			return found
		}
	}
	found.Dirty = new(changed + past.stashes + t.unfinished())
	return found
}

// remove runs to its end even when ctx has ended. The record goes last, so that
// whatever could not be removed is listed by Worktrees and tried again.
func (c *Checkouts) remove(ctx context.Context, t *tree) {
	if sandbox.Clear(t.path) != nil {
		return
	}
	_ = c.change(context.WithoutCancel(ctx), t.Repo, func(ctx context.Context, git command) error {
		if repo, err := os.OpenRoot(t.Repo.Common); err == nil {
			defer repo.Close()
			name := filepath.Base(t.path)
			if t.GitDir != "" {
				name = filepath.Base(t.GitDir)
			}
			_ = repo.RemoveAll(filepath.Join("worktrees", name))
			for _, dir := range t.refDirs() {
				_ = repo.Remove(filepath.Join(dir, keepName))
				defer func() { _ = repo.Remove(dir) }()
			}
		}
		// Git refuses if somebody has the branch checked out. It then stays, holding no work.
		_, err := git.run(ctx, "branch", "-D", t.branch())
		return err
	})
	_ = sandbox.Clear(t.private())
}
