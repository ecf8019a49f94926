// Package observe_test checks masking, traces, metrics, the log and notifications through the real binaries.
// Collector, webhook, Telegram and ntfy are loopback fakes; the collector decodes the real protobuf.
package observe_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

type args = harness.Args

// mood is how a sink treats requests.
type mood int32

const (
	healthy mood = iota
	stalled
	vanished
	unauthorized
)

type request struct {
	method, path string
	header       http.Header
	body         []byte
}

// sink keeps the requests that it accepts.
type sink struct {
	*httptest.Server

	t        *testing.T
	mood     atomic.Int32
	turnedUp atomic.Int32
	mu       sync.Mutex
	accepted []request
}

func newSink(t *testing.T) *sink {
	s := &sink{t: t}
	s.Server = httptest.NewServer(s)
	t.Cleanup(func() {
		s.set(healthy)
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *sink) set(m mood) { s.mood.Store(int32(m)) }

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	now := mood(s.mood.Load())
	s.turnedUp.Add(1)
	switch now {
	case stalled:
		<-r.Context().Done()
	case vanished:
		panic(http.ErrAbortHandler)
	case unauthorized:
		http.Error(w, "not accepted: "+r.URL.Path+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted = append(s.accepted, request{r.Method, r.URL.Path, r.Header, body})
	}
}

func (s *sink) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.accepted)
}

// bodies joins all that the sink has accepted.
func (s *sink) bodies() string {
	var all strings.Builder
	for _, r := range s.requests() {
		all.Write(r.body)
	}
	return all.String()
}

// await returns the first request whose body holds all the texts.
func (s *sink) await(texts ...string) (found request) {
	s.t.Helper()
	testenv.Eventually(s.t, "a request with "+strings.Join(texts, ", "), func() bool {
		return slices.ContainsFunc(s.requests(), func(r request) bool {
			found = r
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(r.body), text) })
		})
	})
	return found
}

// span returns the exported span with that name in that trace.
func (s *sink) span(traceID, name string) (found span) {
	s.t.Helper()
	testenv.Eventually(s.t, "the span "+name, func() bool {
		return slices.ContainsFunc(s.spans(), func(candidate span) bool {
			found = candidate
			return candidate.Name == name && hexOf(candidate.TraceId) == traceID
		})
	})
	return found
}

type span struct {
	*tracepb.Span

	attributes map[string]string
}

// spans holds each span's attributes together with its resource's.
func (s *sink) spans() (spans []span) {
	for _, r := range s.requests() {
		var export collectorpb.ExportTraceServiceRequest
		if err := proto.Unmarshal(r.body, &export); err != nil {
			s.t.Fatal(err)
		}
		for _, resource := range export.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, one := range scope.Spans {
					attributes := map[string]string{}
					for _, pair := range slices.Concat(resource.Resource.Attributes, one.Attributes) {
						attributes[pair.Key] = pair.Value.GetStringValue()
					}
					spans = append(spans, span{one, attributes})
				}
			}
		}
	}
	return spans
}

// notification is a webhook's body, as docs/notifications.md describes it.
type notification struct {
	Version, Count            int
	ID, Hub, Kind, Text, Head string
	Counts                    map[string]int
	Events                    []struct{ Job, Outcome string }
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// config has the upstream "up", and the clients "trusted" and "hasty", who gets tickets.
func config(up *harness.Upstream, more string) string {
	return `
name: home
metrics: {listen: $listen(metrics)}
upstreams:
  up: {url: ` + up.URL + `}
routes:
  main:
    listen: $listen(main)
    clients:
      trusted: {key_hash: $key(trusted), trusted: true, rate_limit: off}
      hasty: {key_hash: $key(hasty), hold: 50ms}
    expose: {up: all, hub: [ask]}
` + more
}

// ask makes a request that waits for an operator.
func ask(h *harness.Hub, agent *harness.Agent, tool string, arguments args) *api.Job {
	id, _ := agent.Call(tool, arguments).Job()
	return h.Await(id, api.Pending)
}

// awaitOutput waits until the first output's error holds the text, or until it has none if that is empty.
func awaitOutput(t *testing.T, h *harness.Hub, text string) {
	t.Helper()
	testenv.Eventually(t, "the output's error to be "+text, func() bool {
		output := h.Status().Outputs[0]
		return strings.Contains(output.LastError, text) && (text != "" || output.LastError == "")
	})
}

func scrape(t *testing.T, h *harness.Hub) string {
	t.Helper()
	response := harness.Must(http.Get("http://" + h.Address("metrics") + "/metrics")) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	return string(harness.Must(io.ReadAll(response.Body)))
}
