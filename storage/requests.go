package storage

import (
	"context"
	"encoding/json"

	"ompbot/bot"
	"ompbot/core"
)

func (b *batch) note(receipt bot.Receipt) {
	b.exec(`INSERT OR IGNORE INTO receipts SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM seen WHERE key = ?1)`, receipt.Key, encode(b, receipt))
}

func (b *batch) claim(key string) (first bool) {
	return b.exec(`INSERT OR IGNORE INTO seen VALUES (?, ?)`, key, core.Now()) > 0
}

// Note keeps a request's receipt, unless its key has been claimed.
func (s *Store) Note(ctx context.Context, receipt bot.Receipt) error {
	return s.write(ctx, func(b *batch) { b.note(receipt) })
}

// Claim is Note, and reports whether this is the first time that the key is claimed.
func (s *Store) Claim(ctx context.Context, receipt bot.Receipt) (first bool, err error) {
	err = s.write(ctx, func(b *batch) {
		b.note(receipt)
		first = b.claim(receipt.Key)
	})
	return first, err
}

// Settle claims a key, drops its receipt, and stores the news.
func (s *Store) Settle(ctx context.Context, key string, news ...core.News) error {
	err := s.write(ctx, func(b *batch) {
		b.claim(key)
		b.exec(`DELETE FROM receipts WHERE key = ?`, key)
		for _, one := range news {
			b.news(one)
		}
	})
	if err == nil && len(news) > 0 {
		s.signal()
	}
	return err
}

// Unsettled lists the receipts, oldest first.
func (s *Store) Unsettled(ctx context.Context) ([]bot.Receipt, error) {
	return collect(ctx, s, body[bot.Receipt], `SELECT body FROM receipts ORDER BY rowid`)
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
