package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/testenv"
	"hubd/internal/testenv/issuertest"
)

// BenchmarkPayloads has each kind of result at a usual size and at ten times that.
func BenchmarkPayloads(b *testing.B) {
	up := startRole(b, "http", legacy)
	baseline := startRole(b, "baseline", up.url())
	for _, name := range slices.Sorted(maps.Keys(payloads())) {
		if strings.HasSuffix(name, "k") {
			b.Run(name, func(b *testing.B) {
				hub := startHub(b, settings{upstream: upstreamAt(up)})
				results := calls(legacy, name, 4).compare(b, hub.target, baseline)
				hub.report(b, results[0])
				b.ReportMetric(results[0].rate/results[1].rate, "x-baseline")
			})
		}
	}
}

func (r *rig) report(b *testing.B, result figures) {
	b.ReportMetric(result.rate, "calls/s")
	b.ReportMetric(microseconds(result.cpu), "cpu-µs")
	b.ReportMetric(harness.Must(harness.Megabytes(r.pid, "VmHWM")), "peak-MB")
	r.confirm(b, result.calls)
}

// measure starts a hub for each work, so that its peak of memory is that work's. Adjust may be nil.
func (s settings) measure(b *testing.B, works map[string]work, adjust func(*rig)) {
	for _, name := range slices.Sorted(maps.Keys(works)) {
		b.Run(name, func(b *testing.B) {
			hub := startHub(b, s)
			if adjust != nil {
				adjust(hub)
			}
			result := works[name].compare(b, hub.target)[0]
			if hub.report(b, result); len(hub.Status().Outputs) > 0 {
				_, after, _ := strings.Cut(workload.Get(hub.Hub, "metrics", "/metrics"), "\nhubd_trace_events_dropped_total ")
				b.ReportMetric(100*harness.Must(strconv.ParseFloat(strings.Fields(after)[0], 64))/float64(result.calls), "unexported-%")
			}
		})
	}
}

func threeSizes() map[string]work {
	return map[string]work{"1-small": calls(modern, "small", 16), "2-64KiB": calls(modern, "log_64k", 16), "3-640KiB": calls(modern, "log_640k", 4)}
}

// BenchmarkInterfaces takes the same calls through each other way in and out.
func BenchmarkInterfaces(b *testing.B) {
	b.Run("stdio", func(b *testing.B) {
		command := fmt.Sprintf("command: [%q, %q], env: {%s: stdio}, max_result: 8MiB", harness.Must(os.Executable()), legacy, roleVariable)
		settings{upstream: command}.measure(b, threeSizes(), nil)
	})
	b.Run("sse", func(b *testing.B) {
		settings{upstream: upstreamAt(startRole(b, "sse", legacy)) + ", transport: sse"}.measure(b, threeSizes(), nil)
	})
	b.Run("oidc", func(b *testing.B) {
		issuer := issuertest.Start(b)
		const resource = "https://hub.example.org/mcp"
		token := issuer.Token(map[string]any{"aud": resource})
		settings{
			upstream: upstreamAt(startRole(b, "http", modern)),
			route:    fmt.Sprintf("oidc: {issuer: %q, ca_file: %q, resource: %q, rate_limit: off}", issuer.URL, issuer.CAFile, resource),
		}.measure(b, threeSizes(), func(hub *rig) { hub.key = func(int) string { return token } })
	})
	b.Run("otlp", func(b *testing.B) {
		var received atomic.Int64
		collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			size, _ := io.Copy(io.Discard, r.Body)
			received.Add(size)
		}))
		b.Cleanup(collector.Close)
		settings{upstream: upstreamAt(startRole(b, "http", modern)), more: `tracing: {endpoint: "` + collector.URL + `"}`}.measure(b, threeSizes(), nil)
		testenv.Eventually(b, "spans", func() bool { return received.Load() > 0 })
	})
}

// BenchmarkLarge has results that are cut and shelved, and calls with large arguments.
func BenchmarkLarge(b *testing.B) {
	works := map[string]work{}
	for _, tool := range []string{"log_640k", "items_640k"} {
		works["cut-"+tool] = work{era: modern, tool: tool, clients: 4, atLeast: 60 << 10, wants: "hub_page"}
	}
	for _, tool := range []string{"small", "write"} {
		for _, size := range []int{64, 640} {
			w := calls(modern, tool, 4)
			w.padding = size << 10
			works[fmt.Sprintf("arguments-%s-%dKiB", tool, size)] = w
		}
	}
	settings{upstream: `url: "` + startRole(b, "http", modern).url() + `", max_result: 64KiB`}.measure(b, works, nil)
}

// BenchmarkStores has SQLite beside one and two replicas on PostgreSQL, which shares the same cores.
func BenchmarkStores(b *testing.B) {
	up, server := startRole(b, "http", modern), testenv.StartPostgres(b)
	for _, replicas := range []int{0, 1, 2} {
		name, s := "sqlite", settings{upstream: upstreamAt(up)}
		if replicas > 0 {
			name, s.more = fmt.Sprint("postgresql-", replicas), harness.StoreSection(server.NewStore(b))
		}
		for _, tool := range []string{"small", "write"} {
			b.Run(name+"/"+tool, func(b *testing.B) {
				hub := startHub(b, s)
				hub.pid = 0
				if replicas == 2 {
					hub.second = startHub(b, s).address
				}
				many := calls(modern, tool, 16).compare(b, hub.target)[0]
				one := calls(modern, tool, 1).compare(b, hub.target)[0]
				hub.confirm(b, many.calls+one.calls)
				b.ReportMetric(many.rate, "calls/s")
				b.ReportMetric(microseconds(one.p50), "one-client-p50-µs")
			})
		}
	}
}
