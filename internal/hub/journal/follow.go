package journal

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

const (
	// recentBytes of the newest events are kept in memory, so that a follower that keeps up reads no disk.
	recentBytes = 2 << 20
	// batchBytes bounds what a follower gets at once.
	batchBytes = 256 << 10
)

// Record is a stored event. Body is its JSON, which must not be changed.
type Record struct {
	Seq     int64
	Type    api.EventType
	Outcome string
	Job     string
	Body    []byte
}

// Event decodes the record.
func (r Record) Event() (event api.Event, err error) {
	err = json.Unmarshal(r.Body, &event, api.JSON)
	return event, err
}

// Batch is a follower's next step.
type Batch struct {
	Records []Record
	// Through is the number reached.
	Through int64
	// Pruned is set when events of this step are gone.
	Pruned *api.Pruned
}

// recent knows the head, and holds a run of records without gaps.
type recent struct {
	mu      sync.Mutex
	head    int64
	records []Record
	bytes   int
	grown   chan struct{}
}

func (r *recent) advance(head int64, records []Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(records) > 0 && len(r.records) > 0 && r.records[len(r.records)-1].Seq+1 != records[0].Seq {
		r.records, r.bytes = nil, 0
	}
	r.records = append(r.records, records...)
	for _, record := range records {
		r.bytes += len(record.Body)
	}
	for r.bytes > recentBytes {
		r.bytes -= len(r.records[0].Body)
		r.records[0] = Record{}
		r.records = r.records[1:]
	}
	if head > r.head {
		r.head = head
		close(r.grown)
		r.grown = make(chan struct{})
	}
}

func (r *recent) after(seq int64) []Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.records) == 0 {
		return nil
	}
	start := seq + 1 - r.records[0].Seq
	if start < 0 || start >= int64(len(r.records)) {
		return nil
	}
	end := int(start)
	for size := 0; end < len(r.records) && size < batchBytes; end++ {
		size += len(r.records[end].Body)
	}
	return slices.Clone(r.records[start:end])
}

// Head returns the newest number that this process knows of, and a channel that closes when there is a newer one.
func (j *Journal) Head() (int64, <-chan struct{}) {
	j.recent.mu.Lock()
	defer j.recent.mu.Unlock()
	return j.recent.head, j.recent.grown
}

// After returns the next events after that number, without waiting for any.
func (j *Journal) After(ctx context.Context, seq int64) (Batch, error) {
	head, _ := j.Head()
	if seq >= head {
		return Batch{Through: seq}, nil
	}
	if records := j.recent.after(seq); records != nil {
		return Batch{Records: records, Through: records[len(records)-1].Seq}, nil
	}
	batch := Batch{Through: head}
	err := j.db.Read(ctx, func(s *store.Session) error {
		size := 0
		for row := range s.Rows("SELECT seq, type, outcome, job, body FROM events WHERE seq > ? ORDER BY seq LIMIT 500", seq) {
			var record Record
			var job sql.NullString
			row.Scan(&record.Seq, &record.Type, &record.Outcome, &job, &record.Body)
			record.Job, batch.Through = job.String, record.Seq
			batch.Records = append(batch.Records, record)
			if size += len(record.Body); size >= batchBytes {
				break
			}
		}
		if batch.Through-seq != int64(len(batch.Records)) {
			batch.Pruned = new(readPruned(s).numbers())
		}
		return nil
	})
	return batch, err
}

// Tail passes each batch after that number to each, until ctx ends or each fails. It outlasts a store that is away.
func (j *Journal) Tail(ctx context.Context, after int64, each func(Batch) error) error {
	for ctx.Err() == nil {
		head, grown := j.Head()
		if after >= head {
			select {
			case <-grown:
			case <-ctx.Done():
			}
			continue
		}
		batch, err := j.After(ctx, after)
		if err != nil {
			select {
			case <-time.After(retryEvery):
			case <-ctx.Done():
			}
			continue
		}
		if err := each(batch); err != nil {
			return err
		}
		after = batch.Through
	}
	return ctx.Err()
}

// Follow is Tail for a follower that wants some events, decoded.
func (j *Journal) Follow(ctx context.Context, after int64, want func(api.EventType, string) bool, each func([]api.Event, int64) error) error {
	return j.Tail(ctx, after, func(batch Batch) error {
		var events []api.Event
		for _, record := range batch.Records {
			if !want(record.Type, record.Outcome) {
				continue
			}
			event, err := record.Event()
			if err != nil {
				return err
			}
			events = append(events, event)
		}
		return each(events, batch.Through)
	})
}

// Cursor returns where the follower of that name stopped. A new one starts at the head.
func (j *Journal) Cursor(_ context.Context, name string) (seq int64, err error) {
	err = j.Commit(func(tx *Tx) error {
		tx.Exec("INSERT INTO cursors (name, seq) VALUES (?, ?) ON CONFLICT DO NOTHING", name, tx.head.seq)
		tx.Get("SELECT seq FROM cursors WHERE name = ?", store.Args{name}, &seq)
		return nil
	})
	return seq, err
}

// SaveCursor moves a follower's cursor forward.
func (j *Journal) SaveCursor(_ context.Context, name string, seq int64) error {
	return j.Commit(func(tx *Tx) error {
		tx.Exec("UPDATE cursors SET seq = ? WHERE name = ? AND seq < ?", seq, name, seq)
		return nil
	})
}
