package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

func TestTrimCaches(t *testing.T) {
	const limit = 1 << 20
	for name, c := range map[string]struct {
		size                 int64
		running, ended, idle int
		emptied              bool
	}{
		"small":                {size: limit / 2},
		"large":                {size: limit, emptied: true},
		"large and in use":     {size: limit, running: 2, idle: 1},
		"large with a spare":   {size: limit, running: 1, idle: 1, emptied: true},
		"large, and once used": {size: limit, ended: 1, emptied: true},
		"huge and in use":      {size: 2 * limit, running: 1, emptied: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir, outside := t.TempDir(), t.TempDir()
			cache := filepath.Join(dir, "caches/app")
			plant(t, dir, "caches/app/go/pkg/mod/file", "caches/removed/npm/file")
			plant(t, outside, "precious")
			for _, err := range []error{
				os.Truncate(filepath.Join(cache, "go/pkg/mod/file"), c.size), os.Chmod(filepath.Join(cache, "go/pkg"), 0o500),
				os.Truncate(filepath.Join(outside, "precious"), 4*limit), os.Symlink(outside, filepath.Join(cache, "link")),
			} {
				if err != nil {
					t.Fatal(err)
				}
			}
			defer func() { _ = sandbox.Clear(cache) }()
			box, err := sandbox.New(sandbox.Options{DataDir: dir, Workspaces: []core.Workspace{{Name: "app"}}})
			if err != nil {
				t.Fatal(err)
			}
			for i := range c.running + c.ended {
				home := t.TempDir()
				if _, err := box.Confine(process.Spec{Argv: []string{"/bin/sh"}}, sandbox.Cell{Workspace: "app", Home: home}); err != nil {
					t.Fatal(err)
				}
				if i < c.ended {
					_ = sandbox.Clear(home)
				}
			}
			before, _ := os.Stat(cache)
			emptied, err := box.TrimCaches(t.Context(), limit, func(string) int { return c.idle })
			if left, _ := os.ReadDir(cache); err != nil || (len(emptied) == 1) != c.emptied || (len(left) == 0) != c.emptied {
				t.Errorf("it emptied %q, left %v, and said %v", emptied, left, err)
			}
			if after, _ := os.Stat(cache); !os.SameFile(before, after) {
				t.Error("the directory that running programs are allowed was replaced")
			}
			if all, _ := os.ReadDir(filepath.Dir(cache)); len(all) != 1 {
				t.Errorf("the caches are %v", all)
			}
			if _, err := os.Stat(filepath.Join(outside, "precious")); err != nil {
				t.Error(err)
			}
		})
	}
}
