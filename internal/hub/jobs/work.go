package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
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
	// The lease must outlive ctx, for as long as the last jobs run.
	leased, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	unheld := context.AfterFunc(ctx, stop)
	js.leases.Hold(leased, replicaLease(js.db.Replica), func(held context.Context) {
		if !unheld() {
			return
		}
		defer func() { unheld = context.AfterFunc(ctx, stop) }()
		working, interrupt := context.WithCancelCause(held)
		js.setWorking(working)
		js.schedule(ctx, held)
		js.setWorking(nil) //nolint:staticcheck // nil means that no job may start
		if ctx.Err() != nil {
			js.stopChecks()
			defer time.AfterFunc(grace(), func() { js.stop(); interrupt(errStopping) }).Stop()
		} else {
			defer context.AfterFunc(ctx, js.stop)()
		}
		js.running.Wait()
		interrupt(nil)
	})
}

func (js *Jobs) setWorking(working context.Context) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.working = working
}

func (js *Jobs) accepting() bool {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.working != nil
}

func (js *Jobs) stop()         { js.givenUp.Store(true) }
func (js *Jobs) stopped() bool { return js.givenUp.Load() }

// stopChecks ends the runs whose jobs are still queued. Those stay queued for the next start.
func (js *Jobs) stopChecks() {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, r := range js.runs {
		r.locked(func() {
			if r.checking {
				r.cancel(errStopping)
			}
		})
	}
}

func (js *Jobs) schedule(ctx, held context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for ctx.Err() == nil && held.Err() == nil {
		js.sweep(held)
		select {
		case <-js.wake:
		case <-ticker.C:
		case <-ctx.Done():
		case <-held.Done():
		}
	}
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
		js.mu.Lock()
		defer js.mu.Unlock()
		if js.backlog {
			js.nudge()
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

// open is what the scheduler needs of a job.
type open struct {
	id, lane, owner string
	state           api.JobState
	expires         int64
}

func readOpen(s *store.Session) []open {
	var jobs []open
	for row := range s.Rows("SELECT id, lane, owner, state, expires FROM jobs WHERE open = 1 AND (state <> 'pending' OR expires <= ?) ORDER BY priority DESC, seq + 0", time.Now().UnixMilli()) {
		var job open
		var owner sql.NullString
		row.Scan(&job.id, &job.lane, &owner, &job.state, &job.expires)
		job.owner = owner.String
		jobs = append(jobs, job)
	}
	return jobs
}

func (o open) overdue() bool { return o.owner == "" && o.expires <= time.Now().UnixMilli() }

// orphaned reports whether nobody works on a job that has an owner.
func (js *Jobs) orphaned(job open, leases []string) bool {
	if job.owner == js.db.Replica {
		return js.run(job.id) == nil
	}
	return job.owner != "" && !slices.Contains(leases, replicaLease(job.owner))
}

// sweep starts the jobs whose turn it is. What fails here is tried again by the next sweep.
func (js *Jobs) sweep(ctx context.Context) {
	var jobs []open
	var leases []string
	if js.db.Read(ctx, func(s *store.Session) error { jobs, leases = readOpen(s), js.leases.Held(s); return nil }) != nil {
		return
	}
	if slices.ContainsFunc(jobs, func(job open) bool { return job.overdue() || js.orphaned(job, leases) }) &&
		js.journal.Commit(func(tx *journal.Tx) error { js.tidy(tx); jobs = readOpen(tx.Session); return nil }) != nil {
		return
	}
	busy := map[string]bool{}
	for _, job := range jobs {
		if job.lane != "" && job.owner != "" {
			busy[job.lane] = true
		}
	}
	backlog := false
	for _, job := range jobs {
		if job.state != api.Queued || job.owner != "" {
			continue
		}
		if busy[job.lane] {
			backlog = true
			continue
		}
		busy[job.lane] = job.lane != ""
		if run := js.admit(job.id); run != nil {
			run.locked(func() { run.checking = true })
			go js.start(run)
		}
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	if backlog && !js.backlog {
		js.nudge() // the lane may have come free before the flag was up
	}
	js.backlog = backlog
}

// tidy expires what is overdue and takes back what is orphaned.
func (js *Jobs) tidy(tx *journal.Tx) {
	leases := js.leases.Held(tx.Session)
	for _, found := range readOpen(tx.Session) {
		orphaned := js.orphaned(found, leases)
		if !orphaned && !found.overdue() {
			continue
		}
		job, err := load(tx.Session, bare, found.id)
		if err != nil {
			return
		}
		job.Owner = ""
		switch {
		case !orphaned:
			expire(tx, job)
		case job.State == api.Running:
			_ = move(tx, job, step{to: api.Interrupted, reason: "the hub that ran it stopped before it had an answer, so the state of what it acted on is unknown"}) // it was just read as running
		default:
			job.update(tx.Session, job.State)
		}
	}
}
