package faults_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
)

// Use rises and falls with the calls in flight and the garbage collector. A leak lifts its floor,
// so the lowest readings of the second and of the last quarter are compared.
func TestLoadLeavesResourcesFlat(t *testing.T) {
	const readings = 80
	// The slack is for pools and caches that are still filling, and does not grow with the test's length.
	slack := map[string]float64{
		"go_goroutines": 30, "process_open_fds": 20,
		"go_memstats_heap_alloc_bytes": 6 << 20, "process_resident_memory_bytes": float64(raceFactor() * 24 << 20),
	}
	onEachStore(t, func(t *testing.T, store string) {
		load := workload.New(t)
		load.Pause = workload.Scale(10*time.Millisecond, 50*time.Millisecond) // the test keeps the hub's log in memory
		h := harness.Start(t, workload.Config(load.Upstream)+"metrics: {listen: $listen(metrics)}\n"+store)
		load.Start(workload.Random(t), h.Address("main"), h.Address("admin"))
		series := map[string][]float64{}
		for range readings {
			// A console comes and goes in each interval.
			ctx, cancel := context.WithTimeout(t.Context(), workload.Scale(6*time.Second, 10*time.Minute)/readings)
			_ = h.Admin.Stream(ctx, api.StreamQuery{After: api.FromHead, Live: true}, func(*api.Frame) error { return nil }) // it always ends in an error
			<-ctx.Done()
			cancel()
			metrics := workload.Get(h, "metrics", "/metrics")
			for name := range slack {
				var value float64
				_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
				harness.Must(fmt.Sscan(rest, &value))
				series[name] = append(series[name], value)
			}
		}
		for name, values := range series {
			early, late := slices.Min(values[readings/4:readings/2]), slices.Min(values[3*readings/4:])
			if t.Logf("%s: %.0f, then %.0f", name, early, late); late > early+slack[name] {
				t.Errorf("%s keeps growing: %.0f", name, values)
			}
		}
		load.Check(h)
	})
}
