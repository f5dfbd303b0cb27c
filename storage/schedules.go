package storage

import (
	"context"
	"database/sql"
	"errors"

	"ompbot/core"
)

// Schedules lists a conversation's, oldest first, or everybody's for the empty one.
func (s *Store) Schedules(ctx context.Context, in core.Conversation) ([]core.Schedule, error) {
	return collect(ctx, s, body[core.Schedule], `SELECT body FROM schedules WHERE`+here(in)+`ORDER BY rowid`, in)
}

// AddSchedule stores a new one.
func (s *Store) AddSchedule(ctx context.Context, schedule core.Schedule) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT INTO schedules VALUES (?, ?, ?)`, schedule.ID, schedule.Conversation, encode(b, schedule))
	})
}

// RemoveSchedule deletes one.
func (s *Store) RemoveSchedule(ctx context.Context, id core.ScheduleID) error {
	return s.write(ctx, func(b *batch) { b.exec(`DELETE FROM schedules WHERE id = ?`, id) })
}

// Digest reports what happened in a conversation since its last digest, naming up to each
// sessions in a section. The live sessions are the caller's to add.
func (s *Store) Digest(ctx context.Context, in core.Conversation, until core.Time, each int) (core.Digest, error) {
	digest := core.Digest{Until: until}
	var errs [5]error
	digest.Since, errs[0] = one(collect(ctx, s, column[core.Time], `SELECT coalesce(max(until), 0) FROM digests WHERE conversation = ?`, in))
	const period = `conversation = ?1 AND standing = ?2 AND standing_at > ?3 AND standing_at <= ?4`
	digest.Troubled, errs[1] = s.section(ctx, each, period, "standing_at", in, "troubled", digest.Since, until)
	digest.Finished, errs[2] = s.section(ctx, each, period, "standing_at", in, "finished", digest.Since, until)
	digest.Unmerged, errs[3] = s.section(ctx, each, `conversation = ?1 AND keeping`, "ended_at", in)
	digest.Spend, errs[4] = collect(ctx, s, func(rows *sql.Rows, spend *core.Spend) error {
		return rows.Scan(&spend.Person.ID, &spend.Person.Name, &spend.Model, &spend.Tokens, &spend.Unpriced, &spend.Cost)
	}, `SELECT person, name, model, tokens, unpriced, cost FROM digest_spend WHERE conversation = ?`, in)
	return digest, errors.Join(errs[:]...)
}

func (s *Store) section(ctx context.Context, each int, where, order string, args ...any) (core.Section, error) {
	total, err := one(collect(ctx, s, column[int], `SELECT count(*) FROM sessions WHERE `+where, args...))
	if err != nil {
		return core.Section{}, err
	}
	newest, err := collect(ctx, s, body[core.Snapshot], `SELECT body FROM sessions WHERE `+where+` ORDER BY `+order+` DESC LIMIT ?`, append(args, each)...)
	return core.Section{Total: total, Sessions: newest}, err
}

func (b *batch) spend(spend core.Spend) {
	b.exec(`INSERT INTO digest_spend VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT DO UPDATE SET name = ?4, tokens = tokens + ?5, unpriced = unpriced + ?6, cost = cost + ?7`,
		spend.Conversation, spend.Person.ID, spend.Model, spend.Person.Name, spend.Tokens, spend.Unpriced, spend.Cost)
}

// reported starts the next digest's period. It subtracts rather than clears, so that
// what was spent while this one was computed is not lost.
func (b *batch) reported(in core.Conversation, digest core.Digest) {
	b.exec(`INSERT OR REPLACE INTO digests VALUES (?, ?)`, in, digest.Until)
	for _, spend := range digest.Spend {
		b.spend(core.Spend{Conversation: in, Person: spend.Person, Model: spend.Model, Tokens: -spend.Tokens, Unpriced: -spend.Unpriced, Cost: -spend.Cost})
	}
	b.exec(`DELETE FROM digest_spend WHERE conversation = ? AND tokens = 0 AND cost < 1e-9`, in)
}
