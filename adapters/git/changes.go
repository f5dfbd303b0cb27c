package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ompbot/adapters/process"
)

const (
	// hashLimit is the size above which a file is known by its size and time alone.
	hashLimit = 1 << 20
	// submoduleStore stands for the repositories of the worktree's submodules, which go with it.
	submoduleStore = ".git/modules"
)

// noteSetUp records what copying and the set-up command left, which is nobody's work.
func (c *Checkouts) noteSetUp(ctx context.Context, t *tree) (err error) {
	if t.Start, err = c.refs(t.GitDir).head(ctx); err != nil {
		return err
	}
	if t.Staged, err = c.staged(ctx, t, t.Start); err != nil {
		return err
	}
	paths, err := c.changed(ctx, t, t.Start)
	if err != nil {
		return err
	}
	t.Made = map[string]string{}
	for _, path := range paths {
		if t.Made[path], err = t.fingerprint(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// countChanges counts the paths that differ from head, on disk or in the index, and not as set-up left them.
func (c *Checkouts) countChanges(ctx context.Context, t *tree, head string) (int, error) {
	staged, err := c.staged(ctx, t, head)
	if err != nil {
		return 0, err
	}
	paths, err := c.changed(ctx, t, head)
	if err != nil {
		return 0, err
	}
	dirty := map[string]bool{}
	for path, change := range staged {
		if t.Staged[path] != change {
			dirty[path] = true
		}
	}
	for _, path := range t.withoutSetUp(ctx, c.withoutSparse(ctx, t, paths)) {
		dirty[path] = true
	}
	return len(dirty), ctx.Err()
}

// withoutSetUp drops the paths that are still as set-up left them.
func (t *tree) withoutSetUp(ctx context.Context, paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		before, made := t.Made[path]
		if !made {
			return false
		}
		now, err := t.fingerprint(ctx, path)
		return err == nil && now == before
	})
}

// staged compares the worker's index with head.
func (c *Checkouts) staged(ctx context.Context, t *tree, head string) (map[string]string, error) {
	output, err := c.theirIndex(t).run(ctx, "diff-index", "--cached", "--raw", "--ignore-submodules=none", "-z", head, "--")
	changes := map[string]string{}
	for pair := range slices.Chunk(records(output), 2) {
		changes[pair[len(pair)-1]] = pair[0]
	}
	return changes, err
}

// differing lists the paths on disk that differ from head and that are not ignored.
// It uses our index, where no file is marked as unchanged. It avoids `git status`, which
// runs Git inside each submodule under that submodule's settings.
func (c *Checkouts) differing(ctx context.Context, t *tree, head string, only ...string) ([]string, error) {
	git := c.files(t).with("GIT_LITERAL_PATHSPECS=1")
	git.strict = t.scratch == "" // a directory that cannot be read is only a warning
	// A search that ran out of time leaves this behind, and we hold the worktree's own lock.
	_ = os.Remove(filepath.Join(t.private(), "index.lock"))
	if _, err := git.run(ctx, "read-tree", "--reset", head); err != nil {
		return nil, err
	}
	args := []string{"ls-files", "--modified", "--others", "--exclude-standard", "-z"}
	for _, file := range c.ownIgnores(t) {
		git, args = git.reading(file), append(args, "--exclude-from="+file)
	}
	files, err := git.run(ctx, slices.Concat(args, []string{"--"}, only)...)
	return records(files), err
}

// ownIgnores are the files with which a person keeps private things out of Git. They count in
// that person's checkout, and not in a worktree, where they would let a worker hide work.
func (c *Checkouts) ownIgnores(t *tree) (files []string) {
	if t.scratch == "" {
		return nil
	}
	config := cmp.Or(process.Getenv(c.options.Env, "XDG_CONFIG_HOME"), filepath.Join(process.Getenv(c.options.Env, "HOME"), ".config"))
	personal, _ := filepath.EvalSymlinks(filepath.Join(config, "git", "ignore"))
	for _, file := range []string{personal, filepath.Join(t.Repo.Common, "info", "exclude")} {
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}

// changed is differing, and also every filled submodule.
func (c *Checkouts) changed(ctx context.Context, t *tree, head string) ([]string, error) {
	paths, err := c.differing(ctx, t, head)
	if err != nil {
		return nil, err
	}
	filled, err := c.filledSubmodules(ctx, t, head)
	if paths = append(paths, filled...); exists(t.onDisk(submoduleStore)) {
		paths = append(paths, submoduleStore)
	}
	return paths, err
}

func (c *Checkouts) filledSubmodules(ctx context.Context, t *tree, head string) (paths []string, err error) {
	git := c.files(t)
	git.strict = true
	directories, err := git.run(ctx, "ls-tree", "-r", "-d", "-z", head)
	for _, record := range records(directories) {
		if kind, path, _ := strings.Cut(record, "\t"); strings.HasPrefix(kind, "160000") && !isEmptyDir(filepath.Join(t.path, path)) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func isEmptyDir(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

func (t *tree) onDisk(path string) string {
	if path == submoduleStore {
		return filepath.Join(t.GitDir, "modules")
	}
	return filepath.Join(t.path, path)
}

// fingerprint sums up a file, or a directory that is a repository of its own.
func (t *tree) fingerprint(ctx context.Context, path string) (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(t.onDisk(path), func(path string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(ctx.Err(), err); err != nil || entry.IsDir() {
			return err
		}
		if entry.Name() == "index" && exists(filepath.Join(filepath.Dir(path), "HEAD")) {
			return nil // merely looking at a repository rewrites its index
		}
		return describe(sum, path, entry)
	})
	if errors.Is(err, fs.ErrNotExist) && !exists(t.onDisk(path)) {
		return "deleted", nil
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16]), err
}

func describe(w io.Writer, path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	link, _ := os.Readlink(path) // empty for all but links
	fmt.Fprintf(w, "%q %v %d %q\n", path, info.Mode(), info.Size(), link)
	if !info.Mode().IsRegular() || info.Size() > hashLimit {
		fmt.Fprintln(w, info.ModTime().UnixNano())
		return nil
	}
	file, err := openPlain(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(w, file, info.Size())
	return err
}
