package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) { testenv.OnBothStores(m) }

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t failer, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// What a job's check does, by its Own. Any other passes at once.
const (
	checkRefuses = "refuses"
	checkWaits   = "waits"
)

// world is the executor of every replica. It holds each run, and each check that waits, until the test lets it go.
type world struct {
	mu sync.Mutex
	// sent counts each job's calls, and inLane who is at work in each lane.
	sent   map[string]int
	inLane map[string]int
	// overlap is set if two jobs were ever at work in one lane.
	overlap bool
	gates   map[string]chan struct{}
}

func (w *world) locked(use func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	use()
}

func (w *world) gate(name string) (gate chan struct{}) {
	w.locked(func() {
		if gate = w.gates[name]; gate == nil {
			gate = make(chan struct{})
			w.gates[name] = gate
		}
	})
	return gate
}

func (w *world) open(name string) {
	gate := w.gate(name)
	w.locked(func() {
		select {
		case <-gate:
		default:
			close(gate)
		}
	})
}

func (w *world) work(ctx context.Context, job *Job, gate string) error {
	lane := job.Target.Lane
	w.locked(func() { w.inLane[lane]++; w.overlap = w.overlap || lane != "" && w.inLane[lane] > 1 })
	defer w.locked(func() { w.inLane[lane]-- })
	select {
	case <-w.gate(gate):
		return nil
	case <-ctx.Done():
		time.Sleep(5 * time.Millisecond) // stopping takes a while, and the lane must stay taken for that long
		return context.Cause(ctx)
	}
}

func (w *world) Recheck(ctx context.Context, job *Job, _ *Run) error {
	switch job.Own {
	case checkRefuses:
		return source.Refuse("the target has changed")
	case checkWaits:
		return w.work(ctx, job, "check "+job.ID)
	}
	return nil
}

func (w *world) Execute(ctx context.Context, job *Job, _ *Run) Outcome {
	w.locked(func() { w.sent[job.ID]++ })
	if err := w.work(ctx, job, "run "+job.ID); err != nil {
		return Outcome{State: api.Interrupted, Reason: err.Error()}
	}
	return Outcome{State: api.Succeeded}
}

// rig is one replica on SQLite, or two on PostgreSQL.
type rig struct {
	*world

	replicas []*replica
}

type replica struct {
	cfg *config.Config
	// jobs stays set after a stop, when all that it is asked fails.
	jobs atomic.Pointer[Jobs]
	stop func(crash bool)
}

func newRig(t *testing.T) *rig {
	r := &rig{world: &world{sent: map[string]int{}, inLane: map[string]int{}, gates: map[string]chan struct{}{}}}
	configs := []*config.Config{{StateDir: t.TempDir()}}
	if urlFile, keyFile := testenv.Store(t); urlFile != "" {
		configs[0].Store = &config.Store{URLFile: urlFile, KeyFile: keyFile, Lease: time.Hour}
		configs = append(configs, &config.Config{StateDir: t.TempDir(), Store: configs[0].Store})
	}
	for _, cfg := range configs {
		replica := &replica{cfg: cfg}
		replica.start(r.world)
		r.replicas = append(r.replicas, replica)
		t.Cleanup(func() { replica.stop(false) })
	}
	return r
}

// on returns some replica's jobs.
func (r *rig) on(n int) *Jobs { return r.replicas[n%len(r.replicas)].jobs.Load() }

func (r *replica) start(executor Executor) {
	ctx, log := context.Background(), slog.New(slog.DiscardHandler)
	db := must(store.Open(ctx, r.cfg))
	j := must(journal.Open(ctx, db, log, func(*api.Event) {}))
	var lease time.Duration
	if r.cfg.Store != nil {
		lease = r.cfg.Store.Lease
	}
	js := New(j, j.Leases(lease), executor, log)
	head, _ := j.Head()
	must(0, js.Recover(func(*journal.Tx) {}))
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { js.Work(ctx, func() time.Duration { return 0 }) })
	working.Go(func() {
		_ = j.Tail(ctx, head, func(batch journal.Batch) error { // it ends only with ctx
			for _, record := range batch.Records {
				js.Notice(record)
			}
			return nil
		})
	})
	r.jobs.Store(js)
	r.stop = func(crash bool) {
		if crash {
			_ = j.Close() // nothing that happens from here on is stored
		}
		cancel()
		working.Wait()
		must(0, errors.Join(j.Close(), db.Close()))
	}
}

func newJob(state api.JobState, lane, check string) *Job {
	id := source.NewID("j")
	job := &Job{RepeatKey: id, Record: Record{Own: check, Write: true, Target: source.Target{Lane: lane}}}
	job.Job = api.Job{ID: id, Digest: "digest of " + id, State: state, Route: "main", Client: "agent", Created: time.Now(), Expires: time.Now().Add(time.Hour)}
	return job
}

func (r *rig) submit(n int, job *Job) string {
	must(r.on(n).Submit(job, 1000)).Leave()
	return job.ID
}

// age lets a waiting job's time run out.
func (r *rig) age(n int, id string) error {
	_, err := r.on(n).change(id, func(tx *journal.Tx, job *Job) error {
		if job.State == api.Pending || job.State == api.Queued {
			job.Expires = time.Now().Add(-time.Second)
			job.update(tx.Session, job.State)
		}
		return nil
	})
	return err
}

func (r *rig) get(id string) *Job { return must(r.on(0).Get(context.Background(), id)) }

func (r *rig) await(t failer, id string, state api.JobState) {
	t.Helper()
	eventually(t, "job "+id+" to be "+string(state), func() bool { return r.get(id).State == state })
}
