package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// retryAfter is how long everybody waits after a failure.
const retryAfter = 15 * time.Millisecond

// The clients of Config. Trusted's writes run unasked; Patient is held until its job ends, and Hasty gets tickets.
const (
	Trusted = "trusted"
	Patient = "patient"
	Hasty   = "hasty"
)

// Config has those clients on the route "main", and the operators ana and ben on the address "admin".
func Config(up *harness.Upstream) string {
	return `
admin:
  listen: $listen(admin)
  operators: {ana: {key_hash: $key(ana)}, ben: {key_hash: $key(ben)}}
upstreams:
  up: {url: "` + up.URL + `"}
routes:
  main:
    listen: $listen(main)
    clients:
      trusted: {key_hash: $key(trusted), trusted: true, rate_limit: off}
      patient: {key_hash: $key(patient), hold: 5m, max_pending: 1000, rate_limit: off}
      hasty: {key_hash: $key(hasty), hold: 20ms, rate_limit: off}
    expose: {up: all}
`
}

// write is the arguments of one write that an agent wants done once, however often it has to ask.
type write struct {
	ID string `json:"id"`
	// Ana and Ben are what each operator does with the request: approve, reject or nothing.
	Ana string `json:"ana,omitempty"`
	Ben string `json:"ben,omitempty"`
	// Millis is how long it takes.
	Millis int `json:"millis"`
}

const approve, reject = "approve", "reject"

// decision is one that the hub acknowledged.
type decision struct {
	job, operator string
	state         api.JobState
}

// Workload is the upstream, and all that the load has seen.
type Workload struct {
	*harness.Upstream

	// Pause is how long an agent rests between two calls, at most.
	Pause time.Duration

	tb             testing.TB
	stopping       atomic.Bool
	agents, others sync.WaitGroup
	cancel         context.CancelFunc

	reads, retries, joins atomic.Int64

	mu sync.Mutex
	// ran counts each write's arrivals at the upstream, and told is the last thing that its agent heard.
	ran       map[string]int
	told      map[string]harness.Result
	decisions []decision
	streamed  []string
}

// New starts the upstream, with the write "act" added.
func New(tb testing.TB) *Workload {
	w := &Workload{Upstream: harness.NewUpstream(tb), Pause: 10 * time.Millisecond, tb: tb, ran: map[string]int{}, told: map[string]harness.Result{}}
	w.Add("act", false, func(_ context.Context, arguments string) string {
		write := parse([]byte(arguments))
		w.locked(func() { w.ran[write.ID]++ })
		time.Sleep(time.Duration(write.Millis) * time.Millisecond)
		return "done " + write.ID
	})
	return w
}

func parse(arguments []byte) (w write) {
	_ = json.Unmarshal(arguments, &w) // the checks notice a write without its id
	return w
}

func (w *Workload) locked(use func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	use()
}

// Start begins the load on a hub of Config, or on a proxy before several.
func (w *Workload) Start(random *rand.Rand, mainAddress, adminAddress string) {
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel = cancel
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	w.tb.Cleanup(func() {
		w.stop()
		web.CloseIdleConnections()
	})
	for i, name := range []string{Trusted, Trusted, Trusted, Trusted, Patient, Patient, Hasty, Hasty} {
		client := Client{URL: "http://" + mainAddress + "/mcp", Name: name, Modern: i%2 == 0, HTTP: web}
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		w.agents.Go(func() { w.agent(ctx, client, i, own) })
	}
	for _, name := range []string{"ana", "ben"} {
		admin := harness.Must(api.NewClient("http://"+adminAddress, api.Options{Key: harness.Key(name)}))
		w.tb.Cleanup(admin.Close)
		w.others.Go(func() { w.operator(ctx, admin, name) })
		if name == "ana" {
			w.others.Go(func() { w.console(ctx, admin) })
		}
	}
}

func (w *Workload) stop() {
	w.stopping.Store(true)
	w.cancel()
	w.agents.Wait()
	w.others.Wait()
}

func (w *Workload) agent(ctx context.Context, client Client, number int, random *rand.Rand) {
	verdicts := [][2]string{{approve, ""}, {"", approve}, {reject, ""}, {approve, reject}, {approve, approve}}
	for n := 0; !w.stopping.Load(); n++ {
		time.Sleep(time.Duration(random.Int64N(int64(w.Pause))))
		id := fmt.Sprintf("%s-%d-%d", client.Name, number, n)
		if random.IntN(2) == 0 {
			w.read(ctx, client, id)
			continue
		}
		wanted := write{ID: id, Millis: random.IntN(2) * random.IntN(20)}
		if client.Name != Trusted {
			verdict := verdicts[random.IntN(len(verdicts))]
			wanted.Ana, wanted.Ben = verdict[0], verdict[1]
		}
		if result, ok := w.write(ctx, client, wanted); ok {
			w.locked(func() { w.told[id] = result })
		}
	}
}

func (w *Workload) read(ctx context.Context, client Client, id string) {
	result := client.Call(ctx, "up_echo", harness.Args{"id": id})
	switch {
	case result.Err != nil || result.IsError:
		time.Sleep(retryAfter)
	case result.Text() != `{"id":"`+id+`"}`:
		w.tb.Errorf("the read %s got %q", id, result.Text())
	default:
		w.reads.Add(1)
	}
}

// write does as a careful agent does: it repeats a call that got no answer or was refused, and follows tickets.
func (w *Workload) write(ctx context.Context, client Client, wanted write) (result harness.Result, ended bool) {
	tool, arguments := "up_act", any(wanted)
	for ctx.Err() == nil {
		if result = client.Call(ctx, tool, arguments); result.Err == nil {
			if strings.Contains(result.Text(), "joined job") {
				w.joins.Add(1)
			}
			switch id, state := result.Job(); {
			case id != "" && !state.Ended():
				tool, arguments = "hub_wait", harness.Args{"job_id": id}
				continue
			case id != "" || !result.IsError:
				return result, true
			}
		}
		w.retries.Add(1)
		time.Sleep(retryAfter)
	}
	return result, false
}

func (w *Workload) operator(ctx context.Context, admin *api.Client, name string) {
	for ; ctx.Err() == nil; time.Sleep(retryAfter) {
		pending, _ := admin.Jobs(ctx, api.JobQuery{States: []api.JobState{api.Pending}}) // there is a next round
		for _, job := range pending {
			decide, state := admin.Approve, api.Queued
			switch parse(job.Arguments).verdictOf(name) {
			case "":
				continue
			case reject:
				decide, state = admin.Reject, api.Rejected
			}
			if _, err := decide(ctx, job.ID, api.Decision{Digest: job.Digest}); err == nil {
				w.locked(func() { w.decisions = append(w.decisions, decision{job.ID, name, state}) })
			} else if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status < http.StatusInternalServerError && !strings.Contains(problem.Detail, "already") {
				w.tb.Errorf("%s could not decide job %s: %v", name, job.ID, err)
			}
		}
	}
}

func (w write) verdictOf(operator string) string {
	return map[string]string{"ana": w.Ana, "ben": w.Ben}[operator]
}

// console follows the stream, and resumes from its last number.
func (w *Workload) console(ctx context.Context, admin *api.Client) {
	for after := int64(0); ctx.Err() == nil; time.Sleep(retryAfter) {
		_ = admin.Stream(ctx, api.StreamQuery{After: after}, func(frame *api.Frame) error { // it always ends in an error
			for _, event := range frame.Events {
				after = event.Seq
				w.locked(func() { w.streamed = append(w.streamed, fingerprint(event)) })
			}
			return nil
		})
	}
}

func fingerprint(e api.Event) string { return fmt.Sprint(e.Seq, " ", e.Type, " ", e.Time.UnixMicro()) }

// Progress waits until more writes have run, and a decision more is acknowledged.
func (w *Workload) Progress() {
	w.tb.Helper()
	count := func() (ran, decided int) {
		w.locked(func() { ran, decided = len(w.ran), len(w.decisions) })
		return ran, decided
	}
	ranBefore, decidedBefore := count()
	testenv.Eventually(w.tb, "the load to make progress", func() bool {
		ran, decided := count()
		return ran > ranBefore && decided > decidedBefore
	})
}
