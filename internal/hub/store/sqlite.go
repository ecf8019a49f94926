package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

// SQLitePath is the store's file in a state folder.
func SQLitePath(stateDir string) string { return filepath.Join(stateDir, "hubd.db") }

type sqliteFile string

func (sqliteFile) name() string               { return "sqlite" }
func (sqliteFile) rebind(query string) string { return query }
func (sqliteFile) begin() string              { return "BEGIN IMMEDIATE" }

// A context that can end costs the driver a goroutine for each statement.
func (sqliteFile) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return ctx, func() {}
}

func (f sqliteFile) open(write bool) (*sql.DB, error) {
	options := url.Values{"_pragma": {"busy_timeout(5000)"}, "mode": {"ro"}}
	if write {
		if err := f.create(); err != nil {
			return nil, err
		}
		_, _ = sqlite.Fdatasync(true) // as durable as fsync, which stays where this is not offered
		options = url.Values{"_pragma": {
			"busy_timeout(5000)", "synchronous(full)", "journal_size_limit(8388608)", "wal_autocheckpoint(2000)", "temp_store(memory)",
		}}
	}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: string(f), RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(4)
	pool.SetMaxIdleConns(4)
	pool.SetConnMaxIdleTime(time.Minute)
	if write {
		// In this order: auto_vacuum cannot be turned on once the file has its first page.
		if _, err := pool.Exec("PRAGMA auto_vacuum=incremental; PRAGMA journal_mode=wal"); err != nil {
			return nil, errors.Join(fmt.Errorf("open %s: %w", f, err), pool.Close())
		}
	}
	return pool, nil
}

// create makes the file private; SQLite gives its log the same mode. An existing file is not
// opened, since closing any descriptor of it would drop this process's locks on it.
func (f sqliteFile) create() error {
	file, err := os.OpenFile(string(f), os.O_CREATE|os.O_EXCL, 0o600)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return file.Close()
}

func (f sqliteFile) version(ctx context.Context, readers *sql.DB) (int64, error) {
	if _, err := os.Stat(string(f)); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	version, err := migratedVersion(ctx, readers, "SELECT count(*) FROM sqlite_schema WHERE name = 'goose_db_version'")
	if err != nil {
		return 0, fmt.Errorf("read %s: %w; check its owner and mode, or restore a backup", f, err)
	}
	return version, nil
}

func (sqliteFile) migrator(writers *sql.DB) (*goose.Provider, error) {
	return newMigrator(goose.DialectSQLite3, writers, "sqlite")
}

// Shrink gives the pages of deleted rows back to the file system. PostgreSQL vacuums by itself.
func (db *DB) Shrink() error {
	if db.Shared() {
		return nil
	}
	step := func(use func(*Session)) error {
		db.writing.Lock()
		defer db.writing.Unlock()
		return db.writingSession(context.Background()).run(func(s *Session) error { use(s); return nil })
	}
	// In small steps, so that calls are recorded in between.
	for free, before := int64(1), int64(0); free > 0 && free != before; {
		before = free
		if err := step(func(s *Session) {
			s.Exec("PRAGMA incremental_vacuum(1000)")
			s.Get("PRAGMA freelist_count", nil, &free)
		}); err != nil {
			return err
		}
	}
	return step(func(s *Session) { s.Exec("PRAGMA wal_checkpoint(passive)") })
}
