package replicas_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestKilledOwnerKeepsItsJobUntilTheLeaseRunsOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shortLease)
	owner, other := c.replica(), c.replica()
	pending := workload.Request(t, owner, args{"n": "pending"})
	lost, _ := c.runOn(owner, "lost")
	_, kept := c.runOn(other, "kept")
	owner.Kill()
	until := c.leaseEnd(owner)

	other.Approve(pending)
	workload.Outcome(other, pending.ID).OK(t)
	if ended := other.Await(lost, api.Interrupted).Ended; ended.UnixMilli() < until {
		t.Errorf("the job was interrupted at %v, before its lease ran out", ended)
	}
	other.Connect("main", workload.Trusted).Call("up_slow", args{"n": "lost"}).Fails(t, "The outcome is unknown", "joined job "+lost)
	c.Release()
	kept().OK(t, "kept")
	workload.WantWrites(t, c.Upstream, `{"n":"pending"}`, `{"n":"lost"}`, `{"n":"kept"}`)
}

func TestRestartedOwnerInterruptsOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	owner, other := c.replica(), c.replica()
	lost, _ := c.runOn(owner, "lost")
	_, kept := c.runOn(other, "kept")
	owner.Kill()
	clone := harness.New(t, c.configWith(c.urlFile, c.keyFile))
	clone.WriteFile("state/hubd.lock", lockText(owner))
	clone.Start()
	clone.Await(lost, api.Running) // a copy of the owner's folder is not the owner
	owner.Start()
	if state := other.Job(lost).State; state != api.Interrupted {
		t.Errorf("after its owner's start the job is %s", state)
	}
	_, next := c.runOn(owner, "next")
	c.Release()
	kept().OK(t, "kept")
	next().OK(t, "next")
	workload.WantWrites(t, c.Upstream, `{"n":"lost"}`, `{"n":"kept"}`, `{"n":"next"}`)
}

func TestFrozenOwnerLosesItsJobAndRejoins(t *testing.T) {
	t.Parallel()
	c := newCluster(t, shortLease)
	owner, other := c.replica(), c.replica()
	lost, caller := c.runOn(owner, "lost")
	_, kept := c.runOn(other, "kept")
	owner.Signal(syscall.SIGSTOP)
	other.Await(lost, api.Interrupted)
	c.Release() // the answer waits for the owner, who must not undo the verdict with it
	kept().OK(t, "kept")

	owner.Signal(syscall.SIGCONT)
	caller().Fails(t, "The outcome is unknown")
	workload.AwaitReady(t, owner, true)
	owner.Connect("main", workload.Trusted).Call("up_write", args{"n": "next"}).OK(t)
	if events := owner.Events("type:job job:" + lost); len(events) != 2 {
		t.Errorf("the job has the events %+v", events)
	}
	workload.WantWrites(t, c.Upstream, `{"n":"lost"}`, `{"n":"kept"}`, `{"n":"next"}`)
}

// The owner is cut off inside a transaction, so the others must also get the journal's lock back.
func TestCutOffOwnerStopsItsRunFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2*shortLease)
	stopped := make(chan time.Time, 1)
	relay := httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(strings.TrimSuffix(c.URL, "/mcp"))))
	relay.ErrorLog = log.New(io.Discard, "", 0)
	watched := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the relay reports a short one
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"lost"`)) {
			defer func() { stopped <- time.Now() }()
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(watched.Close)
	c.config = strings.Replace(c.config, c.URL, watched.URL+"/mcp", 1)
	owner, link := c.linked()
	other := c.replica()
	lost, _ := c.runOn(owner, "lost")
	_, kept := c.runOn(other, "kept")

	link.trap.Store(&trap{mark: "last words"})
	owner.Connect("main", workload.Trusted).Call("up_echo", args{"n": "last words"}).OK(t)
	link.awaitTrap(t)
	other.Connect("main", workload.Trusted).Call("up_write", args{"n": "meanwhile"}).OK(t)
	workload.AwaitReady(t, owner, false)
	ended := other.Await(lost, api.Interrupted).Ended
	c.Release()
	if stop := <-stopped; !stop.Before(ended) {
		t.Errorf("the job was taken away at %v, and ran until %v", ended, stop)
	}
	kept().OK(t, "kept")

	link.cut.Store(false)
	workload.AwaitReady(t, owner, true)
	if recorded := other.Events(`type:call "last words"`); len(recorded) != 1 {
		t.Errorf("the owner's last read is recorded %d times", len(recorded))
	}
	workload.Verify(t, other)
}

func TestDatabaseAwayAndBack(t *testing.T) {
	t.Parallel()
	c := newClusterOn(t, testenv.StartPostgres(t), shortLease)
	finish := make(chan struct{})
	c.Add("brief", false, func(context.Context, string) string { finish <- struct{}{}; <-finish; return "finished" })
	first, second, third := c.three()
	pending := workload.Request(t, first, args{"n": "pending"})
	cutShort, _ := c.runOn(second, "cut short")
	finished := first.Connect("main", workload.Trusted).Go("up_brief", nil)
	<-finish
	agent, leaving := third.Connect("main", workload.Trusted), c.replica()
	c.postgres.Kill()
	away := time.Now()
	close(finish)

	for _, h := range []*harness.Hub{first, second, third} {
		workload.AwaitReady(t, h, false)
	}
	for _, tool := range []string{"up_echo", "up_write"} {
		harness.Contains(t, fmt.Sprint(agent.Try(t.Context(), tool, nil).Err), "cannot write its journal")
	}
	harness.Contains(t, workload.AwaitTrouble(t, third), "the journal cannot be written")
	third.Run("approve", pending.ID, "--digest", pending.Digest).Fails(t, "the journal cannot be written")
	ahead := api.StreamQuery{After: third.Status().Journal.Head + 1}
	harness.Contains(t, fmt.Sprint(third.Admin.Stream(t.Context(), ahead, func(*api.Frame) error { return io.EOF })), "the journal cannot be written")
	if leaving.Stop(); leaving.Wait() == 0 {
		t.Error("a replica that could not record its stop reports success")
	}
	harness.Run(t, leaving.Hubd("serve")).Fails(t, "reach PostgreSQL")
	time.Sleep(shortLease - time.Since(away)) // every lease runs out

	c.postgres.Start(t)
	finished().OK(t, "finished")
	for _, h := range []*harness.Hub{first, second, third} {
		workload.AwaitReady(t, h, true)
	}
	harness.Contains(t, third.Await(cutShort, api.Interrupted).Reason, "lost touch with the database")
	third.Approve(pending)
	workload.Outcome(second, pending.ID).OK(t)
	workload.WantWrites(t, c.Upstream, `{"n":"pending"}`, `{"n":"cut short"}`)
	workload.Verify(t, first)
}

func TestHangingDatabaseHangsNoCaller(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	c.config = strings.Replace(c.config, "hold: 5m", "hold: 2s", 1)
	h, link := c.linked()
	held := h.Connect("main", workload.Patient).Go("up_write", args{"n": "held"})
	pending, agent := h.Pending(), h.Connect("main", workload.Hasty)
	link.cut.Store(true)
	listing := make(chan harness.Result)
	go func() { listing <- agent.Try(t.Context(), "hub_jobs", nil) }()
	held().Fails(t, "cannot reach its store", "hub_wait")
	if result := <-listing; result.Err == nil && !result.IsError {
		t.Errorf("hub_jobs got %s", result.Text())
	}
	workload.AwaitReady(t, h, false)
	link.cut.Store(false)
	workload.AwaitReady(t, h, true)
	h.Approve(pending)
	h.Await(pending.ID, api.Succeeded)
}

func TestLostAnswerToACommit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	h, link := c.linked()
	hasty, trusted := h.Connect("main", workload.Hasty), h.Connect("main", workload.Trusted)
	losing := func(mark string, step func()) {
		t.Helper()
		link.trap.Store(&trap{mark: mark, loseAnswer: true})
		step()
		link.awaitTrap(t)
		h.Connect("main", workload.Hasty).Call("hub_jobs", nil).OK(t) // it waits for the journal
		workload.AwaitReady(t, h, true)
	}
	losing("a read", func() { trusted.Call("up_echo", args{"n": "a read"}).OK(t) })

	losing("a request", func() {
		hasty.Call("up_write", args{"n": "a request"}).Fails(t, "cannot tell whether this call was stored")
	})
	request := h.Pending()
	hasty.Call("up_write", args{"n": "a request"}).Fails(t, "joined job "+request.ID)
	losing("a decision", func() {
		h.Run("approve", request.ID, "--digest", request.Digest, "--reason", "a decision").Fails(t, "look at the request again")
	})
	workload.Outcome(h, request.ID).OK(t)

	losing("a start", func() { trusted.Call("up_write", args{"n": "a start"}).Fails(t, "Nothing was done") })
	harness.Contains(t, h.Event("type:job outcome:failed").Reason, "Nothing was done")
	trusted.Call("up_write", args{"n": "a start"}).OK(t)

	_, result := c.runOn(h, "an end")
	losing("succeeded", c.Release)
	result().OK(t, "an end")

	workload.WantWrites(t, c.Upstream, `{"n":"a request"}`, `{"n":"a start"}`, `{"n":"an end"}`)
	if reads := h.Events("type:call tool:up_echo"); len(reads) != 1 {
		t.Errorf("one read is recorded %d times", len(reads))
	}
	workload.Verify(t, h)
}

// The function that leases read the database's clock through is replaced, since the machine's must stay as it is.
func TestDatabaseClockJumps(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2*shortLease)
	owner, other, _ := c.three()
	id, result := c.runOn(owner, "kept")
	jump := func(hours int) {
		before := c.leaseEnd(owner)
		c.sql(fmt.Sprintf("CREATE OR REPLACE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::BIGINT + %d'", hours*3_600_000))
		// Each job that is queued makes every replica look at the leases.
		testenv.Eventually(t, "a renewal by the new clock", func() bool {
			request := workload.Request(t, other, args{"n": rand.Text()})
			other.Approve(request)
			after := c.leaseEnd(owner)
			return max(after-before, before-after) > 1_800_000
		})
	}
	for _, hours := range []int{1, 2, -1, 3} {
		jump(hours)
		other.Await(id, api.Running)
	}
	c.Release()
	result().OK(t, "kept")
}

func TestAnotherKeyFileIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	pending := workload.Request(t, c.replica(), nil)
	stranger := harness.New(t, "")
	stranger.WriteConfig(c.configWith(c.urlFile, stranger.WriteFile("key", rand.Text()+rand.Text())))
	harness.Run(t, stranger.Hubd("serve")).Fails(t, "store.key_file differs")
	stranger.WriteFile("key", "too short")
	harness.Run(t, stranger.Hubd("serve")).Fails(t, "at least 32 random bytes")
	third := c.replica()
	third.Approve(pending)
	workload.Outcome(third, pending.ID).OK(t)
}
