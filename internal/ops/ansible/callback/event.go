// Package callback holds the Ansible plugin that reports a run, and reads what it writes.
// Nothing here is masked: events hold whole files, secrets included.
package callback

import (
	_ "embed"
	"slices"

	"hubd/internal/hub/api"
)

// Name is the plugin's name. Its file must be called Name + ".py".
const Name = "hubd_events"

// Source is the plugin. It writes to descriptor 3.
//
//go:embed hubd_events.py
var Source string

// Event has exactly one of its fields set.
type Event struct {
	Play *Play `json:"play"`
	Task *Task `json:"task"`
	// Begun says that a task has begun on a host. It has only those two fields.
	Begun  *Result `json:"begun"`
	Result *Result `json:"result"`
}

// Play is the start of a play or, with `serial`, of one batch of it.
type Play struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
}

// Task is the start of a task.
type Task struct {
	// ID is new in each run.
	ID string `json:"id"`
	// Name is rendered; Written is the name as File has it.
	Name    string `json:"name"`
	Written string `json:"written"`
	File    string `json:"file"`
	Module  string `json:"module"`
	Handler bool   `json:"handler"`
	// Meta is the action of a meta task, which has no result unless it is skipped.
	Meta string `json:"meta"`
	// Conditions are the names in the task's `when`; Reads are those in its other templates and its
	// template file. Both go on through the variables' definitions.
	Conditions []string `json:"conditions"`
	Reads      []string `json:"reads"`
	// Sets are the variables that it registers or sets.
	Sets []string `json:"sets"`
	// Lookups are those of its lookups that act on the controller, even in a check.
	Lookups []string `json:"lookups"`
	Notify  []string `json:"notify"`
	// NeverReal is set by `check_mode: true`.
	NeverReal bool `json:"never_real"`
	// Overrules is set by `changed_when`, which replaces the module's own word on whether it changes something.
	Overrules bool `json:"overrules"`
}

// Inert reports whether the task acts on nothing but Ansible's own variables and flow.
func (t *Task) Inert() bool {
	return slices.Contains([]string{
		"add_host", "assert", "debug", "fail", "gather_facts", "group_by", "include_role", "include_tasks",
		"include_vars", "pause", "set_fact", "set_stats", "setup", "validate_argument_spec",
	}, t.Module)
}

// Status is how a task, or one item of its loop, ended.
type Status string

// The statuses. A change is OK with Result.Changed.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Skipped     Status = "skipped"
	Unreachable Status = "unreachable"
)

// Skip says why a task was skipped.
type Skip string

// The reasons that matter to a plan. The other one is an empty loop.
const (
	ByCondition Skip = "condition"
	ByCheckMode Skip = "check_mode"
)

// Result is how a task ended on one host.
type Result struct {
	TaskID  string `json:"task"`
	Host    string `json:"host"`
	Status  Status `json:"status"`
	Changed bool   `json:"changed"`
	Ignored bool   `json:"ignored"`
	// Real is false when the task was only simulated. In a loop, only the items know.
	Real     bool   `json:"real"`
	Delegate string `json:"delegate"`
	// Censored is set by no_log, which leaves all the fields from Skip to Diffs empty.
	Censored bool   `json:"censored"`
	Skip     Skip   `json:"skip"`
	Label    string `json:"label"`
	// Command is what the task runs or, failing that, its name and state arguments.
	Command string `json:"command"`
	Path    string `json:"path"`
	// Permissions are the mode, owner and group that the task asks for.
	Permissions string `json:"permissions"`
	// Link is where a link is to point, which no diff of a new one says.
	Link string `json:"link"`
	// Excused is set when the module seems to have failed, and failed_when let that pass.
	Excused bool `json:"excused"`
	// Message says why it failed.
	Message string `json:"message"`
	Diffs   []Diff `json:"diffs"`

	Task  *Task     `json:"-"`
	Items []*Result `json:"-"`
}

// Diff holds the whole of both sides, not a patch.
type Diff struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Prepared is a module's own account of the change.
	Prepared string `json:"prepared"`
	// Attributes is set when the sides describe an object and are not its content.
	Attributes bool `json:"attributes"`
	// With Binary or Large, a side is missing or is only a hash.
	Binary bool `json:"binary"`
	Large  bool `json:"large"`
}

// Empty reports whether the diff shows that nothing changes.
func (d Diff) Empty() bool { return d.Before == d.After && d.Prepared == "" && !d.Binary && !d.Large }

// Parts returns the items of a loop, or else the result itself.
func (r *Result) Parts() []*Result {
	if len(r.Items) > 0 {
		return r.Items
	}
	return []*Result{r}
}

// Broke reports whether the task failed or could not reach its host.
func (r *Result) Broke() bool { return r.Status == Failed || r.Status == Unreachable }

// Verdict is "changed", or else the status. Ansible reports a change even for a task
// that `check_mode: true` keeps from making one, so in a real run that counts as "ok".
func (r *Result) Verdict(check bool) string {
	changed := slices.ContainsFunc(r.Parts(), func(part *Result) bool { return part.Changed && (check || part.Real) })
	if r.Status == OK && changed {
		return "changed"
	}
	return string(r.Status)
}

// Failure says why the task broke: in a loop, why its first failed item did.
func (r *Result) Failure() string {
	cause := r
	if i := slices.IndexFunc(r.Items, (*Result).Broke); i >= 0 {
		cause = r.Items[i]
	}
	if cause.Censored {
		return "no_log hides the reason"
	}
	return cause.Message
}

// Summary is what a whole stream of events said about its run.
type Summary struct {
	// Started and Finished are set once the plugin has seen the run begin and end.
	Started, Finished bool
	Recap             []api.Recap
	// Err is the first fault of the plugin or its stream. Events are then missing.
	Err error
}
