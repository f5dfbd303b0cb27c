// Package git implements core.Checkouts and core.Reviews with the git program.
//
// Workers can write a repository's settings, hooks and index, so none of them is trusted.
// Whatever touches files runs in a private Git directory that borrows only the repository's
// objects. Only commands on refs see the repository, and they have hooks and transports off.
package git

import (
	"cmp"
	"time"

	"ompbot/adapters/process"
	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// Options says where worktrees go and how to run programs in them.
type Options struct {
	// Dir holds each worktree at <id>, and what we know of it at <id>.git.
	Dir string
	// Env is the whole environment of set-up and check commands. Git gets only its PATH, identity and proxies.
	Env   []string
	Owner process.Owner
	// Box confines those commands, and Git itself. It may be nil.
	Box *sandbox.Box
	// SetupTimeout bounds a set-up command. Zero means 10 minutes.
	SetupTimeout time.Duration
	// Budget bounds the search for work in Release, and each command on refs. Zero means 10 seconds.
	Budget time.Duration
}

// Checkouts manages the worktrees in one directory.
type Checkouts struct {
	options Options
	// locks has a key for each worktree that is being made, read or released,
	// and for each repository whose branches or worktrees are being changed.
	locks core.Locks
}

var (
	_ core.Checkouts = (*Checkouts)(nil)
	_ core.Reviews   = (*Checkouts)(nil)
)

// New touches nothing on disk.
func New(options Options) *Checkouts {
	options.SetupTimeout = cmp.Or(options.SetupTimeout, 10*time.Minute)
	options.Budget = cmp.Or(options.Budget, 10*time.Second)
	return &Checkouts{options: options}
}
