package main

import (
	"context"
	"time"

	"ompbot/adapters/harness"
	"ompbot/core"
)

// hourly does a chore now, and then every hour until ctx ends.
func hourly(ctx context.Context, chore func()) {
	for ticks := time.Tick(time.Hour); ctx.Err() == nil; {
		chore()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// upkeep removes the records and the sessions that have had their time.
func (r *running) upkeep(ctx context.Context) error {
	hourly(ctx, func() {
		if err := r.store.Prune(ctx); err != nil && ctx.Err() == nil {
			r.log.Error("prune the store", "error", err)
		}
		keep := r.cfg.Limits.KeepSessions
		if keep == 0 {
			return
		}
		removed, err := r.actions.Sessions.Expire(ctx, r.store, r.workers.erase, core.Now().Add(-keep))
		if err != nil && ctx.Err() == nil {
			r.log.Warn("some old sessions stay until the next try", "error", err)
		}
		if removed > 0 {
			r.log.Info("removed the sessions that are older than limits.keep_sessions", "count", removed)
		}
	})
	return nil
}

// erase is a session.Eraser.
func (m machine) erase(_ context.Context, _ string, ids []core.SessionID) error {
	return harness.Erase(m.dataDir, m.engine.SessionDir(), ids)
}

func (m machine) trimCaches(ctx context.Context) {
	emptied, err := m.confined.box.TrimCaches(ctx, m.cacheBytes, m.host.Spares)
	if err != nil {
		m.log.Warn("could not empty a build cache", "error", err)
	}
	for _, workspace := range emptied {
		m.log.Info("emptied build caches that had outgrown limits.cache_gb", "workspace", workspace)
	}
}
