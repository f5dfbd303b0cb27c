package git

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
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
	if err := c.vet(ctx, t, s); err != nil {
		return s, "", err
	}
	commit, err = c.commit(ctx, t, s, request.Message)
	return s, commit, err
}

// vet refuses a snapshot that would ship something else than its diff shows.
func (c *Checkouts) vet(ctx context.Context, t *tree, s snapshot) error {
	output, err := c.history(t).run(ctx, "diff-tree", "-r", "--name-only", "--diff-filter=d", "-z", s.from, s.tree)
	if err != nil {
		return err
	}
	written := records(output)
	attributes, err := c.files(t).fed(output).run(ctx, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return err
	}
	for entry := range slices.Chunk(strings.Split(attributes, "\x00"), 3) { // path, attribute and value
		if len(entry) == 3 && entry[2] != "unspecified" && entry[2] != "unset" {
			return core.Errorf(core.Conflict, "%s needs the Git filter %s, which the bot does not run, so it would be stored unconverted. Take `%s` by hand, from its worktree.",
				core.Typed(entry[0]), core.Typed(entry[2]), t.branch())
		}
	}
	if s.head == s.from {
		return nil
	}
	added, err := c.history(t).run(ctx, "log", "--format=", "--name-only", "--no-renames", "--diff-filter=A", "-z", s.head, "--not", s.from, "--")
	for _, path := range records(added) {
		if _, shown := slices.BinarySearch(written, path); shown {
			continue
		}
		if _, err := c.history(t).run(ctx, "cat-file", "-e", s.tree+":"+path); err != nil { // otherwise the base has it too
			return core.Errorf(core.Conflict, "Its commits add %s and then remove it, so the history holds a file that the diff does not show. "+
				"Reply in its thread to have it squash its commits.", core.Typed(path))
		}
	}
	return err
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
		_, err := c.files(t).writing(t.GitDir).with("GIT_INDEX_FILE="+filepath.Join(t.GitDir, "index")).run(ctx, "read-tree", "--reset", commit)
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
