package replicas_test

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestAskedOnOneApprovedOnASecondAwaitedOnAThird(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	first, second, third := c.three()
	held := first.Connect("main", workload.Patient).Go("up_write", args{"n": 1})
	request := second.Pending()
	if !request.Exact {
		t.Error("the second replica does not show the exact arguments")
	}
	awaited := third.Connect("main", workload.Patient).Go("hub_wait", args{"job_id": request.ID})
	second.Run("approve", request.ID, "--digest", request.Digest).OK(t)
	held().OK(t, `{"n":1}`)
	awaited().OK(t, `{"n":1}`)
	third.Run("reject", request.ID, "--reason", "late").Fails(t, "already approved")
	workload.WantWrites(t, c.Upstream, `{"n":1}`)

	running, result := c.runOn(first, "cancelled")
	third.Run("cancel", running, "--reason", "wrong night").OK(t)
	result().Fails(t, "The outcome is unknown", "wrong night")
}

func TestEveryConsoleSeesOneOrder(t *testing.T) {
	t.Parallel()
	const calls = 100
	first, second, third := newCluster(t, longLease).three()
	var busy sync.WaitGroup
	var seen [3][]api.Event
	for i, h := range []*harness.Hub{first, second, third} {
		agent := h.Connect("main", workload.Trusted)
		busy.Go(func() {
			for n := range calls {
				if result := agent.Try(t.Context(), []string{"up_echo", "up_write"}[n%2], args{"on": i, "n": n}); result.Err != nil {
					t.Error(result.Err)
				}
			}
		})
		busy.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			missing := 3 * calls
			if err := h.Admin.Stream(ctx, api.StreamQuery{}, func(frame *api.Frame) error {
				for _, event := range frame.Events {
					if seen[i] = append(seen[i], event); event.Type == api.TypeCall {
						missing--
					}
					if missing == 0 {
						return io.EOF
					}
				}
				return nil
			}); missing > 0 {
				t.Errorf("console %d lacks %d calls: %v", i, missing, err)
			}
		})
	}
	busy.Wait()
	stored := first.Events("")[:len(seen[0])]
	for i, events := range seen {
		if !reflect.DeepEqual(events, stored) {
			t.Errorf("console %d saw other events than the journal holds", i)
		}
	}
	workload.Verify(t, second)
}

func TestEqualCallsAreJoinedOnlyWhileTheyOverlap(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	first, second := c.replica(), c.replica()
	id, original := c.runOn(first, "overlaps")
	repeat := second.Connect("main", workload.Trusted).Go("up_slow", args{"n": "overlaps"})
	workload.AwaitLive(t, second, func(live *api.Live) bool { return len(live.Calls) > 0 })
	c.Release()
	original().OK(t)
	repeat().OK(t, "joined job "+id)

	agents := []*harness.Agent{first.Connect("main", workload.Trusted), second.Connect("main", workload.Trusted)}
	for n := range 40 {
		agents[n%2].Call("up_write", args{"n": "again"}).OK(t)
	}
	workload.WantWrites(t, c.Upstream, append(slices.Repeat([]string{`{"n":"again"}`}, 40), `{"n":"overlaps"}`)...)
}

func TestFreezeAndBlockAreShared(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	first, second, third := c.three()
	agent, request := second.Connect("main", workload.Trusted), workload.Request(t, third, args{"n": "waits"})
	first.Run("freeze", "--reason", "an incident").OK(t)
	agent.Call("up_write", nil).Fails(t, "frozen", "an incident")
	third.Run("approve", request.ID, "--digest", request.Digest).Fails(t, "frozen")
	third.Run("unfreeze").OK(t)
	testenv.Eventually(t, "the thaw", func() bool { return !agent.Call("up_write", args{"n": "thawed"}).IsError })

	harness.Must(first.Admin.Freeze(t.Context(), api.Freeze{Client: workload.Trusted}))
	testenv.Eventually(t, "the block", func() bool { return agent.Call("up_echo", nil).IsError })
	workload.WantWrites(t, c.Upstream, `{"n":"thawed"}`)
}

func TestPinsAreShared(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	c.config = strings.Replace(c.config, "up: {", "up: {pin: strict, ", 1)
	c.replica().Stop()
	c.Add("fresh", true, func(context.Context, string) string { return "new" })
	first, second := c.replica(), c.replica()
	agent := second.Connect("main", workload.Trusted)
	if slices.Contains(agent.ToolNames(), "up_fresh") || len(second.Events("type:pin outcome:held")) != 1 {
		t.Fatalf("the tools are %v, and the events %+v", agent.ToolNames(), second.Events("type:pin"))
	}
	harness.Must(first.Admin.Accept(t.Context(), harness.Must(first.Admin.Pins(t.Context()))[0]))
	testenv.Eventually(t, "the other replica to offer the tool", func() bool { return second.Status().HeldTools == 0 })
	agent.Call("up_fresh", nil).OK(t, "new")
}

var resultID = regexp.MustCompile(`\br-\w{10}\b`)

// addLongRead adds a read whose result is cut before "the end".
func addLongRead(up *harness.Upstream) {
	up.Add("logs", true, func(context.Context, string) string { return strings.Repeat("a line\n", 50_000) + "the end" })
}

func TestCutResultsAreShared(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	addLongRead(c.Upstream)
	first, second := c.replica(), c.replica()
	id := resultID.FindString(first.Connect("main", workload.Trusted).Call("up_logs", nil).Text())
	first.Kill()
	second.Connect("main", workload.Trusted).Call("hub_page", args{"result_id": id, "offset": 340_000}).OK(t, "the end")
}

func TestBudgetsAreSharedAndRateLimitsAreNot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	c.config = strings.NewReplacer("trusted: true,", "trusted: true, budget: {calls: 9},", "20ms, rate_limit: off", "20ms, rate_limit: 5/h").Replace(c.config)
	first, second, third := c.three()
	for i, h := range []*harness.Hub{first, second, third} {
		for n := range 3 {
			h.Connect("main", workload.Trusted).Call("up_write", args{"on": i, "n": n}).OK(t)
		}
	}
	third.Connect("main", workload.Trusted).Call("up_echo", nil).Fails(t, "daily budget of 9 calls")
	// A replica learns the others' counts when it adds its own.
	agent := first.Connect("main", workload.Trusted)
	agent.Call("up_write", args{"n": "one too many"})
	agent.Call("up_echo", nil).Fails(t, "daily budget")
	if alerts := second.Events("type:alert outcome:budget"); len(alerts) != 1 {
		t.Errorf("the alerts are %+v", alerts)
	}

	limited := workload.NewClient(t, first, workload.Hasty)
	testenv.Eventually(t, "the rate limit", func() bool {
		return strings.Contains(fmt.Sprint(limited.Call(t.Context(), "up_echo", nil).Err), "rate_limit")
	})
	second.Connect("main", workload.Hasty).Call("up_echo", nil).OK(t)
}
