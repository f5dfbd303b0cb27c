package storage

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"ompbot/core"
)

// collect runs a query and turns each row into a value.
func collect[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := []T{}
	for rows.Next() {
		var value T
		if err := scan(rows, &value); err != nil {
			return nil, err
		}
		found = append(found, value)
	}
	return found, rows.Err()
}

// column scans a row of one plain value.
func column[T any](rows *sql.Rows, value *T) error { return rows.Scan(value) }

// body scans a row of one JSON record.
func body[T any](rows *sql.Rows, value *T) error { return rows.Scan(record[T]{value}) }

// record reads a JSON column into a value.
type record[T any] struct{ into *T }

func (r record[T]) Scan(src any) error {
	text, _ := src.(string)
	return json.Unmarshal([]byte(text), r.into)
}

var errNotFound = core.Errorf(core.NotFound, "It was not found.")

// one takes the only value that collect found.
func one[T any](found []T, err error) (value T, _ error) {
	if err == nil && len(found) == 0 {
		err = errNotFound
	}
	if err != nil {
		return value, err
	}
	return found[0], nil
}

// here is a condition on the first argument: the conversation, or any for the empty one.
// It is chosen before the query is planned, so that an index can serve it.
func here(in core.Conversation) string {
	if in == "" {
		return " ?1 = '' "
	}
	return " conversation = ?1 "
}

// batch is a transaction that remembers its first error, so that a run of writes reads as a list.
type batch struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

// exec returns how many rows changed.
func (b *batch) exec(query string, args ...any) (changed int64) {
	if b.err != nil {
		return 0
	}
	var result sql.Result
	if result, b.err = b.tx.ExecContext(b.ctx, query, args...); b.err == nil {
		changed, b.err = result.RowsAffected()
	}
	return changed
}

func encode[T any](b *batch, value T) string {
	data, err := json.Marshal(value)
	b.err = errors.Join(b.err, err)
	return string(data)
}

func (s *Store) write(ctx context.Context, writes func(*batch)) (err error) {
	defer func() { s.failing.Store(err != nil) }()
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	b := &batch{ctx: ctx, tx: tx}
	if writes(b); b.err != nil {
		_ = tx.Rollback()
		return b.err
	}
	return tx.Commit()
}
