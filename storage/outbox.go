package storage

import (
	"context"
	"database/sql"

	"ompbot/bot/chat"
	"ompbot/bot/courier"
	"ompbot/core"
)

// Queued has a value when a letter may have begun to wait.
func (s *Store) Queued() <-chan struct{} { return s.queued }

func (s *Store) signal() {
	select {
	case s.queued <- struct{}{}:
	default:
	}
}

const selectLetters = `SELECT body, queued_at, stage, parts, form, message, remark FROM outbox `

func letter(rows *sql.Rows, l *courier.Letter) error {
	return rows.Scan(record[core.News]{&l.News}, &l.QueuedAt, &l.Stage, &l.Parts, &l.Form, &l.Message, &l.Remark)
}

// Waiting lists the conversations that have letters to send.
func (s *Store) Waiting(ctx context.Context) ([]core.Conversation, error) {
	return collect(ctx, s, column[core.Conversation], `SELECT DISTINCT conversation FROM outbox WHERE stage = 'waiting'`)
}

// Backlog counts the letters that wait.
func (s *Store) Backlog(ctx context.Context) (int, error) {
	return one(collect(ctx, s, column[int], `SELECT count(*) FROM outbox WHERE stage = 'waiting'`))
}

// Refused counts the letters that a platform would not take in any form.
func (s *Store) Refused(ctx context.Context) (int, error) {
	return one(collect(ctx, s, column[int], `SELECT count(*) FROM outbox WHERE stage = 'refused'`))
}

// NextLetter returns a conversation's oldest waiting letter, or refuses with NotFound.
func (s *Store) NextLetter(ctx context.Context, in core.Conversation) (courier.Letter, error) {
	return one(collect(ctx, s, letter, selectLetters+`WHERE stage = 'waiting' AND conversation = ? ORDER BY seq LIMIT 1`, in))
}

// Letter refuses an unknown key with NotFound.
func (s *Store) Letter(ctx context.Context, key string) (courier.Letter, error) {
	return one(collect(ctx, s, letter, selectLetters+`WHERE key = ?`, key))
}

// LiveLetters lists those whose message is still being kept up to date.
func (s *Store) LiveLetters(ctx context.Context) ([]courier.Letter, error) {
	return collect(ctx, s, letter, selectLetters+`WHERE stage = 'live' ORDER BY seq`)
}

// SaveLetter stores how far a letter has come, together with the news that follows from that.
func (s *Store) SaveLetter(ctx context.Context, l courier.Letter, next ...core.News) error {
	err := s.write(ctx, func(b *batch) {
		if l.Stage == courier.Done && l.Kind != core.CardNews && l.Kind != core.EndNews {
			b.exec(`DELETE FROM outbox WHERE key = ?`, l.Key)
		} else {
			b.exec(`UPDATE outbox SET stage = ?, parts = ?, form = ?, message = ?, remark = ? WHERE key = ?`,
				l.Stage, l.Parts, l.Form, l.Message, l.Remark, l.Key)
		}
		for _, news := range next {
			b.news(news)
		}
	})
	if err == nil && len(next) > 0 {
		s.signal()
	}
	return err
}

// Requeue gives the letters that a conversation refused another try. A refused card has no
// session any more. The empty conversation stands for all.
func (s *Store) Requeue(ctx context.Context, in core.Conversation) error {
	var changed int64
	err := s.write(ctx, func(b *batch) {
		changed = b.exec(`UPDATE outbox SET stage = 'waiting', remark = '' WHERE stage = 'refused' AND kind != 'card' AND`+here(in), in)
	})
	if changed > 0 {
		s.signal()
	}
	return err
}

// SessionIn returns the newest session in a thread, and whether the thread began with a
// session. It refuses with NotFound when there is none.
func (s *Store) SessionIn(ctx context.Context, thread core.Place) (id core.SessionID, owned bool, err error) {
	var newest sql.Null[core.SessionID]
	err = s.reader.QueryRowContext(ctx, `WITH cards AS (SELECT * FROM outbox WHERE kind = 'card' AND conversation = ? AND root = ?)
		SELECT (SELECT session FROM cards ORDER BY seq DESC LIMIT 1), EXISTS (SELECT 1 FROM cards WHERE owns_thread)`,
		thread.Conversation, thread.Thread).Scan(&newest, &owned)
	if err == nil && !newest.Valid {
		err = errNotFound
	}
	return newest.V, owned, err
}

func watch(rows *sql.Rows, w *chat.Watch) error {
	var from core.Time
	err := rows.Scan(&w.Place.Conversation, &w.Place.Thread, &from)
	w.Since = from.Std()
	return err
}

// recentCards are those of a platform (?1) that are live, or were posted after a moment (?2).
const recentCards = ` FROM outbox JOIN sessions ON id = session WHERE seq IN (
		SELECT seq FROM (SELECT seq FROM outbox WHERE kind = 'card' AND queued_at > ?2 ORDER BY queued_at DESC LIMIT 1000)
		UNION SELECT seq FROM outbox WHERE stage = 'live' AND kind = 'card')
	AND root != '' AND outbox.conversation GLOB ?1 `

// liveFirst puts what has a live session first, and then what had one last.
const liveFirst = ` ORDER BY min(ended_at) > 0, max(ended_at) DESC, max(seq) DESC LIMIT ?3`

// Threads lists a platform's threads in which a session is live, or began after since.
func (s *Store) Threads(ctx context.Context, platform core.Platform, since core.Time, limit int) ([]chat.Watch, error) {
	return collect(ctx, s, watch, `SELECT outbox.conversation, root, max(min(queued_at), ?2)`+recentCards+`GROUP BY outbox.conversation, root`+liveFirst,
		platform.Conversation("*"), since, limit)
}

// Channels lists the top levels of the conversations that have such a thread.
func (s *Store) Channels(ctx context.Context, platform core.Platform, since core.Time, limit int) ([]chat.Watch, error) {
	return collect(ctx, s, watch, `SELECT outbox.conversation, '', max(min(queued_at), ?2)`+recentCards+`GROUP BY outbox.conversation`+liveFirst,
		platform.Conversation("*"), since, limit)
}
