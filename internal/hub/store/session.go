package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"
)

// Session runs statements. Its first error sticks: later statements do nothing and find
// nothing, and the Read or Write that made the session returns that error before any other.
type Session struct {
	query func(query string, args []any) (*sql.Rows, error)
	exec  func(query string, args []any) (sql.Result, error)
	err   error
}

// Row is the current row of a query.
type Row struct {
	session *Session
	rows    *sql.Rows
}

// Scan reads the row's columns and reports whether that worked.
func (r Row) Scan(columns ...any) bool { return r.session.Check(r.rows.Scan(columns...)) }

// Check makes err the session's error, and reports whether the session is still sound.
func (s *Session) Check(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

// Exec runs a statement of a Write, and returns how many rows it changed.
func (s *Session) Exec(query string, args ...any) int64 {
	if s.err != nil {
		return 0
	}
	result, err := s.exec(query, args)
	if !s.Check(err) {
		return 0
	}
	changed, err := result.RowsAffected()
	s.Check(err)
	return changed
}

// Rows runs a query. No other statement of the session may run inside the loop.
func (s *Session) Rows(query string, args ...any) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		if s.err != nil {
			return
		}
		rows, err := s.query(query, args)
		if !s.Check(err) {
			return
		}
		defer rows.Close()
		for s.err == nil && rows.Next() {
			if !yield(Row{s, rows}) {
				break
			}
		}
		s.Check(rows.Err())
	}
}

// Args are the values of a query's placeholders.
type Args = []any

// Get reads a query's first row and reports whether there was one.
func (s *Session) Get(query string, args Args, columns ...any) bool {
	for row := range s.Rows(query, args...) {
		return row.Scan(columns...)
	}
	return false
}

// Column reads a query of one column.
func Column[T any](s *Session, query string, args ...any) []T {
	var values []T
	for row := range s.Rows(query, args...) {
		var value T
		if row.Scan(&value) {
			values = append(values, value)
		}
	}
	return values
}

func (s *Session) run(use func(*Session) error) error {
	err := use(s)
	if s.err != nil {
		return s.err
	}
	return err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (db *DB) reading(ctx context.Context, on querier) *Session {
	return &Session{query: func(query string, args []any) (*sql.Rows, error) {
		return on.QueryContext(ctx, db.engine.rebind(query), args...)
	}}
}

// Read runs queries, each of which sees what is committed when it starts.
func (db *DB) Read(ctx context.Context, read func(*Session) error) error {
	ctx, cancel := db.engine.bound(ctx)
	defer cancel()
	return db.reading(ctx, db.readers).run(read)
}

// Snapshot runs queries that all see the same moment, for as long as they take.
func (db *DB) Snapshot(ctx context.Context, read func(*Session) error) error {
	tx, err := db.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	return db.reading(ctx, tx).run(read)
}

// Write runs one durable transaction. Its statements stay prepared, so their texts must be few.
// After an error on PostgreSQL, the transaction may still have been committed.
func (db *DB) Write(write func(*Session) error) error {
	ctx, cancel := db.engine.bound(context.Background())
	defer cancel()
	return db.write(ctx, write)
}

func (db *DB) write(ctx context.Context, write func(*Session) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	err := db.writingSession(ctx).run(func(s *Session) error {
		s.Exec(db.engine.begin())
		if err := write(s); err != nil {
			return err
		}
		s.Exec("COMMIT")
		return nil
	})
	if err != nil {
		db.dropWriter()
	}
	return err
}

func (db *DB) writingSession(ctx context.Context) *Session {
	return &Session{
		query: func(query string, args []any) (*sql.Rows, error) {
			statement, err := db.prepare(ctx, query)
			if err != nil {
				return nil, err
			}
			return statement.QueryContext(ctx, args...)
		},
		exec: func(query string, args []any) (sql.Result, error) {
			statement, err := db.prepare(ctx, query)
			if err != nil {
				return nil, err
			}
			return statement.ExecContext(ctx, args...)
		},
	}
}

func (db *DB) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = db.statements[query]; statement != nil {
		return statement, nil
	}
	if db.writers == nil {
		return nil, errors.New("the store is open for reading only")
	}
	if db.writer == nil {
		if db.writer, err = db.writers.Conn(ctx); err != nil {
			return nil, err
		}
		db.statements = map[string]*sql.Stmt{}
	}
	if statement, err = db.writer.PrepareContext(ctx, db.engine.rebind(query)); err == nil {
		db.statements[query] = statement
	}
	return statement, err
}

// dropWriter closes the writing connection, which rolls back whatever it has open.
func (db *DB) dropWriter() {
	if db.writer == nil {
		return
	}
	for _, statement := range db.statements {
		_ = statement.Close()
	}
	_ = db.writer.Raw(func(any) error { return driver.ErrBadConn })
	db.writer, db.statements = nil, nil
}

// Insert adds rows to "table (columns)". The values are row after row, each width long.
// Several rows go in one statement, which saves PostgreSQL a round trip for each.
func (s *Session) Insert(into string, width int, values []any) {
	for _, rows := range []int{64, 8, 3, 2, 1} {
		if len(values) < rows*width {
			continue
		}
		query := "INSERT INTO " + into + " VALUES " + strings.Repeat(Placeholders(width)+",", rows-1) + Placeholders(width)
		for ; len(values) >= rows*width; values = values[rows*width:] {
			s.Exec(query, values[:rows*width]...)
		}
	}
}

// Placeholders returns "(?,?,…)" for that many values.
func Placeholders(count int) string { return "(" + strings.Repeat("?,", count-1) + "?)" }

// Text makes any string fit a text column of either database.
func Text(text string) string {
	// Map replaces each invalid byte, as JSON's encoder does, so that a column equals its event's field.
	return strings.Map(func(r rune) rune { return cmp.Or(r, utf8.RuneError) }, text)
}

// TextOrNull is Text, with NULL for the empty string.
func TextOrNull(text string) any {
	if text == "" {
		return nil
	}
	return Text(text)
}

// Flag is 1 or NULL.
func Flag(set bool) any {
	if set {
		return int64(1)
	}
	return nil
}

// Caller is how a client is named in the `caller` columns.
func Caller(route, client string) string { return Text(route + "/" + client) }
