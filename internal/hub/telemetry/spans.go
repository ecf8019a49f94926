package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// spanMaker replays events through the SDK, which applies the sampler, limits and resource that
// OTEL_* variables set. It is the SDK's source of ids and its processor, for one goroutine.
type spanMaker struct {
	tracer trace.Tracer
	// The next span takes these ids; once the span id is used, a random one.
	traceID trace.TraceID
	spanID  trace.SpanID
	ended   []sdk.ReadOnlySpan
}

func newSpanMaker(version string) *spanMaker {
	// An error still leaves all that could be read.
	service, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "hubd"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithFromEnv())
	m := &spanMaker{}
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithIDGenerator(m), sdk.WithSpanProcessor(m))
	m.tracer = provider.Tracer("hubd", trace.WithInstrumentationVersion(version))
	return m
}

func (m *spanMaker) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	return m.traceID, m.NewSpanID(ctx, m.traceID)
}

func (m *spanMaker) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	id := m.spanID
	binary.BigEndian.PutUint64(m.spanID[:], rand.Uint64()|1)
	return id
}

func (m *spanMaker) OnEnd(span sdk.ReadOnlySpan)              { m.ended = append(m.ended, span) }
func (*spanMaker) OnStart(context.Context, sdk.ReadWriteSpan) {}
func (*spanMaker) Shutdown(context.Context) error             { return nil }
func (*spanMaker) ForceFlush(context.Context) error           { return nil }

func (m *spanMaker) of(events []*api.Event) []sdk.ReadOnlySpan {
	for _, event := range events {
		m.replay(event)
	}
	spans := m.ended
	m.ended = nil
	return spans
}

func (m *spanMaker) replay(event *api.Event) {
	m.traceID, _ = trace.TraceIDFromHex(event.TraceID)
	m.spanID, _ = trace.SpanIDFromHex(event.SpanID)
	if !m.traceID.IsValid() || !m.spanID.IsValid() {
		return // Langfuse would refuse the whole batch
	}
	ctx := context.Background()
	if parent, err := trace.SpanIDFromHex(event.ParentID); err == nil {
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: m.traceID, SpanID: parent, TraceFlags: trace.FlagsSampled, Remote: event.Type != api.TypeJob,
		}))
	}
	name, kind, attrs := describeEvent(event)
	who := whoAttributes(event)
	ctx, span := m.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(event.Started()), trace.WithAttributes(slices.Concat(attrs, who)...))
	if failure := errorType(event); failure != "" {
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, validText(cmp.Or(event.Reason, event.Outcome)))
	}
	m.replayPhases(ctx, event, who)
	span.End(trace.WithTimestamp(event.Time))
}

func (m *spanMaker) replayPhases(ctx context.Context, event *api.Event, who []attribute.KeyValue) {
	upstream := ctx
	for _, phase := range event.Spans {
		parent, name, kind := ctx, string(phase.Kind), trace.SpanKindInternal
		switch phase.Kind {
		case api.SpanUpstream:
			name, kind = "upstream "+event.Upstream, trace.SpanKindClient
		case api.SpanTask:
			parent, name = upstream, validText("task "+phase.Name)
		}
		start := event.Started().Add(time.Duration(phase.Offset) * time.Microsecond)
		inside, span := m.tracer.Start(parent, name, trace.WithSpanKind(kind), trace.WithTimestamp(start),
			trace.WithAttributes(who...), trace.WithAttributes(attribute.String("hubd.phase", string(phase.Kind))))
		if phase.Kind == api.SpanUpstream {
			upstream = inside
		}
		if phase.Failed {
			span.SetStatus(codes.Error, "")
		}
		span.End(trace.WithTimestamp(start.Add(time.Duration(phase.Micros) * time.Microsecond)))
	}
}

// attributes leaves out empty values.
type attributes []attribute.KeyValue

func (a *attributes) add(key, value string) {
	if value != "" {
		*a = append(*a, attribute.String(key, validText(value)))
	}
}

// validText matters because one string that is not UTF-8 fails a whole protobuf message.
func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

// whoAttributes go on every span, as Langfuse filters spans and not traces. A client
// that sends neither a session nor a trace gets one session a day.
func whoAttributes(event *api.Event) (attrs attributes) {
	attrs.add("user.id", event.Client)
	attrs.add("session.id", cmp.Or(event.Session, event.Group, event.Route+"/"+event.Client+"/"+event.Started().UTC().Format(time.DateOnly)))
	return attrs
}

func describeEvent(event *api.Event) (name string, kind trace.SpanKind, attrs attributes) {
	attrs = make(attributes, 0, 24)
	input, output := string(event.Arguments), event.Result
	if event.ArgumentsCut {
		input, _ = rawjson.String(event.Arguments)
	}
	name, kind = cmp.Or(event.Method, source.CallTool), trace.SpanKindServer
	if event.Type != api.TypeJob {
		attrs.addRequest(event, name)
	}
	switch {
	case event.Type == api.TypeJob:
		name, kind, input = "job", trace.SpanKindInternal, event.Summary
	case event.Type == api.TypeCall:
		attrs.add("gen_ai.operation.name", "execute_tool")
		attrs.add("gen_ai.tool.name", event.Tool)
		attrs.add("langfuse.observation.type", "tool")
	case event.Method == source.GetPrompt:
		attrs.add("gen_ai.prompt.name", event.Tool)
	case event.Method == source.ReadResource:
		attrs.add("mcp.resource.uri", event.Tool)
	}
	// Span names must be few, so a name that the client made up, or a URI, stays out.
	if event.Upstream != "" && event.Method != source.ReadResource && event.Method != source.Complete {
		name += " " + event.Tool
	}
	attrs.add("langfuse.observation.input", input)
	attrs.add("langfuse.observation.output", cmp.Or(output, event.Reason))
	attrs.add("hubd.outcome", event.Outcome)
	attrs.add("hubd.route", event.Route)
	attrs.add("hubd.upstream", event.Upstream)
	attrs.add("hubd.job", event.Job)
	attrs.add("hubd.plan", event.Plan)
	attrs.add("hubd.operator", event.Operator)
	return validText(name), kind, append(attrs, attribute.Int64("hubd.seq", event.Seq), attribute.Bool("hubd.write", event.Write))
}

func (a *attributes) addRequest(event *api.Event, method string) {
	a.add("mcp.method.name", method)
	a.add("mcp.protocol.version", event.Protocol)
	a.add("mcp.session.id", event.Session)
	a.add("jsonrpc.request.id", strings.Trim(event.RequestID, `"`))
	host, _, err := net.SplitHostPort(event.Remote)
	if err != nil {
		host = event.Remote
	}
	a.add("client.address", host)
	a.add("network.transport", "tcp")
	if event.Code != 0 {
		a.add("rpc.response.status_code", strconv.Itoa(event.Code))
	}
}

// errorType is empty unless the event went wrong. A ticket is isError on the wire, but its job goes on.
func errorType(event *api.Event) string {
	switch {
	case event.Type == api.TypeJob && event.Outcome != string(api.Succeeded):
		return event.Outcome
	case event.Code != 0:
		return strconv.Itoa(event.Code)
	case event.Outcome == api.OutcomeError, event.Outcome == api.OutcomeFailed, event.Outcome == api.OutcomeRefused:
		return "tool_error"
	}
	return ""
}
