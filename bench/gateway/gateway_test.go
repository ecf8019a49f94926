package gateway_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// BenchmarkAgainstBaseline is the headline comparison.
func BenchmarkAgainstBaseline(b *testing.B) {
	for _, test := range []struct {
		name  string
		work  work
		ratio float64
	}{
		{"small/" + legacy, calls(legacy, "small", 16), 1.3},
		{"small/" + modern, calls(modern, "small", 16), 1.3},
		{"64KiB", calls(legacy, "log_64k", 16), 3},
		{"1MiB", calls(legacy, "log_1m", 4), 3},
		{"list", lists(legacy, 16), 3},
		{"one-client", calls(legacy, "small", 1), 0},
	} {
		b.Run(test.name, func(b *testing.B) {
			up := startRole(b, "http", test.work.era)
			hub := startHub(b, settings{upstream: upstreamAt(up)})
			targets := []target{hub.target, startRole(b, "baseline", up.url()), startNginx(b, up)}
			results := test.work.compare(b, targets...)
			for i, to := range targets {
				b.ReportMetric(results[i].rate, to.name+"-calls/s")
				b.ReportMetric(microseconds(results[i].cpu), to.name+"-cpu-µs")
			}
			atMost(b, harness.Must(harness.Megabytes(hub.pid, "VmHWM")), "peak-MB", 100)
			if test.work.clients == 1 {
				atMost(b, microseconds(results[0].p50), "p50-µs", microseconds(results[1].p50))
			} else {
				atLeast(b, results[0].rate/results[1].rate, "x-baseline", test.ratio)
			}
			if test.work.tool != "" {
				hub.confirm(b, results[0].calls)
				atMost(b, milliseconds(percentile(hub.stream.delays, 99)), "to-console-p99-ms", 150)
			}
		})
	}
}

// BenchmarkWrites has each write on disk before it is sent, and its outcome before the reply.
func BenchmarkWrites(b *testing.B) {
	hub := startHub(b, settings{upstream: upstreamAt(startRole(b, "http", modern))})
	result := calls(modern, "write", 16).compare(b, hub.target)[0]
	hub.confirm(b, result.calls)
	if ended := len(hub.Events("type:job outcome:succeeded")); ended != result.calls {
		b.Fatalf("%d writes made %d jobs", result.calls, ended)
	}
	atLeast(b, result.rate, "writes/s", 2000)
	b.ReportMetric(microseconds(result.cpu), "cpu-µs")
}

func BenchmarkIdle(b *testing.B) {
	hub := startHub(b, settings{upstream: upstreamAt(startRole(b, "http", modern))})
	before := cpuTime(hub.pid)
	time.Sleep(5 * time.Second)
	b.ReportMetric(100*(cpuTime(hub.pid)-before).Seconds()/5, "cpu-%")
	atMost(b, harness.Must(harness.Megabytes(hub.pid, "VmRSS")), "MB", 40)
}

// BenchmarkApproval times from sending an approval to the write's arrival at the upstream.
func BenchmarkApproval(b *testing.B) {
	up, arrived := harness.NewUpstream(b), make(chan time.Time, 1)
	up.Add("write", false, func(context.Context, string) string { arrived <- time.Now(); return "" })
	hub := startHub(b, settings{upstream: `url: "` + up.URL + `"`})
	agent := hub.Connect("main", "asking")
	var delays []time.Duration
	for n := range 200 {
		result := agent.Go("write", harness.Args{"n": n})
		job, start := hub.Pending(), time.Now()
		hub.Approve(job)
		delays = append(delays, (<-arrived).Sub(start))
		result().OK(b)
	}
	b.ReportMetric(milliseconds(percentile(delays, 50)), "p50-ms")
	atMost(b, milliseconds(percentile(delays, 99)), "p99-ms", 20)
}

// BenchmarkCrowd reads while 1,000 calls are held and 50 consoles are attached, and then approves them all.
func BenchmarkCrowd(b *testing.B) {
	const held, consoles = 1000, 50
	hub := startHub(b, settings{upstream: upstreamAt(startRole(b, "http", modern))})
	for range consoles - 1 {
		attach(b, hub.Socket)
	}
	agent := hub.Connect("main", "asking")
	var callers sync.WaitGroup
	for n := range held {
		callers.Go(func() {
			if result := agent.Try(b.Context(), "write", harness.Args{"n": n}); result.Err != nil || result.IsError {
				b.Error(fmt.Sprint(result))
			}
		})
	}
	testenv.Eventually(b, "the requests", func() bool { return hub.Status().Pending == held })
	b.ReportMetric(harness.Must(harness.Megabytes(hub.pid, "VmRSS")), "holding-MB")
	reads := calls(modern, "small", 16).compare(b, hub.target)[0]
	start := time.Now()
	for _, job := range hub.Jobs(api.Pending) {
		hub.Approve(&job)
	}
	callers.Wait()
	b.ReportMetric(time.Since(start).Seconds(), "s-to-approve-all")
	b.ReportMetric(reads.rate, "reads/s")
	b.ReportMetric(harness.Must(harness.Megabytes(hub.pid, "VmHWM")), "peak-MB")
	hub.confirm(b, reads.calls+held)
	atMost(b, milliseconds(percentile(hub.stream.delays, 99)), "to-console-p99-ms", 150)
}
