package omp

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ompbot/adapters/omp/home"
	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// seedLife is how long a key that a command printed is used for new workers.
const seedLife = 5 * time.Minute

// keys reads the operator's keys, and has them masked.
func (e *Engine) keys(ctx context.Context) (seed home.Seed, logins bool, err error) {
	stamp, err := e.stamp()
	if err != nil {
		return seed, false, err
	}
	entry, err := e.seed.Get(ctx, stamp, time.Now().Add(-seedLife))
	if err != nil {
		return seed, false, err
	}
	stored, err := e.operator.Logins(ctx)
	if err != nil {
		e.log.Warn("workers get none of omp's stored logins", "error", err)
	}
	e.learn(slices.Concat(entry.Value.Secrets, stored)...)
	return entry.Value, len(stored) > 0 || entry.Value.Broker.URL != "", nil
}

// confine gives a worker a private home, and of the data directory only what is its own.
func (e *Engine) confine(ctx context.Context, spec process.Spec, launch core.Launch, p place) (process.Spec, error) {
	seed, logins, err := e.keys(ctx)
	if err != nil || e.box == nil {
		return spec, err
	}
	cell := sandbox.Cell{Workspace: launch.Workspace, Home: filepath.Join(p.scratch, "home"), Paths: core.Paths{
		Read:  slices.Concat(launch.Paths.Read, []string{p.scratch}),
		Write: slices.Concat(launch.Paths.Write, []string{p.session}), Programs: launch.Paths.Programs,
	}}
	if err := seed.Furnish(cell.Home); err != nil {
		return spec, err
	}
	spec.Env = slices.Concat(spec.Env, seed.Env)
	if logins {
		lent, err := e.proxy.Open(ctx, spec.Argv[0], seed.Broker)
		if err != nil {
			return spec, err
		}
		spec.Env = append(spec.Env, lent...)
	}
	return e.box.Confine(spec, cell)
}

// copySession brings a session from omp's own history into dir. omp must be able to write
// the directory of its file, which there holds the operator's other sessions.
func copySession(stored core.Stored, dir string) (core.Stored, error) {
	source, err := openSession(stored.File)
	if err != nil {
		return stored, err
	}
	defer source.Close()
	artifacts := strings.TrimSuffix(stored.File, ".jsonl")
	stored.File = filepath.Join(dir, filepath.Base(stored.File))
	if err := replaceFile(stored.File, source); err != nil {
		return stored, fmt.Errorf("copy the session: %w", err)
	}
	if info, err := os.Lstat(artifacts); err == nil && info.Mode()&fs.ModeDir != 0 {
		_ = os.CopyFS(strings.TrimSuffix(stored.File, ".jsonl"), os.DirFS(artifacts)) // old tool output, which it can do without
	}
	return stored, nil
}
