// Package history reads omp's session files. It looks only at their two ends, so a
// file's size does not matter, and it trusts nothing in them: workers can write them.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"ompbot/core"
)

// readers is how many files are read at once. It exceeds the cores to hide a cold disk.
const readers = 8

// Inspect reads the given session files, keeping their order and leaving out those that
// are gone, unreadable or no session. It looks for other omp processes in this user's home.
func Inspect(ctx context.Context, files []string) ([]core.Stored, error) {
	sessions, err := readAll(ctx, files)
	if home, homeErr := os.UserHomeDir(); homeErr == nil {
		markActive(sessions, home)
	}
	return sessions, err
}

// List returns the sessions that omp's own users ran in dir, newest first.
// agentDir is the operator's ~/.omp/agent, and home is their home directory.
func List(ctx context.Context, agentDir, home, dir string) ([]core.Stored, error) {
	dir = realPath(dir)
	var files []string
	for _, name := range folderNames(home, dir) {
		folder := filepath.Join(agentDir, "sessions", name)
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENAMETOOLONG) {
			return nil, fmt.Errorf("read omp's history: %w", err)
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".jsonl") {
				files = append(files, filepath.Join(folder, entry.Name()))
			}
		}
	}
	sessions, err := readAll(ctx, files)
	// A folder's name is lossy: /a/b and /a-b share one.
	sessions = slices.DeleteFunc(sessions, func(s core.Stored) bool { return s.Dir != dir && realPath(s.Dir) != dir })
	slices.SortFunc(sessions, func(a, b core.Stored) int {
		return cmp.Or(cmp.Compare(b.UpdatedAt, a.UpdatedAt), cmp.Compare(b.ID, a.ID))
	})
	markActive(sessions, home)
	return sessions, err
}

// folderNames lists the names that omp may have given to dir's folder of sessions.
// Which one it chose depends on the environment of the terminal that it ran in.
func folderNames(home, dir string) []string {
	flatten := strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace
	names := []string{"--" + flatten(strings.TrimPrefix(dir, "/")) + "--"}
	for _, base := range []struct{ dir, prefix string }{{home, ""}, {os.TempDir(), "-tmp"}, {"/tmp", "-tmp"}} {
		switch rel, err := filepath.Rel(realPath(base.dir), dir); {
		case err != nil || !filepath.IsLocal(rel):
		case rel == ".":
			names = append(names, cmp.Or(base.prefix, "-"))
		default:
			names = append(names, base.prefix+"-"+flatten(rel))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

func readAll(ctx context.Context, files []string) ([]core.Stored, error) {
	sessions := make([]core.Stored, len(files))
	var taken atomic.Int64
	var wg sync.WaitGroup
	for range min(readers, len(files)) {
		wg.Go(func() {
			buffer := make([]byte, window)
			for i := taken.Add(1) - 1; i < int64(len(files)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				sessions[i] = read(files[i], buffer)
			}
		})
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(sessions, func(s core.Stored) bool { return s.ID == "" }), nil
}

// read returns the zero value for what is no session.
func read(path string, buffer []byte) core.Stored {
	file, info, err := openRegular(path)
	if err != nil {
		return core.Stored{}
	}
	defer file.Close()
	session := parse(file, info.Size(), buffer)
	session.File, session.UpdatedAt = path, core.At(info.ModTime())
	return session
}

// openRegular neither follows a link to somebody else's file nor waits on a pipe.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil, cmp.Or(err, fs.ErrInvalid)
	}
	return file, info, nil
}
