// Package storage keeps everything that must outlive the process, in one SQLite file.
package storage

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"ompbot/core"
)

//go:embed migrations
var migrations embed.FS

// Store is safe for concurrent use. It has one connection that writes, and a few that read.
type Store struct {
	writer, reader *sql.DB
	lock           *flock.Flock
	dir            string
	queued         chan struct{}
	// failing says that the last write failed.
	failing atomic.Bool
}

// Open takes the data directory for this process, and brings its database up to date.
func Open(ctx context.Context, dir string) (_ *Store, err error) {
	path := filepath.Join(dir, "ompbot.db")
	if err := makePrivate(dir, path); err != nil {
		return nil, fmt.Errorf("prepare the data directory (set data_dir to one that ompbot may write): %w", err)
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, "ompbot.lock")), queued: make(chan struct{}, 1)}
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data directory: %w", err)
	case !locked:
		return nil, fmt.Errorf("another ompbot is using %s; stop it, or give this one another data_dir", dir)
	}
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=busy_timeout(5000)&_pragma=foreign_keys(1)"
	if s.writer, err = sql.Open("sqlite", dsn+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=journal_size_limit(67108864)&_txlock=immediate"); err != nil {
		return nil, err
	}
	s.writer.SetMaxOpenConns(1)
	if err := migrate(ctx, s.writer); err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if s.reader, err = sql.Open("sqlite", dsn+"&_pragma=query_only(1)"); err != nil {
		return nil, err
	}
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)
	return s, nil
}

// makePrivate creates the database file itself, because SQLite gives its other files the same mode.
func makePrivate(dir, path string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o600), file.Close(), os.Chmod(dir, 0o700))
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	has, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if has > known {
		return fmt.Errorf("a newer ompbot wrote it (format %d; this one reads up to %d): upgrade, or restore a backup", has, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Check fails while the database cannot be read or written. It writes only after a write has failed.
func (s *Store) Check(ctx context.Context) error {
	if s.failing.Load() {
		return s.write(ctx, func(b *batch) { b.exec(`INSERT OR REPLACE INTO seen VALUES ('check', ?)`, core.Now()) })
	}
	_, err := s.Backlog(ctx)
	return err
}

// Close releases the data directory.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(append(errs, s.lock.Unlock())...)
}

// Restored is when the data was last put back from a backup, which leaves a file to say so. It may be zero.
func (s *Store) Restored() (at time.Time) {
	if info, err := os.Stat(filepath.Join(s.dir, "restored")); err == nil {
		at = info.ModTime()
	}
	return at
}
