package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	// maxListing bounds Git's list of changed files, which comes before the patch.
	maxListing = 8 << 20
	maxPath    = 1000
	// bigFiles are treated as binary, so that one of them cannot crowd out the rest of a patch.
	bigFiles = "core.bigFileThreshold=1m"
)

// Changes implements core.Reviews.
func (c *Checkouts) Changes(ctx context.Context, request core.ChangesRequest) (changes core.Changes, err error) {
	err = c.open(ctx, request.Work, func(ctx context.Context, t *tree) error {
		s, err := c.take(ctx, t, request.Work)
		if err != nil {
			return err
		}
		changes = core.Changes{Version: s.version(), From: s.from, Base: t.Onto, Nested: bounded(s.nested), Written: max(0, core.At(s.written))}
		if s.head != s.from {
			changes.Written = core.Now()
		} else if !s.uncommitted {
			return nil
		}
		if err := c.compare(ctx, t, s, request, &changes); err != nil || changes.Files == 0 || s.tip == "" || s.tip == s.from {
			return err
		}
		commit, err := c.commit(ctx, t, s, "A trial")
		if err == nil {
			_, changes.Conflicts, err = c.combine(ctx, t, s.tip, commit)
		}
		return err
	})
	return changes, err
}

// compare has Git list and count the files and write the patch, in one run.
func (c *Checkouts) compare(ctx context.Context, t *tree, s snapshot, request core.ChangesRequest, changes *core.Changes) error {
	git := c.history(t).set(bigFiles, "core.quotePath=false").with("GIT_LITERAL_PATHSPECS=1")
	git.enough = maxListing + core.MaxPatch
	args := []string{"diff-tree", "-r", "-z", "--find-renames", "--raw", "--numstat", "--ignore-submodules=none"}
	if request.Patch {
		args = append(args, "--patch")
	}
	output, err := git.run(ctx, slices.Concat(args, []string{s.from, s.tree, "--"}, scope(t, request.Work))...)
	if err != nil {
		return err
	}
	files, patch, ok := readListing(output)
	if !ok {
		return core.Errorf(core.Conflict, "It has changed too many files to list. Ask the worker to take build output out of its commits.")
	}
	for _, file := range files {
		changes.Tally = core.Tally{Files: changes.Files + 1, Added: changes.Added + file.Added, Removed: changes.Removed + file.Removed}
	}
	changes.List = slices.Clone(files[:min(len(files), core.MaxFiles)])
	if changes.Cut = request.Patch && (len(patch) > core.MaxPatch || len(output) == git.enough); changes.Cut {
		// Whole lines, so that a secret is whole, and can be masked, or absent.
		patch = patch[:strings.LastIndexByte(patch[:min(len(patch), core.MaxPatch)], '\n')+1]
	}
	changes.Patch = []byte(patch)
	return nil
}

// readListing reads the records of --raw and then those of --numstat, and returns what follows them.
func readListing(output string) (files []core.FileChange, patch string, whole bool) {
	whole = true
	next := func() (record string) {
		var found bool
		record, output, found = strings.Cut(output, "\x00")
		whole = whole && found
		return record
	}
	for strings.HasPrefix(output, ":") {
		header := next()
		file := core.FileChange{Path: core.Head(next(), maxPath)}
		switch status := header[strings.LastIndexByte(header, ' ')+1:]; {
		case status == "A":
			file.Kind = "new"
		case status == "D":
			file.Kind = "deleted"
		case strings.HasPrefix(status, "R"):
			file.Kind, file.Was, file.Path = "renamed", file.Path, core.Head(next(), maxPath)
		}
		files = append(files, file)
	}
	for i := range files {
		added, rest, _ := strings.Cut(next(), "\t")
		removed, path, _ := strings.Cut(rest, "\t")
		if path == "" { // a rename's two names follow
			next()
			next()
		}
		files[i].Opaque = added == "-"
		files[i].Added, _ = strconv.Atoi(added)
		files[i].Removed, _ = strconv.Atoi(removed)
	}
	return files, strings.TrimPrefix(output, "\x00"), whole
}

func bounded(paths []string) (few []string) {
	for _, path := range paths[:min(len(paths), core.MaxFiles)] {
		few = append(few, core.Head(path, maxPath))
	}
	return few
}

// Check implements core.Reviews. It holds no lock, so that the changes can be read meanwhile.
func (c *Checkouts) Check(ctx context.Context, work core.Work) (core.Checked, error) {
	if work.Worktree == nil || !c.Exists(ctx, *work.Worktree) {
		return core.Checked{}, errGone
	}
	t, err := c.load(work.Worktree.Path)
	if err != nil {
		return core.Checked{}, err
	}
	output, err := c.shell(ctx, t, work.Workspace, work.Workspace.Check, core.CheckTimeout)
	checked := core.Checked{Output: output}
	switch _, exited := errors.AsType[*process.ExitError](err); {
	case exited:
		checked.Failure = err.Error()
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		checked.Failure = fmt.Sprintf("not finished after %.0f minutes", core.CheckTimeout.Minutes())
	case err != nil:
		return core.Checked{}, err
	}
	return checked, nil
}
