package workload

import (
	"context"
	"io"
	"net/http"
	"slices"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// Get returns the body of a page at $listen(name).
func Get(h *harness.Hub, name, path string) string {
	response, err := http.Get("http://" + h.Address(name) + path)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return string(harness.Must(io.ReadAll(response.Body)))
}

// Ready reports what a load balancer learns from a hub of Config.
func Ready(h *harness.Hub) bool { return Get(h, "main", "/health/ready") == "ok\n" }

// AwaitReady waits until readiness is as wanted.
func AwaitReady(tb testing.TB, h *harness.Hub, want bool) {
	tb.Helper()
	testenv.Eventually(tb, "readiness to change", func() bool { return Ready(h) == want })
}

// AwaitLive waits until the stream shows a console what is wanted, and returns that.
func AwaitLive(tb testing.TB, h *harness.Hub, wanted func(*api.Live) bool) (live *api.Live) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), testenv.Patience)
	defer cancel()
	err := h.Admin.Stream(ctx, api.StreamQuery{After: api.FromHead, Live: true}, func(frame *api.Frame) error {
		if frame.Live == nil || !wanted(frame.Live) {
			return nil
		}
		live = frame.Live
		return io.EOF
	})
	if live == nil {
		tb.Fatalf("the stream did not show what was wanted: %v", err)
	}
	return live
}

// AwaitTrouble waits until the stream says why the journal cannot be written.
func AwaitTrouble(tb testing.TB, h *harness.Hub) (cause string) {
	tb.Helper()
	return AwaitLive(tb, h, func(live *api.Live) bool { return live.JournalError != "" }).JournalError
}

// Request has Hasty ask for up_write, and returns the pending job.
func Request(tb testing.TB, h *harness.Hub, arguments any) *api.Job {
	tb.Helper()
	id, _ := h.Connect("main", Hasty).Call("up_write", arguments).Fails(tb, "Nothing has run yet").Job()
	return h.Await(id, api.Pending)
}

// Running has Hasty ask for up_slow and approves it. It returns the job once the upstream has the call.
func Running(tb testing.TB, h *harness.Hub, up *harness.Upstream, arguments any) *api.Job {
	tb.Helper()
	before := len(up.Writes())
	id, _ := h.Connect("main", Hasty).Call("up_slow", arguments).Job()
	h.Approve(h.Job(id))
	AwaitWrites(tb, up, before+1)
	return h.Job(id)
}

// AwaitWrites waits until the upstream has got that many writes.
func AwaitWrites(tb testing.TB, up *harness.Upstream, count int) {
	tb.Helper()
	testenv.Eventually(tb, "a write to arrive", func() bool { return len(up.Writes()) >= count })
}

// WantWrites checks that the upstream has got exactly these writes, in any order.
func WantWrites(tb testing.TB, up *harness.Upstream, want ...string) {
	tb.Helper()
	if got := slices.Sorted(slices.Values(up.Writes())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		tb.Fatalf("the upstream got the writes %q, want %q", got, want)
	}
}

// Outcome follows one of Hasty's jobs to its end.
func Outcome(h *harness.Hub, id string) harness.Result {
	agent := h.Connect("main", Hasty)
	return agent.Finish(agent.Call("hub_wait", harness.Args{"job_id": id}))
}

// Verify checks the chains with `hubd verify`.
func Verify(tb testing.TB, h *harness.Hub) {
	tb.Helper()
	harness.Contains(tb, harness.Run(tb, h.Hubd("verify")).OK(tb), "is intact")
}
