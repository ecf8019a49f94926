package jobs

import (
	"context"
	"errors"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
)

const retryEvery = time.Second

// Executor does a job's work.
type Executor interface {
	// Recheck runs while the job is queued. A masked *source.Refusal ends the job as stale; after any other error it is tried again.
	Recheck(ctx context.Context, job *Job, run *Run) error
	// Execute makes the call. The job is running on disk by then.
	Execute(ctx context.Context, job *Job, run *Run) Outcome
}

// Outcome is how a run ended, masked.
type Outcome struct {
	// State is succeeded, failed or interrupted.
	State  api.JobState
	Reason string
	// Reply is what callers get, and Result the start of its text.
	Reply  []byte
	Result string
	// Sealed stays in the store until KeepSealed.
	Sealed     []byte
	KeepSealed time.Time
}

var errTaken = errors.New("the job or its lane is taken")

// start takes a queued job through its last check, and runs it.
func (js *Jobs) start(run *Run) {
	defer js.release(run)
	job, err := js.Get(run.ctx, run.id)
	if err != nil {
		pause(run.ctx, retryEvery)
		return
	}
	if job.State != api.Queued {
		return
	}
	if job.Target.Lane != "" {
		if _, err = js.change(job.ID, js.claim); errors.Is(err, errTaken) {
			return
		}
	}
	if err == nil {
		err = js.executor.Recheck(run.ctx, job, run)
	}
	if err == nil {
		err = js.begin(run, job)
	}
	if err == nil {
		js.execute(run, job)
		return
	}
	var refusal *source.Refusal
	stale := errors.As(err, &refusal) && run.ctx.Err() == nil
	ended := false
	if stale || job.Target.Lane != "" {
		// If this fails, the next sweep lets go of the job.
		_, _ = js.change(job.ID, func(tx *journal.Tx, job *Job) error {
			if job.State != api.Running && (job.Owner == js.db.Replica || job.Owner == "") {
				job.Owner = ""
				job.update(tx.Session, job.State)
				ended = job.State.Ended() || stale && markStale(tx, job, refusal) == nil
			}
			return nil
		})
	}
	if !ended && !errors.Is(err, errTaken) {
		pause(run.ctx, retryEvery)
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// claim takes the job's lane, which keeps the job from expiring while it is checked again.
func (js *Jobs) claim(tx *journal.Tx, job *Job) error {
	if job.State != api.Queued || tx.Get("SELECT id FROM jobs WHERE open = 1 AND lane = ? AND owner IS NOT NULL", []any{job.Target.Lane}, new(string)) {
		return errTaken
	}
	job.Owner = js.db.Replica
	job.update(tx.Session, api.Queued)
	return nil
}

// begin is the point of no return.
func (js *Jobs) begin(run *Run, job *Job) error {
	begun, err := js.change(job.ID, func(tx *journal.Tx, job *Job) error {
		claimed := job.Owner == js.db.Replica || job.Owner == "" && job.Target.Lane == ""
		if job.State != api.Queued || !claimed || !js.accepting() || run.ctx.Err() != nil {
			return errTaken
		}
		if job.Owner == "" && time.Now().After(job.Expires) {
			expire(tx, job)
			return errTaken
		}
		if err := guard.Stored(tx.Session).Check(job.Route, job.Client, job.Write); err != nil {
			return err
		}
		job.Owner = js.db.Replica
		run.locked(func() { run.checking = false })
		return move(tx, job, step{to: api.Running})
	})
	if err == nil {
		begun.Arguments = job.Arguments
		job.Record = begun.Record
	}
	return err
}

// execute makes the call and stores its outcome, however long the store takes to come back.
func (js *Jobs) execute(run *Run, job *Job) {
	run.locked(func() { run.started = job.Started })
	outcome := js.executor.Execute(run.ctx, job, run)
	job.Reply, job.Result, job.Sealed, job.KeepSealed = outcome.Reply, outcome.Result, outcome.Sealed, outcome.KeepSealed
	run.locked(func() {
		if job.Spans = run.spans; run.plan != "" {
			job.Plan = run.plan
		}
	})
	job.Owner = ""
	for {
		ended := *job
		err := js.journal.Commit(func(tx *journal.Tx) error { return move(tx, &ended, step{to: outcome.State, reason: outcome.Reason}) })
		switch {
		case err == nil:
			js.announceEnd(job.ID, &ended)
			return
		case !errors.Is(err, journal.ErrUnwritable):
			js.announceEnd(job.ID, nil) // another replica has ended it, or the last try was committed after all
			return
		case js.stopped():
			js.log.Error("a job's outcome could not be stored; it will show as interrupted", "job", job.ID, "outcome", outcome.State)
			return
		}
		time.Sleep(retryEvery / 4)
	}
}
