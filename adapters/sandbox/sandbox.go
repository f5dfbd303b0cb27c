// Package sandbox decides what a worker may read and write, and gives it a home of its own
// in which the operator's toolchains still work. Package process enforces the result.
package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"ompbot/adapters/process"
	"ompbot/core"
)

// Options describe the machine.
type Options struct {
	// Env is what workers would get without a sandbox. It names the operator's home and PATH.
	Env     []string
	DataDir string
	// Secrets are further paths that no worker may read, such as the config file.
	Secrets []string
	// Config, if set, is a file that holds no secret, but that no worker may change.
	Config     string
	Workspaces []core.Workspace
}

// Box confines programs. A nil Box confines nothing. It is safe for concurrent use.
type Box struct {
	options Options
	home    string
	// hidden are the paths that are cut out of whatever holds them.
	hidden    []string
	gitConfig func() string
	addOns    func() []string

	mu sync.Mutex
	// users holds the homes of the programs that were given each workspace's caches.
	// A home that has gone belongs to a program that has ended.
	users map[string][]string
}

// New fails where the kernel offers no sandbox. It touches nothing on disk.
func New(options Options) (*Box, error) {
	if _, err := process.FenceVersion(); err != nil {
		return nil, err
	}
	b := &Box{options: options, users: map[string][]string{}, home: resolve(cmp.Or(process.Getenv(options.Env, "HOME"), "/nonexistent"))}
	b.options.DataDir, b.gitConfig = resolve(options.DataDir), sync.OnceValue(b.readGitConfig)
	b.addOns = sync.OnceValue(func() []string { return addOns("/opt", process.Getenv(options.Env, "PATH")) })
	for _, path := range slices.Concat(options.Secrets, b.credentials()) {
		b.hidden = append(b.hidden, resolve(path))
	}
	return b, nil
}

// Cell is one program's own part of the machine.
type Cell struct {
	// Workspace names whose build caches and further paths it gets. It may be empty.
	Workspace string
	// Home is made if it is missing, and holds the temporary directory. It must lie where no
	// worker can replace it. The caller removes it, with Clear.
	Home string
	// Paths are allowed as they are, even inside the data directory. Like Home they may be reached
	// through the data directory's own links, but through no other.
	core.Paths
}

// Confine returns spec with a fence, and with an environment that leads into the cell.
// The program can also read the system, the toolchains on PATH, and its own installation.
func (b *Box) Confine(spec process.Spec, cell Cell) (process.Spec, error) {
	if b == nil {
		return spec, nil
	}
	home := b.real(cell.Home)
	if err := os.MkdirAll(filepath.Join(home, "tmp"), 0o700); err != nil {
		return spec, fmt.Errorf("make a worker's home: %w", err)
	}
	shared := slices.Concat(b.system(), b.toolchains(spec))
	fence := &process.Fence{Write: append(b.devices(), home)}
	cache := filepath.Join(home, ".cache")
	if ws, found := b.workspace(cell.Workspace); found {
		var err error
		if cache, err = b.useCache(ws.Name, home); err != nil {
			return spec, fmt.Errorf("make a workspace's caches: %w", err)
		}
		fence.Write = slices.Concat(fence.Write, []string{cache}, b.carve(ws.Paths.Write))
		shared = append(shared, ws.Paths.Read...)
	}
	fence.Read = b.carve(shared)
	showPackages(fence, b.installation(spec))
	for _, path := range cell.Read {
		fence.Read = append(fence.Read, b.carveOthers(b.real(path), cell.Workspace)...)
	}
	for _, path := range cell.Write {
		fence.Write = append(fence.Write, b.real(path))
	}
	spec.Fence, spec.Env = fence, b.environment(spec.Env, home, cache)
	if cell.Programs != "" {
		fence.Read = append(fence.Read, b.real(cell.Programs))
		spec.Env = append(spec.Env, "PATH="+b.real(cell.Programs)+":"+process.Getenv(spec.Env, "PATH"))
	}
	return spec, nil
}

// Fence confines a program that needs no home: it gets the system, its own installation and paths.
func (b *Box) Fence(spec process.Spec, paths core.Paths) process.Spec {
	if b != nil {
		spec.Fence = &process.Fence{
			Read:  slices.Concat(b.carve(slices.Concat(b.system(), b.installation(spec))), paths.Read),
			Write: slices.Concat(b.devices(), paths.Write),
		}
	}
	return spec
}

func (b *Box) workspace(name string) (core.Workspace, bool) {
	i := slices.IndexFunc(b.options.Workspaces, func(ws core.Workspace) bool { return ws.Name == name })
	if i < 0 {
		return core.Workspace{}, false
	}
	return b.options.Workspaces[i], true
}

// real resolves the links in the part of path that leads to the data directory.
func (b *Box) real(path string) string {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if parent := filepath.Dir(dir); !within(b.options.DataDir, resolve(parent)) && resolve(dir) == b.options.DataDir {
			return b.options.DataDir + path[len(dir):]
		}
	}
	return path
}

// resolve follows the links in as much of path as exists.
func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(real, path)
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// within reports whether path is dir or lies under it, going by their names alone.
func within(dir, path string) bool {
	return path == dir || dir == "/" || len(path) > len(dir) && path[len(dir)] == '/' && path[:len(dir)] == dir
}

// Clear removes a home, even one with read-only directories, which Go's module cache has.
func Clear(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
