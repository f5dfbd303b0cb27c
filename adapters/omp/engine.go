// Package omp drives the omp coding agent over its RPC mode: one process per worker.
package omp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"ompbot/adapters/harness"
	"ompbot/adapters/omp/history"
	"ompbot/adapters/omp/home"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// OwnSessionDir, as Options.SessionDir, keeps sessions where omp itself does.
const OwnSessionDir = "omp"

const (
	// startTimeout covers a start or a query on a machine that is starting many at once.
	startTimeout = 2 * time.Minute
	replyTimeout = 30 * time.Second
	maxQuery     = 32 << 20
)

// Options say which omp to run, and where.
type Options struct {
	// Command is a path, or a name in the PATH of Environ. The default is "omp".
	Command string
	// Environ is the bot's own environment. Workers see only an allow-listed part of it.
	Environ []string
	// ExtraEnv names further variables that workers may see.
	ExtraEnv []string
	DataDir  string
	// SessionDir is the parent of the sessions' directories, or OwnSessionDir.
	// The default is "sessions" in DataDir.
	SessionDir string
	// Box confines the workers, unless it is nil.
	Box *sandbox.Box
	// Learn, if set, is told the keys in omp's own files and logins, so that they can be masked.
	Learn func(...core.Secret)
	Log   *slog.Logger
}

// Engine implements core.Engine.
type Engine struct {
	command     string
	env         []string
	owner       process.Owner
	launches    string // holds a scratch directory for each running omp
	sessions    string
	ownSessions bool
	log         *slog.Logger
	patience    time.Duration // how long a worker may take to answer

	box      *sandbox.Box
	operator home.Operator
	proxy    *home.Proxy
	learn    func(...core.Secret)

	seed     *harness.Cache[home.Seed]
	settings *harness.Cache[settings]
	catalog  *harness.Cache[[]core.Model]

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

var _ core.Engine = (*Engine)(nil)

// New starts nothing, and works whether or not omp is installed.
func New(options Options) *Engine {
	dataDir, _ := filepath.Abs(options.DataDir)
	e := &Engine{
		command:     cmp.Or(options.Command, "omp"),
		env:         process.Environment(options.Environ, options.ExtraEnv),
		owner:       process.OwnerOf(dataDir),
		launches:    filepath.Join(dataDir, "launches"),
		sessions:    filepath.Join(dataDir, "sessions"),
		ownSessions: options.SessionDir == OwnSessionDir,
		log:         cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		patience:    replyTimeout,
		box:         options.Box,
		learn:       options.Learn,
	}
	if e.learn == nil {
		e.learn = func(...core.Secret) {}
	}
	e.operator = operatorOf(e.env, options.ExtraEnv, e.owner)
	e.seed, e.proxy = harness.NewCache(e.operator.Read), home.NewProxy(e.operator, e.learn)
	if options.SessionDir != "" && !e.ownSessions {
		e.sessions, _ = filepath.Abs(options.SessionDir)
	}
	e.settings, e.catalog = harness.NewCache(e.readSettings), harness.NewCache(e.readCatalog)
	e.life, e.end = context.WithCancel(context.Background())
	return e
}

// Sweep ends the processes that a killed bot left, and removes its scratch files and
// empty session directories. Call it before anything else, holding the data directory's lock.
func (e *Engine) Sweep() error {
	if killed := process.Sweep(e.owner); killed > 0 {
		e.log.Info("ended processes left by an earlier run", "count", killed)
	}
	entries, _ := os.ReadDir(e.sessions)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), core.SessionPrefix) {
			_ = os.Remove(filepath.Join(e.sessions, entry.Name())) // fails unless it is empty
		}
	}
	return sandbox.Clear(e.launches)
}

// SessionDir is the parent of the sessions' directories. It is never omp's own history.
func (e *Engine) SessionDir() string { return e.sessions }

// Warm reads the operator's settings, keys and catalog, so that the first start need not.
func (e *Engine) Warm(ctx context.Context) error {
	if _, err := e.operatorSettings(ctx); err != nil {
		return err
	}
	if _, _, err := e.keys(ctx); err != nil {
		return err
	}
	_, err := e.Models(ctx)
	return err
}

// Close stops the auth broker and a refresh of the catalog, and waits for them. It leaves workers alone.
// Call it once nothing else uses the engine.
func (e *Engine) Close() {
	e.end()
	e.proxy.Close()
	e.background.Wait()
}

// Version returns omp's version, such as "18.2.3".
func (e *Engine) Version(ctx context.Context) (string, error) {
	output, err := e.query(ctx, "--version")
	return strings.TrimPrefix(core.Line(string(output), 80), "omp/"), err
}

// History implements core.Engine.
func (e *Engine) History(ctx context.Context, dir string) ([]core.Stored, error) {
	if _, err := e.program(); err != nil {
		return nil, err
	}
	return history.List(ctx, e.operator.AgentDir, e.operator.Home, dir)
}

// Inspect implements core.Engine.
func (e *Engine) Inspect(ctx context.Context, files []string) ([]core.Stored, error) {
	if _, err := e.program(); err != nil {
		return nil, err
	}
	return history.Inspect(ctx, files)
}

func (e *Engine) program() (string, error) {
	path, err := process.LookPath(e.command, e.env)
	if err != nil {
		return "", core.Errorf(core.Unavailable, "omp is not installed. %s", installHint)
	}
	return path, nil
}

// operatorOf finds the operator's settings where omp would.
func operatorOf(env, extra []string, owner process.Owner) home.Operator {
	o := home.Operator{Home: process.Getenv(env, "HOME"), Env: env, Extra: extra, Owner: owner}
	o.Root = filepath.Join(o.Home, cmp.Or(process.Getenv(env, "PI_CONFIG_DIR"), ".omp"))
	o.AgentDir = cmp.Or(process.Getenv(env, "PI_CODING_AGENT_DIR"), filepath.Join(o.Root, "agent"))
	if profile := process.Getenv(env, "OMP_PROFILE"); profile != "" && profile != "default" {
		o.Root = filepath.Join(o.Root, "profiles", profile)
		o.AgentDir = filepath.Join(o.Root, "agent")
	}
	return o
}

// scratch makes a directory for omp to start in. Bun runs the bunfig.toml and loads the
// .env of the directory that it starts in, so that must be one which nobody has written.
func (e *Engine) scratch() (string, error) {
	if err := os.MkdirAll(e.launches, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(e.launches, "")
}

// query runs one of omp's subcommands, away from any repository.
func (e *Engine) query(ctx context.Context, args ...string) ([]byte, error) {
	program, err := e.program()
	if err != nil {
		return nil, err
	}
	dir, err := e.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	late := core.Errorf(core.Unavailable, "`omp %s` did not finish in time. Try again.", strings.Join(args, " "))
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, late)
	defer cancel()

	spec := process.Spec{Owner: e.owner, Dir: dir, Argv: append([]string{program}, args...), Env: e.env}
	output, err := process.Output(ctx, spec, maxQuery)
	if failed, ok := errors.AsType[*process.ExitError](err); ok {
		return nil, e.failure(fmt.Sprintf("`omp %s` failed", strings.Join(args, " ")), failed.Exit, failed.Stderr)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return output, nil
}
