package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ompbot/adapters/process"
)

// ownVariables would lead a program back to places that it cannot use.
const ownVariables = `XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME GOBIN GIT_CONFIG_GLOBAL DENO_DIR UV_CACHE_DIR COREPACK_HOME
	BUN_RUNTIME_TRANSPILER_CACHE_PATH PI_CODING_AGENT_DIR PI_CONFIG_DIR OMP_PROFILE`

// caches are shared by a workspace's workers, so that only the first build is slow. XDG_CACHE_HOME is
// not among them: agents load their own code from there, before anybody is asked.
var caches = map[string]string{
	"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "YARN_CACHE_FOLDER": "yarn",
	"GOCACHE": "go-build", "GOMODCACHE": "go/pkg/mod", "GOPATH": "go", "npm_config_cache": "npm",
	"npm_config_store_dir": "pnpm", "BUN_INSTALL_CACHE_DIR": "bun", "CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle",
}

// settled tell a tool where it would have looked in the operator's home.
var settled = map[string]string{
	"GOENV": ".config/go/env", "PYTHONUSERBASE": ".local", "RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "RBENV_ROOT": ".rbenv",
	"NVM_DIR": ".nvm", "VOLTA_HOME": ".volta", "ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise",
	"MISE_CONFIG_DIR": ".config/mise", "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}

func (b *Box) environment(env []string, home, cache string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(strings.Fields(ownVariables), name)
	})
	for name, path := range settled {
		if _, err := os.Stat(filepath.Join(b.home, path)); err == nil && process.Getenv(env, name) == "" {
			env = append(env, name+"="+filepath.Join(b.home, path))
		}
	}
	for name, path := range caches {
		env = append(env, name+"="+filepath.Join(cache, path))
	}
	plant(filepath.Join(home, ".gitconfig"), b.gitConfig())
	if settings, err := os.ReadFile(filepath.Join(b.home, ".npmrc")); err == nil {
		plant(filepath.Join(home, ".npmrc"), strings.Join(npmRegistry.FindAllString(string(settings), -1), "\n"))
	}
	return append(env, "HOME="+home, "TMPDIR="+filepath.Join(home, "tmp"))
}

// npmRegistry is a line that names a registry, with no password in its address.
var npmRegistry = regexp.MustCompile(`(?m)^(@[\w.-]+:)?registry *= *[^@?\s]+\r?$`)

func plant(path, content string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return // an earlier worker of this session has one
	}
	defer file.Close()
	_, _ = file.WriteString(content)
}

// readGitConfig carries the operator's identity over, and nothing else of a file that may hold tokens.
// A repository's own identity still outranks it.
func (b *Box) readGitConfig() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace
	setting := func(key, fallback string) string {
		value, err := process.Output(context.Background(), process.Spec{Dir: "/", Env: b.options.Env, Argv: []string{"git", "config", "--get", key}}, 1<<10)
		if err != nil {
			return fallback
		}
		return quote(strings.TrimSpace(string(value)))
	}
	// Maintenance would rewrite files of the repository that a worker may not touch.
	return "[user]\nname = \"" + setting("user.name", "ompbot") + "\"\nemail = \"" + setting("user.email", "ompbot@localhost") + "\"\n" +
		"[gc]\nauto = 0\n[maintenance]\nauto = false\n"
}
