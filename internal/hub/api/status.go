package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Status is the hub's health. Rates and latencies are those of the replica that answers.
type Status struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Now is the hub's clock, by which deadlines pass.
	Now time.Time `json:"now"`
	// You is the operator who asks.
	You     Operator      `json:"you"`
	Ready   bool          `json:"ready"`
	Pending int           `json:"pending"`
	Journal JournalStatus `json:"journal"`
	// ConfigError says why the file was not reloaded; the last good config is in use.
	ConfigError string `json:"config_error,omitzero"`
	// Warnings name collisions, over-long names, and entries that match nothing.
	Warnings  []string         `json:"warnings,omitempty"`
	Freezes   []Freeze         `json:"freezes,omitempty"`
	HeldTools int              `json:"held_tools,omitzero"`
	Rules     []string         `json:"rules,omitempty"`
	Traffic   Traffic          `json:"traffic"`
	Upstreams []UpstreamStatus `json:"upstreams"`
	Clients   []ClientStatus   `json:"clients"`
	Outputs   []OutputStatus   `json:"outputs,omitempty"`
}

// Operator is a person on the admin API. A viewer may watch but not decide.
type Operator struct {
	Name   string `json:"name"`
	Viewer bool   `json:"viewer,omitzero"`
}

// JournalStatus describes the store and its chains.
type JournalStatus struct {
	// Store is "sqlite" or "postgresql".
	Store string `json:"store"`
	Head  int64  `json:"head"`
	// Anchor is the head of the actions chain as "SEQ:HASH", which `hubd verify --head` takes.
	Anchor string `json:"anchor"`
	Pruned Pruned `json:"pruned"`
	// Error says why the store cannot write; it is empty while it can.
	Error string `json:"error,omitzero"`
	// Verified is the last verification that this replica ran.
	Verified *Verification `json:"verified,omitzero"`
}

// Verification is the result of checking both chains.
type Verification struct {
	Time    time.Time `json:"time"`
	OK      bool      `json:"ok"`
	Events  int64     `json:"events"`
	Head    int64     `json:"head"`
	Anchor  string    `json:"anchor"`
	Problem string    `json:"problem,omitzero"`
}

// Traffic sums up calls: totals since the start, the rest over the last minute.
type Traffic struct {
	Calls  int64 `json:"calls"`
	Errors int64 `json:"errors"`
	Bytes  int64 `json:"bytes"`
	// Rate is calls a second, and ErrorRate the share of them that went wrong.
	Rate      float64   `json:"rate"`
	ErrorRate float64   `json:"error_rate"`
	P50       int64     `json:"p50_us"`
	P99       int64     `json:"p99_us"`
	LastSeen  time.Time `json:"last_seen,omitzero"`
	// History counts the calls in each five seconds, oldest first.
	History []int `json:"history"`
}

// UpstreamStatus is one upstream's health.
type UpstreamStatus struct {
	Name      string    `json:"name"`
	Up        bool      `json:"up"`
	Since     time.Time `json:"since,omitzero"`
	Transport string    `json:"transport"`
	Protocol  string    `json:"protocol,omitzero"`
	LastError string    `json:"last_error,omitzero"`
	Tools     int       `json:"tools"`
	Masked    bool      `json:"masked"`
	Traffic   Traffic   `json:"traffic"`
}

// ClientStatus is one client's activity. "ROUTE/NAME" names it wherever a name alone is ambiguous.
type ClientStatus struct {
	Route   string  `json:"route"`
	Name    string  `json:"name"`
	Trusted bool    `json:"trusted,omitzero"`
	Blocked bool    `json:"blocked,omitzero"`
	Looping bool    `json:"looping,omitzero"`
	Budget  *Budget `json:"budget,omitzero"`
	Traffic Traffic `json:"traffic"`
}

// Budget is a client's use today, against its limits. A zero limit is none.
type Budget struct {
	Calls    int64 `json:"calls"`
	MaxCalls int64 `json:"max_calls,omitzero"`
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"max_bytes,omitzero"`
}

// OutputStatus is the health of the trace exporter or of one notification target.
type OutputStatus struct {
	Name      string    `json:"name"`
	Sent      int64     `json:"sent"`
	LastSent  time.Time `json:"last_sent,omitzero"`
	LastError string    `json:"last_error,omitzero"`
}

// Freeze stops all writes or, with a Client, every call of that client.
// In a request, only Client (NAME or ROUTE/NAME) and Reason count.
type Freeze struct {
	Client   string    `json:"client,omitzero"`
	Route    string    `json:"route,omitzero"`
	Operator string    `json:"operator,omitzero"`
	Reason   string    `json:"reason,omitzero"`
	Since    time.Time `json:"since,omitzero"`
}

// ClientTool is one tool as a client gets it.
type ClientTool struct {
	Name     string `json:"name"`
	Upstream string `json:"upstream"`
	Write    bool   `json:"write"`
	// Verdict is allow, ask, deny, or "depends" when a rule reads the arguments.
	Verdict string `json:"verdict"`
}

// Question asks why a call would pass, wait or be refused.
type Question struct {
	Client    string         `json:"client"`
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

// Explanation answers a Question. Steps are the checks in their order, up to the one that decides.
type Explanation struct {
	// Verdict is allow, ask or deny.
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	Steps   []Fact `json:"steps"`
}

// Pin is a tool whose new definition waits for an operator. Accepting takes Upstream, Tool and Digest.
type Pin struct {
	Upstream string    `json:"upstream"`
	Tool     string    `json:"tool"`
	Digest   string    `json:"digest"`
	Reason   string    `json:"reason,omitzero"`
	Since    time.Time `json:"since,omitzero"`
	// Diff is in the form of Diff.Lines.
	Diff []string `json:"diff,omitempty"`
}

// Text is the body and the reply of the calls that take or give plain text.
type Text struct {
	Text string `json:"text"`
}

// Problem is an error of the admin API, as RFC 9457 describes.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause and the next step.
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// DefaultSocket is where a packaged hub listens for consoles.
const DefaultSocket = "/run/hubd/hubd.sock"
