package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"ompbot/core"
)

// Merge implements core.Reviews. The result is worked out in memory, so the checkout only ever moves from one commit to the next.
func (c *Checkouts) Merge(ctx context.Context, request core.CommitRequest) (shipped core.Shipped, err error) {
	err = c.open(ctx, request.Work, func(ctx context.Context, t *tree) error {
		unlock, err := c.locks.Lock(ctx, "merge:"+t.Repo.Common)
		if err != nil {
			return err
		}
		defer unlock()
		s, commit, err := c.prepare(ctx, t, request)
		if shipped.Stale = err == nil && commit == ""; commit == "" {
			return err
		}
		if s.tip == "" {
			return core.Errorf(core.Conflict, "Its base branch %s no longer exists. Restore it, or take `%s` by hand.", core.Typed(t.Onto), t.branch())
		}
		result := commit
		if shipped.Combined = s.tip != s.from; shipped.Combined {
			var tree string
			if tree, shipped.Conflicts, err = c.combine(ctx, t, s.tip, commit); tree == "" {
				return err
			}
			if result, err = c.record(ctx, t, "Merge: "+request.Message, tree, "-p", s.tip, "-p", commit); err != nil {
				return err
			}
		}
		checkout, done, err := c.borrow(ctx, t.Repo, s.tip)
		if err != nil {
			return err
		}
		defer done()
		checkout.Onto = t.Onto
		inUse, err := c.ready(ctx, checkout, result)
		if err == nil {
			err = c.keep(ctx, t, s, commit)
		}
		if err == nil {
			shipped.Commit, err = result, c.advance(ctx, checkout, result, inUse)
		}
		return err
	})
	return shipped, err
}

// ready refuses a base branch that somebody is working on, and says whether the checkout has it checked out.
func (c *Checkouts) ready(ctx context.Context, checkout *tree, result string) (inUse bool, err error) {
	if checkout.unfinished() > 0 {
		return false, core.Errorf(core.Conflict, "The checkout %s is in the middle of a merge or a rebase, so nothing was merged. Have that finished, then try again.", core.Typed(checkout.path))
	}
	if c.branchAt(ctx, checkout.GitDir) != checkout.Onto {
		other, err := c.refs(checkout.GitDir).word(ctx, "for-each-ref", "--format=%(worktreepath)", "refs/heads/"+checkout.Onto)
		if other != "" {
			err = core.Errorf(core.Conflict, "%s is now checked out in %s, which is not this workspace, so nothing was merged. Switch it to another branch there, or use `pr`.", core.Typed(checkout.Onto), core.Typed(other))
		}
		return false, err
	}
	dirty, err := c.dirty(ctx, checkout, checkout.Base)
	if err == nil && len(dirty) > 0 {
		// A bot that was killed after the files and before the branch left exactly the result.
		if rest, err := c.dirty(ctx, checkout, result); err == nil && len(rest) == 0 {
			return true, nil
		}
		return true, core.Errorf(core.Conflict, "The checkout %s has uncommitted changes (%s), so nothing was merged. Have them committed or stashed and try again, or use `pr`.",
			core.Typed(checkout.path), some(dirty))
	}
	if err == nil {
		dirty, err = c.inTheWay(ctx, checkout, result)
	}
	if len(dirty) > 0 {
		err = core.Errorf(core.Conflict, "The merge would overwrite ignored files in the checkout %s (%s), so nothing was merged. Move them away, or have the worker leave them out.",
			core.Typed(checkout.path), some(dirty))
	}
	return true, err
}

func some(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), 3)] {
		names = append(names, core.Typed(path))
	}
	if len(paths) > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-len(names))
	}
	return strings.Join(names, ", ")
}

// dirty lists what differs from a commit, on disk or in the checkout's index.
func (c *Checkouts) dirty(ctx context.Context, checkout *tree, commit string) ([]string, error) {
	staged, err := c.staged(ctx, checkout, commit)
	if err != nil {
		return nil, err
	}
	paths, err := c.uncommitted(ctx, checkout, commit)
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(paths, maps.Keys(staged))))), err
}

// touched lists the paths that the merge changes. Filter is as for --diff-filter.
func (c *Checkouts) touched(ctx context.Context, checkout *tree, result, filter string) ([]string, error) {
	output, err := c.history(checkout).run(ctx, "diff-tree", "-r", "-z", "--name-only", "--diff-filter="+filter, checkout.Base, result)
	return records(output), err
}

// inTheWay lists a clean checkout's ignored files, such as .env, that Git would overwrite without a word.
func (c *Checkouts) inTheWay(ctx context.Context, checkout *tree, result string) (paths []string, err error) {
	added, err := c.touched(ctx, checkout, result, "A")
	if err != nil || len(added) == 0 {
		return nil, err
	}
	ignored, err := c.files(checkout).run(ctx, "ls-files", "--others", "--directory", "--no-empty-directory", "-z")
	for _, entry := range records(ignored) {
		for _, path := range added {
			inside := strings.HasPrefix(path, strings.TrimSuffix(entry, "/")+"/")
			if inside && (!strings.HasSuffix(entry, "/") || exists(checkout.onDisk(path))) || strings.HasPrefix(entry+"/", path+"/") {
				paths = append(paths, path)
			}
		}
	}
	return paths, err
}

// advance moves the files and then the branch, or puts back what it moved. Once begun it is not cancelled.
func (c *Checkouts) advance(ctx context.Context, checkout *tree, result string, inUse bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	git := c.theirIndex(checkout).writing(checkout.path, checkout.GitDir)
	move := func(from, to string, options ...string) error {
		_, err := git.run(ctx, slices.Concat([]string{"read-tree", "-m", "-u"}, options, []string{from, to})...)
		return err
	}
	if inUse {
		if _, err := git.run(ctx, "update-index", "--ignore-submodules", "--refresh"); err != nil {
			return err
		}
		if err := move(checkout.Base, result, "--dry-run"); err != nil {
			return err
		}
		if err := move(checkout.Base, result); err != nil {
			return errors.Join(err, c.restore(ctx, git, checkout, result))
		}
	}
	err := c.change(ctx, checkout.Repo, func(ctx context.Context, git command) error {
		_, err := git.run(ctx, "update-ref", "--no-deref", "-m", "merge: by ompbot", "refs/heads/"+checkout.Onto, result, checkout.Base)
		return err
	})
	if err != nil && inUse {
		err = errors.Join(err, move(result, checkout.Base))
	}
	return err
}

// restore follows an update that stopped half way, as on a full disk. The index is then still the old one.
func (c *Checkouts) restore(ctx context.Context, git command, checkout *tree, result string) error {
	added, addedErr := c.touched(ctx, checkout, result, "A")
	others, err := c.touched(ctx, checkout, result, "a")
	root, rootErr := os.OpenRoot(checkout.path)
	if err := errors.Join(addedErr, err, rootErr); err != nil {
		return err
	}
	defer root.Close()
	for _, path := range added {
		_ = root.Remove(path) // it may never have been written
	}
	if len(others) > 0 {
		_, err = git.fed(nulSeparated(others)).run(ctx, "checkout-index", "--force", "-z", "--stdin")
	}
	return err
}
