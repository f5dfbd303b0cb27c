package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ompbot/adapters/process"
)

// systemPaths names what it needs of /etc, where services keep their secrets under any name.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /snap /proc /sys/devices/system /sys/fs/cgroup /sys/kernel/mm
	/etc/alternatives /etc/bash.bashrc /etc/bashrc /etc/ca-certificates* /etc/crypto-policies /etc/fonts /etc/gai.conf
	/etc/gitattributes /etc/gitconfig /etc/group /etc/host.conf /etc/hostname /etc/hosts /etc/inputrc /etc/*java* /etc/ld-musl*
	/etc/ld.so.* /etc/locale.* /etc/localtime /etc/magic* /etc/maven /etc/mime.types /etc/nsswitch.conf /etc/*-release /etc/*_version
	/etc/passwd /etc/perl /etc/php /etc/pip.conf /etc/pki/ca-trust /etc/pki/tls/cert* /etc/pki/tls/openssl.cnf /etc/profile /etc/profile.d
	/etc/protocols /etc/python* /etc/R /etc/resolv.conf /etc/services /etc/shells /etc/ssl/cert* /etc/ssl/openssl.cnf /etc/terminfo
	/etc/timezone /etc/zsh /etc/chromium* /var/cache/fontconfig /var/lib/ca-certificates /var/lib/gems`

// homeToolchains are where version managers and package installers put programs and libraries.
const homeToolchains = `.asdf .bun .cargo/bin .deno .dotnet .fnm .local/bin .local/lib .local/pipx .local/share/fnm .local/share/mise
	.local/share/pipx .local/share/pnpm .local/share/uv .npm-global .nvm .pyenv .rbenv .rustup .sdkman .volta go/bin sdk
	.config/go/env .config/git/ignore .config/git/attributes .config/mise .tool-versions .cache/ms-playwright`

// toolchainVariables each name a toolchain's directory.
const toolchainVariables = `GOROOT RUSTUP_HOME JAVA_HOME MAVEN_HOME ANDROID_HOME DOTNET_ROOT NVM_DIR VOLTA_HOME PNPM_HOME BUN_INSTALL
	VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONUSERBASE GEM_HOME RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR GOENV
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO`

// homeCredentials stay hidden even where a workspace allows the directory above them.
const homeCredentials = `.ssh .gnupg .aws .azure .config/gcloud .config/gh .config/hub .config/git/credentials .git-credentials .gitconfig
	.netrc .docker .kube .npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .terraform.d
	.vault-token .password-store .local/share/keyrings .env .omp .claude .claude.json .codex .config/opencode .local/share/opencode`

var systemOnce = sync.OnceValue(func() (paths []string) {
	for pattern := range strings.FieldsSeq(systemPaths) {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		paths = append(paths, matches...)
	}
	return paths
})

func (*Box) system() []string { return systemOnce() }

// devices leaves out disks and other people's terminals, which root could open by name alone.
func (*Box) devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/shm"}
}

func (b *Box) credentials() []string {
	paths := []string{b.options.DataDir}
	for name := range strings.FieldsSeq(homeCredentials) {
		paths = append(paths, filepath.Join(b.home, name))
	}
	if dir := process.Getenv(b.options.Env, "PI_CODING_AGENT_DIR"); dir != "" {
		paths = append(paths, dir)
	}
	return paths
}

func (b *Box) toolchains(spec process.Spec) []string {
	paths := b.installation(spec)
	for name := range strings.FieldsSeq(homeToolchains) {
		paths = append(paths, filepath.Join(b.home, name))
	}
	for name := range strings.FieldsSeq(toolchainVariables) {
		paths = append(paths, process.Getenv(b.options.Env, name))
	}
	for _, dir := range filepath.SplitList(process.Getenv(b.options.Env, "PATH")) {
		paths = append(paths, dir, b.installedAt(dir))
	}
	return append(paths, b.addOns()...)
}

// addOns returns the packages in root that PATH leads into, directly or by a link. The others
// there are often services, with their secrets.
func addOns(root, path string) (packages []string) {
	for _, dir := range filepath.SplitList(path) {
		targets := []string{dir}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == os.ModeSymlink {
				targets = append(targets, filepath.Join(dir, entry.Name()))
			}
		}
		for _, target := range targets {
			if inside, ok := strings.CutPrefix(resolve(target), root+"/"); ok {
				name, _, _ := strings.Cut(inside, "/")
				packages = append(packages, filepath.Join(root, name))
			}
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

func (b *Box) installation(spec process.Spec) []string {
	program, err := process.LookPath(spec.Argv[0], spec.Env)
	if err != nil {
		return nil
	}
	program = resolve(program)
	return []string{program, b.installedAt(filepath.Dir(program))}
}

// showPackages lets Bun find the node_modules among paths, for which it lists the directory above.
func showPackages(fence *process.Fence, paths []string) {
	for _, path := range paths {
		if filepath.Base(path) == "node_modules" {
			above := resolve(filepath.Dir(path))
			fence.List, fence.Read = append(fence.List, above), append(fence.Read, filepath.Join(above, "package.json"))
		}
	}
}

// installedAt returns the installation that a directory of programs belongs to, or "".
func (b *Box) installedAt(dir string) string {
	if before, _, found := strings.Cut(dir+"/", "/node_modules/"); found {
		return before + "/node_modules"
	}
	root := filepath.Dir(resolve(dir))
	if filepath.Base(dir) != "bin" || within(root, b.home) || root == filepath.Join(b.home, ".local") {
		return ""
	}
	// Any project can have a bin directory. A toolchain has its libraries beside it.
	for _, sign := range []string{"lib", "libexec", "pkg/tool"} {
		if _, err := os.Stat(filepath.Join(root, sign)); err == nil {
			return root
		}
	}
	return ""
}

// carve resolves paths that the operator chose, and cuts the secrets and every workspace out of them.
func (b *Box) carve(paths []string) (allowed []string) {
	holes := slices.Concat(b.hidden, b.workspacePaths(""))
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		// A link that a worker can change must not lead to something that it was not given.
		inWorkspace := slices.ContainsFunc(holes, func(hole string) bool { return within(hole, path) })
		real, err := filepath.EvalSymlinks(path)
		if err == nil && (!inWorkspace || real == path) && !slices.ContainsFunc(b.hidden, func(hole string) bool { return within(hole, real) }) {
			allowed = append(allowed, cut(real, holes)...)
		}
	}
	slices.Sort(allowed)
	return slices.Compact(allowed)
}

// carveOthers cuts the secrets and the other workspaces out of a worker's own path.
func (b *Box) carveOthers(path, own string) []string {
	if ws, _ := b.workspace(own); within(b.options.DataDir, path) || within(resolve(ws.Path), path) {
		return []string{path}
	}
	return cut(path, slices.Concat(b.hidden, b.workspacePaths(own)))
}

func (b *Box) workspacePaths(except string) (paths []string) {
	for _, ws := range b.options.Workspaces {
		if ws.Name != except {
			paths = append(paths, resolve(ws.Path))
		}
	}
	return paths
}

// cut lists path's contents without the holes in it, because Landlock cannot take a part back.
func cut(path string, holes []string) (parts []string) {
	switch {
	case slices.Contains(holes, path):
		return nil
	case !slices.ContainsFunc(holes, func(hole string) bool { return within(path, hole) }):
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		parts = append(parts, cut(filepath.Join(path, entry.Name()), holes)...)
	}
	return parts
}
