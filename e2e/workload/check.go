package workload

import (
	"regexp"
	"strings"
	"sync/atomic"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// lawful are the paths of a job through the journal. Only a trusted write skips pending.
var lawful = regexp.MustCompile(`^(pending (rejected|queued running (succeeded|failed|interrupted))|(queued )?running (succeeded|failed|interrupted))$`)

// history is a job's events, oldest first.
type history []api.Event

func (h history) write() write      { return parse(h[0].Arguments) }
func (h history) end() api.JobState { return api.JobState(h[len(h)-1].Outcome) }

func (h history) path() string {
	states := make([]string, len(h))
	for i, event := range h {
		states[i] = event.Outcome
	}
	return strings.Join(states, " ")
}

// Totals say how hard the load was hit.
type Totals struct {
	Events, Reads, Writes, Decisions, Retries, Joins int
	Ends                                             map[api.JobState]int
}

// Check lets everybody finish, and then fails the test for each promise that the hub has broken.
func (w *Workload) Check(h *harness.Hub) Totals {
	w.tb.Helper()
	events := w.settle(h)
	jobs := map[string]history{}
	for _, event := range events {
		if event.Type == api.TypeJob {
			jobs[event.Job] = append(jobs[event.Job], event)
		}
	}
	totals := Totals{
		Events: len(events), Reads: int(w.reads.Load()), Writes: len(w.told), Decisions: len(w.decisions),
		Retries: int(w.retries.Load()), Joins: int(w.joins.Load()), Ends: map[api.JobState]int{},
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ends := map[string][]api.JobState{}
	for _, job := range jobs {
		w.checkJob(job)
		ends[job.write().ID] = append(ends[job.write().ID], job.end())
		totals.Ends[job.end()]++
	}
	for id := range w.ran {
		if _, asked := w.told[id]; !asked {
			w.tb.Errorf("the upstream got the write %q, which no agent saw to its end", id)
		}
	}
	for id, result := range w.told {
		w.checkWrite(id, result, ends[id])
	}
	for _, d := range w.decisions {
		if job := jobs[d.job]; len(job) < 2 || job[1].Outcome != string(d.state) || job[1].Operator != d.operator {
			w.tb.Errorf("the acknowledged decision %+v is lost: the journal has %+v", d, job)
		}
	}
	w.checkStream(events)
	Verify(w.tb, h)
	w.tb.Logf("%+v", totals)
	return totals
}

// settle ends the load in order, and returns the journal.
func (w *Workload) settle(h *harness.Hub) []api.Event {
	w.tb.Helper()
	w.stopping.Store(true)
	var finished atomic.Bool
	go func() { w.agents.Wait(); finished.Store(true) }()
	testenv.Eventually(w.tb, "every agent to have its answer", finished.Load)
	testenv.Eventually(w.tb, "every job to end", func() bool { return len(h.Jobs(api.Pending, api.Queued, api.Running)) == 0 })
	events := h.Events("")
	testenv.Eventually(w.tb, "the console to catch up", func() (done bool) {
		w.locked(func() { done = len(w.streamed) >= len(events) })
		return done
	})
	w.stop()
	return events
}

func (w *Workload) checkJob(job history) {
	first := job[0]
	if !lawful.MatchString(job.path()) || (first.Client == Trusted) == (first.Outcome == string(api.Pending)) {
		w.tb.Errorf("job %s of %s went through: %s (%s)", first.Job, first.Client, job.path(), job[len(job)-1].Reason)
		return
	}
	if first.Client == Trusted {
		return
	}
	want := map[string]api.JobState{approve: api.Queued, reject: api.Rejected}[job.write().verdictOf(job[1].Operator)]
	if job[1].Outcome != string(want) || job[1].Digest != first.Digest {
		w.tb.Errorf("nobody made this decision on %s: %+v", first.Arguments, job[1])
	}
}

// checkWrite compares what happened to a write with the ends of its jobs, and with what its agent was told.
func (w *Workload) checkWrite(id string, told harness.Result, ends []api.JobState) {
	least, most := 0, 0
	for _, end := range ends {
		if end == api.Succeeded {
			least++
		}
		if end == api.Succeeded || end == api.Interrupted {
			most++
		}
	}
	_, state := told.Job()
	switch ran := w.ran[id]; {
	case ran > 1:
		w.tb.Errorf("the write %s ran %d times, as jobs that ended %v", id, ran, ends)
	case ran < least || ran > most:
		w.tb.Errorf("the write %s ran %d times, but the journal has its jobs end %v", id, ran, ends)
	case !told.IsError && (least == 0 || !strings.HasPrefix(told.Text(), "done "+id)),
		told.IsError && state != api.Interrupted && ran > 0:
		w.tb.Errorf("the write %s ran %d times and its jobs ended %v, but its agent was told: %s", id, ran, ends, told.Text())
	}
}

func (w *Workload) checkStream(events []api.Event) {
	for i, event := range events {
		if event.Seq != int64(i+1) || w.streamed[i] != fingerprint(event) {
			w.tb.Errorf("in place %d the journal has the event %s, and the console got %s", i+1, fingerprint(event), w.streamed[i])
			return
		}
	}
}
