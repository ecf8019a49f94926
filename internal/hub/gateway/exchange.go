package gateway

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

const maxToolsets = 64

// exchange is one HTTP request on its way through the gateway.
type exchange struct {
	gateway   *Gateway
	r         *http.Request
	reply     replyWriter
	requestID string

	caller hub.Caller
	// expires is when the caller's token does; a key never does.
	expires  time.Time
	client   *client
	charged  int64
	toolsets []string
	session  string

	message  protocol.Message
	meta     rawjson.Object
	revision string
}

func (x *exchange) modern() bool { return x.revision == protocol.Modern }

// refuse turns the request away before it has named a tool, and records that.
func (x *exchange) refuse(status int, failure *source.RPCError) {
	x.gateway.hub.Refused(api.Event{Route: x.gateway.route, Remote: x.r.RemoteAddr, Client: x.caller.Name, Reason: failure.Message})
	x.reply.finish(status, &protocol.Message{ID: x.message.ID, Error: failure})
}

// refusef is refuse for a cause that JSON-RPC has no code for. The HTTP status serves as one.
func (x *exchange) refusef(status int, format string, args ...any) {
	x.refuse(status, protocol.Errorf(status, format, args...))
}

func (x *exchange) serve() {
	x.client = x.gateway.client(x.caller)
	defer func() {
		x.client.requests.Add(-1)
		x.client.bytes.Add(-x.charged)
	}()
	if x.client.requests.Add(1) > maxRequests {
		x.reply.w.Header().Set("Retry-After", "1")
		x.refusef(http.StatusTooManyRequests, "This client is at its limit of %d open requests. Wait for some to end.", maxRequests)
		return
	}
	x.reply.streams = slices.ContainsFunc(x.r.Header["Accept"], func(accept string) bool { return strings.Contains(accept, protocol.StreamType) })
	if x.session = x.r.Header.Get(protocol.HeaderSession); !isLabel(x.session) {
		x.session = ""
	}
	if x.toolsets = toolsets(x.r); len(x.toolsets) > maxToolsets {
		x.refusef(http.StatusBadRequest, "The request names more than the limit of %d toolsets.", maxToolsets)
		return
	}
	// A GET with neither header is from a client of HTTP+SSE, which would wait in vain for its endpoint.
	revision := x.r.Header.Get(protocol.HeaderVersion)
	switch legacy := revision < protocol.Modern; {
	case legacy && x.session != "" && x.client.hasEnded(x.session):
		x.refusef(http.StatusNotFound, "The session was ended. Start a new one, with an initialize that names no session.")
	case x.r.Method == http.MethodPost:
		x.servePost()
	case x.r.Method == http.MethodGet && legacy && x.reply.streams && (x.session != "" || revision != ""):
		x.serveSessionStream()
	case x.r.Method == http.MethodDelete && legacy && x.session != "":
		x.client.end(x.session)
		x.reply.w.WriteHeader(http.StatusNoContent)
	default:
		x.reply.w.Header().Set("Allow", http.MethodPost)
		http.Error(x.reply.w, "Send MCP messages by POST: this endpoint speaks Streamable HTTP, not the older HTTP+SSE.", http.StatusMethodNotAllowed)
	}
}

// toolsets returns the names that both the header and the query allow, or nil if neither narrows.
func toolsets(r *http.Request) []string {
	split := func(values []string) []string {
		if len(values) == 0 {
			return nil
		}
		names := strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == ' ' })
		slices.Sort(names)
		return slices.Compact(names)
	}
	var query []string
	if r.URL.RawQuery != "" {
		query = split(r.URL.Query()["toolsets"])
	}
	switch header := split(r.Header[headerToolsets]); {
	case len(header) > 0 && len(query) > 0:
		return slices.DeleteFunc(header, func(name string) bool { _, both := slices.BinarySearch(query, name); return !both })
	case len(header) > 0:
		return header
	case len(query) > 0:
		return query
	}
	return nil
}

func (x *exchange) servePost() {
	body, ok := x.readBody()
	if !ok {
		return
	}
	var failure *source.RPCError
	if x.message, failure = protocol.ParseRequest(body); failure == nil {
		failure = x.checkEra()
	}
	switch {
	case failure != nil:
		x.refuse(http.StatusBadRequest, failure)
	case x.message.ID != nil && x.message.Method != "":
		x.dispatch()
	case x.message.Method != "" && !strings.HasPrefix(x.message.Method, "notifications/"):
		x.refuse(http.StatusBadRequest, protocol.Errorf(protocol.CodeInvalidRequest, "A %.80q request needs an id. Nothing was done.", x.message.Method))
	default:
		if x.message.Method == protocol.Cancelled {
			x.client.cancel(x.session, x.message.Params.Get("requestId"))
		}
		x.reply.w.WriteHeader(http.StatusAccepted)
	}
}
