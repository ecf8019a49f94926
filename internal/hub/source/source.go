// Package source is the one interface behind which upstreams and built-in tools sit,
// so that policy, approval, masking and recording exist once, above it.
//
// Params and results are era-neutral. They have the shape of the newest protocol
// revision, less its framing: no io.modelcontextprotocol/* request keys, progress
// token or trace context in _meta, and "resultType" may be absent when complete.
package source

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
)

// The methods that reach a source.
const (
	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"
)

// Source offers tools, and perhaps prompts and resources. It is safe for concurrent use.
// A read is one Call. A job is Resolve when it is asked for, Resolve again when it is
// approved, Recheck when its turn comes, and then one Call.
type Source interface {
	// Catalog returns what the source offers now. It never blocks.
	Catalog() *Catalog
	// Resolve finds what the call would act on, and changes nothing.
	// It returns a *Refusal for what is certain to be refused.
	Resolve(ctx context.Context, call *Call) (Target, error)
	// Recheck makes sure that call.Target still holds; the job is still queued meanwhile.
	// A *Refusal ends the job as stale. After ErrUnavailable it is tried again until it expires.
	Recheck(ctx context.Context, call *Call) error
	// Call runs the call, at most once. A result or an *RPCError is the definite answer.
	// A *Refusal or ErrUnavailable means that nothing was done. Any other error leaves
	// the outcome unknown. The texts of all of them are masked and shown to the client.
	Call(ctx context.Context, call *Call) (rawjson.Object, error)
}

// Watcher is a Source that can report changes to its resources.
type Watcher interface {
	// Watch returns at once. Until ctx ends, it calls updated, which must not block, after each change.
	Watch(ctx context.Context, uri string, updated func()) error
}

// Catalog is a snapshot of a source. It is never changed; a new one replaces it.
type Catalog struct {
	// Up is false while the source cannot be reached; it then offers nothing.
	// Since is zero until the first attempt to reach it has ended.
	Up        bool
	Since     time.Time
	LastError string
	Transport string
	Protocol  string
	// The definitions are raw, with the source's own names, and each has its name, uri or uriTemplate.
	Tools, Prompts, Resources, Templates []rawjson.Object
	Instructions                         string
	Completions                          bool
	// Warnings name what was left out, such as a malformed tool.
	Warnings []string
}

// Call is one request to a source.
type Call struct {
	Method string
	// Name is the source's own name of the tool or prompt, or the resource's URI.
	Name string
	// Params go to the source as they are; they carry that same name.
	Params rawjson.Object
	// Header holds the client headers that forward_headers names.
	Header http.Header
	// Route and Client say who calls. For an operator, Route is api.OperatorRoute.
	Route, Client string
	Peer          Peer
	Trace         Trace
	// Notify, when not nil, takes the call's progress and log notifications.
	// Progress comes without its token. It copies what it keeps, and must not be used after Call returns.
	Notify func(method string, params rawjson.Object)
	// Scratch, when not nil, is memory that the result may live in.
	Scratch *bytes.Buffer

	// Target and Job are set for Recheck, and for the Call of a job.
	Target Target
	Job    Job
	// PreviousPlan, which only the hub sets, is the plan that a check is to be compared with.
	PreviousPlan string
}

// Arguments returns the call's arguments, or {} when it has none.
func (c *Call) Arguments() jsontext.Value {
	if arguments := c.Params.Get("arguments"); arguments != nil && arguments.Kind() != 'n' {
		return arguments
	}
	return jsontext.Value("{}")
}

// Peer is what the client declared for this request.
type Peer struct {
	// Capabilities are those that an upstream may rely on; nil for none.
	Capabilities jsontext.Value `json:"capabilities,omitzero"`
	// LogLevel is the least severe log message that the client wants; empty for none.
	LogLevel string `json:"log_level,omitzero"`
	// Progress is set when the client wants progress notifications.
	Progress bool `json:"progress,omitzero"`
}

// Trace is W3C trace context.
type Trace struct {
	Parent  string `json:"traceparent,omitzero"`
	State   string `json:"tracestate,omitzero"`
	Baggage string `json:"baggage,omitzero"`
}

// Target is what a call acts on. It is stored with the job.
type Target struct {
	// Identity goes into the digest, so it must change whenever the thing acted on does:
	// an address, a container's id, a hash of a stack's definition, a plan and its commit.
	Identity string      `json:"identity"`
	Preview  api.Preview `json:"preview"`
	// Plan is the plan that the call applies. The request goes stale when that plan does.
	Plan string `json:"plan,omitzero"`
	// Deadline, when set, is the last moment at which the call can be approved.
	Deadline time.Time `json:"deadline,omitzero"`
	// Lane, when set, runs one job at a time across all replicas, higher Priority first.
	Lane     string `json:"lane,omitzero"`
	Priority int    `json:"priority,omitzero"`
	// PreApproved, when set, says why no human need be asked. Rules still come first.
	PreApproved string `json:"pre_approved,omitzero"`
	// Shared lets a client's repeat join the unfinished job even while another caller waits for it.
	Shared bool `json:"shared,omitzero"`
}

// Job is how a source reports on the job that it is running. No method blocks.
// The hub masks what it is given, but knows nothing of vault values.
type Job interface {
	ID() string
	Created() time.Time
	// Status tells console and agent, in one line, what is happening.
	Status(text string)
	// Print adds a line to the live output.
	Print(line string)
	// Hosts replaces the progress by host. The hub keeps the slice.
	Hosts(hosts []api.HostProgress)
	// Task adds a span to the job's trace.
	Task(name string, start, end time.Time, failed bool)
	// Made names the plan that the job has made.
	Made(plan string)
}

// Plans is where the hub keeps plans. Each change of state is journalled with it.
type Plans interface {
	// Add stores a new plan. Private is the source's own, and is never shown; it must hold no secret.
	Add(ctx context.Context, plan *api.Plan, private []byte) error
	// Get returns a plan with its body, or ErrNoPlan.
	Get(ctx context.Context, id string) (plan *api.Plan, private []byte, err error)
	// Ready lists the ready plans, without bodies, newest first.
	Ready(ctx context.Context) ([]*api.Plan, error)
	// Update changes a plan atomically. Change must be quick; its error is returned and changes nothing.
	Update(ctx context.Context, id string, change func(*api.Plan) error) error
}
