// Package jobs stores every write as a job that the hub owns, and runs each at most once.
//
// One function, move, makes every change of state: a conditional update in the same
// transaction as its event. A job is running on disk before its call is sent, and
// nothing leads out of running but an end, so no crash or race can send it twice.
package jobs

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

// ErrNoJob means that no job has that id, or none that the asker may see.
var ErrNoJob = errors.New("no such job")

// Job is a stored job. All of it but Sealed is masked.
type Job struct {
	Record

	// RepeatKey is equal for calls that repeat one another. It is dropped once the result is delivered.
	RepeatKey string
	// Sealed is the encrypted call until the job ends, and then whatever the outcome keeps.
	Sealed []byte
	// Reply is the ended job's answer, if it has one.
	Reply []byte
	// Spans are the tasks of a run, placed from its start. They go into its last event only.
	Spans []api.Span
}

// Record is the part of a job that is stored as JSON.
type Record struct {
	api.Job `json:",embed"`

	// Own is the source's name for the tool, and Write is false for a question or a held read.
	Own   string `json:"own"`
	Write bool   `json:"write,omitzero"`
	// Key or Issuer is what the client identified itself with.
	Key    string `json:"key,omitzero"`
	Issuer string `json:"issuer,omitzero"`
	// Target is without its preview, and its identity is a keyed digest.
	Target source.Target `json:"target"`
	// Owner is the replica that works on the job, and holds its lane.
	Owner string `json:"owner,omitzero"`
	// Wanted is set once a caller whom this replica cannot see may be waiting: one with a ticket, or on another replica.
	Wanted bool `json:"wanted,omitzero"`
	// Unawaited is set when no caller is to get the result, so that no later call joins the ended job.
	Unawaited bool `json:"unawaited,omitzero"`
	// Inherited is set when the approval of the job that this one continues covers it too.
	Inherited bool `json:"inherited,omitzero"`
	// KeepSealed is when an ended job's Sealed is dropped.
	KeepSealed time.Time `json:"keep_sealed,omitzero"`
	// Continues is the job whose input_required this one answers, and ContinuedBy the reverse.
	Continues   string `json:"continues,omitzero"`
	ContinuedBy string `json:"continued_by,omitzero"`

	Session  string `json:"session,omitzero"`
	SpanID   string `json:"span_id,omitzero"`
	ParentID string `json:"parent_span_id,omitzero"`
}

// Caller names the job's client in the store.
func (r *Record) Caller() string { return store.Caller(r.Route, r.Client) }

// Decided is the error of an attempt that lost: the job is no longer in the state that it needed.
type Decided struct{ Job api.Job }

func (d *Decided) Error() string {
	job := d.Job
	text := fmt.Sprintf("job %s is already %s", job.ID, job.State)
	switch {
	case job.State == api.Rejected || job.State == api.Withdrawn && job.Operator != "":
		text = fmt.Sprintf("job %s was already %s by %s", job.ID, job.State, job.Operator)
	case job.Operator != "":
		text = fmt.Sprintf("job %s was already approved by %s, and is %s", job.ID, job.Operator, job.State)
	}
	if job.Reason != "" {
		text += ": " + job.Reason
	}
	return text
}

// What a query reads of a job. A list leaves out long arguments.
const (
	bare   = "SELECT record, coalesce(repeat_key, ''), NULL, NULL, NULL FROM jobs "
	listed = "SELECT record, coalesce(repeat_key, ''), CASE WHEN octet_length(arguments) <= 16384 THEN arguments END, NULL, NULL FROM jobs "
	whole  = "SELECT record, coalesce(repeat_key, ''), arguments, sealed, reply FROM jobs "
)

func query(s *store.Session, query string, args ...any) []*Job {
	var found []*Job
	for row := range s.Rows(query, args...) {
		var record sql.RawBytes
		var arguments []byte
		job := new(Job)
		if row.Scan(&record, &job.RepeatKey, &arguments, &job.Sealed, &job.Reply) && s.Check(json.Unmarshal(record, &job.Record, api.JSON)) {
			job.Arguments = arguments
			found = append(found, job)
		}
	}
	return found
}

func load(s *store.Session, columns, id string) (*Job, error) {
	if found := query(s, columns+"WHERE id = ?", store.Text(id)); len(found) == 1 {
		return found[0], nil
	}
	return nil, ErrNoJob
}

const changingColumns = "state, open, owner, repeat_key, expires, purge, record"

// changing returns the values of changingColumns. An ended job stays open until its owner lets go of its lane.
func (j *Job) changing(s *store.Session) []any {
	record := j.Record
	record.Arguments = nil
	encoded, err := json.Marshal(&record, api.JSON)
	s.Check(err)
	var purge any
	if !j.KeepSealed.IsZero() {
		purge = j.KeepSealed.UnixMilli()
	}
	return []any{
		string(j.State), store.Flag(!j.State.Ended() || j.Owner != ""), store.TextOrNull(j.Owner), store.TextOrNull(j.RepeatKey),
		j.Expires.UnixMilli(), purge, store.Text(string(encoded)),
	}
}

func (j *Job) insert(s *store.Session) {
	s.Exec("INSERT INTO jobs ("+changingColumns+", seq, id, caller, lane, priority, plan, arguments, sealed) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
		append(j.changing(s), j.Seq, j.ID, j.Caller(), store.Text(j.Target.Lane), j.Target.Priority, store.TextOrNull(j.Target.Plan), []byte(j.Arguments), j.Sealed)...)
}

// update writes the job if it is still in the state from.
func (j *Job) update(s *store.Session, from api.JobState) bool {
	if j.State.Ended() && !from.Ended() {
		return s.Exec("UPDATE jobs SET ("+changingColumns+", sealed, reply) = (?,?,?,?,?,?,?,?,?) WHERE seq = ? AND state = ?",
			append(j.changing(s), j.Sealed, j.Reply, j.Seq, string(from))...) == 1
	}
	return s.Exec("UPDATE jobs SET ("+changingColumns+") = (?,?,?,?,?,?,?) WHERE seq = ? AND state = ?", append(j.changing(s), j.Seq, string(from))...) == 1
}
