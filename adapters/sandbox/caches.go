package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// block is the least that a file takes on disk.
const block = 4 << 10

func (b *Box) useCache(workspace, home string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users[workspace] = append(b.users[workspace], home)
	dir := filepath.Join(b.options.DataDir, "caches", workspace)
	return dir, os.MkdirAll(dir, 0o700)
}

// TrimCaches empties the build caches that are over limit bytes, and names their workspaces.
// It spares one that a program is using until it is twice that, since a build could fail.
// Idle counts a workspace's programs that are running but have been given no work.
// The caches of a workspace that is no longer configured go at any size.
func (b *Box) TrimCaches(ctx context.Context, limit int64, idle func(workspace string) int) (emptied []string, err error) {
	if b == nil {
		return nil, nil
	}
	caches, _ := os.ReadDir(filepath.Join(b.options.DataDir, "caches"))
	for _, entry := range caches {
		name := entry.Name()
		dir := filepath.Join(b.options.DataDir, "caches", name)
		if _, known := b.workspace(name); !known {
			err = errors.Join(err, Clear(dir))
			continue
		}
		size := measure(ctx, dir)
		if inUse := b.countUsers(name) > idle(name); size > 2*limit || size > limit && !inUse {
			emptied, err = append(emptied, name), errors.Join(err, b.empty(dir))
		}
	}
	return emptied, err
}

func (b *Box) countUsers(workspace string) int {
	b.mu.Lock()
	homes := slices.Clone(b.users[workspace])
	b.mu.Unlock()
	gone := map[string]bool{}
	for _, home := range homes {
		_, err := os.Lstat(home)
		gone[home] = errors.Is(err, fs.ErrNotExist)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users[workspace] = slices.DeleteFunc(b.users[workspace], func(home string) bool { return gone[home] })
	return len(b.users[workspace])
}

// measure follows no link.
func measure(ctx context.Context, dir string) (size int64) {
	_ = filepath.WalkDir(dir+"/.", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += max(info.Size(), block)
			}
		}
		return ctx.Err()
	})
	return size
}

// empty leaves dir itself, to which running programs' fences are tied. Each tool's cache is
// first moved out of their reach, so that none of them finds one that is half there.
func (b *Box) empty(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	trash := dir + " (old)" // no workspace has this name, so the next trim clears what a killed one leaves
	entries, err := os.ReadDir(dir)
	err = errors.Join(err, os.MkdirAll(trash, 0o700))
	for _, entry := range entries {
		if entry.IsDir() {
			_ = root.Chmod(entry.Name(), 0o700) // a read-only directory cannot be moved
		}
		err = errors.Join(err, os.Rename(filepath.Join(dir, entry.Name()), filepath.Join(trash, entry.Name())))
	}
	return errors.Join(err, Clear(trash))
}
