package jobs

import (
	"context"
	"slices"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/rawjson"
)

// Notification is a running job's progress or log message.
type Notification struct {
	Method string
	Params rawjson.Object
}

// Waiter is one connected caller of a job. It must end with Leave, Cancel or Sent.
type Waiter struct {
	// Job is as it was when the caller came.
	Job *Job
	// Joined is set when the caller's call repeated this job.
	Joined bool
	// Ended yields once the job has ended: the job, or nil if it must be read from the store.
	Ended chan *Job
	// Notifications drops what a slow caller does not take, so that no caller slows a job.
	Notifications chan Notification

	jobs *Jobs
}

// Watch registers a caller of a job. Unless that is done in the transaction that read the job,
// the caller must read the job again afterwards, since it may have ended in between.
func (js *Jobs) Watch(job *Job) *Waiter {
	snapshot := *job
	waiter := &Waiter{Job: &snapshot, Ended: make(chan *Job, 1), Notifications: make(chan Notification, 32), jobs: js}
	js.mu.Lock()
	defer js.mu.Unlock()
	js.waiters[job.ID] = append(js.waiters[job.ID], waiter)
	return waiter
}

func (js *Jobs) callers(id string) int {
	js.mu.Lock()
	defer js.mu.Unlock()
	return len(js.waiters[id])
}

func (js *Jobs) announceEnd(id string, job *Job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, waiter := range js.waiters[id] {
		select {
		case waiter.Ended <- job:
		default:
		}
	}
}

// Leave ends the wait.
func (w *Waiter) Leave() {
	js, id := w.jobs, w.Job.ID
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.waiters[id] = slices.DeleteFunc(js.waiters[id], func(other *Waiter) bool { return other == w }); len(js.waiters[id]) == 0 {
		delete(js.waiters, id)
	}
}

// Cancel leaves, and withdraws a pending job that no other caller waits for or holds a ticket of.
func (w *Waiter) Cancel() {
	w.Leave()
	// If this fails, the request stays until it is decided or expires.
	_, _ = w.jobs.change(w.Job.ID, func(tx *journal.Tx, job *Job) error {
		if job.State != api.Pending || job.Wanted || w.jobs.callers(job.ID) > 0 {
			return nil
		}
		return withdraw(tx, job)
	})
}

// Ticket notes that the caller leaves with the job's id, and returns the job as it is now.
func (w *Waiter) Ticket(ctx context.Context) (*Job, error) {
	js := w.jobs
	job, err := js.Get(ctx, w.Job.ID)
	if err == nil && job.State == api.Pending && !job.Wanted {
		js.note(func(tx *journal.Tx) {
			if job, err := load(tx.Session, bare, w.Job.ID); err == nil && job.State == api.Pending {
				job.Wanted = true
				job.update(tx.Session, api.Pending)
			}
		})
	}
	return job, err
}

// Sent leaves after the ended job's outcome was written to the caller. If all of it was, the same call again is a new job.
func (w *Waiter) Sent(whole bool) {
	if !whole || w.Job.RepeatKey == "" {
		w.Leave()
		return
	}
	// Leaving in the journal's order keeps the caller's next call from joining before that.
	delivered := func(tx *journal.Tx) {
		tx.Exec("UPDATE jobs SET repeat_key = NULL WHERE seq = ?", w.Job.Seq)
		w.Leave()
	}
	if !w.jobs.db.Shared() {
		w.jobs.journal.Later(delivered)
		return
	}
	go func() {
		defer w.Leave()
		w.jobs.note(delivered)
	}()
}

// note makes a change that the caller's next request must see. On one replica the journal's order
// ensures that without a wait. A note that is lost errs towards running less.
func (js *Jobs) note(change func(*journal.Tx)) {
	if js.db.Shared() {
		_ = js.journal.Commit(func(tx *journal.Tx) error { change(tx); return nil })
	} else {
		js.journal.Later(change)
	}
}
