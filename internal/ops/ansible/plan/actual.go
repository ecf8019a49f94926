package plan

import (
	"fmt"
	"maps"
	"slices"

	"hubd/internal/hub/api"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/callback"
)

// maxMessage bounds a failure's message, after masking.
const maxMessage = 2000

// Recorder sets the events of an apply against its plan.
type Recorder struct {
	plan    *Plan
	masker  *mask.Masker
	keys    keys
	planned map[place]*Step
	rows    groups[api.ActualTask]
	// running holds, by host, the task that has begun there and not ended.
	running map[string]*callback.Task
}

// NewRecorder returns a Recorder that has seen no event.
func NewRecorder(plan *Plan, masker *mask.Masker) *Recorder {
	return &Recorder{plan: plan, masker: masker, keys: newKeys(masker), planned: plan.places(), running: map[string]*callback.Task{}}
}

// Handle takes the next event.
func (r *Recorder) Handle(event callback.Event) {
	switch {
	case event.Begun != nil:
		r.running[event.Begun.Host] = event.Begun.Task
	case event.Result != nil && event.Result.Task.Meta == "":
		result := event.Result
		delete(r.running, result.Host)
		var message string
		switch {
		case result.Ignored:
			message = "ignored: " + result.Failure()
		case result.Broke():
			message = result.Failure()
		}
		r.add(result.Task, result.Host, result.Verdict(false), Shorten(r.masker.Text(message), maxMessage))
	}
}

func (r *Recorder) add(task *callback.Task, host, result, message string) {
	at := place{r.keys.next(task, host), host}
	row := api.ActualTask{Planned: plannedNothing, Result: result, Message: message}
	if step := r.planned[at]; step != nil {
		row.Planned = step.Planned
		delete(r.planned, at)
	} else if result == string(callback.OK) || result == string(callback.Skipped) || task.Inert() && message == "" {
		return
	}
	row.Task = r.masker.Text(task.Name)
	r.addRow(at, row)
}

func (r *Recorder) addRow(at place, row api.ActualTask) {
	i := r.rows.add(fmt.Sprintf("%q %q %q %q", at.key, row.Planned, row.Result, row.Message), row)
	r.rows.list[i].Hosts = append(r.rows.list[i].Hosts, at.host)
}

// Tasks returns the record. It is called once, when the run has ended in whatever way.
func (r *Recorder) Tasks() []api.ActualTask {
	for _, host := range slices.Sorted(maps.Keys(r.running)) {
		r.add(r.running[host], host, "interrupted", "it had begun, and its effect is unknown")
	}
	for _, step := range r.plan.Steps {
		for _, host := range step.Hosts {
			if at := (place{step.Key, host}); r.planned[at] != nil && step.Planned != "" {
				r.addRow(at, api.ActualTask{Task: step.Task, Planned: step.Planned, Result: "not reached"})
			}
		}
	}
	for _, row := range r.rows.list {
		slices.Sort(row.Hosts)
	}
	return r.rows.list
}
