package storage

import (
	"context"

	"ompbot/core"
)

// Commit stores a whole change, or none of it, and returns once it is on disk.
func (s *Store) Commit(ctx context.Context, change core.Change) error {
	err := s.write(ctx, func(b *batch) {
		for _, session := range change.Sessions {
			b.session(session)
		}
		if change.Prompt != "" {
			b.exec(`INSERT INTO texts (session, prompt) VALUES (?, ?)`, change.Sessions[0].ID, change.Prompt)
		}
		for _, approval := range change.Approvals {
			b.approval(approval)
		}
		for _, grant := range change.Grants {
			b.exec(`INSERT OR REPLACE INTO grants VALUES (?, ?, ?)`, grant.Conversation, grant.Prefix, encode(b, grant))
		}
		for _, entry := range change.Audit {
			b.exec(`INSERT INTO audit (conversation, at, body) VALUES (?, ?, ?)`, entry.Conversation, entry.At, encode(b, entry))
		}
		for _, spend := range change.Spend {
			b.spend(spend)
			b.charge(spend)
		}
		for _, schedule := range change.Schedules {
			b.exec(`UPDATE schedules SET body = ? WHERE id = ?`, encode(b, schedule), schedule.ID)
		}
		for _, id := range change.Amended {
			b.exec(`UPDATE outbox SET stage = 'waiting' WHERE key IN (?, ?) AND stage = 'done'`, id, core.EndKey(id))
		}
		for _, news := range change.News {
			b.news(news)
		}
	})
	if err == nil && len(change.News)+len(change.Amended) > 0 {
		s.signal()
	}
	return err
}

func (b *batch) news(news core.News) {
	b.exec(`INSERT INTO outbox (key, kind, conversation, thread, owns_thread, session, queued_at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		news.Key, news.Kind, news.Place.Conversation, news.Place.Thread, news.OwnsThread, news.Session, core.Now(), encode(b, news))
	if news.Turn != nil && news.Turn.Text != "" {
		b.exec(`INSERT INTO texts (session, answer) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET answer = iif(?3, substr(answer || char(10, 10) || ?2, -?4), ?2)`,
			news.Session, news.Turn.Text, news.Turn.Further, core.MaxAnswer)
	}
	if news.Digest != nil {
		b.reported(news.Place.Conversation, *news.Digest)
	}
}
