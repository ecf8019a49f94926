package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"hubd/internal/hub/config"
)

// markCopied flags a store whose open jobs may go on elsewhere, so that a hub started on it runs none of them.
const markCopied = "UPDATE head SET copied = 1"

// Backup writes one moment of the store, of either kind, to a new SQLite file.
func (db *DB) Backup(ctx context.Context, path string) error {
	return writeNew(path, func(scratch string) error {
		backup := &DB{engine: sqliteFile(scratch)}
		var err error
		if !db.Shared() {
			// Pages are copied much faster than rows.
			if _, err := db.readers.ExecContext(ctx, "VACUUM INTO ?", scratch); err != nil {
				return fmt.Errorf("copy the store: %w", err)
			}
		}
		if backup.writers, err = backup.engine.open(true); err != nil {
			return err
		}
		backup.readers = backup.writers
		if db.Shared() {
			if err = backup.migrate(ctx); err == nil {
				err = db.copyTo(ctx, backup)
			}
		}
		if err == nil {
			err = backup.Write(func(s *Session) error { s.Exec(markCopied); return nil })
		}
		return errors.Join(err, backup.Close())
	})
}

// Move copies the SQLite store in the config's state folder into its empty PostgreSQL store,
// and lets check read the copy. The SQLite file stays, as a backup.
func Move(ctx context.Context, cfg *config.Config, check func(*DB) error) error {
	if cfg.Store == nil {
		return errors.New("the config has no store section: add store.url_file and store.key_file first")
	}
	local := *cfg
	local.Store = nil
	if _, err := os.Stat(SQLitePath(cfg.StateDir)); err != nil {
		return fmt.Errorf("there is no SQLite store to move: %w; state_dir must be the folder that the hub has used so far", err)
	}
	existing, err := OpenReader(ctx, &local)
	if err != nil {
		return fmt.Errorf("open %s: %w", SQLitePath(cfg.StateDir), err)
	}
	if err := errors.Join(check(existing), existing.Close()); err != nil {
		return err
	}
	from, err := Open(ctx, &local)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := openLocked(ctx, cfg)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := from.copyTo(ctx, to); err != nil {
		return err
	}
	return errors.Join(from.Write(func(s *Session) error { s.Exec(markCopied); return nil }), check(to))
}

func (db *DB) copyTo(ctx context.Context, target *DB) error {
	tables := []string{"head", "events", "minutes", "pruned", "cursors", "jobs", "plans", "results", "pins", "freezes", "usage"}
	return db.Snapshot(ctx, func(from *Session) error {
		return target.write(ctx, func(to *Session) error {
			if target.Shared() {
				to.Exec("SET LOCAL idle_in_transaction_session_timeout = 0") // no replica waits, and the source may be slow
			}
			if to.Exec("DELETE FROM head WHERE seq = 0") == 0 {
				return errors.New("the target already holds a journal: name an empty database in store.url_file")
			}
			for _, table := range tables {
				db.copyTable(from, to, table, target.Keys)
			}
			return from.err
		})
	})
}

// copyTable seals again what is sealed, when the target has keys of its own.
func (db *DB) copyTable(from, to *Session, table string, keys *Keys) {
	var columns []string
	var values []any
	flush := func() {
		to.Insert(table+" ("+strings.Join(columns, ", ")+")", len(columns), values)
		values = values[:0]
	}
	for row := range from.Rows("SELECT * FROM " + table) {
		if columns == nil {
			columns, _ = row.rows.Columns() // it fails only on closed rows
		}
		fields, pointers := make([]any, len(columns)), make([]any, len(columns))
		for i := range fields {
			pointers[i] = &fields[i]
		}
		if !row.Scan(pointers...) || to.err != nil {
			return
		}
		sealed := slices.Index(columns, "sealed")
		if sealed >= 0 && keys != nil {
			id, _ := fields[slices.Index(columns, "id")].(string)
			box, _ := fields[sealed].([]byte)
			if data, err := db.Keys.Unseal(id, box); err == nil {
				fields[sealed] = keys.Seal(id, data)
			}
		}
		// Sealed rows can be megabytes each.
		if values = append(values, fields...); sealed >= 0 || len(values) == 64*len(columns) {
			flush()
		}
	}
	if len(values) > 0 {
		flush()
	}
}
