package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

const outputLimit = 32 << 20

// sealed keeps out the settings of the machine and of the home, which workers may share,
// and stops Git from fetching a missing object through a program that the repository names.
var sealed = []string{
	"LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
	"GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=/dev/null/none", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_PAGER=cat",
}

// overrides outrank the repository's settings and all that those include.
var overrides = []string{
	"core.hooksPath=/dev/null", "core.fsmonitor=", "core.commitGraph=false", "core.logAllRefUpdates=true",
	"submodule.recurse=false", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8",
	// A private directory has no refs, so to its upkeep every borrowed object would be garbage.
	"gc.auto=0", "maintenance.auto=false",
	// People and workers take these locks too.
	"core.filesRefLockTimeout=3000", "core.packedRefsTimeout=3000", "reftable.lockTimeout=3000",
}

// A command is a way to run Git. It always names its directories, so Git searches for none.
type command struct {
	spec     process.Spec
	settings []string
	// strict makes a warning a failure.
	strict bool
	// options go before the subcommand, and input to its standard input.
	options []string
	input   string
	// enough, when set, is how much of the output is wanted. The program is stopped after that.
	enough int
	// paths are all that it can reach in the box.
	box   *sandbox.Box
	paths core.Paths
}

func (c *Checkouts) git(gitDir, workTree string) command {
	env := []string{"PATH=" + process.Getenv(c.options.Env, "PATH"), "GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + workTree}
	spec := process.Spec{Owner: c.options.Owner, Dir: workTree, Env: append(env, sealed...), Tame: true}
	return command{spec: spec, settings: overrides, box: c.options.Box}.writing(gitDir, workTree)
}

// writing lets the command also read and write some paths.
func (g command) writing(paths ...string) command {
	g.paths.Write = slices.Concat(g.paths.Write, paths)
	return g
}

// reading lets the command also read some paths.
func (g command) reading(paths ...string) command {
	g.paths.Read = slices.Concat(g.paths.Read, paths)
	return g
}

// refs runs Git in a repository that workers can write. Give it only commands that read no files.
func (c *Checkouts) refs(gitDir string) command {
	if isRegistered(gitDir) {
		return c.git(gitDir, gitDir).writing(filepath.Dir(filepath.Dir(gitDir)))
	}
	return c.git(gitDir, gitDir)
}

func (g command) with(variables ...string) command {
	g.spec.Env = slices.Concat(g.spec.Env, variables)
	return g
}

func (g command) set(settings ...string) command {
	g.settings = slices.Concat(g.settings, settings)
	return g
}

func (g command) fed(input string) command {
	g.input = input
	return g
}

// A failure is a command that ran to its end and said no.
type failure struct {
	name, stdout, stderr string
	status               int
}

func (f *failure) Error() string { return "git " + f.name + ": " + lastLines(f.stderr) }

// word returns the one line that a command writes.
func (g command) word(ctx context.Context, args ...string) (string, error) {
	output, err := g.run(ctx, args...)
	return strings.TrimSpace(output), err
}

// run returns standard output.
func (g command) run(ctx context.Context, args ...string) (string, error) {
	g = g.with(fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)))
	for i, setting := range g.settings {
		at := strings.LastIndexByte(setting, '=')
		g.spec.Env = append(g.spec.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[:at]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[at+1:]))
	}
	g.spec.Argv = slices.Concat([]string{"git"}, g.options, args)
	if err := ctx.Err(); err != nil {
		return "", err
	}
	child, err := process.Start(g.box.Fence(g.spec, g.paths))
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { child.Stop(0) })()
	var feeding sync.WaitGroup
	defer feeding.Wait()
	feeding.Go(func() {
		_, _ = io.WriteString(child, g.input) // a program that does not read it fails by itself
		child.Stop(math.MaxInt64)
	})
	var output strings.Builder
	limit := cmp.Or(g.enough, outputLimit)
	if _, err := io.Copy(&output, io.LimitReader(child, int64(limit))); err != nil || output.Len() == limit {
		child.Stop(0)
		child.Wait()
		if err == nil && g.enough > 0 {
			return output.String(), nil
		}
		return "", fmt.Errorf("git %s: its output could not be read to the end", args[0])
	}
	switch exit := child.Wait(); {
	case exit == core.Exit{} && (!g.strict || child.Stderr() == ""):
		return output.String(), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("git %s: %w", args[0], ctx.Err())
	default:
		return "", &failure{args[0], output.String(), child.Stderr(), exit.Code}
	}
}

// change runs a command that writes refs, one at a time in each repository: Git's worktree
// commands fail on each other's half-written files. A cancelled one would leave lock files.
func (c *Checkouts) change(ctx context.Context, repo repository, do func(context.Context, command) error) error {
	unlock, err := c.locks.Lock(ctx, repo.Common)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.options.Budget)
	defer cancel()
	// Newer Git also takes hooks from its settings, and they are switched off by name.
	git := c.refs(repo.GitDir)
	keys, err := git.run(ctx, "config", "--list", "--name-only", "-z")
	if err != nil {
		return err
	}
	for _, key := range records(keys) {
		if hook, ok := strings.CutSuffix(key, ".command"); ok && strings.HasPrefix(hook, "hook.") {
			git = git.set(hook + ".enabled=false")
		}
	}
	return do(ctx, git)
}

// records splits the output of -z.
func records(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// lastLines keeps whole words, so that a token is whole, and can be masked, or absent.
func lastLines(output string) string {
	output = strings.TrimSpace(output)
	tail := core.Tail(output, 1500)
	if tail == output {
		return output
	}
	if at := strings.IndexAny(tail, " \n"); at >= 0 {
		return "…" + tail[at:]
	}
	return "…"
}
