package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"hubd/internal/hub/protocol"
)

const (
	// lingerTime is how long a stream may take to end after its response, so that its connection can be used again.
	lingerTime = 20 * time.Millisecond
	// maxFruitlessResumes bounds the resumed streams in a row that bring no new event.
	maxFruitlessResumes = 3
	farewellTimeout     = time.Second
)

var streamReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// streamable is the Streamable HTTP transport: one POST for each message.
type streamable struct {
	*endpoint

	limit    int
	notified func(*protocol.Message)
	// session is set only in the handshake.
	session []string
	turns   chan struct{}
	stray   strayProgress
}

func newStreamable(server *endpoint, limit int, notified func(*protocol.Message)) *streamable {
	return &streamable{endpoint: server, limit: limit, notified: notified, turns: make(chan struct{}, bulkTurns)}
}

// gate makes a large reply to a call take its turn. The hub's own requests are few, and its streams would keep a turn for good.
func (l *streamable) gate(ctx context.Context, body io.Reader, out *outgoing, into *bytes.Buffer) *bulkGate {
	return &bulkGate{Reader: body, ctx: ctx, turns: l.turns, into: into, exempt: out.call == nil}
}

func (*streamable) ended() <-chan struct{} { return nil }
func (*streamable) cause() error           { return nil }

// close lets calls in flight finish.
func (l *streamable) close() { l.closeIdle() }

func (l *streamable) endSession(revision string) {
	if l.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	if response, err := l.request(ctx, http.MethodDelete, &outgoing{revision: revision}, ""); err == nil {
		response.Body.Close()
	}
}

func (l *streamable) request(ctx context.Context, method string, out *outgoing, resumeAfter string) (*http.Response, error) {
	header, err := l.header(out.call)
	if err != nil {
		return nil, err
	}
	header["Accept"] = []string{protocol.JSONType + ", " + protocol.StreamType}
	if out.revision != "" {
		header[protocol.HeaderVersion] = []string{out.revision}
	}
	if l.session != nil {
		header[protocol.HeaderSession] = l.session
	}
	if method != http.MethodPost {
		if resumeAfter != "" {
			header.Set("Last-Event-Id", resumeAfter)
		}
		return l.do(ctx, method, l.address, header, nil, false)
	}
	header["Content-Type"] = []string{protocol.JSONType}
	if out.revision == protocol.Modern && out.Method != "" {
		header[protocol.HeaderMethod] = []string{out.Method}
		if key := protocol.NameKey(out.Method); key != "" {
			header[protocol.HeaderName] = []string{protocol.EncodeHeader(out.Params.Text(key))}
		}
		out.marks.Set(header, out.Params.Get("arguments"))
	}
	return l.do(ctx, method, l.address, header, out.encode(), out.call != nil && out.call.Job != nil)
}

func (l *streamable) send(ctx context.Context, out *outgoing) (protocol.Message, error) {
	if out.call != nil && out.call.Peer.Progress && out.revision != protocol.Modern {
		defer l.stray.expect(out)()
	}
	response, err := l.request(ctx, http.MethodPost, out, "")
	if err == nil && (out.Method == protocol.Discover || out.Method == protocol.Initialize) && l.moved(response) {
		response.Body.Close()
		response, err = l.request(ctx, http.MethodPost, out, "")
	}
	if err != nil {
		return protocol.Message{}, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return l.refusal(response, out)
	}
	if out.Method == protocol.Initialize {
		l.session = response.Header[protocol.HeaderSession]
	}
	if !out.isRequest() {
		return protocol.Message{}, nil
	}
	var scratch *bytes.Buffer
	if out.call != nil {
		scratch = out.call.Scratch
	}
	if scratch == nil {
		scratch = new(bytes.Buffer)
	}
	if hasType(response, protocol.StreamType) {
		return l.awaitResponse(ctx, response.Body, out, scratch)
	}
	return l.readResponse(ctx, response, out, scratch)
}

// refusal tells the server's verdict on the call, which modern servers send with an HTTP
// error, from a complaint about the session or the transport.
func (l *streamable) refusal(response *http.Response, out *outgoing) (protocol.Message, error) {
	body := readError(response)
	reply, err := protocol.ParseReply(body)
	if err == nil && reply.Error != nil && out.isRequest() && bytes.Equal(reply.ID, out.ID) {
		status, code := response.StatusCode, reply.Error.Code
		aboutCall := code == protocol.CodeInvalidParams || code == protocol.CodeMethodNotFound || out.revision == protocol.Modern && code != protocol.CodeInvalidRequest
		if status == http.StatusInternalServerError || aboutCall && (status == http.StatusBadRequest || status == http.StatusNotFound) {
			return reply, nil
		}
	}
	return protocol.Message{}, l.statusError(response.StatusCode, body)
}

func (l *streamable) readResponse(ctx context.Context, response *http.Response, out *outgoing, scratch *bytes.Buffer) (protocol.Message, error) {
	if response.ContentLength > int64(l.limit) {
		return protocol.Message{}, tooLarge(l.limit)
	}
	gate := l.gate(ctx, response.Body, out, scratch)
	defer gate.leave()
	if err := gate.admit(int(response.ContentLength)); err != nil {
		return protocol.Message{}, err
	}
	scratch.Reset()
	scratch.Grow(int(response.ContentLength) + bytes.MinRead + 1)
	if _, err := scratch.ReadFrom(io.LimitReader(gate, int64(l.limit)+1)); err != nil {
		return protocol.Message{}, broken(ctx, err)
	}
	if scratch.Len() > l.limit {
		return protocol.Message{}, tooLarge(l.limit)
	}
	reply, err := protocol.ParseReply(scratch.Bytes())
	switch {
	case err != nil && hasType(response, "text/html"):
		return reply, errors.New("it answered with a web page; its url must be that of the MCP endpoint")
	case err != nil:
		return reply, nonsense(err)
	case !out.answeredBy(&reply):
		return reply, nonsense(errors.New("it does not carry the request's id"))
	}
	return reply, nil
}

// answeredBy also takes an error with no id, from a server that could not read the request's.
func (o *outgoing) answeredBy(reply *protocol.Message) bool {
	return o.isRequest() && reply.Method == "" && (bytes.Equal(reply.ID, o.ID) || reply.ID == nil && reply.Error != nil)
}

// awaitResponse reads a request's stream. Where a legacy server numbers its events, a
// stream that breaks is resumed, which does not send the request again.
func (l *streamable) awaitResponse(ctx context.Context, body io.ReadCloser, out *outgoing, scratch *bytes.Buffer) (protocol.Message, error) {
	events := protocol.EventReader{Limit: l.limit}
	for fruitless := 0; ; fruitless++ {
		before := events.LastID
		reply, cut, err := l.readStream(ctx, &events, body, out, scratch)
		if events.LastID != before {
			fruitless = 0
		}
		if !cut || events.LastID == "" || out.revision == protocol.Modern || fruitless == maxFruitlessResumes {
			return reply, err
		}
		if !sleep(ctx, max(events.Retry, firstPause)) {
			return reply, context.Cause(ctx)
		}
		// The request was sent, whatever becomes of this one, so the first error stands.
		if body, _ = l.openStream(ctx, out, events.LastID); body == nil {
			return reply, err
		}
	}
}

func (l *streamable) openStream(ctx context.Context, out *outgoing, resumeAfter string) (io.ReadCloser, error) {
	response, err := l.request(ctx, http.MethodGet, out, resumeAfter)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !hasType(response, protocol.StreamType) {
		defer response.Body.Close()
		return nil, l.statusError(response.StatusCode, nil)
	}
	return response.Body, nil
}

// readStream handles messages until the response to out, and closes body. Cut is set if the stream ended first.
// The limit is on the whole stream, so that a flood of notifications ends too.
func (l *streamable) readStream(ctx context.Context, events *protocol.EventReader, body io.ReadCloser, out *outgoing, scratch *bytes.Buffer) (reply protocol.Message, cut bool, err error) {
	defer body.Close()
	gate := l.gate(ctx, body, out, scratch)
	defer gate.leave()
	limited := &io.LimitedReader{R: gate, N: int64(l.limit)}
	events.Source = streamReaders.Get().(*bufio.Reader) //nolint:errcheck // the pool holds nothing else
	events.Source.Reset(limited)
	defer func() {
		events.Source.Reset(nil)
		streamReaders.Put(events.Source)
	}()
	for {
		name, err := events.Next(scratch)
		switch {
		case errors.Is(err, protocol.ErrTooLarge) || err != nil && limited.N == 0:
			return reply, false, tooLarge(l.limit)
		case err != nil:
			return reply, true, broken(ctx, err)
		case name != "message":
			continue
		}
		message, err := protocol.ParseReply(scratch.Bytes())
		if err != nil {
			return reply, false, nonsense(err)
		}
		if out.answeredBy(&message) {
			defer time.AfterFunc(lingerTime, func() { body.Close() }).Stop()
			_, _ = io.Copy(io.Discard, limited)
			return message, false, nil
		}
		l.handle(ctx, &message, out)
	}
}

func (l *streamable) handle(ctx context.Context, message *protocol.Message, out *outgoing) {
	switch {
	case message.Method == "":
	case message.ID != nil:
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		_, _ = l.send(ctx, answer(message, out.revision)) // a server that misses it ends the call itself
	case message.Method == protocol.Progress && out.call == nil:
		l.stray.relay(message)
	default:
		out.relay(message)
		l.notified(message)
	}
}

// listen reads a legacy server's stream of notifications until it ends.
func (l *streamable) listen(ctx context.Context, revision string) error {
	out := &outgoing{revision: revision}
	body, err := l.openStream(ctx, out, "")
	if err != nil {
		return err
	}
	l.notified(&protocol.Message{Method: protocol.Acknowledged})
	_, _, err = l.readStream(ctx, &protocol.EventReader{Limit: l.limit}, body, out, new(bytes.Buffer))
	return err
}
