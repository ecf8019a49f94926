package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// askTimeout bounds each request that the hub makes for itself.
const askTimeout = 15 * time.Second

var errSilent = errors.New("it did not answer in time")

// link carries messages to one server.
type link interface {
	// send delivers a message and, if that is a request, waits for the response.
	send(ctx context.Context, out *outgoing) (protocol.Message, error)
	// ended closes when a link that is one connection has broken; cause then says how.
	ended() <-chan struct{}
	cause() error
	close()
}

// outgoing is a message on its way to the server.
type outgoing struct {
	protocol.Message

	revision string
	// call is nil for the hub's own messages.
	call  *source.Call
	marks protocol.Marks
}

func (o *outgoing) isRequest() bool { return o.ID != nil && o.Method != "" }

func (o *outgoing) encode() []byte { return o.Append(make([]byte, 0, o.Size())) }

// relay passes a progress or log notification to the caller, if it asked for such.
func (o *outgoing) relay(message *protocol.Message) {
	if o.call == nil || o.call.Notify == nil {
		return
	}
	switch peer := o.call.Peer; {
	case message.Method == protocol.Progress && peer.Progress:
		o.call.Notify(message.Method, message.Params.Without(protocol.MetaProgress))
	case message.Method == protocol.LogMessage && peer.LogLevel != "" && protocol.Severity(message.Params.Text("level")) >= protocol.Severity(peer.LogLevel):
		o.call.Notify(message.Method, message.Params)
	}
}

// answer is the hub's response to a request from the server.
func answer(request *protocol.Message, revision string) *outgoing {
	out := &outgoing{Message: protocol.Message{ID: request.ID}, revision: revision}
	if request.Method != protocol.Ping {
		out.Error = protocol.Errorf(protocol.CodeMethodNotFound, "hubd does not relay %.80s from a server older than %s", request.Method, protocol.Modern)
	}
	return out
}

// session is a link after its handshake. It translates between era-neutral calls and the server's revision.
type session struct {
	upstream     *Upstream
	link         link
	transport    string
	clientInfo   jsontext.Value
	revision     string
	capabilities rawjson.Object
	instructions string
	// lists are by method, and only the supervisor uses them.
	lists map[string]fetched

	// active counts the clients' calls in flight.
	active    atomic.Int64
	outdated  signal
	listening atomic.Bool
	logging   atomic.Bool
}

func (u *Upstream) newSession(transport string) *session {
	return &session{upstream: u, transport: transport, clientInfo: protocol.Implementation(u.opts.Version), lists: map[string]fetched{}, outdated: newSignal()}
}

func (s *session) modern() bool { return s.revision == protocol.Modern }

// close ends an HTTP session at the server only if that would cut no call short.
func (s *session) close() {
	if link, ok := s.link.(*streamable); ok && s.active.Load() == 0 {
		link.endSession(s.revision)
	}
	s.link.close()
}

// request gives the hub's own id, since all clients share the session and each counts from 1.
func (s *session) request(method string, params rawjson.Object, call *source.Call) *outgoing {
	id := jsontext.Value(strconv.AppendInt(nil, s.upstream.nextID.Add(1), 10))
	meta := append(make(rawjson.Object, 0, 8), params.Object("_meta")...)
	add := func(key, text string) {
		if text != "" {
			meta = append(meta, rawjson.Member{Name: key, Value: rawjson.Quote(text)})
		}
	}
	var peer source.Peer
	if call != nil {
		peer = call.Peer
		add(protocol.MetaTraceParent, call.Trace.Parent)
		add(protocol.MetaTraceState, call.Trace.State)
		add(protocol.MetaBaggage, call.Trace.Baggage)
	}
	if peer.Progress {
		meta = append(meta, rawjson.Member{Name: protocol.MetaProgress, Value: id})
	}
	if s.modern() {
		if peer.Capabilities == nil {
			peer.Capabilities = jsontext.Value("{}")
		}
		add(protocol.MetaVersion, protocol.Modern)
		add(protocol.MetaLogLevel, peer.LogLevel)
		meta = append(meta, rawjson.Member{Name: protocol.MetaCapabilities, Value: peer.Capabilities}, rawjson.Member{Name: protocol.MetaClientInfo, Value: s.clientInfo})
	}
	if len(meta) > 0 {
		params = protocol.WithMeta(params, meta)
	}
	return &outgoing{Message: protocol.Message{ID: id, Method: method, Params: params}, revision: s.revision, call: call}
}

func (s *session) exchange(ctx context.Context, out *outgoing) (rawjson.Object, error) {
	reply, err := s.link.send(ctx, out)
	switch {
	case err != nil:
		return nil, err
	case reply.Error == nil:
		return reply.Result, nil
	case s.modern() && protocol.AboutFraming(reply.Error.Code):
		// This is about the hub's request, not the client's.
		return nil, &unsent{status: http.StatusBadRequest, text: "it refused the hub's request: " + reply.Error.Message}
	}
	return nil, reply.Error
}

// ask makes a request of the hub's own.
func (s *session) ask(ctx context.Context, patience time.Duration, method string, params rawjson.Object) (rawjson.Object, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	result, err := s.exchange(ctx, s.request(method, params, nil))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	return result, nil
}

// tell sends a notification.
func (s *session) tell(ctx context.Context, method string, params rawjson.Object) error {
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, errSilent)
	defer cancel()
	if _, err := s.link.send(ctx, &outgoing{Message: protocol.Message{Method: method, Params: params}, revision: s.revision}); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

// abandonable is exchange for a request that the server should drop when ctx ends.
// Over modern HTTP, closing the stream has said so already.
func (s *session) abandonable(ctx context.Context, out *outgoing) (rawjson.Object, error) {
	result, err := s.exchange(ctx, out)
	if err != nil && ctx.Err() != nil && !neverArrived(err) && (!s.modern() || s.transport != "http") {
		go s.tell(context.WithoutCancel(ctx), protocol.Cancelled, rawjson.Object{{Name: "requestId", Value: out.ID}}) //nolint:errcheck // a server may ignore it anyway
	}
	return result, err
}

// listen takes notifications until their stream ends. On a legacy link that is one connection, they come unasked.
func (s *session) listen(ctx context.Context, filter map[string]any) error {
	if s.modern() {
		_, err := s.abandonable(ctx, s.request(protocol.Listen, protocol.Fields(map[string]any{"notifications": filter}), nil))
		return err
	}
	if link, ok := s.link.(*streamable); ok {
		return link.listen(ctx, s.revision)
	}
	<-ctx.Done()
	return nil
}

func (s *session) call(ctx context.Context, call *source.Call, marks protocol.Marks) (rawjson.Object, error) {
	s.active.Add(1)
	defer s.active.Add(-1)
	if call.Peer.LogLevel != "" {
		s.startLogging(ctx)
	}
	out := s.request(call.Method, call.Params, call)
	if call.Method == source.CallTool {
		out.marks = marks
	}
	result, err := s.abandonable(ctx, out)
	if err == nil {
		return neutral(result)
	}
	if failure, ok := errors.AsType[*source.RPCError](err); ok && call.Method == source.ReadResource && failure.Code == protocol.CodeResourceNotFound {
		failure.Code = protocol.CodeInvalidParams
	}
	return nil, err
}

// startLogging has a legacy server send all levels, once a client wants any. Each call filters for itself.
func (s *session) startLogging(ctx context.Context) {
	if s.modern() || s.logging.Load() || s.capabilities.Get("logging") == nil {
		return
	}
	_, _ = s.ask(ctx, discoverTimeout, protocol.SetLevel, rawjson.Object{{Name: "level", Value: rawjson.Quote("debug")}}) // the call works without
	s.logging.Store(ctx.Err() == nil)
}

// neutral takes the server's framing off a result.
func neutral(result rawjson.Object) (rawjson.Object, error) {
	switch kind := result.Text("resultType"); kind {
	case "", "complete":
		result = result.Without("resultType")
	case protocol.InputRequired:
	default:
		return nil, fmt.Errorf("it answered with the result type %.40q, which the hub did not ask for", kind)
	}
	if meta := result.Object("_meta"); meta.Get(protocol.MetaServerInfo) != nil {
		result = protocol.WithMeta(result, meta.Without(protocol.MetaServerInfo))
	}
	return result, nil
}
