package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

func plant(t *testing.T, dir string, files ...string) {
	t.Helper()
	for _, name := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("<"+name+">"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSecretsAreCutOutOfWhatIsAllowed(t *testing.T) {
	dir := t.TempDir()
	hidden := []string{"opt/bot/config.yaml", "opt/bot/bot.env", "opt/bot/data/ompbot.db", "opt/other/main.go", "home/.ssh/id", "home/.cargo/credentials.toml"}
	open := []string{"opt/bot/README", "opt/tool/lib", "home/notes", "home/.cargo/config.toml"}
	plant(t, dir, append(hidden, open...)...)
	if err := os.Symlink(filepath.Join(dir, "home/.ssh"), filepath.Join(dir, "opt/link")); err != nil {
		t.Fatal(err)
	}
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + filepath.Join(dir, "home")}
	box, err := sandbox.New(sandbox.Options{
		Env: env, DataDir: filepath.Join(dir, "opt/bot/data"), Secrets: sandbox.Beside(filepath.Join(dir, "opt/bot/config.yaml")),
		Workspaces: []core.Workspace{
			{Name: "app", Path: filepath.Join(dir, "app"), Paths: core.Paths{Read: []string{filepath.Join(dir, "opt"), filepath.Join(dir, "home")}}},
			{Name: "other", Path: filepath.Join(dir, "opt/other")},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	argv := append(append([]string{"cat", "opt/link/id"}, hidden...), open...)
	spec, err := box.Confine(process.Spec{Dir: dir, Argv: argv, Env: env}, sandbox.Cell{Workspace: "app", Home: filepath.Join(dir, "opt/bot/data/home")})
	if err != nil {
		t.Fatal(err)
	}
	output, _ := process.Run(t.Context(), spec)
	if !strings.HasSuffix(output, "<"+strings.Join(open, "><")+">") || strings.Count(output, "<") != len(open) {
		t.Errorf("it read:\n%s", output)
	}
}

func TestOrdinary(t *testing.T) {
	dir := t.TempDir()
	plant(t, dir, ".git/config", "src/main.go")
	for link, target := range map[string]string{"out": t.TempDir(), "git": ".git", "dangling": ".git/hooks/new", "code": "src"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	for want, paths := range map[bool][]string{
		true: {"a.txt", "./src/main.go", "new/deep/file", "code/x.go", filepath.Join(dir, "src/x.go")},
		false: {"", ".", ".git/config", ".GIT/x", "src/.git", ".omp/config.yml", "AGENTS.md", "AGENTS.override.md", "sub/opencode.json", "../x", "src/../x", "/etc/x",
			"out/x", "git/config", "dangling", "~/x", "@x", "a.zip:inner", "local://x", " .git/x", "a/ .git/x"},
	} {
		for _, path := range paths {
			if sandbox.Ordinary(dir, path) != want {
				t.Errorf("Ordinary(%q) is %v", path, !want)
			}
		}
	}
}
