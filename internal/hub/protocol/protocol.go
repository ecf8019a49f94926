// Package protocol holds what the hub's two MCP edges share: the revisions, the JSON-RPC
// envelope, server-sent events, and the headers that mirror a request's body.
// Payloads stay raw JSON throughout.
package protocol

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

// Revisions are dates, so they compare as strings. Every one before Modern is
// "legacy": it opens with an initialize handshake.
const (
	Modern       = "2026-07-28"
	NewestLegacy = "2025-11-25"
	// WithLinks brought resource links and the version header.
	WithLinks = "2025-06-18"
	// Unlabelled is the revision of a request that has no version header.
	Unlabelled = "2025-03-26"
	// Oldest is what servers of the HTTP+SSE transport speak.
	Oldest = "2024-11-05"
)

// Revisions lists those that the hub speaks, newest first.
func Revisions() []string { return []string{Modern, NewestLegacy, WithLinks, Unlabelled, Oldest} }

// IsLegacy reports whether revision is a known one with a handshake.
func IsLegacy(revision string) bool { return slices.Contains(Revisions()[1:], revision) }

// Methods, besides the four that package source names.
const (
	Initialize    = "initialize"
	Discover      = "server/discover"
	Ping          = "ping"
	SetLevel      = "logging/setLevel"
	Listen        = "subscriptions/listen"
	Subscribe     = "resources/subscribe"
	Unsubscribe   = "resources/unsubscribe"
	ListTools     = "tools/list"
	ListPrompts   = "prompts/list"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	GetTask       = "tasks/get"
	UpdateTask    = "tasks/update"
	CancelTask    = "tasks/cancel"
)

// Notifications.
const (
	Initialized      = "notifications/initialized"
	Cancelled        = "notifications/cancelled"
	Progress         = "notifications/progress"
	LogMessage       = "notifications/message"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
)

// Keys of _meta.
const (
	metaPrefix       = "io.modelcontextprotocol/"
	MetaVersion      = metaPrefix + "protocolVersion"
	MetaCapabilities = metaPrefix + "clientCapabilities"
	MetaClientInfo   = metaPrefix + "clientInfo"
	MetaLogLevel     = metaPrefix + "logLevel"
	MetaServerInfo   = metaPrefix + "serverInfo"
	MetaSubscription = metaPrefix + "subscriptionId"
	MetaProgress     = "progressToken"
	MetaTraceParent  = "traceparent"
	MetaTraceState   = "tracestate"
	MetaBaggage      = "baggage"
)

// TasksExtension is the capability of clients that take a job as a task.
const TasksExtension = metaPrefix + "tasks"

// InputRequired is the resultType of a result that asks the client for more.
const InputRequired = "input_required"

// JSON-RPC error codes. The last two belong to legacy revisions only.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeResourceNotFound   = -32002
	CodeURLElicitation     = -32042
)

// AboutFraming reports whether a modern peer reads the code as "this request was not taken up, for its headers or revision".
// To a legacy peer it is a server's own code, which can mean anything.
func AboutFraming(code int) bool { return code == CodeHeaderMismatch || code == CodeUnsupportedVersion }

// Severity ranks a log level from 0 for "debug". An unknown level is -1.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Implementation is how the hub names itself, as a client and as a server.
func Implementation(version string) jsontext.Value {
	if version == "" {
		version = "dev"
	}
	return rawjson.Object{{Name: "name", Value: rawjson.Quote("hubd")}, {Name: "version", Value: rawjson.Quote(version)}}.JSON()
}
