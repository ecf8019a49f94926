package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
	"hubd/internal/testenv"
)

// model is what one job must be once the hub is at rest. It shares no code with the state machine.
type model struct {
	id, lane, check string
	// checked, finished and aged are what the test has done to it; cancelled is an operator's acknowledged wish.
	checked, finished, aged, cancelled bool
	// restarts is how many there had been when the job was made.
	restarts int
	// verdict is the one acknowledged decision on the request, as "operator:state".
	verdict   string
	withdrawn bool
	trusted   bool
}

// machine takes steps of several actions at once. After each it waits for rest, and compares the store with the models.
type machine struct {
	*rig

	mu       sync.Mutex
	models   []*model
	restarts int
	// after is the journal's head from before this run, and problems are what the actions have seen.
	after    int64
	problems []string
	// paths are the histories met so far, in all runs.
	paths map[string]int
}

func TestStateMachine(t *testing.T) {
	r, paths := newRig(t), map[string]int{}
	testenv.Property(t, func(t *rapid.T) {
		m := &machine{rig: r, paths: paths, after: r.on(0).journal.Status(context.Background()).Head}
		defer m.clear(t)
		for range rapid.IntRange(3, 10).Draw(t, "steps") {
			m.step(t)
			m.rest(t)
			m.compare(t)
		}
	})
	for _, path := range []string{
		"pending queued running succeeded", "pending queued running interrupted", "pending rejected", "pending expired", "pending withdrawn",
		"pending queued withdrawn", "pending queued stale", "queued expired", "running succeeded", "running interrupted",
	} {
		if paths[path] == 0 {
			t.Errorf("no job went the way %q; these were met: %v", path, paths)
		}
	}
}

func (m *machine) step(t *rapid.T) {
	for range rapid.IntRange(1, 2).Draw(t, "new jobs") {
		next := &model{
			lane: rapid.SampledFrom([]string{"", "a", "a", "b"}).Draw(t, "lane"), trusted: rapid.IntRange(0, 2).Draw(t, "trust") == 2,
			check: rapid.SampledFrom([]string{"", "", checkWaits, checkRefuses}).Draw(t, "check"), restarts: m.restarts,
		}
		state := map[bool]api.JobState{false: api.Pending, true: api.Queued}[next.trusted]
		next.id = m.submit(rapid.IntRange(0, 1).Draw(t, "replica"), newJob(state, next.lane, next.check))
		m.models = append(m.models, next)
	}
	// Few jobs take the actions, so that they collide.
	var actions []func()
	for range rapid.IntRange(1, 2).Draw(t, "jobs acted on") {
		job := m.models[len(m.models)-1-rapid.IntRange(0, len(m.models)-1).Draw(t, "job")]
		kinds := rapid.SampledFrom([]string{"approve", "approve", "approve", "finish", "finish", "pass the check", "reject", "expire", "cancel", "withdraw", "wrong digest"})
		for i, kind := range rapid.SliceOfN(kinds, 1, 4).Draw(t, "actions") {
			actions = append(actions, func() { m.act(kind, job, i) })
		}
	}
	if kind := rapid.SampledFrom([]string{"", "", "", "", "", "", "stop", "crash"}).Draw(t, "restart"); kind != "" {
		replica := m.replicas[rapid.IntRange(0, 1).Draw(t, "replica")%len(m.replicas)]
		m.restarts++
		actions = append(actions, func() { replica.stop(kind == "crash"); replica.start(m.world) })
	}
	var acting sync.WaitGroup
	for _, action := range actions {
		acting.Go(action)
	}
	acting.Wait()
}

// act does one thing on the nth replica, and notes in the model what the hub has acknowledged.
func (m *machine) act(kind string, job *model, n int) {
	js, operator, decision := m.on(n), fmt.Sprint("operator", n), api.Decision{Digest: "digest of " + job.id}
	var now *Job
	var err error
	switch kind {
	case "approve":
		now, err = js.Approve(job.id, operator, decision, time.Hour)
	case "wrong digest":
		now, err = js.Approve(job.id, operator, api.Decision{Digest: "another"}, time.Hour)
	case "reject":
		now, err = js.Reject(job.id, operator, decision)
	case "cancel":
		now, err = js.Cancel(job.id, operator, "")
	case "withdraw":
		now, err = js.Withdraw(job.id)
	case "expire":
		err = m.age(n, job.id)
	case "pass the check":
		m.open("check " + job.id)
	case "finish":
		m.open("run " + job.id)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case errors.As(err, new(*Decided)), errors.Is(err, journal.ErrUnwritable), kind == "wrong digest" && errors.Is(err, ErrWrongDigest):
	case err != nil, kind == "wrong digest", (kind == "approve" || kind == "reject") && job.verdict != "":
		m.problems = append(m.problems, fmt.Sprintf("%s on %+v gave the error %v", kind, job, err))
	case kind == "approve", kind == "reject":
		job.verdict = operator + ":" + map[string]string{"approve": "queued", "reject": "rejected"}[kind]
	case kind == "cancel" && now.State == api.Running:
		job.cancelled = true
	case kind == "cancel", kind == "withdraw":
		job.withdrawn = true
	default:
		job.aged, job.checked, job.finished = job.aged || kind == "expire", job.checked || kind == "pass the check", job.finished || kind == "finish"
	}
}

// restless returns a job that the hub has yet to do something about.
func (m *machine) restless() *Job {
	var open []*Job
	must(0, m.on(0).db.Read(context.Background(), func(s *store.Session) error { open = query(s, bare+"WHERE open = 1"); return nil }))
	for _, job := range open {
		i := slices.IndexFunc(m.models, func(model *model) bool { return model.id == job.ID })
		model, overdue := m.models[i], job.Owner == "" && time.Now().After(job.Expires)
		var waits bool
		switch {
		case job.State == api.Pending:
			waits = true
		case job.State == api.Running:
			m.locked(func() { waits = m.sent[job.ID] > 0 && !model.finished && !model.cancelled })
		case job.State != api.Queued:
		case job.Target.Lane == "" || job.Owner != "":
			waits = model.check == checkWaits && !model.checked
		default:
			waits = slices.ContainsFunc(open, func(other *Job) bool { return other.Target.Lane == job.Target.Lane && other.Owner != "" })
		}
		if overdue || !waits {
			return job
		}
	}
	return nil
}

func (m *machine) rest(t *rapid.T) {
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(time.Millisecond) {
		job := m.restless()
		if job == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("this job is stuck: %+v", job.Record)
		}
		for n := range m.replicas {
			m.on(n).nudge() // in place of the sweep's timer
		}
	}
}

// allows reports whether a job may have come from one state to the next, given what the test has done to it.
func (j *model) allows(step string, restarted bool) bool {
	approved := j.trusted || strings.HasSuffix(j.verdict, ":queued")
	return map[string]bool{
		">pending": !j.trusted, ">queued": j.trusted, ">running": j.trusted && j.lane == "",
		"pending>queued": approved, "pending>rejected": strings.HasSuffix(j.verdict, ":rejected"),
		"pending>expired": j.aged, "queued>expired": j.aged, "pending>withdrawn": j.withdrawn, "queued>withdrawn": j.withdrawn,
		"queued>stale":      j.check == checkRefuses,
		"queued>running":    approved && (j.check == "" || j.check == checkWaits && j.checked),
		"running>succeeded": j.finished, "running>interrupted": j.cancelled || restarted,
	}[step]
}

func (m *machine) histories() map[string][]api.Event {
	histories := map[string][]api.Event{}
	must(0, m.on(0).db.Read(context.Background(), func(s *store.Session) error {
		for _, body := range store.Column[[]byte](s, "SELECT body FROM events WHERE seq > ? AND type = 'job' ORDER BY seq", m.after) {
			event := must(journal.Record{Body: body}.Event())
			histories[event.Job] = append(histories[event.Job], event)
		}
		return nil
	}))
	return histories
}

func (m *machine) compare(t *rapid.T) {
	var sent map[string]int
	var overlap bool
	m.locked(func() { sent, overlap = maps.Clone(m.sent), m.overlap })
	if overlap || len(m.problems) > 0 {
		t.Fatalf("two jobs in one lane: %v; problems: %q", overlap, m.problems)
	}
	histories := m.histories()
	for _, job := range m.models {
		var path []string
		var state, verdict string
		for _, event := range histories[job.id] {
			if !job.allows(state+">"+event.Outcome, m.restarts > job.restarts) {
				t.Fatalf("%+v went %v, and then %s (%s)", job, path, event.Outcome, event.Reason)
			}
			if state == "pending" && (event.Outcome == "queued" || event.Outcome == "rejected") {
				verdict = event.Operator + ":" + event.Outcome
			}
			state, path = event.Outcome, append(path, event.Outcome)
		}
		most := min(1, strings.Count(fmt.Sprint(path), "running"))
		if stored := m.get(job.id).State; string(stored) != state || verdict != job.verdict || job.withdrawn != (state == "withdrawn") ||
			sent[job.id] > most || state == "succeeded" && sent[job.id] == 0 {
			t.Fatalf("%+v is %s, went %v by the decision %q, and was sent %d times", job, stored, path, verdict, sent[job.id])
		}
		m.paths[strings.Join(path, " ")]++
	}
}

// clear ends every job, since the next run uses the same store.
func (m *machine) clear(t *rapid.T) {
	for _, job := range m.models {
		m.act("cancel", job, 0)
	}
	m.rest(t)
}
