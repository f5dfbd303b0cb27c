package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// pending lists what `git add --all` and a commit would change: the paths to take from the disk, in order,
// and the ignored files that stop being tracked. A repository inside the worktree ends in a slash.
func (c *Checkouts) pending(ctx context.Context, t *tree, head string, only []string) (paths, untracked []string, err error) {
	if t.scratch != "" {
		paths, err = c.uncommitted(ctx, t, head, only...)
		return paths, nil, err
	}
	var forced []string
	var reading sync.WaitGroup
	reading.Go(func() { forced, untracked = c.stagedByHand(ctx, t, head) })
	paths, err = c.uncommitted(ctx, t, head)
	if reading.Wait(); err != nil {
		return nil, nil, err
	}
	paths = slices.Concat(c.withoutSparse(ctx, t, paths), t.withoutSetUp(ctx, forced), c.touchedSubmodules(ctx, t, head))
	return slices.Compact(slices.Sorted(slices.Values(paths))), untracked, ctx.Err()
}

// stagedByHand lists what only the worker's index can tell: files that it has added, which may be ignored,
// and ignored ones that it has removed from Git alone. An index that cannot be read tells nothing.
func (c *Checkouts) stagedByHand(ctx context.Context, t *tree, head string) (added, untracked []string) {
	staged, _ := c.staged(ctx, t, head)
	for path, change := range staged {
		switch info, err := os.Lstat(t.onDisk(path)); {
		case err != nil || info.IsDir() || t.Staged[path] == change:
		case strings.HasSuffix(change, " A"):
			added = append(added, path)
		case strings.HasSuffix(change, " D"):
			untracked = append(untracked, "./"+path) // or a leading colon would be read as a pattern's
		}
	}
	if len(untracked) == 0 {
		return added, nil
	}
	ignored, _ := c.files(t).fed(nulSeparated(untracked)).run(ctx, "check-ignore", "--no-index", "-z", "--stdin") // it fails if there are none
	return added, records(ignored)
}

// withoutSparse drops the files that are missing only because the worker's checkout is sparse.
func (c *Checkouts) withoutSparse(ctx context.Context, t *tree, paths []string) []string {
	if !exists(filepath.Join(t.GitDir, "info", "sparse-checkout")) {
		return paths
	}
	entries, _ := c.theirIndex(t).run(ctx, "ls-files", "-t", "-z")
	skipped := map[string]bool{}
	for _, entry := range records(entries) {
		if path, ok := strings.CutPrefix(entry, "S "); ok {
			skipped[path] = true
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return skipped[path] && !exists(t.onDisk(path)) })
}

// touchedSubmodules lists those that are filled, and not as set-up left them.
func (c *Checkouts) touchedSubmodules(ctx context.Context, t *tree, head string) (paths []string) {
	if !exists(t.onDisk(".gitmodules")) {
		return nil
	}
	filled, _ := c.filledSubmodules(ctx, t, head) // they are only named
	for _, path := range t.withoutSetUp(ctx, filled) {
		paths = append(paths, path+"/")
	}
	return paths
}

func nulSeparated(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }
