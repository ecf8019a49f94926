package telemetry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/telemetry"
)

func start(tb testing.TB, collector http.HandlerFunc) *telemetry.Telemetry {
	tb.Helper()
	t := telemetry.New(telemetry.Options{Log: slog.New(slog.DiscardHandler), Masker: mask.New(), Status: func() api.Status { return api.Status{} }})
	if collector != nil {
		server := httptest.NewServer(collector)
		tb.Cleanup(server.Close)
		if err := t.Configure(config.Tracing{Endpoint: server.URL}); err != nil {
			tb.Fatal(err)
		}
	}
	tb.Cleanup(func() { t.Close(tb.Context()) })
	return t
}

func call() *api.Event {
	return &api.Event{
		Time: time.Now(), Type: api.TypeCall, Outcome: api.OutcomeOK, Client: "agents", Route: "main", Tool: "up_echo", Upstream: "up",
		Arguments: jsontext.Value(`{"n":1}`), Result: `{"content":[]}`, Micros: 300, TraceID: strings.Repeat("a", 32), SpanID: strings.Repeat("b", 16),
		Spans: []api.Span{{Kind: api.SpanPolicy, Micros: 10}, {Kind: api.SpanUpstream, Offset: 10, Micros: 280}},
	}
}

func scrape(t *telemetry.Telemetry) string {
	recorder := httptest.NewRecorder()
	t.Metrics().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

func TestLabelsStayBounded(t *testing.T) {
	hub := start(t, nil)
	for n := range 5000 {
		event := call()
		event.Tool, event.Client = fmt.Sprint("tool\xff", n), fmt.Sprint("subject", n, "@https://issuer.example.org")
		hub.Observe(event)
	}
	metrics := scrape(hub)
	if series := strings.Count(metrics, "\nhubd_calls_total{"); series != 1001 {
		t.Errorf("%d series of calls", series)
	}
	for _, want := range []string{`tool="(other)",upstream="up"} 4000`, `{client="(oidc)",outcome="ok",route="main"} 5000`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("no %s in the metrics", want)
		}
	}
}

func TestStalledCollectorDropsAndCounts(t *testing.T) {
	hub := start(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	event := call()
	for range 20000 {
		hub.Observe(event)
	}
	if metrics := scrape(hub); strings.Contains(metrics, "hubd_trace_events_dropped_total 0") || !strings.Contains(metrics, `upstream="up"} 20000`) {
		t.Error("the calls must all be counted, and the spans that had no room too")
	}
}

func TestOneOddEventSpoilsNoBatch(t *testing.T) {
	var got bytes.Buffer
	hub := start(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&got, r.Body) })
	unnumbered, garbled := call(), call()
	unnumbered.TraceID, unnumbered.Client = "", "left-out"
	garbled.Tool, garbled.Reason, garbled.Outcome = "caf\xe9", "\xff", api.OutcomeError
	hub.Observe(unnumbered)
	hub.Observe(garbled)
	hub.Close(context.WithoutCancel(t.Context()))
	if text := got.String(); !strings.Contains(text, "tools/call caf\ufffd") || strings.Contains(text, "left-out") {
		t.Errorf("exported %q", text)
	}
}

func TestEnvironment(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, want := range map[string]string{
		"":                                  "off",
		endpoint:                            "traces 127.0.0.1:1",
		endpoint + "OTEL_SDK_DISABLED=true": "off",
		endpoint + "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:2/in": "traces 127.0.0.1:2",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                         "set http/protobuf",
		endpoint + "OTEL_EXPORTER_OTLP_HEADERS=nothing":                       "write name=value",
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318":                          "no http or https URL",
	} {
		t.Run(want, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			hub, got := start(t, nil), "off"
			if err := hub.Configure(config.Tracing{}); err != nil {
				got = err.Error()
			} else if outputs := hub.Outputs(); len(outputs) > 0 {
				got = outputs[0].Name
			}
			if !strings.Contains(got, want) {
				t.Errorf("with %s: %s", variables, got)
			}
		})
	}
}

func TestLogIsMaskedAndSafeOnATerminal(t *testing.T) {
	const secret = `plum"cake`
	for terminal, want := range map[bool]string{
		false: `"level":"WARN","msg":"said [masked]\u001b[2J","bound":"[masked]","in":{"error":"bad [masked]\nline","password":"[masked]",` +
			`"bytes":"[masked]","list":["[masked]"],"name":"é\u009b\u202e","took":"1.5s"}}` + "\n",
		true: ` WARN  said [masked]\x1b[2J bound=[masked] in={"error":"bad [masked]\nline","password":"[masked]",` +
			`"bytes":"[masked]","list":["[masked]"],"name":"é\u009b\u202e","took":"1.5s"}` + "\n",
	} {
		var out bytes.Buffer
		log, flush := telemetry.NewLogger(&out, terminal, mask.New().With(mask.Secret{Value: secret}))
		log.With("bound", secret).WithGroup("in").Warn("said "+secret+"\x1b[2J", "error", errors.New("bad "+secret+"\nline"),
			"password", "plain", "bytes", []byte(secret), "list", []string{secret}, "name", "é\u009b\u202e", "took", 1500*time.Millisecond)
		flush()
		if !strings.HasSuffix(out.String(), want) {
			t.Errorf("got  %s\nwant %s", &out, want)
		}
	}
}

func TestStalledLogReaderBlocksNobody(t *testing.T) {
	const lines = 10000
	reader, writer := io.Pipe()
	log, _ := telemetry.NewLogger(writer, false, mask.New())
	for range lines {
		log.Info(strings.Repeat("x", 1000))
	}
	decoder := jsontext.NewDecoder(reader)
	written, dropped := 0, 0
	for written+dropped < lines {
		var line struct {
			Count int `json:"count"`
		}
		if err := json.UnmarshalDecode(decoder, &line); err != nil {
			t.Fatal(err)
		}
		if dropped += line.Count; line.Count == 0 {
			written++
		}
	}
	if dropped == 0 || written+dropped != lines {
		t.Errorf("%d lines were written, and %d said to be dropped", written, dropped)
	}
}

func BenchmarkObserve(b *testing.B) {
	hub, event := start(b, nil), call()
	b.ReportAllocs()
	for b.Loop() {
		hub.Observe(event)
	}
}

// BenchmarkExport is the whole cost of a call's three spans, the collector's reading included.
func BenchmarkExport(b *testing.B) {
	const batch = 4000
	event := call()
	for b.Loop() {
		hub := start(b, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		for range batch {
			hub.Observe(event)
		}
		hub.Close(b.Context())
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/call")
}
