package telemetry

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"hubd/internal/hub/api"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/results"
)

const (
	maxQueuedEvents = 8192
	maxQueuedBytes  = 16 << 20
	// A batch stays under the 1 MiB that proxies allow by default. It leaves when it is full, or after linger.
	maxBatchBytes = 768 << 10
	linger        = 500 * time.Millisecond
	// slowAfter is when an export that is still being tried shows as a fault.
	slowAfter = 3 * time.Second
)

// exporter turns queued events into spans, and sends them in batches from one goroutine.
type exporter struct {
	collector *collector
	spans     *spanMaker
	log       *slog.Logger
	dropped   prometheus.Counter

	queue       chan *api.Event
	queuedBytes atomic.Int64
	closing     chan struct{}
	abort       context.CancelFunc
	done        chan struct{}

	client  *otlptrace.Exporter
	headers map[string]string

	mu      sync.Mutex
	status  api.OutputStatus
	sending time.Time
}

func startExporter(c *collector, opts Options, dropped prometheus.Counter) *exporter {
	ctx, abort := context.WithCancel(context.Background())
	e := &exporter{
		collector: c, spans: newSpanMaker(opts.Version), log: opts.Log, dropped: dropped,
		queue: make(chan *api.Event, maxQueuedEvents), closing: make(chan struct{}), abort: abort, done: make(chan struct{}),
		status: api.OutputStatus{Name: "traces " + c.url.Host},
	}
	go e.run(ctx)
	return e
}

// weight estimates the bytes of an event's spans.
func weight(event *api.Event) int64 {
	const perSpan = 400
	return int64(len(event.Arguments) + len(event.Result) + len(event.Detail) + 2*len(event.Reason) + perSpan*(2+len(event.Spans)))
}

func (e *exporter) add(event *api.Event) {
	size := weight(event)
	if e.queuedBytes.Add(size) <= maxQueuedBytes {
		select {
		case e.queue <- event:
			return
		default:
		}
	}
	e.queuedBytes.Add(-size)
	e.dropped.Inc()
}

func (e *exporter) run(ctx context.Context) {
	defer close(e.done)
	for ctx.Err() == nil {
		batch := e.collect()
		if len(batch) == 0 {
			return
		}
		e.export(ctx, batch)
	}
}

// collect waits for the next batch. It is empty only when the exporter is closing and has sent all.
func (e *exporter) collect() (batch []*api.Event) {
	var due <-chan time.Time
	for size := int64(0); size < maxBatchBytes; {
		select {
		case event := <-e.queue:
			if batch = append(batch, event); due == nil {
				due = time.After(linger)
			}
			size += weight(event)
			e.queuedBytes.Add(-weight(event))
		case <-due:
			return batch
		case <-e.closing:
			if len(e.queue) == 0 {
				return batch
			}
		}
	}
	return batch
}

func (e *exporter) export(ctx context.Context, batch []*api.Event) {
	spans := e.spans.of(batch)
	if len(spans) == 0 {
		return
	}
	e.mu.Lock()
	e.sending = time.Now()
	e.mu.Unlock()
	err := e.connect(ctx)
	if err == nil {
		err = e.client.ExportSpans(ctx, spans)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	failing := e.status.LastError != ""
	e.sending = time.Time{}
	if err != nil {
		e.dropped.Add(float64(len(batch)))
		if e.status.LastError = describe(e.collector.masker, err); !failing {
			e.log.Warn("spans cannot be exported, and are dropped until they can", "output", e.status.Name, "error", e.status.LastError)
		}
		return
	}
	if failing {
		e.log.Info("spans are exported again", "output", e.status.Name)
	}
	e.status.Sent, e.status.LastSent, e.status.LastError = e.status.Sent+int64(len(spans)), time.Now().UTC(), ""
}

// connect makes a client at first, and again when a header's secret has been rotated.
func (e *exporter) connect(ctx context.Context) error {
	headers, err := e.collector.headers()
	if err != nil || e.client != nil && maps.Equal(headers, e.headers) {
		return err
	}
	retry := otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 500 * time.Millisecond, MaxInterval: 10 * time.Second, MaxElapsedTime: time.Minute}
	client, err := otlptracehttp.New(ctx, e.collector.options(headers, retry)...)
	if err == nil {
		e.client, e.headers = client, headers
	}
	return err
}

func (e *exporter) health() api.OutputStatus {
	e.mu.Lock()
	defer e.mu.Unlock()
	status := e.status
	if status.LastError == "" && !e.sending.IsZero() && time.Since(e.sending) > slowAfter {
		status.LastError = "the collector has taken no spans for " + time.Since(e.sending).Round(time.Second).String() + "; still trying"
	}
	return status
}

func (e *exporter) close(ctx context.Context) {
	defer e.abort()
	close(e.closing)
	defer context.AfterFunc(ctx, e.abort)()
	<-e.done
}

// describe masks and shortens an error, which may quote the collector's answer.
func describe(masker *mask.Masker, err error) string {
	const maxError = 400
	return results.Start(masker.Text(err.Error()), maxError)
}
