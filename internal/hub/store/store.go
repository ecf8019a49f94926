// Package store opens the hub's database, SQLite or PostgreSQL, behind one portable
// dialect of SQL with ? placeholders. Only migrations and wake-ups differ between them.
//
// One connection writes, and the journal is its only user. Reads take a pool.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/pressly/goose/v3"

	"hubd/internal/hub/config"
)

// Version is the newest format of the store: the number of its last migration.
const Version = 1

//go:embed migrations
var migrations embed.FS

// DB is an open store.
type DB struct {
	// Keys and Replica are set by Open only.
	Keys *Keys
	// Replica names this hub among those that share the store. It is the same after a restart.
	Replica string

	engine  engine
	readers *sql.DB
	writers *sql.DB
	lock    *os.File

	writing    sync.Mutex
	writer     *sql.Conn
	statements map[string]*sql.Stmt
}

// engine is what differs between the two databases.
type engine interface {
	name() string
	open(write bool) (*sql.DB, error)
	// version is 0 for a store that does not exist yet. It changes nothing.
	version(ctx context.Context, readers *sql.DB) (int64, error)
	migrator(writers *sql.DB) (*goose.Provider, error)
	rebind(query string) string
	begin() string
	// bound limits one Read or Write, so that a server that hangs holds up nobody for long.
	bound(ctx context.Context) (context.Context, context.CancelFunc)
}

func engineOf(cfg *config.Config) (engine, error) {
	if cfg.Store != nil {
		return newPostgres(cfg.Store)
	}
	return sqliteFile(SQLitePath(cfg.StateDir)), nil
}

// Open locks the state folder, opens the store for writing and brings it to Version.
func Open(ctx context.Context, cfg *config.Config) (*DB, error) {
	lock, replica, err := lockStateDir(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	db, err := openLocked(ctx, cfg)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	db.lock, db.Replica = lock, replica
	return db, nil
}

func openLocked(ctx context.Context, cfg *config.Config) (*DB, error) {
	db, version, err := connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if db.Keys, err = loadKeys(cfg); err == nil {
		db.writers, err = db.engine.open(true)
	}
	if err == nil && version < Version {
		err = db.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// OpenReader opens an existing store for reading, beside a running hub or without one.
func OpenReader(ctx context.Context, cfg *config.Config) (*DB, error) {
	db, version, err := connect(ctx, cfg)
	if err == nil && version == 0 {
		return nil, errors.Join(errors.New("this config has no store yet: `hubd serve` creates it"), db.Close())
	}
	return db, err
}

// Probe checks that the store can be reached and read by this release, and changes nothing.
func Probe(ctx context.Context, cfg *config.Config) error {
	if cfg.Store != nil {
		if _, err := loadKeys(cfg); err != nil {
			return err
		}
	}
	db, _, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	return db.Close()
}

func connect(ctx context.Context, cfg *config.Config) (*DB, int64, error) {
	engine, err := engineOf(cfg)
	if err != nil {
		return nil, 0, err
	}
	db := &DB{engine: engine}
	if db.readers, err = engine.open(false); err != nil {
		return nil, 0, err
	}
	version, err := engine.version(ctx, db.readers)
	if err == nil && version > Version {
		err = fmt.Errorf("the store has format %d, and this hubd knows formats up to %d: "+
			"run the newer hubd again, or restore a backup made by this one", version, Version)
	}
	if err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}
	return db, version, nil
}

func (db *DB) migrate(ctx context.Context) error {
	provider, err := db.engine.migrator(db.writers)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return fmt.Errorf("migrate the store: %w", err)
	}
	return nil
}

func newMigrator(dialect goose.Dialect, writers *sql.DB, dir string, options ...goose.ProviderOption) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations/"+dir)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, writers, files, options...)
}

// migratedVersion reads goose's table, if the query that counts tables of its name finds it.
func migratedVersion(ctx context.Context, readers *sql.DB, countTable string) (version int64, err error) {
	var tables int
	if err := readers.QueryRowContext(ctx, countTable).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	err = readers.QueryRowContext(ctx, "SELECT coalesce(max(version_id), 0) FROM goose_db_version").Scan(&version)
	return version, err
}

// Kind is "sqlite" or "postgresql".
func (db *DB) Kind() string { return db.engine.name() }

// Shared reports whether other replicas may be using the store.
func (db *DB) Shared() bool {
	_, shared := db.engine.(*postgres)
	return shared
}

// Close closes the store and unlocks the state folder.
func (db *DB) Close() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	db.dropWriter()
	// Readers go first: the last connection folds SQLite's log into the file, if it may write.
	err := db.readers.Close()
	if db.writers != nil {
		err = errors.Join(err, db.writers.Close())
	}
	if db.lock != nil {
		err = errors.Join(err, db.lock.Close())
	}
	return err
}
