package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
)

// open is what a sweep needs of a job.
type open struct {
	id, lane, owner string
	state           api.JobState
	overdue         bool
	// orphaned is set when the job has an owner, and nobody works on it.
	orphaned bool
}

func (o open) untidy() bool { return o.overdue || o.orphaned }

// sweep starts the jobs whose turn it is. What fails here is tried again by the next sweep.
func (js *Jobs) sweep(ctx context.Context) {
	var jobs []open
	err := js.db.Read(ctx, func(s *store.Session) error { jobs = js.survey(s); return nil })
	if err == nil && slices.ContainsFunc(jobs, open.untidy) {
		err = js.journal.Commit(func(tx *journal.Tx) error { js.tidy(tx); jobs = js.survey(tx.Session); return nil })
	}
	if err != nil {
		clear(js.leaseless) // the others could not renew either
		return
	}
	busy := map[string]bool{}
	for _, job := range jobs {
		if job.lane != "" && job.owner != "" {
			busy[job.lane] = true
		}
	}
	for _, job := range jobs {
		if job.state != api.Queued || job.owner != "" || busy[job.lane] {
			continue
		}
		busy[job.lane] = job.lane != ""
		if run := js.admit(job.id, true); run != nil {
			go js.start(run)
		}
	}
}

// survey returns the open jobs in the order of their turns, without the requests that still have time.
func (js *Jobs) survey(s *store.Session) []open {
	var jobs []open
	now := time.Now()
	for row := range s.Rows(`SELECT id, lane, coalesce(owner, ''), state, expires FROM jobs
		WHERE open = 1 AND (state <> 'pending' OR expires < ?) ORDER BY priority DESC, seq + 0`, now.UnixMilli()) {
		var job open
		var expires int64
		row.Scan(&job.id, &job.lane, &job.owner, &job.state, &expires)
		job.overdue = job.owner == "" && expires < now.UnixMilli()
		jobs = append(jobs, job)
	}
	leases, leaseless := js.leases.Held(s), map[string]time.Time{}
	for i, job := range jobs {
		switch {
		case job.owner == js.db.Replica:
			jobs[i].orphaned = js.run(job.id) == nil
		case job.owner != "" && !slices.Contains(leases, replicaLease(job.owner)):
			// A live owner's lease also lapses, until its next renewal, when the database was away or its clock jumps.
			leaseless[job.owner] = cmp.Or(js.leaseless[job.owner], now)
			jobs[i].orphaned = now.Sub(leaseless[job.owner]) >= 2*js.leases.RenewEvery()
		}
	}
	js.leaseless = leaseless
	return jobs
}

// tidy expires what is overdue and takes back what is orphaned.
func (js *Jobs) tidy(tx *journal.Tx) {
	for _, found := range js.survey(tx.Session) {
		if !found.untidy() {
			continue
		}
		job, err := load(tx.Session, bare, found.id)
		if err != nil {
			return
		}
		switch job.Owner = ""; {
		case found.overdue:
			expireIfDue(tx, job)
		case job.State == api.Running:
			const reason = "the hub that ran it stopped before it had an answer, so the state of what it acted on is unknown"
			_ = move(tx, job, step{to: api.Interrupted, reason: reason}) // it was just read as running
		default:
			job.update(tx.Session, job.State)
		}
	}
}
