// Package traffic keeps the figures of the console's Hub view, in fixed memory.
package traffic

import (
	"slices"
	"sync"
	"time"

	"hubd/internal/hub/api"
)

const (
	bucketSeconds = 5
	buckets       = 24
	// window is how many buckets the rates and latencies cover.
	window  = 60 / bucketSeconds
	samples = 512
)

// Meter sums up calls. The zero Meter is ready, and safe for concurrent use.
type Meter struct {
	mu      sync.Mutex
	total   api.Traffic
	buckets [buckets]struct {
		number        int64
		calls, errors int
	}
	samples [samples]struct{ bucket, micros int64 }
}

// Add counts one call that ended at that time.
func (m *Meter) Add(at time.Time, micros int64, bytes int, failed bool) {
	number := at.Unix() / bucketSeconds
	m.mu.Lock()
	defer m.mu.Unlock()
	bucket := &m.buckets[number%buckets]
	if bucket.number != number {
		bucket.number, bucket.calls, bucket.errors = number, 0, 0
	}
	sample := &m.samples[m.total.Calls%samples]
	sample.bucket, sample.micros = number, micros
	bucket.calls++
	m.total.Calls++
	m.total.Bytes += int64(bytes)
	m.total.LastSeen = at
	if failed {
		bucket.errors++
		m.total.Errors++
	}
}

// Read returns the figures as of now. Latencies are those of the last 512 calls within the minute.
func (m *Meter) Read(now time.Time) api.Traffic {
	newest := now.Unix() / bucketSeconds
	m.mu.Lock()
	defer m.mu.Unlock()
	traffic := m.total
	traffic.History = make([]int, buckets)
	var calls, errors int
	for _, bucket := range m.buckets {
		if age := newest - bucket.number; age >= 0 && age < buckets {
			traffic.History[buckets-1-age] = bucket.calls
			if age < window {
				calls, errors = calls+bucket.calls, errors+bucket.errors
			}
		}
	}
	var latencies []int64
	for _, sample := range m.samples {
		if newest-sample.bucket < window {
			latencies = append(latencies, sample.micros)
		}
	}
	if calls == 0 || len(latencies) == 0 {
		return traffic
	}
	slices.Sort(latencies)
	traffic.Rate, traffic.ErrorRate = float64(calls)/(window*bucketSeconds), float64(errors)/float64(calls)
	traffic.P50, traffic.P99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	return traffic
}
