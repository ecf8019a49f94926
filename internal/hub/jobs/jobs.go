package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

const (
	// joinEndedFor is how long after its end a job's undelivered result answers a repeat of its call.
	joinEndedFor = 5 * time.Minute
	// deliveryNotedWithin is how long another replica gets to store that it has delivered a result.
	deliveryNotedWithin = 250 * time.Millisecond
)

// ErrInDoubt means that a new job may have been stored, and may so come to run, although the store gave no answer.
var ErrInDoubt = errors.New("the request may have been stored")

// Jobs is the store's jobs, and this replica's work on them.
type Jobs struct {
	journal  *journal.Journal
	db       *store.DB
	leases   *journal.Leases
	executor Executor
	log      *slog.Logger
	wake     chan struct{}
	// life ends when a stopping hub can wait no longer for its runs.
	life context.Context
	end  context.CancelCauseFunc
	// leaseless is since when each owner's lease has been missing. Only the sweep uses it.
	leaseless map[string]time.Time

	mu sync.Mutex
	// lease is the context of this replica's runs, and nil while it holds none.
	lease context.Context
	// draining is set once no more runs may start.
	draining bool
	runs     map[string]*Run
	running  sync.WaitGroup
	// finished are the newest runs that printed something.
	finished []*Run
	waiters  map[string][]*Waiter
}

// New returns the store's jobs. None runs until Work is called.
func New(j *journal.Journal, leases *journal.Leases, executor Executor, log *slog.Logger) *Jobs {
	js := &Jobs{
		journal: j, db: j.DB(), leases: leases, executor: executor, log: log,
		wake: make(chan struct{}, 1), runs: map[string]*Run{}, waiters: map[string][]*Waiter{},
	}
	js.life, js.end = context.WithCancelCause(context.Background())
	return js
}

// Get returns a job whole, or ErrNoJob.
func (js *Jobs) Get(ctx context.Context, id string) (job *Job, err error) {
	err = js.db.Read(ctx, func(s *store.Session) error {
		job, err = load(s, whole, id)
		return err
	})
	return job, err
}

// List returns jobs, newest first: everybody's, or with a caller that client's.
func (js *Jobs) List(ctx context.Context, caller string, q api.JobQuery) (found []*Job, err error) {
	if q.Before == 0 {
		q.Before = math.MaxInt64
	}
	where, args := "WHERE seq < ?", store.Args{q.Before}
	if caller != "" {
		where, args = where+" AND caller = ?", append(args, caller)
	}
	if len(q.States) > 0 {
		where += " AND state IN " + store.Placeholders(len(q.States))
		for _, state := range q.States {
			args = append(args, store.Text(string(state)))
		}
		if !slices.ContainsFunc(q.States, api.JobState.Ended) {
			where += " AND seq IN (SELECT seq FROM jobs WHERE open = 1)"
		}
	}
	err = js.db.Read(ctx, func(s *store.Session) error {
		found = query(s, listed+where+" ORDER BY seq DESC LIMIT ?", append(args, q.Limit)...)
		return nil
	})
	return found, err
}

// Pending counts the requests that wait for a human.
func (js *Jobs) Pending(ctx context.Context) (count int, err error) {
	err = js.db.Read(ctx, func(s *store.Session) error {
		s.Get("SELECT count(*) FROM jobs WHERE open = 1 AND state = 'pending'", nil, &count)
		return nil
	})
	return count, err
}

// Submit stores a new job, pending or queued, unless the call repeats one that it joins.
// A queued job with no lane starts in the same transaction. A refusal is a *source.Refusal.
func (js *Jobs) Submit(job *Job, maxPending int) (*Waiter, error) {
	waiter, err := js.submit(new(*job), maxPending)
	if err != nil || !waiter.Job.State.Ended() || !js.db.Shared() {
		return waiter, err
	}
	// The client may have this result already, and be quicker than the replica that sent it.
	waiter.Leave()
	time.Sleep(deliveryNotedWithin)
	return js.submit(job, maxPending)
}

func (js *Jobs) submit(job *Job, maxPending int) (*Waiter, error) {
	to := job.State
	job.State = ""
	var run *Run
	if to == api.Queued && job.Target.Lane == "" {
		if run = js.admit(job.ID, false); run != nil {
			to, job.Owner = api.Running, js.db.Replica
		}
	}
	var waiter *Waiter
	var inserted bool
	err := js.journal.Commit(func(tx *journal.Tx) error {
		if waiter = js.join(tx, job.RepeatKey, &job.Target); waiter != nil {
			return nil
		}
		if err := checkSubmit(tx, job, to, maxPending); err != nil {
			return err
		}
		err := move(tx, job, step{to: to, operator: job.Operator})
		waiter, inserted = js.Watch(job), tx.Check(nil)
		return err
	})
	if err != nil && waiter != nil {
		waiter.Leave()
	}
	// PostgreSQL may have committed what it did not answer.
	inDoubt := err != nil && inserted && js.db.Shared()
	if run != nil {
		go func() {
			defer js.release(run)
			if inDoubt {
				js.giveBack(run, err)
			} else if err == nil && !waiter.Joined {
				js.execute(run, job)
			}
		}()
	} else if inDoubt {
		return nil, fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	if err != nil {
		return nil, err
	}
	return waiter, nil
}

func checkSubmit(tx *journal.Tx, job *Job, to api.JobState, maxPending int) error {
	if err := guard.Stored(tx.Session).Check(job.Route, job.Client, job.Write); err != nil {
		return err
	}
	var waiting int
	if to != api.Running && tx.Get("SELECT count(*) FROM jobs WHERE open = 1 AND caller = ? AND state IN ('pending', 'queued')", store.Args{job.Caller()}, &waiting) && waiting >= maxPending {
		return source.Refuse("This client already has %d jobs waiting, which is its max_pending. Nothing was done. "+
			"See them with hub_jobs, then wait for one with hub_wait or withdraw one with hub_cancel.", waiting)
	}
	if job.Continues == "" {
		return nil
	}
	parent, err := load(tx.Session, bare, job.Continues)
	if err != nil || parent.ContinuedBy != "" {
		return source.Refuse("That requestState was used already. Nothing was done. Call the tool afresh.")
	}
	parent.ContinuedBy, parent.KeepSealed = job.ID, time.Now()
	parent.update(tx.Session, parent.State)
	return nil
}

// Join returns a waiter for the job that a call repeats, or nil. It is for a call that can no longer be resolved,
// perhaps because that very job has used up its target.
func (js *Jobs) Join(ctx context.Context, repeatKey string) (waiter *Waiter) {
	var known bool
	_ = js.db.Read(ctx, func(s *store.Session) error { // after an error the call's own refusal stands
		known = s.Get("SELECT seq FROM jobs WHERE repeat_key = ?", store.Args{repeatKey}, new(int64))
		return nil
	})
	if known && js.journal.Commit(func(tx *journal.Tx) error { waiter = js.join(tx, repeatKey, nil); return nil }) != nil && waiter != nil {
		waiter.Leave()
		return nil
	}
	return waiter
}

// join cannot see callers on other replicas, and takes them to be gone: at worst, two equal calls run once.
func (js *Jobs) join(tx *journal.Tx, repeatKey string, target *source.Target) *Waiter {
	// A job that is open and has a caller here is the common case under load, and is passed over unread.
	var candidates []string
	for row := range tx.Rows("SELECT id, state FROM jobs WHERE repeat_key = ? ORDER BY seq DESC", repeatKey) {
		var id string
		var state api.JobState
		if row.Scan(&id, &state) && (state == api.Pending || js.callers(id) == 0 || target != nil && target.Shared && !state.Ended()) {
			candidates = append(candidates, id)
		}
	}
	for _, id := range candidates {
		job, err := load(tx.Session, whole, id)
		if err != nil {
			return nil
		}
		moved := target != nil && target.Identity != job.Target.Identity
		switch {
		case job.State.Ended() && time.Since(job.Ended) > joinEndedFor, moved && job.Target.Shared:
			continue
		case job.State == api.Pending && moved:
			job.RepeatKey = ""
			_ = move(tx, job, step{to: api.Stale, reason: "what it acts on has changed, and the client has asked again"})
			continue
		case job.State == api.Pending && js.db.Shared() && !job.Wanted:
			job.Wanted = true
			job.update(tx.Session, job.State)
		}
		waiter := js.Watch(job)
		waiter.Joined = true
		return waiter
	}
	return nil
}

// change runs edit on a job inside the journal's transaction, and returns the job as it then is.
func (js *Jobs) change(id string, edit func(*journal.Tx, *Job) error) (job *Job, err error) {
	err = js.journal.Commit(func(tx *journal.Tx) (err error) {
		if job, err = load(tx.Session, listed, id); err != nil {
			return err
		}
		return edit(tx, job)
	})
	return job, err
}

// Prune drops what ended jobs no longer need, and the jobs that began at or before that event.
func Prune(tx *journal.Tx, through int64) {
	tx.Exec("UPDATE jobs SET sealed = NULL, purge = NULL WHERE purge <= ?", time.Now().UnixMilli())
	tx.Exec("DELETE FROM jobs WHERE seq <= ? AND open IS NULL", through)
}
