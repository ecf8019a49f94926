package plan

import (
	"fmt"
	"strings"

	"hubd/internal/hub/api"
)

const (
	// textSize is about as much as a model should be given at once.
	textSize = 40_000
	maxLine  = 2100
	maxHosts = 12
)

// Text is a message that stays near 40 kB, and counts the lines that did not fit.
type Text struct {
	out     strings.Builder
	leftOut int
}

// Line adds a masked line, if there is room for it.
func (t *Text) Line(format string, args ...any) {
	if t.out.Len() >= textSize {
		t.leftOut++
		return
	}
	t.out.WriteString(Shorten(fmt.Sprintf(format, args...), maxLine) + "\n")
}

// End returns the message with its last paragraph, which is always there.
func (t *Text) End(last string) string {
	if t.leftOut > 0 {
		fmt.Fprintf(&t.out, "[%s left out. The operator's console shows all; a check with a narrower limit shows fewer hosts.]\n", Count(t.leftOut, "more line"))
	}
	return t.out.String() + "\n" + last
}

// Body adds a plan, its blind spots first.
func (t *Text) Body(body *api.PlanBody) {
	if len(body.BlindSpots) > 0 {
		t.Line("\nWhat the check cannot show:")
	}
	for _, spot := range body.BlindSpots {
		t.Line("! %s", spot.Text)
	}
	for _, change := range body.Changes {
		var handler string
		if change.Handler {
			handler = " (handler)"
		}
		t.Line("\n%s%s on %s", change.Task, handler, HostList(change.Hosts))
		for _, line := range diffLines(change) {
			t.Line("%s", line)
		}
	}
}

// Actual adds what an apply did.
func (t *Text) Actual(actual *api.Actual) {
	t.Line("\nRecap:")
	for _, recap := range actual.Recap {
		t.Line("%s", RecapLine(recap))
	}
	if len(actual.Tasks) > 0 {
		t.Line("\nPlanned against actual:")
	}
	for _, task := range actual.Tasks {
		t.Line("%s on %s: %s (planned: %s)", task.Task, HostList(task.Hosts), task.Result, task.Planned)
		if task.Message != "" {
			t.Line("  %s", task.Message)
		}
	}
}

func diffLines(change api.Change) []string {
	var lines []string
	for _, diff := range change.Diffs {
		if diff.Note != "" {
			lines = append(lines, strings.TrimSpace(diff.Path+" ("+diff.Note+")"))
		} else if diff.Path != "" {
			lines = append(lines, diff.Path)
		}
		lines = append(lines, diff.Lines...)
	}
	return lines
}

// RecapLine is one host's counts, as Ansible prints them.
func RecapLine(r api.Recap) string {
	return fmt.Sprintf("%s: ok=%d changed=%d failed=%d unreachable=%d skipped=%d", r.Host, r.OK, r.Changed, r.Failed, r.Unreachable, r.Skipped)
}

// HostList names the first hosts and counts the rest.
func HostList(hosts []string) string {
	if len(hosts) > maxHosts {
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:maxHosts], ", "), len(hosts)-maxHosts)
	}
	return strings.Join(hosts, ", ")
}

// Count writes "1 host" or "2 hosts".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Shorten cuts a masked text to about size bytes. It keeps the end too, where an error has its cause.
func Shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s[… %d bytes left out …]%s", text[:size/2], len(text)-size, text[len(text)-size/2:]), "")
}
