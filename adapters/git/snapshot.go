package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ompbot/core"
)

const (
	// reviewTimeout bounds all that Git does for one request.
	reviewTimeout = 3 * time.Minute
	// More files or bytes than these are build output, not work to be read.
	maxUncommitted, maxUncommittedBytes = 20_000, 1 << 30
)

// A snapshot is a session's files at one moment, as Git objects. Taking one changes no ref and no index of anybody else's.
type snapshot struct {
	// head is the commit that is checked out, and tree what is on disk.
	head, tree string
	// tip is the base branch's commit, or "", and from where head left it.
	tip, from   string
	uncommitted bool
	nested      []string
	written     time.Time
}

func (s snapshot) version() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.from+s.tree)))[:16]
}

var errGone = core.Errorf(core.NotFound, "Its worktree is gone or no longer belongs to its repository, so there is nothing to review.")

// open gives do the work's files: its worktree, locked, or else its checkout. Git's faults become refusals.
func (c *Checkouts) open(ctx context.Context, work core.Work, do func(context.Context, *tree) error) error {
	bounded, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	t, done, err := c.find(bounded, work)
	if err == nil {
		defer done()
		err = do(bounded, t)
	}
	switch {
	case core.CodeOf(err) != core.Internal:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return core.Errorf(core.Unavailable, "Git did not finish in time. No work was lost; try again.")
	}
	return core.Errorf(core.Unavailable, "Git failed, and no work was lost. If it happens again, ask the operator to look. The cause: %s", quoted(err.Error()))
}

// quoted keeps another program's words from being read as the bot's markup.
func quoted(words string) string { return strings.ReplaceAll(words, "`", "'") }

func (c *Checkouts) find(ctx context.Context, work core.Work) (t *tree, done func(), err error) {
	if work.Worktree == nil {
		at, err := c.Locate(ctx, work.Workspace, work.At.Dir)
		if err != nil {
			return nil, nil, err
		}
		if at.Head == "" {
			return nil, nil, core.Errorf(core.NotFound, "Its directory is not in a Git repository with a commit, so there is nothing to compare it with.")
		}
		root, _ := filepath.EvalSymlinks(work.Workspace.Path) // Locate has just done both
		repo, _ := openRepository(at.Repo, root)
		return c.borrow(ctx, repo, at.Head)
	}
	if done, err = c.locks.Lock(ctx, work.Worktree.Path); err != nil {
		return nil, nil, err
	}
	if t, err = c.load(work.Worktree.Path); err != nil || !t.InUse || !isLinked(t.path, t.GitDir) {
		done()
		return nil, nil, errGone
	}
	return t, done, nil
}

// fork finds the commits of a snapshot.
func (c *Checkouts) fork(ctx context.Context, t *tree, work core.Work) (s snapshot, err error) {
	anchor := t.Base
	if t.scratch == "" {
		if s.tip = c.tip(ctx, t.Repo, t.Onto); s.tip != "" {
			anchor = s.tip
		}
	} else if commitID.MatchString(work.At.Head) {
		anchor = work.At.Head
	}
	if s.head = c.head(ctx, repository{GitDir: t.GitDir, Common: t.Repo.Common}); s.head == "" {
		return s, core.Errorf(core.Conflict, "The worker has left its branch for one with no commit. Ask it to go back to `%s`.", t.branch())
	}
	if s.from = anchor; s.head != anchor {
		s.from, err = c.history(t).word(ctx, "merge-base", anchor, s.head)
	}
	if failed, ok := errors.AsType[*failure](err); ok && failed.status == 1 {
		err = core.Errorf(core.Conflict, "Its commits have no history in common with where it began, so they cannot be compared. Ask the worker to redo them on `%.7s`.", anchor)
	}
	return s, err
}

// take hashes what is on disk.
func (c *Checkouts) take(ctx context.Context, t *tree, work core.Work) (snapshot, error) {
	t.forgetPicks()
	s, err := c.fork(ctx, t, work)
	if err != nil {
		return s, err
	}
	paths, untracked, err := c.pending(ctx, t, s.head, scope(t, work))
	if err == nil {
		paths, err = s.sift(t.path, paths)
	}
	if err != nil {
		return s, err
	}
	// Our index stays as head has it. Git replaces an index, so a link is as good as a copy, and keeps its time.
	index := filepath.Join(t.private(), "snapshot")
	_, _ = os.Remove(index), os.Remove(index+".lock")
	if err := os.Link(filepath.Join(t.private(), "index"), index); err != nil {
		return s, err
	}
	git := c.files(t).with("GIT_INDEX_FILE=" + index)
	s.uncommitted = len(paths)+len(untracked) > 0
	for _, update := range []struct {
		how   string
		paths []string
	}{{"--remove", paths}, {"--force-remove", untracked}} {
		if len(update.paths) == 0 {
			continue
		}
		if _, err := git.fed(nulSeparated(update.paths)).run(ctx, "update-index", "--add", update.how, "--replace", "-z", "--stdin"); err != nil {
			return s, err
		}
	}
	s.tree, err = git.word(ctx, "write-tree")
	return s, err
}

// scope keeps a look at a shared checkout inside the workspace. The rest may be another team's.
func scope(t *tree, work core.Work) []string {
	root, _ := filepath.EvalSymlinks(work.Workspace.Path)
	if rel, _ := filepath.Rel(t.path, root); t.scratch != "" && rel != "." && filepath.IsLocal(rel) {
		return []string{rel}
	}
	return nil
}

// uncommitted lists, in order, the paths that differ from head and are somebody's work.
func (c *Checkouts) uncommitted(ctx context.Context, t *tree, head string, only ...string) ([]string, error) {
	index := filepath.Join(t.private(), "index")
	// With a checkout's own index, only the files that were touched have to be read.
	seeded := t.scratch != "" && copyIndex(filepath.Join(t.GitDir, "index"), index) == nil
	paths, err := c.differing(ctx, t, head, only...)
	if err != nil && seeded && os.Remove(index) == nil {
		paths, err = c.differing(ctx, t, head, only...)
	}
	slices.Sort(paths)
	return t.withoutSetUp(ctx, slices.Compact(paths)), err
}

// copyIndex keeps the file's time, by which Git knows which entries it may trust.
func copyIndex(from, to string) error {
	file, err := openPlain(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, file)
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// sift returns those of the sorted paths that Git can be given, and notes the rest and their latest time.
func (s *snapshot) sift(root string, paths []string) (kept []string, err error) {
	var size int64
	files := map[string]bool{}
	for _, path := range paths {
		if strings.HasSuffix(path, "/") {
			s.nested = append(s.nested, path)
			continue
		}
		covered := false // by a file or a link that has taken its directory's place
		for dir := filepath.Dir(path); dir != "." && !covered; dir = filepath.Dir(dir) {
			covered = files[dir]
		}
		if covered {
			continue
		}
		kept = append(kept, path)
		info, err := os.Lstat(filepath.Join(root, path))
		if files[path] = err == nil && !info.IsDir(); files[path] {
			size += info.Size()
		}
		for dir := path; err != nil && dir != "."; { // a deletion dates the directory
			dir = filepath.Dir(dir)
			info, err = os.Lstat(filepath.Join(root, dir))
		}
		if err == nil && info.ModTime().After(s.written) {
			s.written = info.ModTime()
		}
	}
	if len(kept) > maxUncommitted || size > maxUncommittedBytes {
		return nil, core.Errorf(core.Conflict, "It has %d uncommitted files of %d MB, such as %s, and the limits are %d files and %d MB. "+
			"Ask the worker to remove build output, or to list it in `.gitignore`.", len(kept), size>>20, core.Typed(kept[len(kept)/2]), maxUncommitted, maxUncommittedBytes>>20)
	}
	return kept, nil
}
