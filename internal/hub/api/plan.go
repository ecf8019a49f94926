package api

import "time"

// PlanState is where a plan stands.
type PlanState string

// Only a ready plan can be applied, and it is used from the moment its apply starts.
const (
	PlanReady     PlanState = "ready"
	PlanUsed      PlanState = "used"
	PlanStale     PlanState = "stale"
	PlanDiscarded PlanState = "discarded"
)

// Plan is one `--check --diff` run of a playbook, at one commit, with one limit.
type Plan struct {
	ID    string    `json:"id"`
	State PlanState `json:"state"`
	// Reason says why the plan is stale or was discarded.
	Reason   string    `json:"reason,omitzero"`
	Client   string    `json:"client"`
	Route    string    `json:"route"`
	Playbook string    `json:"playbook"`
	Limit    string    `json:"limit,omitzero"`
	Commit   Commit    `json:"commit"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires"`
	CheckJob string    `json:"check_job"`
	ApplyJob string    `json:"apply_job,omitzero"`
	Hosts    []string  `json:"hosts"`
	// Changes counts the tasks that change something.
	Changes int `json:"changes"`
	// Unguarded is set when the drift guard is off for the playbook.
	Unguarded bool `json:"unguarded,omitzero"`
	// Overtaken is set when another plan has been applied since this one's check.
	Overtaken bool `json:"overtaken,omitzero"`
	// Body is left out of lists.
	Body *PlanBody `json:"body,omitzero"`
}

// Commit identifies what was checked out.
type Commit struct {
	Hash    string `json:"hash"`
	Subject string `json:"subject"`
	Author  string `json:"author"`
}

// PlanBody is what an operator reviews.
type PlanBody struct {
	BlindSpots []BlindSpot `json:"blind_spots,omitempty"`
	// Changes are in the order of the run. Hosts with equal diffs share one.
	Changes []Change `json:"changes,omitempty"`
	Recap   []Recap  `json:"recap"`
	// Previous compares a plan that was made again with the one it replaces.
	Previous *Comparison `json:"previous,omitzero"`
	// Actual is set once the apply has ended.
	Actual *Actual `json:"actual,omitzero"`
}

// BlindSpot is something that a check could not show.
type BlindSpot struct {
	Kind BlindSpotKind `json:"kind"`
	// Text says it in one sentence, task and command included.
	Text    string   `json:"text"`
	Task    string   `json:"task"`
	Module  string   `json:"module,omitzero"`
	Command string   `json:"command,omitzero"`
	Hosts   []string `json:"hosts"`
}

// BlindSpotKind says why a check could not show a task.
type BlindSpotKind string

// The kinds of blind spot.
const (
	NotSimulated BlindSpotKind = "not_simulated" // check mode skipped it; it will run
	MayRun       BlindSpotKind = "may_run"       // its condition may differ in the real run
	ReallyRan    BlindSpotKind = "really_ran"    // it ran during the check
	NoDiff       BlindSpotKind = "no_diff"       // it changes something and shows no diff
	Hidden       BlindSpotKind = "hidden"        // no_log hides what it does
	Delegated    BlindSpotKind = "delegated"     // it acts on a host outside the limit
)

// Change is what one task does on a group of hosts.
type Change struct {
	Task    string   `json:"task"`
	Module  string   `json:"module,omitzero"`
	Handler bool     `json:"handler,omitzero"`
	Hosts   []string `json:"hosts"`
	Diffs   []Diff   `json:"diffs,omitempty"`
}

// Diff is the change to one file or object.
type Diff struct {
	Path string `json:"path,omitzero"`
	// Note says what the lines cannot: "new file", "binary", "too large to compare".
	Note string `json:"note,omitzero"`
	// Lines are those of a unified diff, without its file header: each starts with
	// ' ', '-', '+', '\' or "@@". Both sides of a masked change may read the same.
	Lines []string `json:"lines,omitempty"`
}

// Recap counts one host's task results.
type Recap struct {
	Host        string `json:"host"`
	OK          int    `json:"ok"`
	Changed     int    `json:"changed"`
	Failed      int    `json:"failed"`
	Unreachable int    `json:"unreachable"`
	Skipped     int    `json:"skipped"`
}

// Comparison is how a plan differs from an earlier one.
type Comparison struct {
	Plan      string `json:"plan"`
	Identical bool   `json:"identical"`
	// Lines describe the difference, in the form of Diff.Lines.
	Lines []string `json:"lines,omitempty"`
}

// Actual is what an apply did, set against its plan.
type Actual struct {
	// Outcome is succeeded, failed or interrupted.
	Outcome JobState     `json:"outcome"`
	Recap   []Recap      `json:"recap"`
	Tasks   []ActualTask `json:"tasks,omitempty"`
}

// ActualTask is a task that was planned to change something, did, or failed.
type ActualTask struct {
	Task  string   `json:"task"`
	Hosts []string `json:"hosts"`
	// Planned is "change", "no change" or "unknown".
	Planned string `json:"planned"`
	// Result is "changed", "ok", "skipped", "failed", "unreachable", "interrupted" or "not reached".
	Result  string `json:"result"`
	Message string `json:"message,omitzero"`
}

// CheckRequest starts a check from the console.
type CheckRequest struct {
	Playbook string `json:"playbook"`
	Limit    string `json:"limit,omitzero"`
}
