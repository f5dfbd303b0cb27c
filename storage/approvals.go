package storage

import (
	"context"

	"ompbot/core"
)

func (b *batch) approval(a core.Approval) {
	var decided core.Time
	if a.Verdict == core.Approved || a.Verdict == core.Denied {
		decided = a.DecidedAt
	}
	b.exec(`INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET open = ?3, decided_at = ?4, body = ?5`,
		a.ID, a.Session, a.Open(), decided, encode(b, a))
}

// Approval refuses an unknown id with NotFound.
func (s *Store) Approval(ctx context.Context, id core.ApprovalID) (core.Approval, error) {
	return one(collect(ctx, s, body[core.Approval], `SELECT body FROM approvals WHERE id = ?`, id))
}

// OpenApprovals lists those of a session that are pending or held, oldest first.
func (s *Store) OpenApprovals(ctx context.Context, id core.SessionID) ([]core.Approval, error) {
	return collect(ctx, s, body[core.Approval], `SELECT body FROM approvals WHERE session = ? AND open ORDER BY rowid`, id)
}

// LastDecision is when a person last decided an approval in a thread, or zero.
func (s *Store) LastDecision(ctx context.Context, thread core.Place) (core.Time, error) {
	return one(collect(ctx, s, column[core.Time], `SELECT coalesce(max(decided_at), 0) FROM approvals WHERE session IN
		(SELECT session FROM outbox WHERE kind = 'card' AND conversation = ? AND root = ?)`, thread.Conversation, thread.Thread))
}

// Grants lists the command prefixes that people have allowed.
func (s *Store) Grants(ctx context.Context, in core.Conversation) ([]core.Grant, error) {
	return collect(ctx, s, body[core.Grant], `SELECT body FROM grants WHERE`+here(in)+`ORDER BY prefix`, in)
}

// Revoke removes a grant.
func (s *Store) Revoke(ctx context.Context, in core.Conversation, prefix string) (found bool, err error) {
	err = s.write(ctx, func(b *batch) { found = b.exec(`DELETE FROM grants WHERE`+here(in)+`AND prefix = ?2`, in, prefix) > 0 })
	return found, err
}

// Audit returns the newest entries since a moment, stopping at limit entries or about maxBytes.
func (s *Store) Audit(ctx context.Context, in core.Conversation, since core.Time, limit, maxBytes int) ([]core.AuditEntry, bool, error) {
	rows, err := s.reader.QueryContext(ctx, `SELECT octet_length(body), body FROM audit WHERE`+here(in)+`AND at >= ?2 ORDER BY seq DESC`, in, since)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	entries := []core.AuditEntry{}
	for rows.Next() {
		var entry core.AuditEntry
		var size int
		if err := rows.Scan(&size, record[core.AuditEntry]{&entry}); err != nil {
			return nil, false, err
		}
		if maxBytes -= size; len(entries) == limit || maxBytes < 0 && len(entries) > 0 {
			return entries, true, nil
		}
		entries = append(entries, entry)
	}
	return entries, false, rows.Err()
}
