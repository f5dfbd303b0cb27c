package storage

import (
	"context"
	"database/sql"

	"ompbot/core"
	"ompbot/core/budget"
)

func (b *batch) charge(s core.Spend) {
	const add = ` ON CONFLICT DO UPDATE SET name = ?5, tokens = tokens + ?6, unpriced = unpriced + ?7, cost = cost + ?8`
	args := []any{s.Conversation, s.Day, s.Person.ID, s.Model, s.Person.Name, s.Tokens, s.Unpriced, s.Cost}
	b.exec(`INSERT INTO ledger_days VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)`+add, args...)
	b.exec(`INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)`+add, append(args, s.Session)...)
}

func spend(rows *sql.Rows, s *core.Spend) error {
	return rows.Scan(&s.Conversation, &s.Day, &s.Person.ID, &s.Model, &s.Person.Name, &s.Tokens, &s.Unpriced, &s.Cost, &s.Session)
}

// Spent sums the ledger from a day on, by day, conversation, person and model, oldest first.
func (s *Store) Spent(ctx context.Context, in core.Conversation, since string) ([]core.Spend, error) {
	return collect(ctx, s, spend, `SELECT *, '' FROM ledger_days WHERE`+here(in)+`AND day >= ?2 ORDER BY day`, in, since)
}

// Totals sums the ledger from a day on in two ways: by day, and by conversation, person and model.
// Both are oldest first. A year has thousands of rows, which cost more to read than to sum.
func (s *Store) Totals(ctx context.Context, in core.Conversation, since string) (days, spenders []core.Spend, err error) {
	by := func(columns string) ([]core.Spend, error) {
		return collect(ctx, s, spend, `SELECT conversation, max(day), person, model, name, sum(tokens), sum(unpriced), sum(cost), ''
			FROM ledger_days WHERE`+here(in)+`AND day >= ?2 GROUP BY `+columns+` ORDER BY 2`, in, since)
	}
	if days, err = by("day"); err == nil {
		spenders, err = by("person, model, conversation")
	}
	return days, spenders, err
}

// Ledger lists the newest entries from a day on, one for each session, day and model.
func (s *Store) Ledger(ctx context.Context, in core.Conversation, since string, limit int) ([]core.Spend, error) {
	return collect(ctx, s, spend, `SELECT * FROM ledger WHERE`+here(in)+`AND day >= ?2 ORDER BY day DESC LIMIT ?3`, in, since, limit)
}

// Marks lists what has been done about budgets.
func (s *Store) Marks(ctx context.Context) ([]budget.Mark, error) {
	return collect(ctx, s, func(rows *sql.Rows, m *budget.Mark) error { return rows.Scan(&m.Key, &m.Extra, &m.Warned) }, `SELECT * FROM budget_marks`)
}

// SaveMark stores a mark together with the news that goes with it.
func (s *Store) SaveMark(ctx context.Context, mark budget.Mark, news ...core.News) error {
	defer s.signal()
	return s.write(ctx, func(b *batch) {
		b.exec(`INSERT OR REPLACE INTO budget_marks VALUES (?, ?, ?)`, mark.Key, mark.Extra, mark.Warned)
		for _, item := range news {
			b.news(item)
		}
	})
}
