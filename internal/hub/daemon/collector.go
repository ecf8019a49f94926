package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// busyHeap is how far a busy hub's heap may grow between collections, however little of it is live.
const busyHeap = 32 << 20

// paceCollector spares a busy hub most collections: by default its few live megabytes would be
// collected dozens of times a second. A quiet hub, a large heap and a set GOGC keep Go's own pace.
func paceCollector(ctx context.Context) {
	debug.FreeOSMemory() // what the start has left behind
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(time.Second / 4)
	defer ticker.Stop()
	var allocated uint64
	for percent := 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		wanted, live := 100, max(samples[1].Value.Uint64(), 4<<20)
		if samples[0].Value.Uint64()-allocated > live {
			wanted = max(wanted, int(100*busyHeap/live)-100)
		}
		if allocated = samples[0].Value.Uint64(); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
