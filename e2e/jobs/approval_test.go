// Package jobs_test follows writes from request to journal, through the real binaries.
package jobs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/user"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) { testenv.OnBothStores(m) }

type args = harness.Args

// hubConfig has a client that is held for long, one that gets tickets at once, and a trusted one.
func hubConfig(up *harness.Upstream, more string) string {
	return `
admin:
  listen: $listen(admin)
  operators:
    ana: {key_hash: $key(ana)}
    ben: {key_hash: $key(ben)}
    vic: {key_hash: $key(vic), role: viewer}
upstreams:
  up: {url: "` + up.URL + `"}
routes:
  main:
    listen: $listen(main)
    clients:
      patient: {key_hash: $key(patient), hold: 5m}
      hasty: {key_hash: $key(hasty), hold: 50ms, max_pending: 3, rate_limit: off}
      trusted: {key_hash: $key(trusted), trusted: true, rate_limit: off}
    expose: {up: all, hub: [ask]}
  read:
    listen: $listen(read)
    read_only: true
    clients: {trusted: {key_hash: $key(trusted), trusted: true}}
    expose: {up: all}
` + more
}

func start(t *testing.T, more string) (*harness.Hub, *harness.Upstream) {
	t.Parallel()
	up := harness.NewUpstream(t)
	return harness.Start(t, hubConfig(up, more)), up
}

func operator(t *testing.T, h *harness.Hub, name string) *api.Client {
	client := harness.Must(api.NewClient("http://"+h.Address("admin"), api.Options{Key: harness.Key(name)}))
	t.Cleanup(client.Close)
	return client
}

func wantProblem(t *testing.T, err error, status int, texts ...string) {
	t.Helper()
	var problem *api.Problem
	if !errors.As(err, &problem) || problem.Status != status {
		t.Fatalf("got %v, want a problem with status %d", err, status)
	}
	harness.Contains(t, problem.Detail, texts...)
}

func wantWrites(t *testing.T, up *harness.Upstream, want ...string) {
	t.Helper()
	if got := up.Writes(); !slices.Equal(got, want) {
		t.Fatalf("the upstream got the writes %q, want %q", got, want)
	}
}

func wantStates(t *testing.T, h *harness.Hub, id string, want ...api.JobState) {
	t.Helper()
	var got []api.JobState
	for _, event := range h.Events("type:job job:" + id) {
		got = append(got, api.JobState(event.Outcome))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the journal has the states %v, want %v", got, want)
	}
}

// ticket makes a call that must give a ticket for a pending job.
func ticket(t *testing.T, agent *harness.Agent, tool string, arguments any) string {
	t.Helper()
	id, state := agent.Call(tool, arguments).Fails(t, "Nothing has run yet", "hub_wait").Job()
	if state != api.Pending {
		t.Fatalf("the ticket says %q, want pending", state)
	}
	return id
}

func TestApprovedWriteRunsOnceAndIsRecorded(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "patient")
	agent.Call("up_echo", args{"look": "first"}).OK(t, "first")
	result := agent.Go("up_write", args{"n": 1, "reason": "it is due"})
	job := h.Pending()
	wantWrites(t, up)
	if job.AgentReason != "it is due" || !job.Exact || len(job.Before) != 1 || job.Before[0].Tool != "up_echo" {
		t.Fatalf("the request lacks what an operator needs: %+v", job)
	}
	h.Approve(job)
	if got := result().OK(t); got.Text() != `{"n":1,"reason":"it is due"}` || got.Meta["hubd/job"] != nil {
		t.Fatalf("the agent got %q and %v, want just the tool's result", got.Text(), got.Meta)
	}
	wantWrites(t, up, `{"n":1,"reason":"it is due"}`)
	wantStates(t, h, job.ID, api.Pending, api.Queued, api.Running, api.Succeeded)

	if decision := h.Event("outcome:queued"); decision.Operator != harness.Must(user.Current()).Username || decision.Digest != job.Digest {
		t.Errorf("the decision is recorded as %+v", decision)
	}
	call := h.Event("type:call tool:up_write")
	if call.Client != "patient" || call.Route != "main" || call.Outcome != api.OutcomeOK || call.Job != job.ID ||
		call.TraceID != job.TraceID || call.Size == 0 || call.Micros == 0 || !strings.Contains(call.Result, "it is due") {
		t.Errorf("the call is recorded as %+v", call)
	}
	if calls := h.Events("type:call"); len(calls) != 2 {
		t.Errorf("two calls made %d events", len(calls))
	}
	harness.Contains(t, harness.Run(t, h.Hubd("verify")).OK(t), "intact")
}

func TestRejectionReachesTheAgent(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "patient")
	result := agent.Go("up_write", nil)
	job := h.Pending()
	harness.Must(operator(t, h, "ana").Reject(t.Context(), job.ID, api.Decision{Reason: "not during the film"}))
	if id, state := result().Fails(t, "Nothing was done", "ana", "not during the film").Job(); id != job.ID || state != api.Rejected {
		t.Errorf("_meta names %s %s", id, state)
	}
	agent.Call("hub_jobs", nil).OK(t, job.ID, "rejected", "not during the film")
	wantWrites(t, up)
}

func TestLateApprovalArrivesThroughHubWait(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "hasty")
	id := ticket(t, agent, "up_write", args{"n": 1})
	if _, state := agent.Call("hub_wait", args{"job_id": id}).OK(t, "Nothing has run yet").Job(); state != api.Pending {
		t.Fatalf("hub_wait's ticket says %q", state)
	}
	h.Connect("main", "patient").Call("hub_wait", args{"job_id": id}).Fails(t, "has no job")
	h.Approve(h.Job(id))
	h.Await(id, api.Succeeded)
	agent.Call("hub_wait", args{"job_id": id}).OK(t, `{"n":1}`)
	wantWrites(t, up, `{"n":1}`)
}

func TestTwoOperatorsGiveOneDecision(t *testing.T) {
	h, up := start(t, "")
	agent, ana, ben := h.Connect("main", "hasty"), operator(t, h, "ana"), operator(t, h, "ben")
	approved := 0
	for round := range 10 {
		job := h.Job(ticket(t, agent, "up_write", args{"round": round}))
		var approving, rejecting error
		var both sync.WaitGroup
		both.Go(func() { _, approving = ana.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest}) })
		both.Go(func() { _, rejecting = ben.Reject(t.Context(), job.ID, api.Decision{Digest: job.Digest}) })
		both.Wait()
		if approving == nil {
			approved++
			wantProblem(t, rejecting, http.StatusConflict, "already approved by ana")
			h.Await(job.ID, api.Succeeded)
			continue
		}
		wantProblem(t, approving, http.StatusConflict, "already rejected by ben")
		wantStates(t, h, job.ID, api.Pending, api.Rejected)
	}
	if len(up.Writes()) != approved {
		t.Errorf("%d approvals gave %d writes", approved, len(up.Writes()))
	}
}

func TestApprovalNeedsTheRightDigest(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "hasty")
	first, second := h.Job(ticket(t, agent, "up_write", args{"n": 1})), h.Job(ticket(t, agent, "up_write", args{"n": 2}))
	_, err := h.Admin.Approve(t.Context(), first.ID, api.Decision{Digest: second.Digest})
	wantProblem(t, err, http.StatusConflict, "digest is not this request's")
	_, err = h.Admin.Approve(t.Context(), first.ID, api.Decision{})
	wantProblem(t, err, http.StatusBadRequest, "digest")
	_, err = h.Admin.Approve(t.Context(), "j-none", api.Decision{Digest: first.Digest})
	wantProblem(t, err, http.StatusNotFound, "no job")
	h.Event("type:refusal job:" + first.ID)
	wantStates(t, h, first.ID, api.Pending)
	wantWrites(t, up)
}

func TestOnlyOperatorsDecide(t *testing.T) {
	h, up := start(t, "")
	secret := "hunter" + "2-0a9b8c7d"
	job := h.Job(ticket(t, h.Connect("main", "hasty"), "up_write", args{"password": secret}))
	harness.Contains(t, string(job.Arguments), secret)
	for _, key := range []string{"", harness.Key("trusted")} {
		client := harness.Must(api.NewClient("http://"+h.Address("admin"), api.Options{Key: key}))
		_, err := client.Status(t.Context())
		wantProblem(t, err, http.StatusUnauthorized)
		_, err = client.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest})
		wantProblem(t, err, http.StatusUnauthorized)
		wantProblem(t, client.Stream(t.Context(), api.StreamQuery{}, nil), http.StatusUnauthorized)
	}
	viewer := operator(t, h, "vic")
	if seen := harness.Must(viewer.Job(t.Context(), job.ID)); seen.Exact || strings.Contains(string(seen.Arguments), secret) {
		t.Errorf("a viewer sees %s", seen.Arguments)
	}
	_, err := viewer.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest})
	wantProblem(t, err, http.StatusForbidden, "viewer")
	wantWrites(t, up)

	h.Approve(job)
	if ended := h.Await(job.ID, api.Succeeded); ended.Exact || strings.Contains(string(ended.Arguments)+ended.Result, secret) {
		t.Errorf("the ended job still shows the secret: %+v", ended)
	}
	wantWrites(t, up, `{"password":"`+secret+`"}`)
}

func TestNoKeyGets401AndHealthNeedsNone(t *testing.T) {
	h, _ := start(t, "")
	for url, want := range map[string]int{
		h.URL("main"): http.StatusUnauthorized, "http://" + h.Address("main") + "/health/live": http.StatusOK, "http://" + h.Address("admin") + "/health/ready": http.StatusOK,
	} {
		response, err := http.Post(url, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s answers %d, want %d", url, response.StatusCode, want)
		}
	}
	h.Event("type:refusal route:main")
}

func TestReadOnlyRouteHasNoWrites(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("read", "trusted")
	if names := agent.ToolNames(); !slices.Equal(names, []string{"hub_page", "up_echo"}) {
		t.Errorf("the route lists %v", names)
	}
	hidden, unknown := agent.Try(t.Context(), "up_write", nil).Err, agent.Try(t.Context(), "up_nothing", nil).Err
	if hidden == nil || strings.ReplaceAll(hidden.Error(), "up_write", "up_nothing") != unknown.Error() {
		t.Errorf("a hidden tool gets %q, and an unknown one %q", hidden, unknown)
	}
	h.Event("type:call tool:up_write route:read outcome:refused")
	wantWrites(t, up)
}

func TestPendingJobSurvivesKill(t *testing.T) {
	h, up := start(t, "")
	job := h.Job(ticket(t, h.Connect("main", "hasty"), "up_write", args{"n": 1}))
	h.Kill()
	h.Start()
	h.Approve(job)
	h.Await(job.ID, api.Succeeded)
	h.Connect("main", "hasty").Call("hub_wait", args{"job_id": job.ID}).OK(t, `{"n":1}`)
	wantWrites(t, up, `{"n":1}`)
}

func TestRunningWriteIsInterruptedByKillAndNeverSentAgain(t *testing.T) {
	h, up := start(t, "")
	go h.Connect("main", "trusted").Try(t.Context(), "up_slow", args{"n": 1})
	testenv.Eventually(t, "the write to arrive", func() bool { return len(up.Writes()) == 1 })
	h.Kill()
	h.Start()
	retried := h.Connect("main", "trusted").Call("up_slow", args{"n": 1}).Fails(t, "outcome is unknown", "repeats an earlier one")
	id, _ := retried.Job()
	wantStates(t, h, id, api.Running, api.Interrupted)
	wantWrites(t, up, `{"n":1}`)
}

func TestShutdownGivesTicketsAndLetsRunsFinish(t *testing.T) {
	h, up := start(t, "shutdown_grace: 5m")
	held := h.Connect("main", "patient").Go("up_write", args{"n": 1})
	job := h.Pending()
	running := h.Connect("main", "trusted").Go("up_slow", args{"n": 2})
	testenv.Eventually(t, "the write to arrive", func() bool { return len(up.Writes()) == 1 })
	h.Signal(syscall.SIGTERM)
	held().Fails(t, "Nothing has run yet", job.ID)
	up.Release()
	running().OK(t, `{"n":2}`)
	if code := h.Wait(); code != 0 {
		t.Errorf("hubd exits with %d", code)
	}
	h.Start()
	wantStates(t, h, job.ID, api.Pending)
}

func TestShutdownInterruptsARunAfterTheGrace(t *testing.T) {
	h, up := start(t, "shutdown_grace: 100ms")
	running := h.Connect("main", "trusted").Go("up_slow", nil)
	testenv.Eventually(t, "the write to arrive", func() bool { return len(up.Writes()) == 1 })
	h.Stop()
	running().Fails(t, "outcome is unknown", "the hub was stopped")
}

func TestRepeatJoinsItsJob(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "hasty")
	id := ticket(t, agent, "up_write", args{"n": 1, "reason": "first"})
	if again, _ := agent.Call("up_write", args{"n": 1, "reason": "second"}).Fails(t, "repeats an earlier one").Job(); again != id {
		t.Fatalf("the repeat got job %s, want %s", again, id)
	}
	h.Approve(h.Job(id))
	h.Await(id, api.Succeeded)
	agent.Call("up_write", args{"n": 1}).OK(t, `"first"`, "repeats an earlier one")
	if ticket(t, agent, "up_write", args{"n": 1}) == id {
		t.Error("a call after the result was delivered joined the old job")
	}
	wantWrites(t, up, `{"n":1,"reason":"first"}`)
}

func TestEqualWritesOfConnectedCallersEachRun(t *testing.T) {
	h, up := start(t, "")
	var callers sync.WaitGroup
	for range 8 {
		agent := h.Connect("main", "trusted")
		callers.Go(func() {
			for range 15 {
				if result := agent.Try(t.Context(), "up_write", args{"toggle": true}); result.Err != nil || result.Text() != `{"toggle":true}` {
					t.Errorf("got %+v", result)
				}
			}
		})
	}
	if callers.Wait(); len(up.Writes()) != 8*15 {
		t.Errorf("%d of %d writes ran", len(up.Writes()), 8*15)
	}
}

func TestCancelWithdrawsOnlyWhatNobodyWaitsFor(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "patient")
	call := func(n int) (cancel func()) {
		ctx, cancel := context.WithCancel(t.Context())
		go agent.Try(ctx, "up_write", args{"n": n})
		return cancel
	}
	cancel := call(1)
	alone := h.Pending()
	cancel()
	h.Await(alone.ID, api.Withdrawn)

	cancel = call(2)
	shared := h.Pending()
	other := agent.Go("hub_wait", args{"job_id": shared.ID})
	awaitInFlight(t, h, "hub_wait")
	cancel()
	h.Event("type:call outcome:cancelled job:" + shared.ID)
	h.Approve(shared)
	other().OK(t, `{"n":2}`)
	wantWrites(t, up, `{"n":2}`)
}

func awaitInFlight(t *testing.T, h *harness.Hub, tool string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	found := errors.New("found")
	if err := h.Admin.Stream(ctx, api.StreamQuery{After: api.FromHead, Live: true}, func(frame *api.Frame) error {
		if frame.Live != nil && slices.ContainsFunc(frame.Live.Calls, func(e api.Event) bool { return e.Tool == tool }) {
			return found
		}
		return nil
	}); !errors.Is(err, found) {
		t.Fatal(err)
	}
}

func TestHubCancelAndOperatorCancel(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "hasty")
	id := ticket(t, agent, "up_write", nil)
	agent.Call("hub_cancel", args{"job_id": id}).OK(t, "Nothing was done", "withdrawn")

	id = ticket(t, agent, "up_slow", args{"n": 2})
	h.Approve(h.Job(id))
	testenv.Eventually(t, "the write to arrive", func() bool { return len(up.Writes()) == 1 })
	agent.Call("hub_cancel", args{"job_id": id}).Fails(t, "too late")
	harness.Must(operator(t, h, "ben").Cancel(t.Context(), id, api.Decision{Reason: "wrong host"}))
	harness.Contains(t, h.Await(id, api.Interrupted).Reason, "ben", "wrong host")
	wantWrites(t, up, `{"n":2}`)
}

func TestRequestExpires(t *testing.T) {
	h, up := start(t, "approval: {expires: 1s}")
	id, state := h.Connect("main", "patient").Call("up_write", nil).Fails(t, "Nothing was done", "nobody decided").Job()
	_, err := h.Admin.Approve(t.Context(), id, api.Decision{Digest: h.Job(id).Digest})
	if wantProblem(t, err, http.StatusConflict, "expired"); state != api.Expired {
		t.Errorf("_meta says %q", state)
	}
	wantWrites(t, up)
}

func TestPendingJobsAreCapped(t *testing.T) {
	h, _ := start(t, "")
	agent := h.Connect("main", "hasty")
	for n := range 3 {
		ticket(t, agent, "up_write", args{"n": n})
	}
	agent.Call("up_write", args{"n": 3}).Fails(t, "max_pending")
	ticket(t, agent, "up_write", args{"n": 0})
}

func TestConfigAndTargetAreCheckedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		edit  func(t *testing.T, config string, up *harness.Upstream) string
		cause string
	}{
		"a new rule": {func(_ *testing.T, config string, _ *harness.Upstream) string {
			return config + `rules: [{when: 'mcp.tool.name == "write"', then: deny}]`
		}, "now denies"},
		"a narrower route": {func(_ *testing.T, config string, _ *harness.Upstream) string {
			return strings.Replace(config, "up: all, hub", "up: read, hub", 1)
		}, "no longer gets"},
		"a replaced key": {func(_ *testing.T, config string, _ *harness.Upstream) string {
			return strings.Replace(config, "$key(hasty)", "$key(other)", 1)
		}, "key was removed"},
		"another address": {func(t *testing.T, config string, up *harness.Upstream) string {
			return strings.Replace(config, up.URL, harness.NewUpstream(t).URL, 1)
		}, "has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			h, up := start(t, "")
			job := h.Job(ticket(t, h.Connect("main", "hasty"), "up_write", nil))
			h.Reload(test.edit(t, hubConfig(up, ""), up))
			testenv.Eventually(t, "the upstream", func() bool { return h.Status().Upstreams[0].Up })
			_, err := h.Admin.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest})
			wantProblem(t, err, http.StatusConflict, "stale", test.cause)
			wantWrites(t, up)
		})
	}
}

func TestAmbiguousWriteIsRefused(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "trusted")
	for arguments, cause := range map[string]string{
		`{"path":"a","path":"b"}`:            "appears twice",
		`{"in":[{"path":"a","PATH":"b"}]}`:   "differ only by case",
		`{"file":{"text":"KEY=[masked]\n"}}`: "/arguments/file/text",
		fmt.Sprintf(`{"deep":%s1%s}`, strings.Repeat("[", 150), strings.Repeat("]", 150)): "limit of 100",
	} {
		agent.Call("up_write", json.RawMessage(arguments)).Fails(t, cause, "Nothing was done")
	}
	wantWrites(t, up)
}

func TestStartupErrorsNameCauseAndNextStep(t *testing.T) {
	h, up := start(t, "")
	harness.Run(t, h.Hubd("serve")).Fails(t, "another hubd", "state_dir")
	taken := harness.New(t, strings.Replace(hubConfig(up, ""), "$listen(main)", h.Address("main"), 1))
	harness.Run(t, taken.Hubd("serve")).Fails(t, "routes.main", "already in use", "another port")
	harness.Run(t, harness.New(t, hubConfig(up, "approvl: {hold: 1s}")).Hubd("serve")).Fails(t, "hubd.yaml:", "approvl", "approval")
	harness.Run(t, harness.New(t, hubConfig(up, "rules: [{when: 'clint == 1', then: deny}]")).Hubd("serve")).Fails(t, "hubd.yaml:", "rule 1", "clint")
	h.Connect("main", "trusted").Call("up_echo", nil).OK(t)
}
