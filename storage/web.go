package storage

import (
	"context"

	"ompbot/core"
)

// webHistory is how many of the web chat's messages are kept.
const webHistory = 10_000

// SaveWebMessage adds a message of the web chat, or replaces it in its place.
func (s *Store) SaveWebMessage(ctx context.Context, id core.MessageID, body []byte) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT INTO web_messages (id, body) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2`, id, body)
		b.exec(`DELETE FROM web_messages WHERE seq <= (SELECT max(seq) FROM web_messages) - ?`, webHistory)
	})
}

// WebMessage returns nil for an unknown id.
func (s *Store) WebMessage(ctx context.Context, id core.MessageID) ([]byte, error) {
	found, err := collect(ctx, s, column[[]byte], `SELECT body FROM web_messages WHERE id = ?`, id)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// WebMessages returns the newest messages, oldest first, without the bodies of their files.
func (s *Store) WebMessages(ctx context.Context, limit int) ([][]byte, error) {
	return collect(ctx, s, column[[]byte], `SELECT body FROM (SELECT seq, body FROM web_messages WHERE id NOT GLOB 'file:*' ORDER BY seq DESC LIMIT ?) ORDER BY seq`, limit)
}
