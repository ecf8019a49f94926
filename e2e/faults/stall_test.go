package faults_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func start(t *testing.T) (*harness.Hub, *harness.Upstream) {
	up := harness.NewUpstream(t)
	return harness.Start(t, workload.Config(up)), up
}

func answered(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	check(t, result.Err)
	return result
}

func dial(t *testing.T, address string) *net.TCPConn {
	conn := harness.Must(net.DialTCP("tcp", nil, harness.Must(net.ResolveTCPAddr("tcp", address))))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// send makes a call on a connection of its own, and reads nothing.
func send(t *testing.T, h *harness.Hub, name, tool string, arguments any) *net.TCPConn {
	conn := dial(t, h.Address("main"))
	check(t, workload.NewClient(t, h, name).Request(t.Context(), tool, arguments).Write(conn))
	return conn
}

// vanish resets a connection, as a machine that has rebooted does.
func vanish(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

func sockets(h *harness.Hub) (count int) {
	dir := fmt.Sprintf("/proc/%d/fd/", h.Pid())
	for _, entry := range harness.Must(os.ReadDir(dir)) {
		if target, _ := os.Readlink(dir + entry.Name()); strings.HasPrefix(target, "socket:") { // it may be closed by now
			count++
		}
	}
	return count
}

// console follows the whole journal on one connection, and fails the test on a gap or a repeat.
type console struct {
	reached atomic.Int64
	// resume lets a stalled console read on, and leave ends it.
	resume, leave func()
}

func attach(t *testing.T, h *harness.Hub, stalled bool) *console {
	ctx, leave := context.WithCancel(t.Context())
	reading, resume := context.WithCancel(ctx)
	c, attached := &console{resume: resume, leave: leave}, make(chan struct{})
	if !stalled {
		resume()
	}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	announce := sync.OnceFunc(func() { close(attached) })
	following.Go(func() {
		defer announce()
		_ = h.Admin.Stream(ctx, api.StreamQuery{Live: true}, func(frame *api.Frame) error { // it always ends in an error
			announce()
			<-reading.Done()
			for _, event := range frame.Events {
				if before := c.reached.Swap(event.Seq); event.Seq != before+1 {
					t.Errorf("a console got event %d after %d", event.Seq, before)
				}
			}
			return nil
		})
	})
	<-attached
	return c
}

func (c *console) await(t *testing.T, seq int64) {
	t.Helper()
	testenv.Eventually(t, "a console to catch up", func() bool { return c.reached.Load() >= seq })
}

func TestStalledConsoleCostsOnlyItself(t *testing.T) {
	t.Parallel()
	h, _ := start(t)
	stalled, healthy := attach(t, h, true), attach(t, h, false)
	attach(t, h, true) // it stays stalled through the shutdown
	agent := workload.NewClient(t, h, workload.Trusted)
	// That is more than the sockets and the journal's memory hold, so the stalled console must catch up from disk.
	for i := range 600 {
		answered(t, agent.Call(t.Context(), "up_echo", args{"n": i, "text": strings.Repeat("word ", 1500)}))
	}
	job := workload.Request(t, h, args{"n": 1})
	h.Approve(job)
	last := h.Event("outcome:succeeded").Seq
	healthy.await(t, last)
	stalled.resume()
	stalled.await(t, last)
	if h.Stop(); h.Wait() != 0 {
		t.Error("hubd did not stop cleanly")
	}
}

func TestVanishedConsolesAndClientsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	h, up := start(t)
	const count = 40
	before := sockets(h)
	var leave []func()
	for i := range count {
		held, halfHeader, halfBody := send(t, h, workload.Patient, "up_write", args{"n": i}), dial(t, h.Address("main")), dial(t, h.Address("main"))
		fmt.Fprint(halfHeader, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthor")
		fmt.Fprintf(halfBody, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 1000\r\n\r\n{", harness.Key(workload.Trusted))
		leave = append(leave, attach(t, h, true).leave, func() { vanish(held); vanish(halfHeader); vanish(halfBody) })
	}
	testenv.Eventually(t, "the calls to be held", func() bool { return h.Status().Pending == count })
	answered(t, workload.NewClient(t, h, workload.Trusted).Call(t.Context(), "up_echo", nil))
	for _, leave := range leave {
		leave()
	}
	// The test's own admin client and the hub's client for the upstream keep a few.
	testenv.Eventually(t, "the connections to be closed", func() bool { return sockets(h) < before+count/4 })
	testenv.Eventually(t, "the calls to end", func() bool { return len(h.Events("type:call outcome:cancelled")) == count })

	// In an older revision a lost connection cancels nothing: the job runs, and a retry collects its result.
	job := h.Pending()
	h.Approve(job)
	h.Await(job.ID, api.Succeeded)
	answered(t, workload.NewClient(t, h, workload.Patient).Call(t.Context(), "up_write", job.Arguments)).OK(t, "joined job "+job.ID)
	workload.WantWrites(t, up, string(job.Arguments))
}

func TestResultThatWasCutOffIsNotRunAgain(t *testing.T) {
	t.Parallel()
	up, runs := harness.NewUpstream(t), new(atomic.Int64)
	// No socket holds that much, so the hub is still writing when the client vanishes.
	up.Add("dump", false, func(context.Context, string) string { runs.Add(1); return strings.Repeat("a line\n", 2<<20) })
	h := harness.Start(t, strings.Replace(workload.Config(up), "up: {", "up: {max_result: 20MiB, ", 1))
	stalled := send(t, h, workload.Trusted, "up_dump", nil)
	h.Event("type:call tool:up_dump")
	harness.Must(io.CopyN(io.Discard, stalled, 1000))
	agent := workload.NewClient(t, h, workload.Trusted)
	answered(t, agent.Call(t.Context(), "up_write", nil)).OK(t)

	socket := sockets(h)
	vanish(stalled)
	testenv.Eventually(t, "the hub to notice", func() bool { return sockets(h) < socket })
	answered(t, agent.Call(t.Context(), "up_dump", nil)).OK(t, "joined job")
	if runs.Load() != 1 {
		t.Errorf("the write ran %d times", runs.Load())
	}
}

func TestAThousandHeldCallsAndFiftyConsoles(t *testing.T) {
	const calls, watchers = 1000, 50
	h, up := start(t)
	var consoles []*console
	for range watchers {
		consoles = append(consoles, attach(t, h, false))
	}
	agent, results := workload.NewClient(t, h, workload.Patient), make([]harness.Result, calls)
	var held sync.WaitGroup
	for i := range calls {
		held.Go(func() { results[i] = agent.Call(t.Context(), "up_write", args{"n": i}) })
	}
	testenv.Eventually(t, "the calls to be held", func() bool { return h.Status().Pending == calls })
	h.Connect("main", workload.Trusted).Call("up_write", args{"n": "meanwhile"}).OK(t)
	t.Logf("resident while they are held: %d MiB", memory(h, "VmRSS")>>20)
	for share := range slices.Chunk(h.Jobs(api.Pending), calls/watchers) {
		held.Go(func() {
			for _, job := range share {
				if _, err := h.Admin.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	held.Wait()
	want := []string{`{"n":"meanwhile"}`}
	for i, result := range results {
		want = append(want, fmt.Sprintf(`{"n":%d}`, i))
		answered(t, result).OK(t, want[i+1])
	}
	workload.WantWrites(t, up, want...)
	for _, c := range consoles {
		c.await(t, h.Status().Journal.Head)
	}
}
