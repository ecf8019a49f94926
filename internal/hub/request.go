package hub

import (
	"bytes"
	"errors"
	"net/http"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// ErrCancelled is the cause that a request's context ends with when the client cancels it.
// With any other cause the client is taken to be merely gone, and its job stays.
var ErrCancelled = errors.New("the client cancelled the call")

// Caller is an identified client. It is comparable.
type Caller struct {
	Route string `json:"route"`
	// Name is the config's name, or "SUBJECT@ISSUER" for an OIDC client.
	Name string `json:"name"`
	// Key is the hash of the key that was presented, in hex; Issuer is set instead for OIDC.
	Key    string `json:"key,omitzero"`
	Issuer string `json:"issuer,omitzero"`
}

// Request is a tools/call, prompts/get, resources/read or completion/complete,
// era-neutral as package source describes, and with the names that the client sees.
type Request struct {
	Caller Caller
	// Toolsets, when not nil, narrows the caller's view to these upstreams or prefixes.
	Toolsets []string
	Method   string
	Params   rawjson.Object
	// Header is the whole HTTP header; the hub picks what forward_headers names.
	Header http.Header
	Peer   source.Peer
	// Trace is from _meta or else the HTTP header, unchecked.
	Trace source.Trace
	// AsTask asks for a job's Task in place of a long hold.
	AsTask bool

	// These label the call in the journal.
	Session, RequestID, Protocol, Remote string

	// Holding, when not nil, is called once the call starts to wait for a human or a queue.
	Holding func()
	// Notify, when not nil, takes masked progress (without its token) and log notifications.
	// It may be called from other goroutines, but not after Do has returned.
	Notify func(method string, params rawjson.Object)
	// Scratch, when not nil, is memory that the reply may live in.
	Scratch *bytes.Buffer
}

// Reply has exactly one of Result, Error and Task. All of it is masked.
type Reply struct {
	Result rawjson.Object
	Error  *source.RPCError
	// Task answers a request with AsTask whose job has not ended.
	Task *Task
	// Sent is set on a job's outcome, and must be told whether the reply has left this process.
	// Until it has, a retry of the call joins that job, so a crash in between runs nothing twice.
	Sent func(whole bool)
}

// Task is a job as the tasks extension shows it.
type Task struct {
	Job api.Job
	// Status says in a sentence what is happening.
	Status string
	// Reply, set once the job has ended, is what the call would have returned.
	Reply *Reply
}

// JSON-RPC codes of the hub's own errors.
const (
	CodeInvalidParams = -32602
	CodeInternal      = -32603
)

// turnAway refuses a request for a cause that JSON-RPC has no code for. The HTTP status serves as one.
func turnAway(status int, message string) *source.RPCError {
	return &source.RPCError{Code: status, Status: status, Message: message}
}
