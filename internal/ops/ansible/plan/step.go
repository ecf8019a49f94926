// Package plan turns the events of a check into what an operator reviews, tells whether
// two checks agree, and sets an apply against its plan. All that it returns is masked.
package plan

import (
	"fmt"
	"slices"

	"hubd/internal/hub/api"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/callback"
)

// Options are the same for a check and for an apply.
type Options struct {
	// Masker must know the vault's values.
	Masker *mask.Masker
	// Digest is keyed, so that a stored digest cannot be used to guess a secret.
	Digest func([]byte) string
	// Workspace is the folder that Ansible ran in, which differs between replicas.
	Workspace string
}

// Plan is the outcome of a check.
type Plan struct {
	Body *api.PlanBody
	// Hosts are those that the plays ran on.
	Hosts []string
	Steps []Step
}

// Step is one task on the hosts where it finds and does the same. Tasks that
// are known to change nothing have none. It holds no secret.
type Step struct {
	// Key names the task in any run of the playbook.
	Key   string   `json:"key"`
	Task  string   `json:"task"`
	Hosts []string `json:"hosts"`
	// State is the digest of what the task found, and Effect that of what it would do.
	State  string `json:"state"`
	Effect string `json:"effect"`
	// Planned is as in api.ActualTask, or empty for a task that reports no result.
	Planned string `json:"planned,omitzero"`
	// Change and Spots are indexes into the body's changes and blind spots.
	Change *int  `json:"change,omitzero"`
	Spots  []int `json:"spots,omitempty"`
	// Delegates are the other hosts that it acts on.
	Delegates []string `json:"delegates,omitempty"`
}

// The values of api.ActualTask.Planned.
const (
	plannedChange  = "change"
	plannedNothing = "no change"
	plannedUnknown = "unknown"
)

// Changes counts the tasks that change something.
func (p *Plan) Changes() int {
	tasks := map[string]bool{}
	for _, step := range p.Steps {
		if step.Change != nil {
			tasks[step.Key] = true
		}
	}
	return len(tasks)
}

// Touches returns every host that an apply may act on, those of delegated tasks included.
func (p *Plan) Touches() []string {
	hosts := slices.Clone(p.Hosts)
	for _, step := range p.Steps {
		hosts = append(hosts, step.Delegates...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// place is a task on a host.
type place struct{ key, host string }

// keys name tasks by how they are written, since their ids, rendered names and line numbers
// all vary. A count tells apart the times that a host meets the same one.
type keys struct {
	masker *mask.Masker
	met    map[place]int
}

func newKeys(masker *mask.Masker) keys { return keys{masker, map[place]int{}} }

func (k keys) next(task *callback.Task, host string) string {
	written := fmt.Sprintf("%s|%s|%s", task.File, task.Module, task.Written)
	k.met[place{written, host}]++
	return fmt.Sprintf("%s|%d", k.masker.Text(written), k.met[place{written, host}])
}

// groups collect equal values in the order of their first appearance.
type groups[T any] struct {
	list  []T
	index map[string]int
}

// add returns the index of the group that identity names. Value starts it if it is new.
func (g *groups[T]) add(identity string, value T) int {
	if i, known := g.index[identity]; known {
		return i
	}
	if g.index == nil {
		g.index = map[string]int{}
	}
	g.index[identity] = len(g.list)
	g.list = append(g.list, value)
	return len(g.list) - 1
}
