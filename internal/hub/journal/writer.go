package journal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"hubd/internal/hub/store"
)

type doubt struct {
	seq  int64
	hash []byte
	// events is how many of the queue's first items were in that transaction.
	events int
}

func (j *Journal) write(ctx context.Context) {
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		pause := retryEvery
		if j.Err() == nil {
			pause = batchEvery
			select {
			case <-j.arrived:
			case <-ctx.Done():
			}
		}
		timer.Reset(pause)
		select {
		case <-j.urgent:
		case <-timer.C:
		case <-ctx.Done():
		}
		j.flush()
	}
	j.flush()
}

func (j *Journal) flush() {
	j.mu.Lock()
	batch := j.queue
	j.queue = make([]item, 0, len(batch))
	j.mu.Unlock()
	if len(batch) == 0 && j.Err() == nil {
		return
	}
	var tx Tx
	refusals := make([]error, len(batch))
	written := 0
	err := j.db.Write(func(s *store.Session) error {
		tx = Tx{Session: s, entries: make([]entry, 0, len(batch))}
		tx.lockHead()
		if j.Err() != nil {
			// A transaction that changes nothing succeeds even on a full disk.
			s.Exec("INSERT INTO cursors (name, seq) VALUES ('(probe)', 0) ON CONFLICT (name) DO UPDATE SET seq = cursors.seq + 1")
		}
		if j.doubt != nil && s.Get("SELECT seq FROM events WHERE seq = ? AND hash = ?", store.Args{j.doubt.seq, j.doubt.hash}, new(int64)) {
			written = j.doubt.events
		}
		for i := written; i < len(batch); i++ {
			if batch[i].change != nil {
				refusals[i] = batch[i].change(&tx)
			} else {
				tx.add(batch[i].entry)
			}
		}
		tx.finish()
		return nil
	})
	if err != nil {
		j.failed(batch, written, &tx, err)
		return
	}
	j.doubt = nil
	if j.failure.Swap(nil) != nil {
		j.log.Info("the journal can be written again")
	}
	j.publish(&tx)
	for i, it := range batch {
		j.backlog.Add(-int64(len(it.body)))
		if it.done != nil {
			it.done <- refusals[i]
		}
	}
}

// failed tells those who wait, and puts the rest of the batch back at the front of the queue.
func (j *Journal) failed(batch []item, written int, tx *Tx, cause error) {
	err := fmt.Errorf("%w: %w", ErrUnwritable, cause)
	if j.failure.Swap(&err) == nil {
		j.log.Error("the journal cannot be written; calls are refused until it can", "error", cause)
	}
	for i, it := range batch {
		if it.done != nil {
			it.done <- err
		}
		if i < written {
			j.backlog.Add(-int64(len(it.body)))
		}
	}
	events := slices.DeleteFunc(batch[written:], func(it item) bool { return it.done != nil })
	if written > 0 {
		j.doubt = nil
	}
	if tx.finished && len(tx.entries) > 0 {
		j.doubt = &doubt{seq: tx.head.seq, hash: tx.entries[len(tx.entries)-1].hash, events: len(events)}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.queue = append(events, j.queue...)
}

func (j *Journal) publish(tx *Tx) {
	records := make([]Record, len(tx.entries))
	for i, e := range tx.entries {
		records[i] = Record{Seq: e.event.Seq, Type: e.event.Type, Outcome: e.event.Outcome, Job: e.event.Job, Body: e.body}
		j.observe(e.event)
	}
	j.readBytes.Store(tx.head.readBytes)
	j.recent.advance(tx.head.seq, records)
}
