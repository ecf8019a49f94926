package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// maxDifference bounds the lines of a difference, which goes to the agent and into the journal.
const maxDifference = 400

// Difference says how a later check differs from an earlier one, in the form of
// api.Diff.Lines: "-" is what only the earlier showed. It is empty when they agree.
func Difference(earlier, later *Plan) []string {
	var lines []string
	if !slices.Equal(earlier.Hosts, later.Hosts) {
		lines = []string{"@@ the hosts differ @@", "-" + strings.Join(earlier.Hosts, ", "), "+" + strings.Join(later.Hosts, ", ")}
	}
	for _, pair := range differingSteps(earlier, later) {
		if len(lines) <= maxDifference {
			lines = append(lines, pair.describe(earlier, later)...)
		}
	}
	if len(lines) > maxDifference {
		lines = append(lines[:maxDifference], `\ The rest of the difference is left out`)
	}
	return lines
}

// stepPair is one task in two checks, either of which may lack it.
type stepPair struct {
	was, now *Step
	hosts    []string
}

func differingSteps(earlier, later *Plan) []stepPair {
	was, now := earlier.places(), later.places()
	var pairs groups[stepPair]
	seen := map[place]bool{}
	for _, step := range slices.Concat(earlier.Steps, later.Steps) {
		for _, host := range step.Hosts {
			at := place{step.Key, host}
			a, b := was[at], now[at]
			if seen[at] || a != nil && b != nil && a.State == b.State && a.Effect == b.Effect {
				continue
			}
			seen[at] = true
			i := pairs.add(fmt.Sprintf("%p %p", a, b), stepPair{was: a, now: b})
			pairs.list[i].hosts = append(pairs.list[i].hosts, host)
		}
	}
	return pairs.list
}

func (p *Plan) places() map[place]*Step {
	places := map[place]*Step{}
	for i, step := range p.Steps {
		for _, host := range step.Hosts {
			places[place{step.Key, host}] = &p.Steps[i]
		}
	}
	return places
}

func (pair stepPair) describe(earlier, later *Plan) []string {
	step, what := pair.now, "it would now do something else"
	switch {
	case pair.now == nil:
		step, what = pair.was, "it has nothing to do any more"
	case pair.was == nil:
		what = "it had nothing to do before"
	case pair.was.State != pair.now.State:
		what = "the host's state has changed"
	}
	lines := []string{fmt.Sprintf("@@ %q on %s: %s @@", step.Task, HostList(pair.hosts), what)}
	old, now := earlier.shown(pair.was), later.shown(pair.now)
	if slices.Equal(old, now) {
		return append(lines, " (in a masked value, or outside the lines that the plan shows)")
	}
	return append(lines, slices.DeleteFunc(unified(old, now, lcs.DiffLines(old, now)), func(line string) bool {
		return strings.HasPrefix(line, "@@")
	})...)
}

// shown returns what the plan shows for a step, indented so that its signs stand apart from the comparison's.
func (p *Plan) shown(step *Step) []string {
	if step == nil {
		return nil
	}
	var lines []string
	for _, i := range step.Spots {
		lines = append(lines, "! "+p.Body.BlindSpots[i].Text)
	}
	if step.Change != nil {
		lines = append(lines, diffLines(p.Body.Changes[*step.Change])...)
	}
	for i, line := range lines {
		lines[i] = "  " + line + "\n"
	}
	return lines
}
