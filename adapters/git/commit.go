package git

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"ompbot/adapters/process"
	"ompbot/core"
)

// prepare makes a commit of exactly the version that was asked for, on no branch yet.
// The commit is empty if the files have changed since.
func (c *Checkouts) prepare(ctx context.Context, t *tree, request core.CommitRequest) (s snapshot, commit string, err error) {
	switch {
	case t.scratch != "":
		return s, "", core.Errorf(core.Invalid, "Only a worktree's changes can be committed.")
	case t.Onto == "":
		return s, "", core.Errorf(core.Conflict, "The checkout was on no branch when this worker began, so its work has no base. Take `%s` by hand.", t.branch())
	case t.unfinished() > 0:
		return s, "", core.Errorf(core.Conflict, "The worker is in the middle of a merge or a rebase. Reply in its thread to have it finish that first.")
	case c.branchAt(ctx, t.GitDir) != t.branch():
		return s, "", core.Errorf(core.Conflict, "The worker has left its branch. Reply in its thread to have it put its work on `%s`.", t.branch())
	}
	if s, err = c.take(ctx, t, request.Work); err != nil || s.version() != request.Version {
		return s, "", err
	}
	if commit, err = c.commit(ctx, t, s, request.Message); err == nil {
		err = cmp.Or(c.refuseFiltered(ctx, t, s), c.refuseUnseen(ctx, t, s, commit))
	}
	if err != nil {
		return s, "", err
	}
	return s, commit, nil
}

// commit returns a commit that holds the snapshot.
func (c *Checkouts) commit(ctx context.Context, t *tree, s snapshot, message string) (string, error) {
	if !s.uncommitted {
		return s.head, nil
	}
	return c.record(ctx, t, message, s.tree, "-p", s.head)
}

func (c *Checkouts) record(ctx context.Context, t *tree, message string, treeAndParents ...string) (string, error) {
	git := c.history(t).set("user.name=ompbot", "user.email=ompbot@localhost").
		with(c.variables("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")...)
	return git.fed(strings.ReplaceAll(message, "\x00", "")+"\n").word(ctx, append([]string{"commit-tree"}, treeAndParents...)...)
}

// variables returns those of the operator's that are set.
func (c *Checkouts) variables(names ...string) (env []string) {
	for _, name := range names {
		if value := process.Getenv(c.options.Env, name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// keep moves the worker's branch and index to its new commit. It is as confined as the
// worker, since those files could be links to anything.
func (c *Checkouts) keep(ctx context.Context, t *tree, s snapshot, commit string) error {
	if commit == s.head {
		return nil
	}
	paths, err := t.paths()
	if err != nil {
		return err
	}
	return c.change(ctx, t.Repo, func(ctx context.Context, git command) error {
		git.paths = paths
		if _, err := git.run(ctx, "update-ref", "--no-deref", "-m", "commit: by ompbot", "refs/heads/"+t.branch(), commit, s.head); err != nil {
			return err
		}
		_, err := c.theirIndex(t).writing(t.GitDir).run(ctx, "read-tree", "--reset", commit)
		return err
	})
}

// combine merges two commits in memory, and returns the tree or the files that conflict.
func (c *Checkouts) combine(ctx context.Context, t *tree, ours, theirs string) (tree string, conflicts []string, err error) {
	output, err := c.history(t).run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
	failed, ok := errors.AsType[*failure](err)
	switch {
	case ok && failed.status == 1 && len(records(failed.stdout)) > 1:
		return "", bounded(records(failed.stdout)[1:]), nil
	case ok && failed.status == 1 && failed.stdout != "":
		return "", []string{"(a directory that was moved)"}, nil // no one file is at fault
	case ok && failed.status == 129:
		return "", nil, core.Errorf(core.Unavailable, "Merging needs Git 2.38 or later. Ask the operator to update `git`.")
	}
	return strings.TrimSuffix(output, "\x00"), nil, err
}
