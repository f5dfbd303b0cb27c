package storage

import (
	"context"
	"encoding/json"
	"time"

	"ompbot/bot"
	"ompbot/core"
)

// Claim reports whether this is the first time that a request's key is seen.
func (s *Store) Claim(ctx context.Context, key string) (first bool, err error) {
	err = s.write(ctx, func(b *batch) { first = b.exec(`INSERT OR IGNORE INTO seen VALUES (?, ?)`, key, core.Now()) > 0 })
	return first, err
}

// Unclaimed returns those of the keys that have not been claimed.
func (s *Store) Unclaimed(ctx context.Context, keys []string) ([]string, error) {
	list, err := json.Marshal(keys)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return collect(ctx, s, column[string], `SELECT value FROM json_each(?) WHERE value NOT IN (SELECT key FROM seen)`, string(list))
}

// ClaimAll claims the keys.
func (s *Store) ClaimAll(ctx context.Context, keys []string) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT OR IGNORE INTO seen SELECT value, ? FROM json_each(?)`, core.Now(), encode(b, keys))
	})
}

// KeepDraft stores a command behind a token.
func (s *Store) KeepDraft(ctx context.Context, token string, draft bot.Draft) error {
	return s.write(ctx, func(b *batch) { b.exec(`INSERT INTO drafts VALUES (?, ?, ?)`, token, core.Now(), encode(b, draft)) })
}

// TakeDraft returns a command once, and after that refuses with NotFound.
func (s *Store) TakeDraft(ctx context.Context, token string) (bot.Draft, error) {
	draft, err := one(collect(ctx, s, body[bot.Draft], `SELECT body FROM drafts WHERE token = ?`, token))
	if err != nil {
		return draft, err
	}
	return draft, s.write(ctx, func(b *batch) {
		if b.exec(`DELETE FROM drafts WHERE token = ?`, token) == 0 && b.err == nil {
			b.err = errNotFound
		}
	})
}

// memory is how long request keys, drafts and refused letters are kept. It is well
// beyond any platform's redelivery, and the bot's own catching up.
const memory = 14 * 24 * time.Hour

// Prune drops what has outlived its use. Sessions, approvals and the audit trail stay.
func (s *Store) Prune(ctx context.Context) error {
	before := core.Now().Add(-memory)
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM seen WHERE at < ?`, before)
		b.exec(`DELETE FROM drafts WHERE at < ?`, before)
		b.exec(`DELETE FROM outbox WHERE stage = 'refused' AND queued_at < ?`, before)
	})
}
