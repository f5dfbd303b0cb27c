package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"ompbot/core"
)

// copyIn copies what the workspace's patterns match in the checkout. One that matches nothing is no fault.
func copyIn(ctx context.Context, t *tree, ws core.Workspace) error {
	if len(ws.Copy) == 0 {
		return nil
	}
	from, err := os.OpenRoot(ws.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(t.path)
	if err != nil {
		return err
	}
	defer to.Close()
	c := copier{from: from, to: to, skip: filepath.Dir(t.path)}
	for _, pattern := range ws.Copy {
		matches, err := fs.Glob(from.FS(), filepath.Clean(pattern))
		if err != nil {
			return err
		}
		for _, match := range matches {
			target, _ := filepath.Rel(t.Repo.Root, filepath.Join(ws.Path, match)) // both are absolute
			if !filepath.IsLocal(target) {
				continue // it belongs to another of the workspace's repositories
			}
			if err := cmp.Or(to.MkdirAll(filepath.Dir(target), 0o777), c.copy(ctx, match, target)); err != nil {
				return err
			}
		}
	}
	return nil
}

// A copier neither reads nor writes outside its roots, and replaces nothing.
// Links are copied as links, and pipes, sockets and devices not at all.
type copier struct {
	from, to *os.Root
	// skip is the directory of all worktrees, in case a pattern matches it.
	skip string
}

func (c copier) copy(ctx context.Context, source, target string) error {
	info, err := c.from.Lstat(source)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	switch info.Mode().Type() {
	case 0:
		err = c.file(source, target, info)
	case fs.ModeDir:
		err = c.directory(ctx, source, target, info)
	case fs.ModeSymlink:
		var link string
		if link, err = c.from.Readlink(source); err == nil {
			err = c.to.Symlink(link, target)
		}
	default:
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (c copier) directory(ctx context.Context, source, target string, info fs.FileInfo) error {
	if filepath.Join(c.from.Name(), source) == c.skip {
		return nil
	}
	if err := c.to.Mkdir(target, info.Mode().Perm()|0o700); err != nil {
		if there, _ := c.to.Lstat(target); there == nil || !there.IsDir() {
			return err
		}
	}
	entries, err := fs.ReadDir(c.from.FS(), source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.copy(ctx, filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// file keeps the time, by which build tools and Git tell what is up to date.
func (c copier) file(source, target string, info fs.FileInfo) error {
	in, err := c.from.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := c.to.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Close(), c.to.Chtimes(target, info.ModTime(), info.ModTime()))
}
