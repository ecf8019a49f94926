package jobs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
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
	defer js.nudge() // its lane is free again
	defer js.release(run)
	job, err := js.prepare(run)
	if err == nil {
		js.execute(run, job)
		return
	}
	js.giveBack(run, err)
	if !errors.Is(err, errTaken) {
		pause(run.ctx, retryEvery)
	}
}

// prepare returns the job once it is running on disk.
func (js *Jobs) prepare(run *Run) (*Job, error) {
	job, err := js.Get(run.ctx, run.id)
	if err != nil {
		return nil, err
	}
	if job.State != api.Queued {
		return nil, errTaken
	}
	if job.Target.Lane != "" {
		if _, err := js.change(job.ID, js.claim); err != nil {
			return nil, err
		}
	}
	if err := js.executor.Recheck(run.ctx, job, run); err != nil {
		return nil, err
	}
	begun, err := js.change(job.ID, func(tx *journal.Tx, job *Job) error { return js.begin(tx, job, run) })
	if err != nil {
		return nil, err
	}
	begun.Arguments, begun.Sealed = job.Arguments, job.Sealed
	return begun, nil
}

// claim takes the job's lane, which keeps the job from expiring while it is checked again.
func (js *Jobs) claim(tx *journal.Tx, job *Job) error {
	expireIfDue(tx, job)
	if job.State != api.Queued || tx.Get("SELECT id FROM jobs WHERE open = 1 AND lane = ? AND owner IS NOT NULL", store.Args{job.Target.Lane}, new(string)) {
		return errTaken
	}
	job.Owner = js.db.Replica
	job.update(tx.Session, api.Queued)
	return nil
}

// begin is the point of no return.
func (js *Jobs) begin(tx *journal.Tx, job *Job, run *Run) error {
	expireIfDue(tx, job)
	if job.State != api.Queued || job.Target.Lane != "" && job.Owner != js.db.Replica {
		return errTaken
	}
	if err := guard.Stored(tx.Session).Check(job.Route, job.Client, job.Write); err != nil {
		return err
	}
	if !run.endCheck() {
		return errTaken
	}
	job.Owner = js.db.Replica
	return move(tx, job, step{to: api.Running})
}

// giveBack lets go of a job whose call was not sent. A refusal ends it; otherwise it waits for another try.
func (js *Jobs) giveBack(run *Run, cause error) {
	refusal, refused := errors.AsType[*source.Refusal](cause)
	refused = refused && run.ctx.Err() == nil
	// If this fails, a sweep takes the job back.
	_ = js.persist(func(tx *journal.Tx) error {
		job, err := load(tx.Session, bare, run.id)
		if err != nil || job.Owner != "" && job.Owner != js.db.Replica {
			return err
		}
		owned := job.Owner != ""
		switch job.Owner = ""; {
		case job.State == api.Running && !errors.Is(cause, journal.ErrUnwritable):
		case job.State == api.Running: // by a commit whose answer was lost
			job.RepeatKey = ""
			return move(tx, job, step{to: api.Failed, reason: "Nothing was done: the hub lost touch with its store just as the job was to start"})
		case job.State == api.Queued && refused:
			return markStale(tx, job, refusal)
		case owned:
			job.update(tx.Session, job.State)
		}
		return nil
	})
}

// execute makes the call and stores its outcome.
func (js *Jobs) execute(run *Run, job *Job) {
	run.locked(func() { run.started = job.Started })
	outcome := js.executor.Execute(run.ctx, job, run)
	job.Reply, job.Result, job.Sealed, job.KeepSealed = outcome.Reply, outcome.Result, outcome.Sealed, outcome.KeepSealed
	run.locked(func() { job.Spans, job.Plan = run.spans, cmp.Or(run.plan, job.Plan) })
	job.Owner = ""
	var ended Job
	err := js.persist(func(tx *journal.Tx) error {
		ended = *job
		return move(tx, &ended, step{to: outcome.State, reason: outcome.Reason})
	})
	if err == nil {
		js.announceEnd(job.ID, &ended)
		return
	}
	// Another replica has ended the job, an earlier try was committed after all, or the hub can wait no longer.
	js.log.Warn("a job may show as interrupted, although this hub has its outcome", "job", job.ID, "outcome", outcome.State, "result", outcome.Result)
	js.announceEnd(job.ID, nil)
}

// persist commits a change, however long the store takes to come back, unless the hub stops first.
func (js *Jobs) persist(change func(*journal.Tx) error) error {
	for {
		err := js.journal.Commit(change)
		if !errors.Is(err, journal.ErrUnwritable) || js.life.Err() != nil {
			return err
		}
		pause(js.life, retryEvery/4)
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
