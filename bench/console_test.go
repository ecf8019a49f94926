package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/plans"
	"hubd/internal/hub/store"
	"hubd/internal/testenv/terminal"
)

const consoleConfig = `
state_dir: $dir/state
approval: {hold: 50ms}
upstreams: {lab: {url: %s}}
routes:
  main:
    listen: $listen(main)
    clients: {agents: {key_hash: $key(agents), rate_limit: off}}
    expose: {lab: all}
`

// BenchmarkConsole measures the real hubtui in a 200x50 pseudo-terminal, against a real hubd
// whose journal holds a million events, or HUBD_BENCH_EVENTS. Times include the terminal emulator's work, except from key to frame.
func BenchmarkConsole(b *testing.B) {
	hub := harness.New(b, fmt.Sprintf(consoleConfig, harness.NewUpstream(b).URL))
	fillStore(b, hub, harness.Must(strconv.Atoi(cmp.Or(os.Getenv("HUBD_BENCH_EVENTS"), "1000000"))))
	hub.Start()
	hub.Event("type:upstream outcome:up")
	hub.Connect("main", "agents").Call("lab_write", harness.Args{"name": "first"})
	c := consoleBench{hub}

	b.Run("FirstFrame", c.firstFrame)
	for _, filter := range [][3]string{
		{"Client", "client:rare", "rare_tool"}, {"Tool", "tool:rare_tool", "rare_tool"},
		{"Since", "since:13d client:rare", "rare_tool"}, {"Before", "!since:20d", "old_tool"}, {"FreeText", "needle", "rare_tool"},
	} {
		b.Run("Filter"+filter[0], func(b *testing.B) { c.filter(b, filter[1], filter[2]) })
	}
	b.Run("OpenPlan", c.openPlan)
	b.Run("Idle", c.idle)
	b.Run("NewRow", c.newRow)
	b.Run("Flood", c.flood)
}

// fillStore spreads calls over 25 days, with one of a rare client and tool in the middle, and adds a large plan.
func fillStore(b *testing.B, hub *harness.Hub, count int) {
	db := harness.Must(store.Open(b.Context(), harness.Must(config.Load(hub.ConfigPath()))))
	defer db.Close()
	events := harness.Must(journal.Open(b.Context(), db, slog.New(slog.DiscardHandler), func(*api.Event) {}))
	defer events.Close()
	const period = 25 * 24 * time.Hour
	start := time.Now().Add(-period)
	for i := range count {
		event := &api.Event{
			Time: start.Add(period / time.Duration(count) * time.Duration(i)), Type: api.TypeCall, Chain: api.ChainReads, Outcome: api.OutcomeOK,
			Route: "main", Client: fmt.Sprint("client", i%7), Tool: fmt.Sprint("lab_tool", i%40), Upstream: "lab", Micros: int64(500 + i%9000),
			Arguments: fmt.Appendf(nil, `{"query":"up","n":%d}`, i), Result: `{"content":[{"type":"text","text":"fine"}]}`, TraceID: fmt.Sprintf("%032x", i+1),
		}
		if i == count/2 {
			event.Client, event.Tool, event.Arguments = "rare", "rare_tool", []byte(`{"query":"needle"}`)
		} else if i < count/4 {
			event.Tool = "old_tool"
		}
		if err := events.Admit(b.Context()); err != nil {
			b.Log(err) // the store is behind, and this has waited for it
		}
		events.Record(event)
	}
	if err := plans.New(events).Add(b.Context(), largePlan(), nil); err != nil {
		b.Fatal(err)
	}
}

// largePlan is made up, and has 50 hosts by 40 tasks with no two diffs equal.
func largePlan() *api.Plan {
	plan := &api.Plan{ID: "p-large", State: api.PlanReady, Playbook: "site.yml", Created: time.Now(), Expires: time.Now().Add(time.Hour), Body: new(api.PlanBody)}
	same := slices.Repeat([]string{" setting = value"}, 3)
	for i := range 50 * 40 {
		host := fmt.Sprint("host-", i%50)
		lines := slices.Concat([]string{"@@ -10,7 +10,7 @@"}, same, []string{"-name = old", fmt.Sprintf("+name = %s task %d", host, i/50)}, same)
		plan.Body.Changes = append(plan.Body.Changes, api.Change{
			Task: fmt.Sprint("Task ", i/50), Hosts: []string{host}, Diffs: []api.Diff{{Path: "/etc/app.conf", Lines: lines}},
		})
	}
	return plan
}

type consoleBench struct{ hub *harness.Hub }

func (c consoleBench) open(b *testing.B) *terminal.Terminal {
	screen := terminal.Start(b, c.hub.Hubtui(), 200, 50)
	screen.Wait("1 waiting", "Exact arguments")
	return screen
}

func (c consoleBench) openCalls(b *testing.B) *terminal.Terminal {
	screen := c.open(b)
	screen.Press("2")
	screen.Wait("following", "TOOK")
	return screen
}

func reportQuantile(b *testing.B, samples []time.Duration, percent int) {
	slices.Sort(samples)
	b.ReportMetric(float64(samples[(len(samples)-1)*percent/100].Microseconds())/1000, fmt.Sprintf("p%d-ms", percent))
	b.ReportMetric(0, "ns/op")
}

// firstFrame is from the start of the process to a request that can be reviewed. The target is 100 ms.
func (c consoleBench) firstFrame(b *testing.B) {
	var samples []time.Duration
	for range 15 {
		began := time.Now()
		screen := c.open(b)
		samples = append(samples, time.Since(began))
		screen.Type(terminal.CtrlC)
		screen.Exit()
	}
	reportQuantile(b, samples, 50)
}

// openPlan is from the key to the plan's first diff. The target is 100 ms.
func (c consoleBench) openPlan(b *testing.B) {
	var samples []time.Duration
	var peak float64
	var cpu time.Duration
	for range 7 {
		screen := c.open(b)
		cpu -= consoleCPU(screen.Pid())
		samples = append(samples, elapsed(func() { screen.Type("4"); screen.Wait("host-0 task 0") }))
		cpu += consoleCPU(screen.Pid())
		peak = max(peak, harness.Must(harness.Megabytes(screen.Pid(), "VmHWM")))
		screen.Type(terminal.CtrlC)
		screen.Exit()
	}
	b.ReportMetric(peak, "MB-peak")
	b.ReportMetric(1000*cpu.Seconds()/float64(len(samples)), "cpu-ms")
	reportQuantile(b, samples, 50)
}

// filter is from enter to the first match. The target is 200 ms, except for free text, which streams.
func (c consoleBench) filter(b *testing.B, filter, match string) {
	screen := c.openCalls(b)
	row := regexp.MustCompile(`(?m)^   \S.* ` + match)
	var samples []time.Duration
	for range 5 {
		screen.Press("/")
		screen.Wait("Filter:")
		began := time.Now()
		screen.Type(filter + terminal.Enter)
		screen.Until("a match", row.MatchString)
		samples = append(samples, time.Since(began))
		screen.Press(terminal.Escape)
		screen.Wait("lab_write")
	}
	reportQuantile(b, samples, 50)
}

// consoleCPU sums the time that a process's threads have run, which is finer than its clock ticks.
func consoleCPU(pid int) (total time.Duration) {
	for _, path := range harness.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var ran time.Duration
		harness.Must(fmt.Sscan(string(harness.Must(os.ReadFile(path))), &ran))
		total += ran
	}
	return total
}

// idle watches a waiting request for a minute. The target is 0.2% of a core.
func (c consoleBench) idle(b *testing.B) {
	screen := c.open(b)
	time.Sleep(2 * time.Second)
	before := consoleCPU(screen.Pid())
	time.Sleep(time.Minute)
	b.ReportMetric(100*float64(consoleCPU(screen.Pid())-before)/float64(time.Minute), "%cpu")
	b.ReportMetric(0, "ns/op")
}

// newRow counts the bytes that one call costs the terminal. The target is 500.
func (c consoleBench) newRow(b *testing.B) {
	screen, agent := c.openCalls(b), c.hub.Connect("main", "agents")
	var sizes []int
	for i := range 20 {
		time.Sleep(200 * time.Millisecond)
		before, word := screen.Bytes(), fmt.Sprintf("row-%02d", i)
		agent.Call("lab_echo", harness.Args{"word": word})
		screen.Wait(word)
		sizes = append(sizes, screen.Bytes()-before)
	}
	slices.Sort(sizes)
	b.ReportMetric(float64(sizes[len(sizes)/2]), "p50-bytes")
	b.ReportMetric(float64(slices.Max(sizes)), "max-bytes")
	b.ReportMetric(0, "ns/op")
}

// callOften makes 5,000 calls a second until stop is called. They name no tool, so they cost an event and no upstream.
func (c consoleBench) callOften(b *testing.B) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	client := &http.Client{Transport: harness.Bearer{Key: harness.Key("agents"), Next: &http.Transport{MaxIdleConnsPerHost: 16}}}
	pace, url := rate.NewLimiter(5000, 100), c.hub.URL("main")
	var callers sync.WaitGroup
	var count atomic.Int64
	for range 16 {
		callers.Go(func() {
			for pace.Wait(ctx) == nil {
				n := count.Add(1)
				body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"flood_%x","arguments":{"n":%d}}}`, n*n%99991, n)
				request := harness.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
				request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
				response, err := client.Do(request)
				if err != nil {
					b.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		})
	}
	return func() { cancel(); callers.Wait() }
}

// flood follows the calls for 20 seconds, then types while they go on.
// The targets are 50 kB/s, 16 ms from key to frame at p99, and 60 MB that do not grow.
func (c consoleBench) flood(b *testing.B) {
	screen := c.openCalls(b)
	defer c.callOften(b)()
	screen.Wait("flood_")
	began, head, bytes, cpu := time.Now(), c.hub.Status().Journal.Head, screen.Bytes(), consoleCPU(screen.Pid())
	time.Sleep(20 * time.Second)
	b.ReportMetric(float64(screen.Bytes()-bytes)/1000/time.Since(began).Seconds(), "kB/s")
	b.ReportMetric(100*float64(consoleCPU(screen.Pid())-cpu)/float64(time.Since(began)), "%cpu")
	b.ReportMetric(harness.Must(harness.Megabytes(screen.Pid(), "VmRSS")), "MB-at-20s")

	var samples []time.Duration
	for i := range 600 {
		key, footer := "/", "Filter:"
		if i%2 == 1 {
			key, footer = terminal.Escape, "? help"
		}
		time.Sleep(40 * time.Millisecond)
		pressed := time.Now()
		screen.Type(key)
		screen.Wait(footer)
		samples = append(samples, screen.Written().Sub(pressed))
	}
	b.ReportMetric(float64(c.hub.Status().Journal.Head-head)/time.Since(began).Seconds(), "events/s")
	b.ReportMetric(harness.Must(harness.Megabytes(screen.Pid(), "VmRSS")), "MB-at-end")
	b.ReportMetric(harness.Must(harness.Megabytes(screen.Pid(), "VmHWM")), "MB-peak")
	reportQuantile(b, samples, 50)
	reportQuantile(b, samples, 99)
}
