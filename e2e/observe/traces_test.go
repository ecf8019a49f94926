package observe_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

const (
	clientTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

func hexOf(id []byte) string { return hex.EncodeToString(id) }

func (s span) want(t *testing.T, attributes map[string]string) {
	t.Helper()
	for key, want := range attributes {
		if got := s.attributes[key]; !strings.Contains(got, want) {
			t.Errorf("%s of %q is %q, want %q", key, s.Name, got, want)
		}
	}
}

func addRead(up *harness.Upstream, name string, handler mcp.ToolHandler) {
	up.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, handler)
}

func TestCallReachesLangfuseInTheClientsTrace(t *testing.T) {
	t.Parallel()
	up, collector := harness.NewUpstream(t), newSink(t)
	addRead(up, "fail", func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		parent, _ := request.Params.Meta["traceparent"].(string)
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: parent}}}, nil
	})
	h := harness.New(t, config(up, "tracing:\n  endpoint: "+collector.URL+"/api/public/otel\n  headers: {Authorization: {token_file: langfuse}}"))
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("public:first-half-moon"))
	h.WriteFile("langfuse", login)
	h.Start()
	agent := h.Connect("main", "trusted")

	result := harness.Result{CallToolResult: harness.Must(agent.CallTool(t.Context(),
		&mcp.CallToolParams{Name: "up_fail", Arguments: args{"q": "first-half-moon"}, Meta: mcp.Meta{"traceparent": traceparent}}))}
	call := collector.span(clientTrace, "tools/call up_fail")
	call.want(t, map[string]string{
		"service.name": "hubd", "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "up_fail",
		"langfuse.observation.type": "tool", "langfuse.observation.input": `{"q":"[masked]"}`, "langfuse.observation.output": `"isError":true`,
		"user.id": "trusted", "session.id": clientTrace, "error.type": "tool_error", "mcp.protocol.version": "20", "client.address": "127.",
	})
	if hexOf(call.ParentSpanId) != clientSpan || call.Kind != tracepb.Span_SPAN_KIND_SERVER || call.Status.Code != tracepb.Status_STATUS_CODE_ERROR {
		t.Errorf("the call's span is %v", call.Span)
	}
	result.Fails(t, "00-"+clientTrace+"-"+hexOf(call.SpanId)+"-01")
	if first := collector.requests()[0]; first.path != "/api/public/otel/v1/traces" || first.header.Get("Authorization") != login ||
		first.header.Get("X-Langfuse-Ingestion-Version") != "4" {
		t.Errorf("the export went to %s with %v", first.path, first.header)
	}

	h.WriteFile("langfuse", "Bearer second-half-moon")
	agent.Call("up_echo", nil).OK(t)
	if got := collector.await("up_echo").header.Get("Authorization"); got != "Bearer second-half-moon" {
		t.Errorf("after the rotation the header is %q", got)
	}
}

type traced struct{}

func (traced) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Traceparent", traceparent)
	return http.DefaultTransport.RoundTrip(request)
}

func TestJobHasTheSpansOfTheWaterfall(t *testing.T) {
	t.Parallel()
	up, collector := harness.NewUpstream(t), newSink(t)
	h := harness.New(t, config(up, ""))
	h.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=a%20b", "OTEL_SERVICE_NAME=gate"}
	h.Start()
	client := &http.Client{Transport: harness.Bearer{Key: harness.Key("hasty"), Next: traced{}}}
	session := harness.Must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: h.URL("main"), HTTPClient: client}, nil))
	defer session.Close()
	harness.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "up_write"}))
	h.Approve(h.Pending())
	event := h.Event("type:job outcome:succeeded")

	call, job := collector.span(clientTrace, "tools/call up_write"), collector.span(clientTrace, "job up_write")
	job.want(t, map[string]string{"service.name": "gate", "hubd.job": event.Job, "hubd.operator": event.Operator})
	if hexOf(job.ParentSpanId) != hexOf(call.SpanId) || hexOf(job.SpanId) != event.SpanID || call.Status.GetCode() != tracepb.Status_STATUS_CODE_UNSET {
		t.Errorf("the job %v does not follow the call %v", job.Span, call.Span)
	}
	phases := map[api.SpanKind]span{}
	for _, child := range collector.spans() {
		if hexOf(child.ParentSpanId) == event.SpanID {
			child.want(t, map[string]string{"user.id": "hasty", "session.id": clientTrace})
			phases[api.SpanKind(child.attributes["hubd.phase"])] = child
		}
	}
	if len(phases) != len(event.Spans) || len(phases) < 2 {
		t.Fatalf("exported %v for %v", phases, event.Spans)
	}
	for _, want := range event.Spans {
		got := phases[want.Kind]
		if int64(got.StartTimeUnixNano-job.StartTimeUnixNano) != want.Offset*1000 || int64(got.EndTimeUnixNano-got.StartTimeUnixNano) != want.Micros*1000 {
			t.Errorf("exported %v for %v", got.Span, want)
		}
	}
	if got := collector.requests()[0].header.Get("X-Team"); got != "a b" {
		t.Errorf("the header from the environment is %q", got)
	}
}

func TestCollectorThatFailsCostsOnlyItsSpans(t *testing.T) {
	t.Parallel()
	up, collector := harness.NewUpstream(t), newSink(t)
	collector.set(vanished)
	h := harness.Start(t, config(up, "tracing: {endpoint: "+collector.URL+"}"))
	agent := h.Connect("main", "trusted")
	agent.Call("up_echo", args{"while": "away"}).OK(t)
	awaitOutput(t, h, "still trying")
	harness.Contains(t, scrape(t, h), `hubd_output_failing{output="traces `+collector.Listener.Addr().String()+`"} 1`)
	collector.set(healthy)
	collector.await(`"while":"away"`)
	awaitOutput(t, h, "")

	collector.set(stalled)
	before := collector.turnedUp.Load()
	agent.Call("up_echo", nil).OK(t)
	testenv.Eventually(t, "an export to stall", func() bool { return collector.turnedUp.Load() > before })
	agent.Call("up_write", nil).OK(t)
	h.Stop()
	if log := h.Log(); !strings.Contains(log, "stopping") {
		t.Errorf("no clean stop in %s", log)
	}
}

func TestReloadAndShutdownLoseNoSpan(t *testing.T) {
	t.Parallel()
	up, first, second := harness.NewUpstream(t), newSink(t), newSink(t)
	h := harness.Start(t, config(up, "tracing: {endpoint: "+first.URL+"}"))
	agent := h.Connect("main", "trusted")
	agent.Call("up_echo", args{"n": "one"}).OK(t)
	h.Event("tool:up_echo")
	h.Reload(config(up, "tracing: {endpoint: "+second.URL+"/v1/traces}"))
	agent.Call("up_echo", args{"n": "two"}).OK(t)
	h.Stop()
	harness.Contains(t, first.bodies(), `"n":"one"`)
	harness.Contains(t, second.bodies(), `"n":"two"`)
	if path := second.requests()[0].path; path != "/v1/traces" {
		t.Errorf("exported to %s", path)
	}
}
