package telemetry

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hubd/internal/hub/api"
)

// Label values that stand for many.
const (
	labelUnknown = "(unknown)"
	labelOIDC    = "(oidc)"
	labelOther   = "(other)"
)

const (
	maxToolLabels   = 1000
	maxClientLabels = 200
)

type metrics struct {
	registry *prometheus.Registry

	calls, clientCalls, clientBytes, requests, jobs, actions, refusals, alerts *prometheus.CounterVec

	duration       *prometheus.HistogramVec
	decision       prometheus.Histogram
	droppedSpans   prometheus.Counter
	tools, clients labelSet
}

func newMetrics(opts Options) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{opts.Status, opts.Version})
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		registry:    registry,
		tools:       labelSet{limit: maxToolLabels},
		clients:     labelSet{limit: maxClientLabels},
		calls:       counter("hubd_calls_total", "Finished tool calls.", "upstream", "tool", "outcome"),
		clientCalls: counter("hubd_client_calls_total", "Finished tool calls, by who made them.", "route", "client", "outcome"),
		clientBytes: counter("hubd_client_result_bytes_total", "Bytes of tool results returned.", "route", "client"),
		requests:    counter("hubd_requests_total", "Finished prompt, resource and completion requests.", "method", "outcome"),
		jobs:        counter("hubd_jobs_total", "Jobs that entered each state.", "state"),
		actions:     counter("hubd_actions_total", "Writes that were done, were refused or failed.", "result"),
		refusals:    counter("hubd_refusals_total", "Requests turned away before they named a tool, as for a wrong key.", "route"),
		alerts:      counter("hubd_client_alerts_total", "Clients flagged for a loop or a spent budget.", "kind"),
		droppedSpans: with.NewCounter(prometheus.CounterOpts{
			Name: "hubd_trace_events_dropped_total", Help: "Calls and jobs whose spans never reached the collector.",
		}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "hubd_call_duration_seconds", Help: "Time from a tool call to its reply. A write's includes the wait for a person.",
			Buckets: []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300},
		}, []string{"upstream", "kind"}),
		decision: with.NewHistogram(prometheus.HistogramOpts{
			Name: "hubd_approval_wait_seconds", Help: "Time that a request waited for a person, counted when its job ends.",
			Buckets: []float64{5, 15, 45, 120, 300, 600, 1800, 3600},
		}),
	}
	// An alert sees the first failure only if the series was there before it.
	for _, result := range []string{actionDone, actionRefused, actionFailed} {
		m.actions.WithLabelValues(result)
	}
	for _, kind := range []string{api.OutcomeLoop, api.OutcomeBudget} {
		m.alerts.WithLabelValues(kind)
	}
	return m
}

func (m *metrics) count(event *api.Event) {
	switch event.Type {
	case api.TypeCall:
		m.countCall(event)
	case api.TypeRequest:
		m.requests.WithLabelValues(event.Method, event.Outcome).Inc()
	case api.TypeJob:
		m.jobs.WithLabelValues(event.Outcome).Inc()
		if len(event.Spans) > 0 && event.Spans[0].Kind == api.SpanHuman {
			m.decision.Observe(float64(event.Spans[0].Micros) / 1e6)
		}
	case api.TypeRefusal:
		m.refusals.WithLabelValues(event.Route).Add(float64(max(event.Count, 1)))
	case api.TypeAlert:
		m.alerts.WithLabelValues(event.Outcome).Inc()
	}
}

func (m *metrics) countCall(event *api.Event) {
	upstream, tool, client, kind := labelUnknown, labelUnknown, labelOIDC, "read"
	if event.Upstream != "" {
		upstream, tool = event.Upstream, m.tools.admit(event.Tool)
	}
	// Only SUBJECT@ISSUER holds a URL.
	if !strings.Contains(event.Client, "://") {
		client = m.clients.admit(event.Client)
	}
	if event.Write {
		kind = "write"
	}
	m.calls.WithLabelValues(upstream, tool, event.Outcome).Inc()
	m.clientCalls.WithLabelValues(event.Route, client, event.Outcome).Inc()
	m.clientBytes.WithLabelValues(event.Route, client).Add(float64(event.Size))
	m.duration.WithLabelValues(upstream, kind).Observe(event.Duration().Seconds())
}

// labelSet lets the first values through, and gives all later ones one name.
type labelSet struct {
	limit int
	mu    sync.Mutex
	seen  map[string]string
}

func (s *labelSet) admit(value string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if label, ok := s.seen[value]; ok {
		return label
	}
	if len(s.seen) == s.limit {
		return labelOther
	}
	if s.seen == nil {
		s.seen = map[string]string{}
	}
	// The client library panics on a label that is not UTF-8.
	label := strings.ToValidUTF8(value, "?")
	s.seen[value] = label
	return label
}
