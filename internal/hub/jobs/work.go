package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
)

// sweepEvery is how often deadlines are compared with the wall clock, so that a clock jump needs no care.
const sweepEvery = time.Second

var errStopping = errors.New("the hub was stopped")

func replicaLease(replica string) string { return "replica/" + replica }

// Recover deals with what an earlier run of this replica, or the original of a copied store, left open.
func (js *Jobs) Recover(copied func(*journal.Tx)) error {
	if err := js.leases.Inherit(replicaLease(js.db.Replica)); err != nil {
		return err
	}
	return js.journal.Commit(func(tx *journal.Tx) error {
		if tx.Exec("UPDATE head SET copied = 0 WHERE copied = 1") > 0 {
			for _, job := range query(tx.Session, bare+"WHERE open = 1 AND state IN ('pending', 'queued')") {
				s := step{to: api.Interrupted, reason: "the store was restored from a copy, and this job may have run since that was made"}
				if job.State == api.Pending {
					s = step{to: api.Stale, reason: "the store was restored from a copy, and this request may have been decided since that was made"}
				}
				_ = move(tx, job, s) // it was just read as waiting
			}
			copied(tx)
		}
		js.tidy(tx)
		return nil
	})
}

// Work runs jobs until ctx ends. It then starts no more, gives those that run the grace
// that it is told, and interrupts the rest.
func (js *Jobs) Work(ctx context.Context, grace func() time.Duration) {
	var holding sync.WaitGroup
	holding.Go(func() { js.leases.Hold(js.life, replicaLease(js.db.Replica), js.schedule) })
	<-ctx.Done()
	js.drain()
	overdue := time.AfterFunc(grace(), func() { js.end(errStopping) })
	js.running.Wait()
	overdue.Stop()
	js.end(errStopping)
	holding.Wait()
}

// drain admits no more runs, and ends those whose jobs are still queued. They stay so, for the next hub.
func (js *Jobs) drain() {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.draining = true
	for _, r := range js.runs {
		r.locked(func() {
			if r.checking {
				r.cancel(errStopping)
			}
		})
	}
}

// schedule sweeps for as long as the lease lasts. Its end stops every run, and the lease is renewed until they have.
func (js *Jobs) schedule(lease context.Context) {
	js.mu.Lock()
	js.lease = lease
	js.mu.Unlock()
	clear(js.leaseless)
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for lease.Err() == nil {
		js.sweep(lease)
		select {
		case <-js.wake:
		case <-ticker.C:
		case <-lease.Done():
		}
	}
	js.mu.Lock()
	js.lease = nil
	js.mu.Unlock()
	js.running.Wait()
}

func (js *Jobs) nudge() {
	select {
	case js.wake <- struct{}{}:
	default:
	}
}

// Notice acts on an event of any replica.
func (js *Jobs) Notice(record journal.Record) {
	state := api.JobState(record.Outcome)
	switch {
	case record.Type == api.TypeJob && state == api.Queued:
		js.nudge()
	case record.Type == api.TypeJob && state.Ended():
		run := js.run(record.Job)
		if run != nil && (state.Unrun() || state == api.Interrupted) {
			run.cancel(fmt.Errorf("the job is %s", state))
		}
		// A run of this replica hands its own outcome over, which spares its callers a query.
		if run == nil || state.Unrun() || js.db.Shared() {
			js.announceEnd(record.Job, nil)
		}
	case record.Type == api.TypeHub && record.Outcome == api.OutcomeCancelRequested:
		if run := js.run(record.Job); run != nil {
			event, _ := record.Event()
			cause := "the operator " + event.Operator + " cancelled it"
			if event.Reason != "" {
				cause += " (" + event.Reason + ")"
			}
			run.cancel(errors.New(cause))
		}
	}
}
