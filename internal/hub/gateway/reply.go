package gateway

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"

	"hubd/internal/hub/protocol"
)

const (
	// headersAfter is when a call counts as slow, and its headers go out ahead of its result.
	headersAfter   = time.Second
	keepAliveEvery = 10 * time.Second
	// writeTimeout drops a client that has stopped reading.
	writeTimeout = time.Minute
	// maxBacklog bounds the notifications that wait for a slow client; more are dropped.
	maxBacklog = 1 << 20
	// smallWrite fits in a socket's buffer, so it needs no deadline.
	smallWrite = 16 << 10
	maxPooled  = 4 << 20
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) } //nolint:errcheck // the pool holds nothing else

func putBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooled {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// replyWriter answers a quick request with plain JSON in one write. A slow one, or one with
// notifications, becomes an event stream. Until finish, a timer does all the writing,
// so notify never waits for the client.
type replyWriter struct {
	w http.ResponseWriter
	// streams is false for a client that takes only JSON. White space keeps its connection alive.
	streams bool

	writing       sync.Mutex
	started, done bool

	mu      sync.Mutex
	timer   *time.Timer
	backlog []byte
	urgent  bool
}

// keepAlive must come before hurry and notify, and be followed by stop.
func (r *replyWriter) keepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(headersAfter, r.flush)
}

// hurry sends the headers now.
func (r *replyWriter) hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hurryLocked()
}

func (r *replyWriter) hurryLocked() {
	if !r.urgent {
		r.urgent = true
		r.timer.Reset(0)
	}
}

func (r *replyWriter) notify(message *protocol.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streams && len(r.backlog) < maxBacklog {
		r.backlog = message.AppendEvent(r.backlog)
		r.hurryLocked()
	}
}

func (r *replyWriter) flush() {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.done {
		return
	}
	r.mu.Lock()
	data := r.backlog
	r.backlog, r.urgent = nil, false
	r.timer.Reset(keepAliveEvery)
	r.mu.Unlock()
	switch {
	case !r.streams:
		data = []byte("\n")
	case data == nil:
		data = []byte(protocol.KeepAlive)
	}
	r.start()
	r.writeNow(data)
}

func (r *replyWriter) start() {
	if r.started {
		return
	}
	r.started = true
	header := r.w.Header()
	header.Set("Content-Type", protocol.JSONType)
	if r.streams {
		header.Set("Content-Type", protocol.StreamType)
	}
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
}

// writeNow ignores errors: net/http ends the request's context after one.
func (r *replyWriter) writeNow(data []byte) {
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = r.w.Write(data)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

// stop ends the timer's writing, and sends what is left of the backlog.
func (r *replyWriter) stop() {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.done {
		return
	}
	r.done = true
	r.mu.Lock()
	if r.timer != nil {
		r.timer.Stop()
	}
	backlog := r.backlog
	r.mu.Unlock()
	if backlog != nil {
		r.start()
		r.writeNow(backlog)
	}
}

// finish sends the response. The status counts only if nothing has been sent.
func (r *replyWriter) finish(status int, response *protocol.Message) {
	r.stop()
	buffer := getBuffer()
	defer putBuffer(buffer)
	buffer.Grow(response.Size())
	if r.started && r.streams {
		r.writeNow(response.AppendEvent(buffer.AvailableBuffer()))
		return
	}
	data := response.Append(buffer.AvailableBuffer())
	if !r.started {
		header := r.w.Header()
		header["Content-Type"], header["Content-Length"] = []string{protocol.JSONType}, []string{strconv.Itoa(len(data))}
		if response.Error != nil && response.Error.RetryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int(response.Error.RetryAfter.Seconds())))
		}
		r.w.WriteHeader(status)
	}
	if len(data) > smallWrite {
		r.writeNow(data)
	} else {
		_, _ = r.w.Write(data)
	}
}
