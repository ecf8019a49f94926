// Package journal is the one source of events, and the store's only writer.
//
// Everything that is waiting goes into one transaction, in the order in which it was
// handed in. That transaction locks the head row, so events are numbered in commit
// order, without gaps, even across replicas, and a Commit function sees no concurrent
// change. Readers follow by number and never slow the writer.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

const (
	// batchEvery is how long a recorded read waits for company.
	batchEvery = 50 * time.Millisecond
	// maxBacklog is how many bytes of events may wait before reads slow down.
	maxBacklog = 8 << 20
	// admitWithin is how long a read may be slowed before it is refused.
	admitWithin = time.Second
	retryEvery  = 200 * time.Millisecond
)

// ErrUnwritable wraps the cause of a failed write.
var ErrUnwritable = errors.New("the journal cannot be written")

// Journal is safe for concurrent use.
type Journal struct {
	db      *store.DB
	log     *slog.Logger
	observe func(*api.Event)
	recent  recent

	mu      sync.Mutex
	queue   []item
	closed  bool
	backlog atomic.Int64
	failure atomic.Pointer[error]
	// doubt is the last event of a transaction that failed but may have been committed.
	doubt *doubt

	readBytes atomic.Int64
	verified  atomic.Pointer[api.Verification]

	arrived, urgent chan struct{}
	stop            context.CancelFunc
	stopped         sync.WaitGroup
}

// item is an event, or else a change with somebody waiting on done, or nobody.
type item struct {
	entry
	change func(*Tx) error
	done   chan error
}

// Open starts the journal's writer. Observe gets each event that this process commits,
// from that writer: it must not block or change the event.
func Open(ctx context.Context, db *store.DB, log *slog.Logger, observe func(*api.Event)) (*Journal, error) {
	j := &Journal{db: db, log: log, observe: observe, arrived: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
	j.recent.grown = make(chan struct{})
	if err := j.readHead(ctx); err != nil {
		return nil, fmt.Errorf("read the journal's head: %w", err)
	}
	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	j.stopped.Go(func() { j.write(ctx) })
	j.stopped.Go(func() {
		db.Listen(ctx, func() {
			// An empty commit finds out, and reports, whether the store is away.
			if j.readHead(ctx) != nil && ctx.Err() == nil && j.Err() == nil {
				j.Later(func(*Tx) {})
			}
		})
	})
	return j, nil
}

func (j *Journal) readHead(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return j.db.Read(ctx, func(s *store.Session) error {
		var seq, readBytes int64
		if s.Get("SELECT seq, read_bytes FROM head", nil, &seq, &readBytes) {
			j.recent.advance(seq, nil)
			j.readBytes.Store(readBytes)
		}
		return nil
	})
}

// DB is the store, for reading.
func (j *Journal) DB() *store.DB { return j.db }

// Close writes what is waiting. It returns an error if that was lost.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	j.stop()
	j.stopped.Wait()
	return j.Err()
}

// Err says why the store cannot be written, or is nil while it can.
func (j *Journal) Err() error {
	if failure := j.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Admit lets a call start only if its event can be recorded. It waits up to a second for that.
func (j *Journal) Admit(ctx context.Context) error {
	var waited time.Duration
	for {
		err := j.Err()
		if err == nil && j.backlog.Load() <= maxBacklog {
			return nil
		}
		if waited >= admitWithin || ctx.Err() != nil {
			if err == nil {
				err = fmt.Errorf("%w as fast as calls arrive", ErrUnwritable)
			}
			return err
		}
		const pause = 5 * time.Millisecond
		time.Sleep(pause)
		waited += pause
	}
}

// Record adds an event to the next batch, and keeps it until that is written.
// The event is the journal's from here on. Callers that can flood go through Admit first.
func (j *Journal) Record(event *api.Event) {
	entry := newEntry(event)
	if j.backlog.Add(int64(len(entry.body))) > maxBacklog/4 && j.Err() == nil {
		signal(j.urgent)
	}
	j.enqueue(item{entry: entry})
}

// Commit runs change in the next transaction, at once, and returns when that is on disk.
// An error from change is only passed on, so change must refuse before it writes.
// Any other error wraps ErrUnwritable.
func (j *Journal) Commit(change func(*Tx) error) error {
	done := make(chan error, 1)
	if !j.enqueue(item{change: change, done: done}) {
		return fmt.Errorf("%w: the hub is stopping", ErrUnwritable)
	}
	signal(j.urgent)
	return <-done
}

// Later runs change with the next batch, before anything handed in afterwards, and again until a batch is written.
func (j *Journal) Later(change func(*Tx)) {
	j.enqueue(item{change: func(tx *Tx) error { change(tx); return nil }})
}

func (j *Journal) enqueue(it item) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return false
	}
	if j.queue = append(j.queue, it); len(j.queue) == 1 {
		signal(j.arrived)
	}
	return true
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
