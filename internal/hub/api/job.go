package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// JobState is where a job stands.
type JobState string

// A job moves from pending through queued to running, and ends in one of the others.
const (
	Pending     JobState = "pending"
	Queued      JobState = "queued"
	Running     JobState = "running"
	Succeeded   JobState = "succeeded"
	Failed      JobState = "failed"
	Interrupted JobState = "interrupted" // the outcome is unknown
	Rejected    JobState = "rejected"
	Expired     JobState = "expired"
	Withdrawn   JobState = "withdrawn"
	Stale       JobState = "stale"
)

// Known reports whether this is one of the states.
func (s JobState) Known() bool {
	return !s.Ended() || s.Unrun() || s == Succeeded || s == Failed || s == Interrupted
}

// Ended reports whether the state is final.
func (s JobState) Ended() bool { return s != Pending && s != Queued && s != Running }

// Unrun reports whether the job ended with nothing done.
func (s JobState) Unrun() bool {
	return s == Rejected || s == Expired || s == Withdrawn || s == Stale
}

// OperatorRoute is the route of jobs that an operator starts; their client is the operator's name.
const OperatorRoute = "(console)"

// Job is a write, a question, or a read that a rule holds. While pending it is a request.
type Job struct {
	ID string `json:"id"`
	// Seq is the number of the job's first event.
	Seq      int64    `json:"seq"`
	Digest   string   `json:"digest"`
	State    JobState `json:"state"`
	Client   string   `json:"client"`
	Route    string   `json:"route"`
	Tool     string   `json:"tool"`
	Upstream string   `json:"upstream"`
	// Arguments are exact when Exact is set: for an operator, until the job ends. Otherwise they are masked.
	Arguments jsontext.Value `json:"arguments"`
	// Forwarded is all else that goes upstream with them: other parameters, _meta and headers.
	Forwarded jsontext.Value `json:"forwarded,omitzero"`
	Exact     bool           `json:"exact,omitzero"`
	Preview   Preview        `json:"preview"`
	// AgentReason is the call's `reason` argument: the agent's own words, unverified.
	AgentReason string `json:"agent_reason,omitzero"`
	// Policy says why the job waits or did not have to.
	Policy string `json:"policy,omitzero"`

	Created time.Time `json:"created"`
	// Expires is the earlier of the request's deadline and its plan's.
	Expires time.Time `json:"expires,omitzero"`
	Decided time.Time `json:"decided,omitzero"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Operator decided the job. Reason is their words, or why the job ended as it did.
	Operator string `json:"operator,omitzero"`
	Reason   string `json:"reason,omitzero"`
	// Detail is the difference that made the job stale.
	Detail string `json:"detail,omitzero"`
	Answer string `json:"answer,omitzero"`
	// Result is the start of the masked result's text.
	Result string `json:"result,omitzero"`
	// Plan is the plan that the job applies or, for a check, has made.
	Plan string `json:"plan,omitzero"`
	// Replaces is the expired or stale request that this job plans again.
	Replaces string `json:"replaces,omitzero"`
	TraceID  string `json:"trace_id,omitzero"`
	Group    string `json:"group,omitzero"`
	// Before holds the client's last calls before it asked, newest first. Lists leave it out.
	Before []Event `json:"before,omitempty"`
}

// Preview is what the hub itself found out about a job, for the person who decides.
type Preview struct {
	// Summary is one line, as in "restart ollama on ai".
	Summary string `json:"summary"`
	// Scope is a few words for a list, as in "2 hosts  3 changes".
	Scope string `json:"scope,omitzero"`
	// Warnings are blind spots and dangers. They are shown first.
	Warnings []string `json:"warnings,omitempty"`
	Facts    []Fact   `json:"facts,omitempty"`
	// Question is set for hub_ask. With Options, the answer must be one of them.
	Question string   `json:"question,omitzero"`
	Options  []string `json:"options,omitempty"`
}

// Fact is one labelled line of a preview.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// Decision is the body of approve, reject, cancel and discard. Approving needs the Digest.
type Decision struct {
	Digest string `json:"digest,omitzero"`
	Reason string `json:"reason,omitzero"`
	Answer string `json:"answer,omitzero"`
}
