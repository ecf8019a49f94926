package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"hubd/internal/hub/api"
)

// gauges reads the hub's status at each scrape.
type gauges struct {
	status  func() api.Status
	version string
}

// Describe sends nothing, which tells the registry that the series vary.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		send(prometheus.GaugeValue, name, help, value, labels)
	}
	status := g.status()
	frozen := slices.ContainsFunc(status.Freezes, func(freeze api.Freeze) bool { return freeze.Client == "" })
	gauge("hubd_build_info", "Always 1.", 1, prometheus.Labels{"version": g.version})
	gauge("hubd_ready", "1 while the hub serves calls.", flag(status.Ready), nil)
	gauge("hubd_pending_requests", "Requests that wait for a person.", float64(status.Pending), nil)
	gauge("hubd_journal_failing", "1 while the journal cannot be written.", flag(status.Journal.Error != ""), nil)
	gauge("hubd_journal_head", "The journal's newest number.", float64(status.Journal.Head), nil)
	gauge("hubd_config_failing", "1 while the config file is refused, and an earlier one is in use.", flag(status.ConfigError != ""), nil)
	gauge("hubd_frozen", "1 while all writes are stopped.", flag(frozen), nil)
	gauge("hubd_held_tools", "Tools whose new definition waits for an operator.", float64(status.HeldTools), nil)
	for _, upstream := range status.Upstreams {
		labels := prometheus.Labels{"upstream": upstream.Name}
		gauge("hubd_upstream_up", "1 while the upstream can be reached.", flag(upstream.Up), labels)
		gauge("hubd_upstream_tools", "Tools that the upstream offers.", float64(upstream.Tools), labels)
	}
	for _, output := range status.Outputs {
		labels := prometheus.Labels{"output": output.Name}
		gauge("hubd_output_failing", "1 while the collector or notification target fails.", flag(output.LastError != ""), labels)
		send(prometheus.CounterValue, "hubd_output_sent_total", "Spans or notifications delivered.", float64(output.Sent), labels)
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
