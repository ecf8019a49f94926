package hub

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
	"hubd/internal/hub/traffic"
)

const (
	// An event holds this much of a call's arguments and of its result. A job's first event holds its arguments whole.
	maxArguments = 8 << 10
	maxPreview   = 2 << 10
)

// begin starts a call's event, with all that is known before it is decided.
func (h *Hub) begin(req *Request) *call {
	c := &call{Request: req, hub: h, grant: h.grant(req.Caller, req.Toolsets), start: time.Now()}
	event := &api.Event{
		Type: api.TypeCall, Chain: api.ChainReads, Client: req.Caller.Name, Route: req.Caller.Route, Remote: req.Remote,
		Session: h.label(req.Session, maxLabel), RequestID: h.label(req.RequestID, maxLabel), Protocol: req.Protocol,
	}
	named := req.Params
	if req.Method != source.CallTool {
		event.Type, event.Method = api.TypeRequest, req.Method
	}
	if req.Method == source.Complete {
		named = req.Params.Object("ref")
	}
	name := named.Text("name")
	if req.Method == source.ReadResource || name == "" {
		name = named.Text("uri")
	}
	event.Tool = h.label(name, maxLabel)
	if arguments := req.Params.Get("arguments"); arguments != nil {
		if masked := h.Masker.JSON(arguments); len(masked) <= maxArguments {
			event.Arguments = masked.Clone()
		} else {
			event.Arguments, event.ArgumentsCut = rawjson.Quote(results.Start(string(masked[:maxArguments+1]), maxArguments)), true
		}
	}
	c.event = event
	c.startTrace()
	c.glimpse = glimpse{event.Type, event.Tool, event.Arguments, event.TraceID, event.Group}
	return c
}

// addSpans splits the call so far into deciding, and then the given kind of waiting.
func (c *call) addSpans(kind api.SpanKind, since time.Time, failed bool) {
	offset := since.Sub(c.start).Microseconds()
	c.event.Spans = []api.Span{{Kind: api.SpanPolicy, Micros: offset}, {Kind: kind, Offset: offset, Micros: time.Since(since).Microseconds(), Failed: failed}}
}

func (c *call) record(reply Reply) {
	h, event := c.hub, c.event
	event.Time = time.Now()
	event.Micros = event.Time.Sub(c.start).Microseconds()
	shown := reply
	if c.masked != nil && event.Outcome == "" {
		shown = *c.masked
	}
	outcome := api.OutcomeOK
	switch {
	case reply.Error != nil:
		outcome, event.Code = api.OutcomeError, reply.Error.Code
		if event.Reason == "" {
			event.Reason = results.Start(shown.Error.Message, maxReason)
		}
	case reply.Result != nil:
		if event.Size = reply.Result.Size(); reply.Result.True("isError") {
			outcome = api.OutcomeError
		}
		if event.Outcome == "" || event.Outcome == api.OutcomeTicket {
			event.Result = preview(shown.Result.Without(requestState))
		}
	}
	event.Outcome = cmp.Or(event.Outcome, outcome)

	bad := event.Outcome == api.OutcomeError || event.Outcome == api.OutcomeFailed || event.Outcome == api.OutcomeRefused
	h.traffic.Add(event.Time, event.Micros, event.Size, bad)
	if event.Upstream != "" {
		h.upstreamMeter(event.Upstream).Add(event.Time, event.Micros, event.Size, bad)
	}
	if c.grant != nil {
		c.grant.meter.Add(event.Time, event.Micros, event.Size, bad)
		c.grant.limits.Returned(c.grant.access.Budget, event.Size)
	}
	h.Journal.Record(event)
}

func (h *Hub) upstreamMeter(name string) *traffic.Meter {
	return remember(&h.upstreams, name, func() *traffic.Meter { return new(traffic.Meter) })
}

// preview is the start of a result's JSON, without copying all of a large one.
func preview(result rawjson.Object) string {
	var start rawjson.Object
	for room := maxPreview + 1; room > 0 && len(start) < len(result); {
		member := result[len(start)]
		member.Value = member.Value[:min(len(member.Value), room)]
		start, room = append(start, member), room-len(member.Value)
	}
	return results.Start(string(start.JSON()), maxPreview)
}

// glimpse is what consoles are shown of a call in flight. It does not change while the event does.
type glimpse struct {
	kind           api.EventType
	tool           string
	arguments      []byte
	traceID, group string
}

const (
	// A call shows as in flight after showInFlightAfter, so that quick ones do not flicker.
	showInFlightAfter = 100 * time.Millisecond
	maxInFlightShown  = 50
)

type inFlight struct {
	mu    sync.Mutex
	calls map[*call]struct{}
}

func (f *inFlight) add(c *call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls == nil {
		f.calls = map[*call]struct{}{}
	}
	f.calls[c] = struct{}{}
}

func (f *inFlight) remove(c *call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.calls, c)
}

func (f *inFlight) empty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.calls) == 0
}

func (f *inFlight) oldest() []api.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	var calls []*call
	before := time.Now().Add(-showInFlightAfter)
	for c := range f.calls {
		if c.start.Before(before) {
			calls = append(calls, c)
		}
	}
	slices.SortFunc(calls, func(a, b *call) int { return a.start.Compare(b.start) })
	events := make([]api.Event, min(len(calls), maxInFlightShown))
	for i := range events {
		c := calls[i]
		events[i] = api.Event{
			Time: c.start.UTC(), Type: c.kind, Client: c.Caller.Name, Route: c.Caller.Route,
			Tool: c.tool, Arguments: c.arguments, TraceID: c.traceID, Group: c.group,
		}
	}
	return events
}
