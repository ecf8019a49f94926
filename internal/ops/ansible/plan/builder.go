package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/callback"
)

// maxSize bounds a plan's distinct diffs and commands. Nobody reviews more, and none may be left out.
const maxSize = 16 << 20

// ErrTooLarge means that the check's changes are past maxSize.
var ErrTooLarge = fmt.Errorf("its diffs are larger than %d MiB; check fewer hosts at a time, with limit", maxSize>>20)

// Builder makes a plan from the events of a check.
type Builder struct {
	Options
	*steadier

	keys   keys
	doubts doubts
	tasks  map[string]*startedTask
	// plays counts them; play holds the hosts of the current one, and hosts those of all.
	plays int
	play  []string
	hosts map[string]bool
	// order numbers the task keys as they appear.
	order   map[string]int
	results []outcome
	diffs   map[string]*shownDiff
	// retired is by path.
	retired map[string]retired
	size    int
}

// startedTask is a task as it stood when it began.
type startedTask struct {
	*callback.Task

	play int
	// name and notifies, its handlers, are masked.
	name, notifies string
	// doubtedCondition and doubtedValue name what its condition, or another part, uses and the check does not know.
	doubtedCondition, doubtedValue string
}

// outcome is what a check learnt about one task on one host.
type outcome struct {
	place

	task      *startedTask
	changed   bool
	diffs     []*shownDiff
	spots     []spot
	delegates []string
}

// shownDiff is computed once for all the hosts that have it.
type shownDiff struct {
	api.Diff

	// shown is the digest of the diff as it is shown; state and effect are those of its two sides.
	shown, state, effect string
}

// NewBuilder returns a Builder that has seen no event.
func NewBuilder(opts Options) *Builder {
	return &Builder{
		Options: opts, steadier: newSteadier(opts.Workspace, time.Now()), keys: newKeys(opts.Masker), doubts: doubts{},
		tasks: map[string]*startedTask{}, hosts: map[string]bool{}, order: map[string]int{}, diffs: map[string]*shownDiff{},
		retired: map[string]retired{},
	}
}

// Handle takes the next event.
func (b *Builder) Handle(event callback.Event) {
	switch {
	case b.size > maxSize:
	case event.Play != nil:
		b.play = event.Play.Hosts
		b.plays++
		for _, host := range b.play {
			b.hosts[host] = true
		}
	case event.Task != nil:
		b.start(event.Task)
	case event.Result != nil && event.Result.Task.Meta == "":
		b.finish(event.Result)
	}
}

func (b *Builder) start(event *callback.Task) {
	again := b.tasks[event.ID] != nil && b.tasks[event.ID].play == b.plays
	task := &startedTask{Task: event, play: b.plays, name: b.Masker.Text(event.Name), notifies: b.Masker.Text(strings.Join(event.Notify, ", "))}
	task.doubtedCondition, task.doubtedValue = b.doubts.about(event.Conditions), b.doubts.about(event.Reads)
	b.tasks[event.ID] = task
	if again {
		return
	}
	b.doubts.settle(event.Sets)
	if early, found := task.endsEarly(); found {
		for _, host := range b.play {
			b.keep(outcome{place: place{b.keys.next(event, host), host}, task: task, spots: []spot{early}})
		}
	}
}

func (b *Builder) finish(result *callback.Result) {
	task := b.tasks[result.TaskID]
	o := outcome{place: place{b.keys.next(result.Task, result.Host), result.Host}, task: task}
	var spots spotList
	for _, part := range result.Parts() {
		visible := false
		if task.changes(part) {
			o.changed = true
			diffs := b.diffsOf(part, task)
			visible = slices.ContainsFunc(diffs, func(diff *shownDiff) bool { return len(diff.Lines) > 0 })
			o.diffs = append(o.diffs, diffs...)
		}
		found := task.classify(part, visible)
		spots.add(found, b.Masker.Text(part.Command))
		if part.Delegate != "" && (task.changes(part) || len(found) > 0) {
			o.delegates = append(o.delegates, b.Masker.Text(part.Delegate))
		}
	}
	o.spots = spots.finish(b.Masker)
	b.doubts.spread(task, o.spots)
	if o.changed || len(o.spots) > 0 {
		b.keep(o)
	}
}

func (b *Builder) keep(o outcome) {
	if _, known := b.order[o.key]; !known {
		b.order[o.key] = len(b.order)
	}
	for _, spot := range o.spots {
		b.size += len(spot.command)
	}
	slices.Sort(o.delegates)
	o.delegates = slices.Compact(o.delegates)
	b.results = append(b.results, o)
}

// diffsOf returns what is shown for one changed part: its diffs, or else what little is known.
func (b *Builder) diffsOf(part *callback.Result, task *startedTask) []*shownDiff {
	diffs := slices.DeleteFunc(slices.Clone(part.Diffs), callback.Diff.Empty)
	if len(diffs) == 0 && cmp.Or(part.Path, part.Label) != "" {
		diffs = []callback.Diff{{}}
	}
	var shown []*shownDiff
	for _, diff := range diffs {
		note := noteOf(diff, part, task)
		diff.Path = cmp.Or(strings.TrimSuffix(diff.Path, " (content)"), part.Path, part.Label)
		identity := b.digest(diff.Path, note, diff.Before, diff.After, diff.Prepared)
		if b.diffs[identity] == nil {
			b.diffs[identity] = b.show(diff, note)
		}
		shown = append(shown, b.diffs[identity])
	}
	return shown
}

func noteOf(diff callback.Diff, part *callback.Result, task *startedTask) string {
	var notes []string
	switch {
	case diff.Binary:
		notes = append(notes, "binary")
	case diff.Large:
		notes = append(notes, "too large to compare")
	case diff == callback.Diff{}:
		notes = append(notes, "no diff")
	case diff.Before == "" && diff.Path == "" && diff.Prepared == "" && part.Path != "":
		notes = append(notes, "new file")
	}
	if part.Link != "" {
		notes = append(notes, "link to "+part.Link)
	}
	// Ansible shows a change of permissions only when nothing else changes.
	if part.Permissions != "" && (!diff.Attributes || strings.Contains(diff.Before, "state: ")) {
		notes = append(notes, "with "+part.Permissions)
	}
	if !part.Changed {
		notes = append(notes, "changed_when keeps Ansible from reporting it")
	}
	if task.NeverReal {
		notes = append(notes, "check_mode: true, so the apply only simulates it too")
	}
	return strings.Join(notes, ", ")
}

func (b *Builder) show(diff callback.Diff, note string) *shownDiff {
	shown := &shownDiff{
		Diff:   api.Diff{Path: b.Masker.Text(diff.Path), Note: b.Masker.Text(note)},
		state:  b.digest(diff.Before),
		effect: b.digest(note, b.steady(diff.Path), b.steady(diff.After), b.steady(diff.Prepared)),
	}
	if diff.Attributes {
		// Both sides repeat the object's path, which may hold a timestamp.
		shown.state = b.digest(fileTimes.ReplaceAllString(strings.ReplaceAll(diff.Before, diff.Path, ""), ""))
	}
	if !diff.Binary && !diff.Large {
		if b.retired[shown.Path] == nil {
			b.retired[shown.Path] = retired{}
		}
		shown.Lines = append(maskedDiff(diff.Before, diff.After, b.Masker, b.retired[shown.Path]), preparedLines(b.Masker.Text(diff.Prepared))...)
	}
	lines := strings.Join(shown.Lines, "\n")
	shown.shown = b.digest(shown.Path, shown.Note, lines)
	b.size += len(lines)
	return shown
}

func (b *Builder) digest(parts ...string) string {
	var data []byte
	for _, part := range parts {
		data = append(fmt.Appendf(data, "%d:", len(part)), part...)
	}
	return b.Digest(data)
}

// Plan returns the plan of a check that has ended well.
func (b *Builder) Plan(recap []api.Recap) (*Plan, error) {
	if b.size > maxSize {
		return nil, ErrTooLarge
	}
	for _, diff := range b.diffs {
		b.retired[diff.Path].hide(diff.Lines)
	}
	// Hosts finish in any order, and batches repeat tasks.
	slices.SortFunc(b.results, func(x, y outcome) int {
		return cmp.Or(cmp.Compare(b.order[x.key], b.order[y.key]), cmp.Compare(x.host, y.host))
	})
	var g grouping
	for _, o := range b.results {
		if outside := slices.DeleteFunc(slices.Clone(o.delegates), func(host string) bool { return b.hosts[host] }); len(outside) > 0 {
			o.spots = append(o.spots, delegated(outside))
		}
		g.add(o, b.stepOf(o))
	}
	body := &api.PlanBody{Changes: g.changes.list, Recap: recap}
	for _, shared := range g.spots.list {
		body.BlindSpots = append(body.BlindSpots, shared.describe())
	}
	return &Plan{Body: body, Hosts: slices.Sorted(maps.Keys(b.hosts)), Steps: g.steps.list}, nil
}

func (b *Builder) stepOf(o outcome) Step {
	step := Step{Key: o.key, Task: o.task.name, Planned: plannedUnknown, Delegates: o.delegates}
	switch {
	case o.task.Meta != "":
		step.Planned = ""
	case o.task.NeverReal:
		step.Planned = plannedNothing
	case o.changed:
		step.Planned = plannedChange
	}
	var state []string
	effect := append([]string{step.Planned}, o.delegates...)
	for _, diff := range o.diffs {
		state, effect = append(state, diff.state), append(effect, diff.effect)
	}
	for _, spot := range o.spots {
		effect = append(effect, string(spot.kind), b.steady(spot.command))
	}
	step.State, step.Effect = b.digest(state...), b.digest(effect...)
	return step
}

// grouping joins the hosts for which the same is shown.
type grouping struct {
	changes groups[api.Change]
	spots   groups[sharedSpot]
	steps   groups[Step]
}

func (g *grouping) add(o outcome, step Step) {
	change := -1
	if o.changed {
		change = g.addChange(o)
		step.Change = &change
	}
	for _, spot := range o.spots {
		i := g.spots.add(o.key+"\x00"+spot.why+"\x00"+spot.command, sharedSpot{spot: spot, task: o.task})
		g.spots.list[i].hosts = append(g.spots.list[i].hosts, o.host)
		step.Spots = append(step.Spots, i)
	}
	i := g.steps.add(fmt.Sprint(o.key, step.State, step.Effect, change, step.Spots), step)
	g.steps.list[i].Hosts = append(g.steps.list[i].Hosts, o.host)
}

func (g *grouping) addChange(o outcome) int {
	change := api.Change{Task: o.task.name, Module: o.task.Module, Handler: o.task.Handler}
	identity := []string{o.key}
	for _, diff := range o.diffs {
		change.Diffs, identity = append(change.Diffs, diff.Diff), append(identity, diff.shown)
	}
	i := g.changes.add(strings.Join(identity, "\x00"), change)
	g.changes.list[i].Hosts = append(g.changes.list[i].Hosts, o.host)
	return i
}
