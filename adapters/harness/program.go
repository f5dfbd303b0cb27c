// Package harness holds what the engines share: how a message, a call and a failure are put into words.
// For an agent that runs one prompt at a time it also makes the whole core.Worker. It then owns the process,
// its directories, the turn with its queue, and the approval mode, and a Driver speaks the protocol.
package harness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// startTimeout covers a start on a machine that is starting many at once.
const startTimeout = 2 * time.Minute

// Options are the operator's choices for one engine.
type Options struct {
	// Name is the engine's, as people type it.
	Name string
	// Command is a path, or a name in the PATH of Environ. It may be empty where the engine has a default.
	Command string
	Args    []string
	// Environ is the bot's own environment. Workers see an allow-listed part of it, and ExtraEnv.
	Environ, ExtraEnv []string
	DataDir           string
	// Box is nil when the sandbox is off.
	Box *sandbox.Box
	// Learn is told the keys and tokens that workers are given, so that they can be masked. It may be nil.
	Learn func(...core.Secret)
	Log   *slog.Logger
}

// Agent is what an engine knows of its program.
type Agent struct {
	// Title names it in messages.
	Title   string
	Command string
	// Package is what npm installs it from, if it has a built-in engine.
	Package string
	// Keys are further variables that hold its credentials.
	Keys []string
	// Settings are the operator's files that decide how it starts.
	Settings []string
	// Instructions name the files of a repository that it is to follow, the preferred one first.
	Instructions []string
	// Grace is how long it gets to save its session once its input is closed.
	Grace time.Duration
}

// Program is the part of a core.Engine that does not depend on the protocol.
type Program struct {
	agent   Agent
	options Options
	env     []string
	swept   sync.Once
	catalog *Cache[[]core.Model]
}

// NewProgram touches nothing. List reads the catalog.
func NewProgram(agent Agent, options Options, list func(context.Context) ([]core.Model, error)) *Program {
	options.DataDir, _ = filepath.Abs(options.DataDir)
	options.Command = cmp.Or(options.Command, agent.Command)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	env := process.Environment(options.Environ, slices.Concat(options.ExtraEnv, agent.Keys))
	return &Program{agent: agent, options: options, env: env, catalog: NewCache(list)}
}

// Getenv reads the environment that workers get.
func (p *Program) Getenv(name string) string { return process.Getenv(p.env, name) }

func (p *Program) find() (string, error) {
	path, err := process.LookPath(p.options.Command, p.env)
	switch {
	case err == nil:
		return path, nil
	case p.agent.Package == "" || p.options.Command != p.agent.Command:
		return "", core.Errorf(core.Unavailable, "%s is not installed: there is no program `%s`. Check its `command` in the config.",
			p.agent.Title, filepath.Base(p.options.Command))
	}
	return "", core.Errorf(core.Unavailable, "%s is not installed. Install it with `npm install -g %s`.", p.agent.Title, p.agent.Package)
}

// Fingerprint implements core.Engine.
func (p *Program) Fingerprint(dir string) (string, error) {
	path, err := p.find()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, file := range slices.Concat([]string{path}, p.agent.Settings, p.instructions(dir)) {
		DescribeFile(sum, file)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

// instructions lists a repository's files for the agent, from its root down to dir.
func (p *Program) instructions(dir string) (files []string) {
	exists := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if i := slices.IndexFunc(p.agent.Instructions, exists); i >= 0 {
			files = slices.Insert(files, 0, filepath.Join(dir, p.agent.Instructions[i]))
		}
		if exists(".git") {
			break
		}
	}
	return files
}

// Models implements core.Engine. Reading the catalog starts the agent, so it is kept until its settings change.
func (p *Program) Models(ctx context.Context) ([]core.Model, error) {
	stamp, err := p.Fingerprint("")
	if err != nil {
		return nil, err
	}
	entry, err := p.catalog.Get(ctx, stamp, time.Time{})
	if err != nil {
		return nil, err
	}
	return slices.Clone(entry.Value), nil
}

// History implements core.Engine. The operator's own sessions with the agent are not offered.
func (p *Program) History(context.Context, string) ([]core.Stored, error) {
	_, err := p.find()
	return nil, err
}

// Inspect implements core.Engine.
func (p *Program) Inspect(ctx context.Context, files []string) (found []core.Stored, _ error) {
	if _, err := p.find(); err != nil {
		return nil, err
	}
	for _, file := range files {
		if r, err := readRecord(file); err == nil {
			found = append(found, core.Stored{ID: r.ID, File: file, Dir: r.Dir, UpdatedAt: r.UpdatedAt, Interrupted: r.Running})
		}
	}
	return found, ctx.Err()
}

// Launch starts the program and opens a session through the driver, as core.Engine's Start does.
func (p *Program) Launch(ctx context.Context, launch core.Launch, driver Driver) (core.Worker, core.Opened, error) {
	late := core.Errorf(core.Unavailable, "%s did not start in time. Try again.", p.agent.Title)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, late)
	defer cancel()
	stamp, err := p.Fingerprint("")
	if err != nil {
		return nil, core.Opened{}, err
	}
	w, err := p.spawn(launch, driver)
	if err != nil {
		return nil, core.Opened{}, err
	}
	opening, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(w.life, stop)()
	session, err := driver.Open(opening)
	if err == nil {
		p.catalog.Put(stamp, session.Models)
		return w, w.opened(session), nil
	}

	if core.CodeOf(err) == core.Internal && ctx.Err() == nil {
		w.Hangup()
	}
	w.child.Stop(0)
	var exited core.Exited
	for event := range w.events {
		exited, _ = event.(core.Exited)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if core.CodeOf(err) == core.Internal {
		p.options.Log.Warn("an agent did not start", "engine", p.options.Name, "error", err)
		err = core.Errorf(core.Unavailable, "%s could not start: %s", p.agent.Title, cmp.Or(Cause(w.child.Stderr()), DescribeExit(exited.Exit)))
	}
	return nil, core.Opened{}, err
}

// Try starts the agent in an empty directory, ends it, and returns the models that it offered.
func (p *Program) Try(ctx context.Context, driver Driver) ([]core.Model, error) {
	w, _, err := p.Launch(ctx, core.Launch{}, driver)
	if err != nil {
		return nil, err
	}
	w.Close()
	for range w.Events() { //nolint:revive // it closes once the worker has gone
	}
	return p.catalog.Latest().Value, nil
}

func (p *Program) spawn(launch core.Launch, driver Driver) (_ *Worker, err error) {
	path, err := p.find()
	if err != nil {
		return nil, err
	}
	place, err := p.makePlace(launch)
	defer func() {
		if err != nil {
			place.tidy()
		}
	}()
	if err != nil {
		return nil, err
	}
	args, env, err := driver.Prepare(place)
	if err != nil {
		return nil, err
	}
	if place.err != nil {
		return nil, fmt.Errorf("prepare a home for %s: %w", p.agent.Title, place.err)
	}
	for _, name := range p.agent.Keys {
		place.Mask(p.Getenv(name))
	}
	// Runtimes load settings and code from the directory that they start in, so that is not the repository.
	spec := process.Spec{
		Owner: process.OwnerOf(p.options.DataDir), Dir: place.Home, Argv: slices.Concat([]string{path}, p.options.Args, args), Env: p.env,
	}
	if spec, err = p.options.Box.Confine(spec, sandbox.Cell{Workspace: launch.Workspace, Home: place.Home, Paths: place.paths}); err != nil {
		return nil, err
	}
	spec.Env = slices.Concat(spec.Env, env) // the last setting wins
	child, err := process.Start(spec)
	if err != nil {
		return nil, core.Errorf(core.Unavailable, "%s could not start: %s", p.agent.Title, Clean(err.Error()))
	}
	return startWorker(p.agent, place, child, driver), nil
}
