package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

var errDisconnected = errors.New("the client's connection closed")

// call hands a tools/call, prompts/get, resources/read or completion/complete to the hub.
func (x *exchange) call() {
	if failure := x.checkCall(); failure != nil {
		status := http.StatusOK
		if x.modern() {
			status = http.StatusBadRequest
		}
		x.refuse(status, failure)
		return
	}
	request := x.neutral()
	request.Scratch = getBuffer()
	defer putBuffer(request.Scratch)
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(x.r.Context()))
	defer cancel(nil)
	defer context.AfterFunc(x.r.Context(), func() { cancel(x.disconnect()) })()
	if !x.modern() {
		key := callKey{x.session, string(x.message.ID)}
		request.Peer.LogLevel = x.client.track(key, &cancel)
		defer x.client.untrack(key, &cancel)
	}
	x.reply.keepAlive()
	defer x.reply.stop()
	request.Holding, request.Notify = x.reply.hurry, x.relay
	reply := x.gateway.hub.Do(ctx, request)
	x.conclude(reply)
	if reply.Sent != nil {
		reply.Sent(http.NewResponseController(x.reply.w).Flush() == nil)
	}
}

// disconnect says what a closed connection means. Only in the modern era is it a cancellation.
func (x *exchange) disconnect() error {
	if x.modern() && x.gateway.life.Err() == nil {
		return hub.ErrCancelled
	}
	return errDisconnected
}

func (x *exchange) checkCall() *source.RPCError {
	method, params := x.message.Method, x.message.Params
	if key := protocol.NameKey(method); key != "" && params.Get(key).Kind() != '"' {
		return protocol.Errorf(protocol.CodeInvalidParams, "%s needs %q in its params, as a string.", method, key)
	}
	if failure := checkAnswers(params); failure != nil || !x.modern() || method != source.CallTool {
		return failure
	}
	// Only a tool in the caller's view is checked, so that a hidden one does not give itself away.
	view, ok := x.gateway.hub.View(x.caller, x.toolsets)
	if !ok {
		return nil
	}
	if tool := view.Tool(params.Text("name")); tool != nil {
		marks, _ := protocol.FindMarks(tool.Definition) // a client sends no headers for invalid marks
		if err := marks.Check(x.r.Header, params.Get("arguments")); err != nil {
			return headerMismatch(err)
		}
	}
	return nil
}

func checkAnswers(params rawjson.Object) *source.RPCError {
	is := func(name string, kind jsontext.Kind) bool {
		value := params.Get(name)
		return value == nil || value.Kind() == kind || value.Kind() == 'n'
	}
	if is("requestState", '"') && is("inputResponses", '{') &&
		!slices.ContainsFunc(params.Object("inputResponses"), func(answer rawjson.Member) bool { return answer.Value.Kind() != '{' }) {
		return nil
	}
	return protocol.Errorf(protocol.CodeInvalidParams, `"inputResponses" must be an object of objects, and "requestState" a string.`)
}

// neutral takes the era's framing off the request.
func (x *exchange) neutral() *hub.Request {
	header := x.r.Header
	request := &hub.Request{
		Caller: x.caller, Toolsets: x.toolsets, Method: x.message.Method, Header: header,
		Session: x.session, RequestID: x.requestID, Protocol: x.revision, Remote: x.r.RemoteAddr,
		// "task" asks for the tasks of 2025-11-25, which the hub does not declare.
		Params: x.message.Params.Without("task"),
		Trace:  source.Trace{Parent: x.meta.Text(protocol.MetaTraceParent), State: x.meta.Text(protocol.MetaTraceState), Baggage: x.meta.Text(protocol.MetaBaggage)},
	}
	if request.Trace.Parent == "" {
		request.Trace.Parent, request.Trace.State = header.Get("Traceparent"), header.Get("Tracestate")
	}
	if slices.ContainsFunc(x.meta, isFraming) {
		request.Params = protocol.WithMeta(request.Params, slices.DeleteFunc(slices.Clone(x.meta), isFraming))
	}
	request.Peer.Progress = x.reply.streams && x.progressToken() != nil
	if x.modern() {
		request.Session, request.Peer.LogLevel = "", x.meta.Text(protocol.MetaLogLevel)
		request.Peer.Capabilities, request.AsTask = splitTasks(x.meta.Get(protocol.MetaCapabilities))
		request.AsTask = request.AsTask && request.Method == source.CallTool
	}
	return request
}

// isFraming ignores case, as some upstreams do.
func isFraming(member rawjson.Member) bool {
	return slices.ContainsFunc([]string{
		protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo, protocol.MetaLogLevel,
		protocol.MetaProgress, protocol.MetaTraceParent, protocol.MetaTraceState, protocol.MetaBaggage,
	}, func(key string) bool { return strings.EqualFold(key, member.Name) })
}

// splitTasks takes the tasks extension out of a client's capabilities. The hub serves it itself.
func splitTasks(declared jsontext.Value) (rest jsontext.Value, tasks bool) {
	if string(declared) == "{}" {
		return nil, false
	}
	if !bytes.Contains(declared, []byte("tasks")) {
		return declared, false
	}
	capabilities, extensions, _ := rawjson.ParseNested(declared, "extensions")
	if extensions.Get(protocol.TasksExtension) == nil {
		return declared, false
	}
	return capabilities.With("extensions", extensions.Without(protocol.TasksExtension).JSON()).JSON(), true
}

func (x *exchange) progressToken() jsontext.Value {
	if token := x.meta.Get(protocol.MetaProgress); token.Kind() == '"' || token.Kind() == '0' {
		return token
	}
	return nil
}

func (x *exchange) relay(method string, params rawjson.Object) {
	if method == protocol.Progress {
		token := x.progressToken()
		if token == nil {
			return
		}
		params = params.With(protocol.MetaProgress, token)
	}
	x.reply.notify(&protocol.Message{Method: method, Params: params})
}
