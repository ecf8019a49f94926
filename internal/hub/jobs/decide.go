package jobs

import (
	"errors"
	"fmt"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
)

// ErrWrongDigest means that a decision names another request than the stored one.
var ErrWrongDigest = errors.New("the digest is not this request's, so nothing was decided: look at the request again, and use the digest that it shows")

// Approve queues a pending job, which may then wait for its turn for as long as queueFor.
func (js *Jobs) Approve(id, operator string, decision api.Decision, queueFor time.Duration) (*Job, error) {
	return js.change(id, func(tx *journal.Tx, job *Job) error {
		if err := decidable(tx, job, decision.Digest); err != nil {
			return err
		}
		if err := guard.Stored(tx.Session).Check(job.Route, job.Client, job.Write); err != nil {
			return fmt.Errorf("%w The request is still pending", err)
		}
		job.Answer, job.Expires = decision.Answer, time.Now().UTC().Add(queueFor)
		return move(tx, job, step{api.Queued, operator, decision.Reason})
	})
}

// Reject ends a pending job. The digest may be left out, since nothing runs.
func (js *Jobs) Reject(id, operator string, decision api.Decision) (*Job, error) {
	return js.change(id, func(tx *journal.Tx, job *Job) error {
		if decision.Digest == "" {
			decision.Digest = job.Digest
		}
		if err := decidable(tx, job, decision.Digest); err != nil {
			return err
		}
		return move(tx, job, step{api.Rejected, operator, decision.Reason})
	})
}

func decidable(tx *journal.Tx, job *Job, digest string) error {
	expireIfDue(tx, job)
	switch {
	case job.State != api.Pending:
		return &Decided{job.Job}
	case digest != job.Digest:
		return ErrWrongDigest
	}
	return nil
}

// expireIfDue ends a job that has waited too long. One that a replica works on does not wait.
func expireIfDue(tx *journal.Tx, job *Job) {
	if job.State.Ended() || job.Owner != "" || time.Now().Before(job.Expires) {
		return
	}
	s := step{to: api.Expired, reason: "nobody decided in time"}
	switch {
	case job.State == api.Queued:
		s.reason = "its turn did not come in time"
	case job.Expires.Equal(job.Target.Deadline):
		s = step{to: api.Stale, reason: "the plan expired before it was approved"}
	}
	_ = move(tx, job, s) // any job that waits can expire
}

// Cancel is an operator's: it withdraws a job that has not started, and asks the owner to stop one that has.
func (js *Jobs) Cancel(id, operator, reason string) (*Job, error) {
	return js.change(id, func(tx *journal.Tx, job *Job) error {
		if job.State != api.Running {
			return move(tx, job, step{api.Withdrawn, operator, reason})
		}
		tx.Append(&api.Event{
			Type: api.TypeHub, Outcome: api.OutcomeCancelRequested, Operator: operator, Reason: reason,
			Job: job.ID, Client: job.Client, Route: job.Route, Tool: job.Tool, Summary: job.Preview.Summary,
		})
		return nil
	})
}

// Withdraw is the client's own: it ends a job that has not started.
func (js *Jobs) Withdraw(id string) (*Job, error) {
	return js.change(id, withdraw)
}

func withdraw(tx *journal.Tx, job *Job) error {
	if allowed(job.State, api.Withdrawn) {
		// An earlier approval stays in the journal; the job's operator is whoever ended it.
		job.RepeatKey, job.Operator = "", ""
	}
	return move(tx, job, step{to: api.Withdrawn, reason: "the client withdrew it"})
}

// MarkStale ends a job if it is still pending.
func (js *Jobs) MarkStale(id string, refusal *source.Refusal) error {
	_, err := js.change(id, func(tx *journal.Tx, job *Job) error {
		if job.State != api.Pending {
			return nil
		}
		return markStale(tx, job, refusal)
	})
	return err
}

func markStale(tx *journal.Tx, job *Job, refusal *source.Refusal) error {
	job.Detail = refusal.Detail
	return move(tx, job, step{to: api.Stale, reason: refusal.Reason})
}

// MarkStaleWhere ends each job that has not started and for which why returns a reason.
func MarkStaleWhere(tx *journal.Tx, why func(*Job) string) {
	for _, job := range query(tx.Session, bare+"WHERE open = 1 AND state IN ('pending', 'queued')") {
		if reason := why(job); reason != "" {
			_ = markStale(tx, job, &source.Refusal{Reason: reason}) // it was just read as waiting
		}
	}
}
