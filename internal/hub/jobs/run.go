package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
)

const (
	maxOutputLines = 2000
	maxSpans       = 1000
	keptOutputs    = 8
)

// Run is this replica's work on one job, and its live progress. What it is given must be masked.
type Run struct {
	id     string
	jobs   *Jobs
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// checking is set while the job is still queued.
	checking bool
	status   string
	hosts    []api.HostProgress
	output   api.Output
	started  time.Time
	spans    []api.Span
	plan     string
}

// ID is the job's.
func (r *Run) ID() string { return r.id }

func (r *Run) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// Status sets the line that says what is happening.
func (r *Run) Status(text string) { r.locked(func() { r.status = text }) }

// Hosts replaces the progress by host.
func (r *Run) Hosts(hosts []api.HostProgress) { r.locked(func() { r.hosts = hosts }) }

// Made names the plan that the job has made.
func (r *Run) Made(plan string) { r.locked(func() { r.plan = plan }) }

// Plan returns what Made was given.
func (r *Run) Plan() (plan string) {
	r.locked(func() { plan = r.plan })
	return plan
}

// Print adds a line to the output, whose oldest lines give way.
func (r *Run) Print(line string) {
	r.locked(func() {
		if r.output.Lines = append(r.output.Lines, line); len(r.output.Lines) > maxOutputLines {
			r.output = api.Output{From: r.output.From + 1, Lines: r.output.Lines[1:]}
		}
	})
}

// Task adds a span. Tasks of the check before the run are left out, as are those past a thousand.
func (r *Run) Task(name string, start, end time.Time, failed bool) {
	r.locked(func() {
		if !r.started.IsZero() && len(r.spans) < maxSpans {
			r.spans = append(r.spans, api.Span{
				Kind: api.SpanTask, Name: name, Failed: failed,
				Offset: max(start.Sub(r.started).Microseconds(), 0), Micros: end.Sub(start).Microseconds(),
			})
		}
	})
}

// Notify passes a notification to the job's callers on this replica.
func (r *Run) Notify(method string, params rawjson.Object) {
	r.jobs.mu.Lock()
	defer r.jobs.mu.Unlock()
	for _, waiter := range r.jobs.waiters[r.id] {
		select {
		case waiter.Notifications <- Notification{method, params}:
		default:
		}
	}
}

// Progress returns what this replica's runs have reported.
func (js *Jobs) Progress() []api.Run {
	js.mu.Lock()
	defer js.mu.Unlock()
	progress := []api.Run{}
	for _, r := range js.runs {
		r.locked(func() {
			if lines := r.output.From + len(r.output.Lines); r.status != "" || lines > 0 {
				progress = append(progress, api.Run{Job: r.id, Status: r.status, Hosts: r.hosts, Lines: lines})
			}
		})
	}
	slices.SortFunc(progress, func(a, b api.Run) int { return cmp.Compare(a.Job, b.Job) })
	return progress
}

func (js *Jobs) run(id string) *Run {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.runs[id]
}

// Status returns what a job's run on this replica last said, or "".
func (js *Jobs) Status(id string) (status string) {
	if r := js.run(id); r != nil {
		r.locked(func() { status = r.status })
	}
	return status
}

// Output returns a job's output from that line on, as far as this replica has it.
func (js *Jobs) Output(id string, from int) api.Output {
	js.mu.Lock()
	r := js.runs[id]
	if i := slices.IndexFunc(js.finished, func(r *Run) bool { return r.id == id }); r == nil && i >= 0 {
		r = js.finished[i]
	}
	js.mu.Unlock()
	output := api.Output{From: from}
	if r != nil {
		r.locked(func() {
			skip := min(max(from-r.output.From, 0), len(r.output.Lines))
			output = api.Output{From: r.output.From + skip, Lines: slices.Clone(r.output.Lines[skip:])}
		})
	}
	return output
}

// admit registers a run, or returns nil if the job has one or none may start.
func (js *Jobs) admit(id string, checking bool) *Run {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.lease == nil || js.draining || js.runs[id] != nil {
		return nil
	}
	r := &Run{id: id, jobs: js, checking: checking}
	r.ctx, r.cancel = context.WithCancelCause(js.lease)
	js.runs[id] = r
	js.running.Add(1)
	return r
}

// endCheck reports whether the job may still start. From then on, a shutdown gives it the grace.
func (r *Run) endCheck() (goOn bool) {
	r.locked(func() { r.checking, goOn = false, r.ctx.Err() == nil })
	return goOn
}

func (js *Jobs) release(r *Run) {
	r.cancel(nil)
	js.mu.Lock()
	defer js.mu.Unlock()
	delete(js.runs, r.id)
	r.locked(func() {
		if len(r.output.Lines) > 0 {
			js.finished = slices.Insert(js.finished[:min(len(js.finished), keptOutputs-1)], 0, r)
		}
	})
	js.running.Done()
}
