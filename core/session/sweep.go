package session

import (
	"context"
	"slices"

	"ompbot/core"
)

// sweeper holds the claim on a worktree that is being looked at, or a session that is being removed.
const sweeper core.SessionID = "sweeper"

// SweepSoon says that a kept worktree may no longer hold work.
func (s *Supervisor) SweepSoon() {
	select {
	case s.resweep <- struct{}{}:
	default:
	}
}

// sweep releases the worktrees that no longer hold work: kept ones that have been merged
// since, and any that a killed bot left behind.
func (s *Supervisor) sweep(ctx context.Context) {
	strays, err := s.host.Unbooked(ctx)
	keeping, keepErr := s.store.Keeping(ctx)
	if err != nil || keepErr != nil {
		if ctx.Err() == nil {
			s.log.Error("list worktrees", "on disk", err, "in the store", keepErr)
		}
		return
	}
	kept := map[string]bool{}
	for _, session := range keeping {
		kept[session.Worktree.Path] = true
		s.whileUnclaimed(ctx, []string{session.Worktree.Path}, func() { s.recheck(ctx, session.ID) })
	}
	for _, tree := range strays {
		if !kept[tree.Path] {
			s.whileUnclaimed(ctx, []string{tree.Path}, func() { s.host.Release(ctx, tree) })
		}
	}
}

func (s *Supervisor) recheck(ctx context.Context, id core.SessionID) {
	session, err := s.store.Session(ctx, id) // it may have been resumed since the list was read
	if err != nil || !session.KeptWork() {
		return
	}
	tree := s.host.Release(ctx, *session.Worktree)
	if tree.Kept {
		return
	}
	if err := s.Amend(context.WithoutCancel(ctx), id, func(s *core.Session) { s.Worktree = &tree }); err != nil {
		s.log.Error("store a released worktree", "session", id, "error", err)
	}
}

func (s *Supervisor) whileUnclaimed(ctx context.Context, paths []string, do func()) {
	s.mu.Lock()
	if ctx.Err() != nil || slices.ContainsFunc(paths, func(path string) bool { return s.claims[path] != "" }) {
		s.mu.Unlock()
		return
	}
	for _, path := range paths {
		s.claims[path] = sweeper
	}
	s.mu.Unlock()
	do()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		delete(s.claims, path)
	}
}
