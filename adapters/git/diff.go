package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"ompbot/adapters/process"
	"ompbot/core"
)

const (
	// maxListing bounds Git's list of changed files.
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

// compare has Git count the lines and write the patch side by side, since each takes a whole diff.
func (c *Checkouts) compare(ctx context.Context, t *tree, s snapshot, request core.ChangesRequest, changes *core.Changes) error {
	diff := func(enough int, format ...string) (string, error) {
		git := c.history(t).set(bigFiles, "core.quotePath=false").with("GIT_LITERAL_PATHSPECS=1")
		git.enough = enough
		return git.run(ctx, slices.Concat([]string{"diff-tree", "-r", "--find-renames", "--ignore-submodules=none"}, format, []string{s.from, s.tree, "--"}, scope(t, request.Work))...)
	}
	var patch string
	var writing errgroup.Group
	if request.Patch {
		writing.Go(func() (err error) {
			patch, err = diff(core.MaxPatch+1, "--patch")
			return err
		})
	}
	listing, err := t.listing(s.version(), func() (string, error) { return diff(maxListing, "--raw", "--numstat", "-z") })
	if err = cmp.Or(writing.Wait(), err); err != nil {
		return err
	}
	if len(listing) == maxListing {
		return core.Errorf(core.Conflict, "It has changed too many files to list. Ask the worker to take build output out of its commits.")
	}
	files := readListing(listing)
	for _, file := range files {
		changes.Tally = core.Tally{Files: changes.Files + 1, Added: changes.Added + file.Added, Removed: changes.Removed + file.Removed}
	}
	changes.List = slices.Clone(files[:min(len(files), core.MaxFiles)])
	if changes.Cut = len(patch) > core.MaxPatch; changes.Cut {
		// Whole lines, so that a secret is whole, and can be masked, or absent.
		patch = patch[:strings.LastIndexByte(patch[:core.MaxPatch], '\n')+1]
	}
	changes.Patch = []byte(patch)
	return nil
}

// listing counts the lines of a version once, though its summary, its diff and its merge all ask.
func (t *tree) listing(version string, count func() (string, error)) (string, error) {
	file := filepath.Join(t.private(), "listing")
	kept, _ := os.ReadFile(file)
	if listing, whole := strings.CutSuffix(string(kept), version); whole {
		return listing, nil
	}
	listing, err := count()
	if err == nil {
		_ = os.WriteFile(file, []byte(listing+version), 0o600) // without it, they are counted again
	}
	return listing, err
}

// readListing reads the records of --raw, and then those of --numstat.
func readListing(output string) (files []core.FileChange) {
	next := func() (record string) {
		record, output, _ = strings.Cut(output, "\x00")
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
		case strings.HasPrefix(header, ":100644 100755"), strings.HasPrefix(header, ":100755 100644"):
			file.Kind = "new mode"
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
	return files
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
