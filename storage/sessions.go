package storage

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"ompbot/core"
)

func (b *batch) session(s core.Session) {
	standing, at := "", s.TurnEndedAt
	switch {
	case s.Status == core.Failed:
		standing, at = "troubled", s.EndedAt
	case s.LastTurn == core.Interrupted || s.LastTurn == core.Errored || s.CutShort():
		standing = "troubled"
	case s.LastTurn == core.Completed:
		standing = "finished"
	}
	if !s.Status.Settled() {
		standing = ""
	}
	// A successor stands for the earlier sessions from its first turn on, and their own later changes do not undo that.
	if s.ResumedFrom != "" && s.TurnStartedAt > 0 {
		b.exec(`UPDATE sessions SET standing = '' WHERE lineage = ? AND id != ? AND created_at <= ? AND standing != ''`, s.First, s.ID, s.CreatedAt)
	}
	// A standing dates from when it is first stored, or a digest that came while the session was closing would pass it by.
	b.exec(`INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE SET
		agent_session = ?4, ended_at = ?6, resumed = ?7, keeping = ?8, standing = iif(?7, standing, ?9), body = ?12,
		standing_at = max(?10, iif(standing = '', ?13, standing_at))`,
		s.ID, s.Conversation, s.Workspace, s.AgentSessionID, s.CreatedAt, s.EndedAt, s.ResumedAs != "", s.KeptWork(), standing, at, s.First, encode(b, s), s.UpdatedAt)
}

// Forget removes a session that never started, and its card.
func (s *Store) Forget(ctx context.Context, id core.SessionID) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM sessions WHERE id = ?`, id)
		b.exec(`DELETE FROM outbox WHERE key = ?`, id)
	})
}

// Session refuses an unknown id with NotFound.
func (s *Store) Session(ctx context.Context, id core.SessionID) (core.Session, error) {
	return one(collect(ctx, s, body[core.Session], `SELECT body FROM sessions WHERE id = ?`, id))
}

// Unfinished lists the sessions that have not ended.
func (s *Store) Unfinished(ctx context.Context) ([]core.Session, error) {
	return collect(ctx, s, body[core.Session], `SELECT body FROM sessions WHERE ended_at = 0 ORDER BY created_at`)
}

// Keeping lists the sessions that left work in a worktree.
func (s *Store) Keeping(ctx context.Context) ([]core.Session, error) {
	return collect(ctx, s, body[core.Session], `SELECT body FROM sessions WHERE keeping`)
}

// Ended lists the sessions that ended last.
func (s *Store) Ended(ctx context.Context, in core.Conversation, limit int) ([]core.Session, error) {
	return collect(ctx, s, body[core.Session], `SELECT body FROM sessions WHERE`+here(in)+`AND ended_at > 0 ORDER BY ended_at DESC LIMIT ?2`, in, limit)
}

// Resumable lists the latest invocation of each agent session whose id has the prefix.
func (s *Store) Resumable(ctx context.Context, in core.Conversation, workspace, prefix string, limit int) ([]core.Session, error) {
	return collect(ctx, s, body[core.Session], `SELECT body FROM sessions AS latest WHERE`+here(in)+`
		AND NOT resumed AND agent_session != '' AND ?2 IN ('', workspace) AND substr(agent_session, 1, length(?3)) = ?3
		AND NOT EXISTS (SELECT 1 FROM sessions WHERE agent_session = latest.agent_session AND NOT +resumed AND rowid < latest.rowid)
		ORDER BY created_at DESC LIMIT ?4`, in, workspace, prefix, limit)
}

// Known reports which of these agent sessions any conversation has opened.
func (s *Store) Known(ctx context.Context, ids []core.AgentSessionID) (map[core.AgentSessionID]bool, error) {
	list, err := json.Marshal(ids)
	found, queryErr := collect(ctx, s, column[core.AgentSessionID],
		`SELECT agent_session FROM sessions WHERE agent_session IN (SELECT value FROM json_each(?))`, string(list))
	known := map[core.AgentSessionID]bool{}
	for _, id := range found {
		known[id] = true
	}
	return known, errors.Join(err, queryErr)
}

// Texts returns a session's opening prompt and the answers of the last turn that had any. Either may be empty.
func (s *Store) Texts(ctx context.Context, id core.SessionID) (prompt, answer string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT prompt, answer FROM texts WHERE session = ?`, id).Scan(&prompt, &answer)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return prompt, answer, err
}
