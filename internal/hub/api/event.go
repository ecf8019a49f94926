// Package api holds the admin API's wire types, its event filter and its client.
// It is all that the console may import from the hub.
//
// Any string in these types may come from an agent, an upstream or a host.
// Secrets in them are masked; control characters are not escaped.
package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// EventType says what an Event records.
type EventType string

// The event types. Each one's comment lists the outcomes it takes.
const (
	// TypeCall is one finished tool call: ok, error, failed, ticket, refused or cancelled.
	TypeCall EventType = "call"
	// TypeRequest is a finished prompt, resource or completion request, with a call's outcomes.
	TypeRequest EventType = "request"
	// TypeJob is a job's change of state; the outcome is the new JobState.
	TypeJob EventType = "job"
	// TypePlan is a plan's change of state; the outcome is the new PlanState.
	TypePlan EventType = "plan"
	// TypeRefusal is a request turned away before it named a tool, or a refused
	// operator action: refused. Count says how many like it the event stands for.
	TypeRefusal EventType = "refusal"
	// TypeUpstream is an upstream's change of health: up or down.
	TypeUpstream EventType = "upstream"
	// TypePin is a change of a tool's definition: changed, held or accepted. Detail is the diff.
	TypePin EventType = "pin"
	// TypeFreeze is frozen or unfrozen, for all writes or for Client.
	TypeFreeze EventType = "freeze"
	// TypeAlert flags a client: loop or budget.
	TypeAlert EventType = "alert"
	// TypeHub is the hub's own life: started, stopped, reloaded, reload_failed, pruned or cancel_requested.
	TypeHub EventType = "hub"
)

// Outcomes, besides the job and plan states.
const (
	OutcomeOK        = "ok"
	OutcomeError     = "error"  // the tool answered, with isError or a JSON-RPC error
	OutcomeFailed    = "failed" // the tool gave no answer
	OutcomeTicket    = "ticket" // the job outlived the call
	OutcomeRefused   = "refused"
	OutcomeCancelled = "cancelled"

	OutcomeUp   = "up"
	OutcomeDown = "down"

	OutcomeChanged  = "changed"
	OutcomeHeld     = "held"
	OutcomeAccepted = "accepted"

	OutcomeFrozen   = "frozen"
	OutcomeUnfrozen = "unfrozen"

	OutcomeLoop   = "loop"
	OutcomeBudget = "budget"

	OutcomeStarted         = "started"
	OutcomeStopped         = "stopped"
	OutcomeReloaded        = "reloaded"
	OutcomeReloadFailed    = "reload_failed"
	OutcomePruned          = "pruned"
	OutcomeCancelRequested = "cancel_requested"
)

// Chain names one of the journal's two hash chains.
type Chain string

// The two chains differ in how long they are kept.
const (
	ChainActions Chain = "actions"
	ChainReads   Chain = "reads"
)

// Event is one entry of the journal.
type Event struct {
	Seq int64 `json:"seq,omitzero"`
	// Time is when the event was recorded: for a call, its end.
	Time    time.Time `json:"time"`
	Type    EventType `json:"type"`
	Chain   Chain     `json:"chain,omitzero"`
	Outcome string    `json:"outcome,omitzero"`

	Client   string `json:"client,omitzero"`
	Operator string `json:"operator,omitzero"`
	Route    string `json:"route,omitzero"`
	Remote   string `json:"remote,omitzero"`

	// Method is set on a request event; Tool is then the prompt's name or the resource's URI.
	Method string `json:"method,omitzero"`
	// Tool is the name that the client used. Upstream is empty when no such tool exists.
	Tool     string `json:"tool,omitzero"`
	Upstream string `json:"upstream,omitzero"`
	Write    bool   `json:"write,omitzero"`
	// Arguments is a JSON string that holds their start when ArgumentsCut is set.
	Arguments    jsontext.Value `json:"arguments,omitzero"`
	ArgumentsCut bool           `json:"arguments_cut,omitzero"`
	// Result is the start of the result's JSON, and Size the length of all of it.
	Result string `json:"result,omitzero"`
	Size   int    `json:"size,omitzero"`
	// ResultID is set when the reply was cut; hub_page takes it.
	ResultID string `json:"result_id,omitzero"`
	// Code is the JSON-RPC error code that the client got, if any.
	Code int `json:"code,omitzero"`

	Job    string `json:"job,omitzero"`
	Digest string `json:"digest,omitzero"`
	Plan   string `json:"plan,omitzero"`
	// Summary says in one line what a job does, as in "restart ollama on ai".
	Summary string `json:"summary,omitzero"`
	// Warnings and Expires are set on a pending job's event.
	Warnings []string  `json:"warnings,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Reason is why: a refusal's cause, an operator's words, the last error.
	Reason string `json:"reason,omitzero"`
	Detail string `json:"detail,omitzero"`
	Count  int    `json:"count,omitzero"`

	// Micros is the duration of a call, or of an ended job since it was asked for.
	Micros int64 `json:"duration_us,omitzero"`
	// Spans are the phases of a call or an ended job.
	Spans   []Span `json:"spans,omitempty"`
	TraceID string `json:"trace_id,omitzero"`
	SpanID  string `json:"span_id,omitzero"`
	// ParentID is the client's span for a call, and the call's span for a job.
	ParentID string `json:"parent_span_id,omitzero"`
	// Group ties calls together: the trace id if the client sent one, else its session, else empty.
	Group     string `json:"group,omitzero"`
	Session   string `json:"session,omitzero"`
	RequestID string `json:"request_id,omitzero"`
	Protocol  string `json:"protocol,omitzero"`
}

// Duration is Micros as a duration.
func (e *Event) Duration() time.Duration { return time.Duration(e.Micros) * time.Microsecond }

// Started is when the call or job began.
func (e *Event) Started() time.Time { return e.Time.Add(-e.Duration()) }

// Span is one phase of an event, placed from the event's start.
type Span struct {
	Kind SpanKind `json:"kind"`
	// Name is set for a task.
	Name   string `json:"name,omitzero"`
	Offset int64  `json:"offset_us,omitzero"`
	Micros int64  `json:"duration_us"`
	Failed bool   `json:"failed,omitzero"`
}

// SpanKind says what a span's time went to.
type SpanKind string

// Tasks lie inside the upstream span; the others follow one another.
const (
	SpanPolicy   SpanKind = "policy"
	SpanHuman    SpanKind = "human"
	SpanQueue    SpanKind = "queue"
	SpanUpstream SpanKind = "upstream"
	SpanTask     SpanKind = "task"
)

// EventPage is one step of a search through the journal. A step is bounded in
// time, so it can be empty and still have More.
type EventPage struct {
	Events []Event `json:"events"`
	// Next is the `before` or `after` that continues the search.
	Next int64 `json:"next"`
	More bool  `json:"more"`
	// Pruned is set when the search passed through a pruned range.
	Pruned *Pruned `json:"pruned,omitzero"`
}

// Pruned tells that events of the named chains are gone, up to and including these numbers.
type Pruned struct {
	Reads   int64 `json:"reads,omitzero"`
	Actions int64 `json:"actions,omitzero"`
}

// Frame is one message of the event stream. A frame with only Head is the
// heartbeat; the first frame is one, and another follows each HeartbeatEvery.
type Frame struct {
	// Head is the journal's newest number.
	Head int64 `json:"head"`
	// Events continue from the last frame's, with no gap or repeat unless Pruned is set.
	Events []Event `json:"events,omitempty"`
	Pruned *Pruned `json:"pruned,omitzero"`
	// Live replaces the last one. It is sent on change, to streams that asked for it, and may skip states.
	Live *Live `json:"live,omitzero"`
}

// HeartbeatEvery is the longest silence on a healthy event stream.
const HeartbeatEvery = 5 * time.Second

// Live is what one replica is doing now. None of it is numbered or stored.
type Live struct {
	// Calls are the oldest calls in flight, as events without a number; Time is their start.
	Calls []Event `json:"calls"`
	Runs  []Run   `json:"runs"`
	// JournalError says why the store cannot write; it is empty while it can.
	JournalError string `json:"journal_error,omitzero"`
}

// Run is the progress of a job that the hub is working on.
type Run struct {
	Job string `json:"job"`
	// Status is one line for people, as in "checking the hosts again; nothing is applied yet".
	Status string         `json:"status,omitzero"`
	Hosts  []HostProgress `json:"hosts,omitempty"`
	// Lines counts the lines of output so far; Client.Output fetches them.
	Lines int `json:"lines,omitzero"`
}

// HostProgress is where an Ansible run stands on one host.
type HostProgress struct {
	Recap `json:",embed"`

	Task string `json:"task,omitzero"`
}

// Output is the newest part of a run's output. From numbers its first line, counting from 0.
type Output struct {
	From  int      `json:"from"`
	Lines []string `json:"lines"`
}
