// Package telemetry derives traces, metrics and the action log from journal events, so
// that all three agree with the console. Nothing here makes the hub wait: when a collector
// or the log's reader stalls, a bounded queue fills, and what is dropped is counted.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

// handOver is how long a replaced exporter has for the spans that it still holds.
const handOver = 5 * time.Second

// Options are what telemetry needs from the daemon.
type Options struct {
	Log     *slog.Logger
	Masker  *mask.Masker
	Version string
	// Status is read at each scrape, for the gauges.
	Status func() api.Status
}

// Telemetry is safe for concurrent use.
type Telemetry struct {
	opts     Options
	metrics  *metrics
	exporter atomic.Pointer[exporter]
	retiring sync.WaitGroup
}

// New returns telemetry with tracing off.
func New(opts Options) *Telemetry {
	return &Telemetry{opts: opts, metrics: newMetrics(opts)}
}

// Configure starts, replaces or stops the export of spans. After an error the last exporter stays.
func (t *Telemetry) Configure(cfg config.Tracing) error {
	collector, err := findCollector(cfg, t.opts.Masker)
	if err != nil {
		return err
	}
	var next *exporter
	if collector != nil {
		next = startExporter(collector, t.opts, t.metrics.droppedSpans)
	}
	if previous := t.exporter.Swap(next); previous != nil {
		t.retiring.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), handOver)
			defer cancel()
			previous.close(ctx)
		})
	}
	return nil
}

// Observe takes one committed event, and never blocks. The event must not change afterwards.
func (t *Telemetry) Observe(event *api.Event) {
	t.metrics.count(event)
	if result := actionResult(event); result != "" {
		t.metrics.actions.WithLabelValues(result).Inc()
		logAction(t.opts.Log, result, event)
	}
	if exporter := t.exporter.Load(); exporter != nil && event.SpanID != "" {
		exporter.add(event)
	}
}

// Metrics serves Prometheus.
func (t *Telemetry) Metrics() http.Handler {
	return promhttp.HandlerFor(t.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// Outputs has the exporter's health while tracing is on, and is empty otherwise.
func (t *Telemetry) Outputs() []api.OutputStatus {
	if exporter := t.exporter.Load(); exporter != nil {
		return []api.OutputStatus{exporter.health()}
	}
	return nil
}

// Close exports the remaining spans, until ctx ends.
func (t *Telemetry) Close(ctx context.Context) {
	if exporter := t.exporter.Swap(nil); exporter != nil {
		exporter.close(ctx)
	}
	t.retiring.Wait()
}
