package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"hubd/internal/hub/store"
)

// ErrLeaseLost is the cause that work under a lease is stopped with.
var ErrLeaseLost = errors.New("this replica lost touch with the database")

// Leases let one replica at a time do a named piece of work. On a store that is not shared, all are this process's.
type Leases struct {
	journal *Journal
	length  time.Duration
	holder  string
}

// Leases returns this process's view of the leases, each of which lasts that long after its last renewal.
func (j *Journal) Leases(length time.Duration) *Leases {
	return &Leases{journal: j, length: length, holder: rand.Text()}
}

func (l *Leases) keyID() string { return l.journal.db.Keys.Digest([]byte("key id")) }

// RenewEvery is how often a holder renews. It is 0 on a store that is not shared.
func (l *Leases) RenewEvery() time.Duration { return l.length / 10 }

// Inherit takes over the lease of this replica's earlier run, and refuses a key file that the live replicas do not share.
func (l *Leases) Inherit(name string) error {
	if !l.journal.db.Shared() {
		return nil
	}
	return l.journal.Commit(func(tx *Tx) error {
		if tx.Get("SELECT name FROM leases WHERE until > now_ms() AND key_id <> ?", store.Args{l.keyID()}, new(string)) {
			return errors.New("store.key_file differs from that of the running replicas: copy theirs, byte for byte")
		}
		tx.Exec("DELETE FROM leases WHERE until < now_ms() OR holder IN (SELECT holder FROM leases WHERE name = ?)", name)
		l.takeIn(tx, name) // at once, for a replica that starts at the same moment with another key file
		return nil
	})
}

// Held returns the names of the leases in force, or nil on a store that is not shared.
func (l *Leases) Held(s *store.Session) []string {
	if !l.journal.db.Shared() {
		return nil
	}
	return store.Column[string](s, "SELECT name FROM leases WHERE until > now_ms()")
}

// Hold runs work whenever this process holds the lease, until work returns by itself or ctx ends.
// If renewing fails, work's context ends when half the lease is left, which gives it time to stop.
func (l *Leases) Hold(ctx context.Context, name string, work func(context.Context)) {
	if !l.journal.db.Shared() {
		work(ctx)
		return
	}
	for ctx.Err() == nil {
		asked := time.Now()
		if !l.take(name) {
			l.pause(ctx.Done())
		} else if lost := l.keep(ctx, name, asked, work); !lost {
			break
		}
	}
	// If this fails, the lease runs out by itself.
	_ = l.journal.Commit(func(tx *Tx) error {
		tx.Exec("DELETE FROM leases WHERE name = ? AND holder = ?", name, l.holder)
		return nil
	})
}

func (l *Leases) keep(ctx context.Context, name string, asked time.Time, work func(context.Context)) (lost bool) {
	held, end := context.WithCancelCause(ctx)
	defer end(nil)
	fence := time.AfterFunc(l.length/2-time.Since(asked), func() { end(ErrLeaseLost) })
	defer fence.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(held)
	}()
	for l.pause(done) {
		if asked := time.Now(); l.take(name) {
			fence.Reset(l.length/2 - time.Since(asked))
		}
	}
	return errors.Is(context.Cause(held), ErrLeaseLost)
}

func (l *Leases) pause(until <-chan struct{}) bool {
	select {
	case <-until:
		return false
	case <-time.After(l.RenewEvery()):
		return true
	}
}

func (l *Leases) take(name string) (taken bool) {
	return l.journal.Commit(func(tx *Tx) error { taken = l.takeIn(tx, name); return nil }) == nil && taken
}

func (l *Leases) takeIn(tx *Tx, name string) bool {
	return tx.Exec(`INSERT INTO leases (name, holder, key_id, until) VALUES (?, ?, ?, now_ms() + ?)
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, key_id = excluded.key_id, until = excluded.until
		WHERE leases.holder = excluded.holder OR leases.until <= now_ms()`, name, l.holder, l.keyID(), l.length.Milliseconds()) == 1
}
