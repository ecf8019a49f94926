package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"hubd/internal/hub/config"
)

const (
	// postgresPatience bounds a connection attempt, a read and a transaction.
	postgresPatience = 5 * time.Second
	// maxSilence is the longest that a replica may keep the others waiting, so that their patience outlasts it.
	maxSilence = 3 * time.Second
)

type postgres struct {
	config *pgx.ConnConfig
	lease  time.Duration
}

func newPostgres(cfg *config.Store) (*postgres, error) {
	address, err := config.Token{TokenFile: cfg.URLFile}.Read()
	if err != nil {
		return nil, fmt.Errorf("store.url_file: %w", err)
	}
	parsed, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's error quotes the URL, and cannot always find the password in a broken one.
		return nil, fmt.Errorf("%s does not hold a URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE, or a file that it names is unreadable", cfg.URLFile)
	}
	if parsed.ConnectTimeout == 0 {
		parsed.ConnectTimeout = postgresPatience
	}
	return &postgres{parsed, cfg.Lease}, nil
}

func (*postgres) name() string  { return "postgresql" }
func (*postgres) begin() string { return "BEGIN ISOLATION LEVEL READ COMMITTED" }

func (*postgres) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, postgresPatience)
}

func (p *postgres) open(write bool) (*sql.DB, error) {
	settings := p.config.Copy()
	if write {
		// A replica that hangs or vanishes inside a transaction has the journal's lock. The server
		// must end that session well before the others, who cannot renew meanwhile, stop their runs.
		silence := strconv.FormatInt(min(p.lease/5, maxSilence).Milliseconds(), 10)
		maps.Copy(settings.RuntimeParams, map[string]string{
			"idle_in_transaction_session_timeout": silence, "tcp_user_timeout": silence, "tcp_keepalives_idle": "1", "tcp_keepalives_interval": "1",
		})
	} else {
		// A cached plan cannot tell a rare client or tool from a common one.
		settings.RuntimeParams["plan_cache_mode"] = "force_custom_plan"
	}
	pool := stdlib.OpenDB(*settings)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	return pool, nil
}

func (*postgres) version(ctx context.Context, readers *sql.DB) (int64, error) {
	version, err := migratedVersion(ctx, readers, "SELECT count(to_regclass('goose_db_version'))")
	if err != nil {
		return 0, fmt.Errorf("reach PostgreSQL: %w; check store.url_file and that the database exists", err)
	}
	return version, nil
}

func (*postgres) migrator(writers *sql.DB) (*goose.Provider, error) {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return newMigrator(goose.DialectPostgres, writers, "postgres", goose.WithSessionLocker(locker))
}

func (*postgres) rebind(query string) string {
	var numbered strings.Builder
	for n := 1; ; n++ {
		before, after, found := strings.Cut(query, "?")
		numbered.WriteString(before)
		if !found {
			return numbered.String()
		}
		numbered.WriteString("$" + strconv.Itoa(n))
		query = after
	}
}

// Listen calls wake whenever a replica may have advanced the journal, and at least once
// a second, until ctx ends. It returns at once on a store that is not shared.
func (db *DB) Listen(ctx context.Context, wake func()) {
	server, shared := db.engine.(*postgres)
	for shared && ctx.Err() == nil {
		server.listen(ctx, wake)
		wake()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second / 4):
		}
	}
}

// listen returns when its connection fails; the journal's writer reports the cause.
func (p *postgres) listen(ctx context.Context, wake func()) {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	for _, err = conn.Exec(ctx, "LISTEN hubd_head"); err == nil; {
		wake()
		second, cancel := context.WithTimeout(ctx, time.Second)
		if _, err = conn.WaitForNotification(second); errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
		cancel()
	}
}
