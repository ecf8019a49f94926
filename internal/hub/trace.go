package hub

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"strings"

	"hubd/internal/hub/source"
)

var traceparentForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// startTrace joins the client's W3C trace, or starts one.
func (c *call) startTrace() {
	event := c.event
	if parent := c.Trace.Parent; parent != "" && traceparentForm.MatchString(parent) {
		if fields := strings.Split(parent, "-"); strings.Trim(fields[1], "0") != "" && strings.Trim(fields[2], "0") != "" {
			event.TraceID, event.ParentID = fields[1], fields[2]
		}
	}
	event.Group, event.SpanID = cmp.Or(event.TraceID, event.Session), newSpanID()
	if event.TraceID == "" {
		event.TraceID = newTraceID()
	}
}

// traceForUpstream names the hub's span as the parent only if a collector will get that span.
func (c *call) traceForUpstream() (trace source.Trace) {
	if c.event.ParentID != "" {
		trace = c.Trace
	}
	trace.Baggage = c.Trace.Baggage
	if c.hub.Tracing() {
		trace.Parent = traceparent(c.event.TraceID, c.event.SpanID)
	}
	return trace
}

func traceparent(traceID, spanID string) string { return "00-" + traceID + "-" + spanID + "-01" }

func newTraceID() string { return randomHex(2) }
func newSpanID() string  { return randomHex(1) }

// randomHex is one or two words, never all zeros.
func randomHex(words int) string {
	var id [16]byte
	var text [2 * len(id)]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return string(text[:hex.Encode(text[:], id[:8*words])])
}
