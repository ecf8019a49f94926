package gateway

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"hubd/internal/hub/protocol"
)

const (
	maxBody = 8 << 20
	// lingerTime is how long the rest of a refused body is read and dropped.
	lingerTime = 5 * time.Second
)

var (
	errTooLarge   = errors.New("the body is too large")
	errOverBudget = errors.New("too many bytes are in flight")
)

// readBody returns memory of the request's own, since a job outlives it.
func (x *exchange) readBody() (body []byte, ok bool) {
	contentType, encoding := strings.ToLower(x.r.Header.Get("Content-Type")), x.r.Header.Get("Content-Encoding")
	if contentType != "" && !strings.HasPrefix(contentType, protocol.JSONType) || encoding != "" && encoding != "identity" {
		x.refuseBody(http.StatusUnsupportedMediaType, "Send the body uncompressed, with `Content-Type: application/json`.")
		return nil, false
	}
	var err error
	if length := x.r.ContentLength; length < 0 {
		body, err = io.ReadAll(meter{x})
	} else if err = x.charge(length); err == nil {
		body = make([]byte, length)
		_, err = io.ReadFull(x.r.Body, body)
	}
	switch {
	case err == nil:
		return body, true
	case errors.Is(err, errTooLarge):
		x.refuseBody(http.StatusRequestEntityTooLarge, "The request is larger than the limit of %d MiB. Send less in one call.", maxBody>>20)
	case errors.Is(err, errOverBudget):
		x.reply.w.Header().Set("Retry-After", "1")
		x.refuseBody(http.StatusTooManyRequests, "This client's open requests are at their limit of %d MiB. Wait for some to end.", maxBytes>>20)
	default:
		x.refusef(http.StatusBadRequest, "The request's body ended early, or took more than two minutes. Nothing was done.")
	}
	return nil, false
}

// refuseBody answers at once, and then reads on for a while: a client that is
// still sending would otherwise see a reset connection in place of the reason.
func (x *exchange) refuseBody(status int, format string, args ...any) {
	x.client.bytes.Add(-x.charged)
	x.charged = 0
	control := http.NewResponseController(x.reply.w)
	_ = control.EnableFullDuplex()
	x.reply.w.Header().Set("Connection", "close")
	x.refusef(status, format, args...)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, x.r.Body)
	}
}

func (x *exchange) charge(bytes int64) error {
	if bytes > maxBody-x.charged {
		return errTooLarge
	}
	if x.charged += bytes; x.client.bytes.Add(bytes) > maxBytes {
		return errOverBudget
	}
	return nil
}

// meter charges a body of unknown length as it arrives.
type meter struct{ *exchange }

func (m meter) Read(p []byte) (int, error) {
	n, err := m.r.Body.Read(p)
	if over := m.charge(int64(n)); over != nil {
		return n, over
	}
	return n, err
}
