package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/callback"
)

const checkModeVariable = "ansible_check_mode"

// spot is a blind spot of one task on one host. Its why completes a sentence that starts with the task.
type spot struct {
	kind    api.BlindSpotKind
	why     string
	command string
}

// onlyReads knows the modules that change nothing, most of them by Ansible's rule for their names.
func onlyReads(module string) bool {
	return strings.HasSuffix(module, "_info") || strings.HasSuffix(module, "_facts") ||
		slices.Contains([]string{"find", "getent", "ping", "slurp", "stat", "wait_for"}, module)
}

// changes reports whether a result, or one item of it, is a change that the apply will make.
// What really ran has made its change already. A diff counts for more than changed_when.
func (t *startedTask) changes(part *callback.Result) bool {
	return part.Status == callback.OK && !part.Real && !t.Inert() &&
		(part.Changed || slices.ContainsFunc(part.Diffs, func(diff callback.Diff) bool { return !diff.Empty() }))
}

// classify returns the blind spots of a result, or of one item of it. Visible says that it has a diff to read.
func (t *startedTask) classify(part *callback.Result, visible bool) []spot {
	var spots []spot
	for _, lookup := range t.Lookups {
		if part.Skip != callback.ByCondition {
			spots = append(spots, spot{kind: api.ReallyRan, why: "has a " + lookup + " lookup, which really ran on the hub during the check"})
		}
	}
	switch {
	case part.Status == callback.Skipped:
		return append(spots, t.skipped(part)...)
	case t.Inert():
		return spots
	case part.Real && part.Status != callback.Unreachable:
		return append(spots, spot{kind: api.ReallyRan, why: "really ran during the check (check_mode: false), and will run again"})
	case part.Broke(), part.Excused && !onlyReads(t.Module):
		return append(spots, spot{kind: api.NotSimulated, why: "failed in the check, which went on without it (" + part.Failure() + "), and will be tried"})
	}
	if why := t.doubt(); why != "" {
		spots = append(spots, spot{kind: api.MayRun, why: "may act differently in the apply: " + why})
	}
	switch {
	case part.Changed && part.Censored:
		spots = append(spots, spot{kind: api.Hidden, why: "changes something that no_log hides"})
	case t.changes(part) && !visible:
		spots = append(spots, spot{kind: api.NoDiff, why: "changes something and shows no diff"})
	case t.Overrules && len(part.Diffs) == 0 && !onlyReads(t.Module):
		spots = append(spots, spot{kind: api.Hidden, why: "may change something, which its changed_when hides"})
	}
	return spots
}

// skipped never reads a message: those differ by module and version.
func (t *startedTask) skipped(part *callback.Result) []spot {
	switch why := t.doubt(); {
	case t.Inert() && !strings.HasPrefix(t.Module, "include_"):
	case part.Censored:
		return []spot{{kind: api.Hidden, why: "was skipped, no_log hides why, and it may run"}}
	case part.Skip == callback.ByCheckMode:
		return []spot{{kind: api.NotSimulated, why: "could not be simulated and will run"}}
	case part.Skip == callback.ByCondition && t.doubtsCondition() == "":
		// The condition is sure to be false, whatever the task would have used.
	case why != "" && strings.HasPrefix(t.Module, "include_"):
		return []spot{{kind: api.MayRun, why: "was skipped with all that it includes, but may run: " + why}}
	case why != "":
		return []spot{{kind: api.MayRun, why: "was skipped, but may run: " + why}}
	}
	return nil
}

// endsEarly finds a meta task that may end the play in only one of check and apply. No later event would show it.
func (t *startedTask) endsEarly() (spot, bool) {
	why := t.doubtsCondition()
	return spot{kind: api.MayRun, why: "decides by " + t.Meta + " whether the tasks after it run: " + why},
		why != "" && strings.HasPrefix(t.Meta, "end_")
}

func (t *startedTask) doubtsCondition() string { return because("its condition", t.doubtedCondition) }

// doubt says why the task may go another way in the apply, if it may.
func (t *startedTask) doubt() string {
	return cmp.Or(t.doubtsCondition(), because("it", t.doubtedValue))
}

func because(subject, source string) string {
	if source == "" {
		return ""
	}
	return subject + " depends on " + source
}

// doubts are the variables whose value in a check is not the one in the apply, each with its
// source. A skipped command, for one, registers success and no output.
type doubts map[string]string

// about returns the source of the first doubtful one of the names.
func (d doubts) about(names []string) string {
	for _, name := range names {
		if name == checkModeVariable {
			return name
		}
		if d[name] != "" {
			return d[name]
		}
	}
	return ""
}

func (d doubts) settle(names []string) {
	for _, name := range names {
		delete(d, name)
	}
}

// spread puts in doubt what a task sets, if it was not simulated or builds on a doubt.
func (d doubts) spread(task *startedTask, spots []spot) {
	source := cmp.Or(task.doubtedCondition, task.doubtedValue)
	// With `creates`, a command reports a change and has still not run.
	command := task.Module == "command" || task.Module == "shell" || task.Module == "script"
	if slices.ContainsFunc(spots, func(s spot) bool {
		return s.kind == api.NotSimulated || s.kind == api.Hidden || s.kind == api.NoDiff && command
	}) {
		source = fmt.Sprintf("the result of %q, which the check does not know", task.name)
	}
	if source != "" {
		for _, name := range task.Sets {
			d[name] = source
		}
	}
}

func delegated(hosts []string) spot {
	return spot{kind: api.Delegated, why: "acts on " + strings.Join(hosts, ", ") + ", outside the plan's hosts"}
}

// spotList joins the blind spots of a loop's items, which differ in their commands.
type spotList struct {
	spots    groups[spot]
	commands [][]string
}

func (l *spotList) add(spots []spot, command string) {
	for _, s := range spots {
		i := l.spots.add(s.why, s)
		if i == len(l.commands) {
			l.commands = append(l.commands, nil)
		}
		if command != "" {
			l.commands[i] = append(l.commands[i], command)
		}
	}
}

func (l *spotList) finish(masker *mask.Masker) []spot {
	for i, s := range l.spots.list {
		l.spots.list[i] = spot{kind: s.kind, why: masker.Text(s.why), command: strings.Join(slices.Compact(l.commands[i]), "\n")}
	}
	return l.spots.list
}

// sharedSpot is a blind spot with all the hosts that have it.
type sharedSpot struct {
	spot

	task  *startedTask
	hosts []string
}

func (s sharedSpot) describe() api.BlindSpot {
	task := s.task
	text := fmt.Sprintf("%s %q on %s %s", task.Module, task.name, HostList(s.hosts), s.why)
	if task.notifies != "" && (s.kind == api.NotSimulated || s.kind == api.MayRun) {
		text += " (it notifies " + task.notifies + ")"
	}
	if s.command != "" {
		text += ": " + s.command
	}
	return api.BlindSpot{
		Kind: s.kind, Task: task.name, Module: task.Module, Command: s.command, Hosts: s.hosts,
		Text: strings.ReplaceAll(text, "\n", " ↵ "),
	}
}
