package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ompbot/core"
)

// Locate resolves a path in the workspace. It usually runs no program.
func (c *Checkouts) Locate(ctx context.Context, ws core.Workspace, path string) (core.Location, error) {
	root, err := filepath.EvalSymlinks(ws.Path)
	if err != nil || !isDir(root) {
		return core.Location{}, core.Errorf(core.Unavailable,
			"The directory of workspace `%s` is missing or cannot be read. Ask the operator to check its `path` in the config.", ws.Name)
	}
	dir, err := resolve(ws, root, path)
	if err != nil {
		return core.Location{}, err
	}
	at := core.Location{Dir: dir, Repo: checkoutOf(dir)}
	if repo, ok := openRepository(at.Repo, root); ok {
		at.Head = c.head(ctx, repo)
	}
	return at, ctx.Err()
}

// resolve follows path one name at a time, so that no answer depends on what lies outside root.
func resolve(ws core.Workspace, root, path string) (string, error) {
	shown := core.Typed(path)
	outside := core.Errorf(core.Forbidden, "%s does not lead to a place inside workspace `%s`. Name a directory inside it.", shown, ws.Name)
	if filepath.IsAbs(path) {
		base := root
		if within(ws.Path, path) {
			base = ws.Path
		}
		path, _ = filepath.Rel(base, path) // both are absolute
	}
	if path = filepath.Clean(path); !filepath.IsLocal(path) {
		return "", outside
	}
	dir := root
	for name := range strings.SplitSeq(path, "/") {
		dir = filepath.Join(dir, name)
		info, err := os.Lstat(dir)
		if err == nil && info.Mode().Type() == fs.ModeSymlink {
			if dir, err = filepath.EvalSymlinks(dir); err != nil || !within(root, dir) {
				return "", outside
			}
		}
		switch {
		case err != nil:
			return "", core.Errorf(core.NotFound, "There is no directory %s in workspace `%s`. Check the spelling.", shown, ws.Name)
		case !isDir(dir):
			return "", core.Errorf(core.Invalid, "%s is not a directory. Name the directory that holds the file.", shown)
		case strings.Contains(strings.ToLower(strings.TrimPrefix(dir, root))+"/", "/.git/"):
			return "", core.Errorf(core.Forbidden, "%s is one of Git's own directories. Name one that holds the project's files.", shown)
		}
	}
	return dir, nil
}

// within reports whether path is dir or lies under it, going by their names alone.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
