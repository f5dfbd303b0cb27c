package storage

import (
	"context"
	"database/sql"
	"time"

	"ompbot/core"
	"ompbot/core/session"
)

// memory is how long request keys, drafts, refused letters and the marks of past budget periods
// are kept. It is well beyond any platform's redelivery, and the bot's own catching up.
const memory = 14 * 24 * time.Hour

// Prune drops what has outlived its use. Sessions, approvals, spend and the audit trail stay.
func (s *Store) Prune(ctx context.Context) error {
	before := core.Now().Add(-memory)
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM seen WHERE at < ?`, before)
		b.exec(`DELETE FROM drafts WHERE at < ?`, before)
		b.exec(`DELETE FROM outbox WHERE stage = 'refused' AND queued_at < ?`, before)
		// A mark's key opens with its day, its month or "session". "2027-01/" sorts after each of its days, and "session" after all.
		b.exec(`DELETE FROM budget_marks WHERE key < ?`, before.Std().Format(time.DateOnly))
	})
}

// Expired implements session.Archive.
func (s *Store) Expired(ctx context.Context, before core.Time) ([]session.Lineage, error) {
	scan := func(rows *sql.Rows, l *session.Lineage) error {
		return rows.Scan(&l.Runner, record[[]core.SessionID]{&l.Sessions})
	}
	return collect(ctx, s, scan, `SELECT coalesce(max(body ->> 'runner'), ''), json_group_array(id ORDER BY created_at) FROM sessions
		WHERE lineage IN (SELECT lineage FROM sessions GROUP BY lineage HAVING min(ended_at) > 0 AND max(ended_at) < ? AND NOT max(keeping))
		GROUP BY lineage HAVING NOT max(id IN (SELECT session FROM outbox WHERE stage IN ('waiting', 'live')))`, before)
}

// Remove implements session.Archive. Texts and approvals go with their session.
func (s *Store) Remove(ctx context.Context, ids []core.SessionID) error {
	return s.write(ctx, func(b *batch) {
		for _, id := range ids {
			b.exec(`DELETE FROM sessions WHERE id = ?`, id)
			b.exec(`DELETE FROM outbox WHERE key IN (?, ?)`, id, core.EndKey(id))
			b.exec(`DELETE FROM outbox WHERE stage = 'refused' AND session = ?`, id)
			b.exec(`DELETE FROM budget_marks WHERE key = 'session/' || ?`, id)
		}
	})
}
