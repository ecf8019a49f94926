package jobs

import (
	"slices"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
)

// allowed is the state machine. A new job has no state; one that needs no human skips ahead.
func allowed(from, to api.JobState) bool {
	switch from {
	case "":
		return !to.Ended()
	case api.Pending:
		return to == api.Queued || to.Unrun()
	case api.Queued:
		// Only a copy of a store interrupts a queued job: the original may have run it.
		return to == api.Running || to == api.Interrupted || to.Unrun() && to != api.Rejected
	case api.Running:
		return slices.Contains([]api.JobState{api.Succeeded, api.Failed, api.Interrupted}, to)
	}
	return false
}

// step is a change of state and its cause.
type step struct {
	to api.JobState
	// operator is who made this very step, if a person did.
	operator, reason string
}

// move makes every change of state. The job must have been read in this transaction, or be this replica's own.
func move(tx *journal.Tx, job *Job, s step) error {
	from, before := job.State, job.Job
	if !allowed(from, s.to) {
		return &Decided{before}
	}
	now := time.Now().UTC()
	job.State = s.to
	if s.operator != "" {
		job.Operator = s.operator
	}
	if from == api.Pending {
		job.Decided = now
	}
	if s.reason != "" {
		job.Reason = s.reason
	}
	switch {
	case s.to == api.Running:
		job.Started, job.Expires = now, time.Time{}
	case s.to.Ended():
		job.Ended = now
		if job.KeepSealed.IsZero() {
			job.Sealed = nil
		}
		if job.Unawaited {
			job.RepeatKey = ""
		}
	}
	if from == "" {
		job.Seq = tx.NextSeq()
		job.insert(tx.Session)
	} else if !job.update(tx.Session, from) {
		return &Decided{before}
	}
	tx.Append(job.event(from, s, now))
	return nil
}

func (j *Job) event(from api.JobState, s step, now time.Time) *api.Event {
	event := &api.Event{
		Time: now, Type: api.TypeJob, Outcome: string(j.State), Operator: s.operator, Reason: s.reason,
		Client: j.Client, Route: j.Route, Tool: j.Tool, Upstream: j.Upstream, Write: j.Write,
		Job: j.ID, Plan: j.Plan, Summary: j.Preview.Summary, TraceID: j.TraceID, Group: j.Group, Session: j.Session,
	}
	switch {
	case from == "":
		event.Arguments, event.Digest, event.Reason = j.Arguments, j.Digest, j.Policy
		event.Warnings, event.Expires = j.Preview.Warnings, j.Expires
		if j.Route == api.OperatorRoute {
			event.Operator = j.Client
		}
	case from == api.Pending && s.operator != "":
		event.Digest = j.Digest
	}
	if j.State.Ended() {
		event.Operator, event.Result, event.Size, event.Detail = j.Operator, j.Result, len(j.Reply), j.Detail
		event.Micros, event.Spans = max(now.Sub(j.Created).Microseconds(), 0), j.phases()
		event.SpanID, event.ParentID = j.SpanID, j.ParentID
	}
	return event
}

// phases never run backwards, whatever the clock has done and whichever replica's it was.
func (j *Job) phases() []api.Span {
	var spans []api.Span
	var offset time.Duration
	add := func(kind api.SpanKind, end time.Time, failed bool) {
		length := max(end.Sub(j.Created)-offset, 0)
		if length > time.Millisecond || kind == api.SpanUpstream {
			spans = append(spans, api.Span{Kind: kind, Offset: offset.Microseconds(), Micros: length.Microseconds(), Failed: failed})
		}
		offset += length
	}
	if !j.Decided.IsZero() {
		add(api.SpanHuman, j.Decided, false)
	}
	if j.Started.IsZero() {
		add(api.SpanQueue, j.Ended, false)
		return spans
	}
	add(api.SpanQueue, j.Started, false)
	started := offset.Microseconds()
	add(api.SpanUpstream, j.Ended, j.State != api.Succeeded)
	for _, task := range j.Spans {
		task.Offset += started
		spans = append(spans, task)
	}
	return spans
}
