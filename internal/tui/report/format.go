// Package report words the hub's wire types for people. The console and the subcommands
// show the same documents and table cells, so they cannot disagree. It does no I/O.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// Span writes a stretch of time in its largest unit, rounded down.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// Ago writes how long before now something happened, to the minute.
func Ago(at, now time.Time) string {
	switch {
	case at.IsZero():
		return "never"
	case now.Sub(at) < time.Minute:
		return "just now"
	}
	return Span(now.Sub(at)) + " ago"
}

// Left writes the time until a deadline, as a warning when it is short.
func Left(deadline, now time.Time) text.Line {
	switch left := deadline.Sub(now); {
	case deadline.IsZero():
		return text.Line{}
	case left <= 0:
		return text.Bad.Of("expired")
	case left < 5*time.Minute:
		return text.Warn.Of(Span(left) + " left")
	default:
		return text.Plain.Of(Span(left) + " left")
	}
}

// Took writes a duration given in microseconds, or nothing for 0.
func Took(micros int64) string {
	switch d := time.Duration(micros) * time.Microsecond; {
	case d <= 0:
		return ""
	case d < time.Millisecond:
		return fmt.Sprintf("%dµs", micros)
	case d < time.Second:
		return fmt.Sprintf("%dms", d/time.Millisecond)
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
}

// Clock writes the time of day, or the date when that is not today's.
func Clock(at, now time.Time) string {
	at, now = at.Local(), now.Local()
	if at.YearDay() != now.YearDay() || at.Year() != now.Year() {
		return at.Format("Jan _2")
	}
	return at.Format(time.TimeOnly)
}

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.DateTime)
}

// Count writes a number with its noun, as in "1 host" and "2 hosts".
func Count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func size(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return humanize.Bytes(uint64(bytes))
}

// Sparkline draws the newest width counts.
func Sparkline(counts []int, width int) text.Line {
	counts = counts[max(len(counts)-width, 0):]
	levels := []rune("▁▂▃▄▅▆▇█")
	parts := []text.Line{text.Border.Of(strings.Repeat("▁", width-len(counts)))}
	for _, count := range counts {
		if count <= 0 {
			parts = append(parts, text.Border.Of("▁"))
		} else {
			parts = append(parts, text.Accent.Of(string(levels[1+count*(len(levels)-2)/slices.Max(counts)])))
		}
	}
	return text.Join(parts...)
}

// Rate writes calls a second.
func Rate(rate float64) string {
	if rate == 0 || rate >= 10 {
		return fmt.Sprintf("%.0f/s", rate)
	}
	return fmt.Sprintf("%.1f/s", rate)
}

// ErrorRate writes the share of calls that went wrong.
func ErrorRate(share float64) text.Line {
	switch {
	case share == 0:
		return text.Dim.Of("0%")
	case share < 0.1:
		return text.Plain.Off("%.1f%%", 100*share)
	}
	return text.Bad.Off("%.0f%%", 100*share)
}

// Outcome colours an outcome, a state or a verdict by what it means.
func Outcome[T ~string](outcome T) text.Line {
	role := text.Plain
	switch string(outcome) {
	case api.OutcomeOK, api.OutcomeUp, api.OutcomeAccepted, api.OutcomeUnfrozen,
		string(api.Succeeded), string(api.PlanReady), "allow":
		role = text.Good
	case api.OutcomeError, api.OutcomeFailed, api.OutcomeRefused, api.OutcomeDown, api.OutcomeReloadFailed,
		string(api.Interrupted), string(api.Rejected), "deny", "unreachable":
		role = text.Bad
	case api.OutcomeTicket, api.OutcomeHeld, api.OutcomeFrozen, api.OutcomeLoop, api.OutcomeBudget, api.OutcomeChanged,
		string(api.Pending), string(api.Expired), string(api.Stale), "ask", "depends":
		role = text.Warn
	case string(api.Queued), string(api.Running):
		role = text.Accent
	}
	return role.Of(string(outcome))
}

// facts gathers labelled values, and leaves the empty ones out.
type facts []api.Fact

func (f *facts) add(label, value string) {
	if value != "" {
		*f = append(*f, api.Fact{Label: label, Value: value})
	}
}

// Facts lays labelled values out in two columns.
func Facts(list []api.Fact) text.Doc {
	width := 0
	for _, fact := range list {
		width = max(width, text.Dim.Of(fact.Label).Width())
	}
	var doc text.Doc
	for _, fact := range list {
		doc = append(doc, text.Block{Label: text.Dim.Of(fact.Label).Fit(width + 2), Text: text.Plain.Of(fact.Value)})
	}
	return doc
}

// Cells applies row to each item.
func Cells[T any](items []T, row func(*T) []text.Line) [][]text.Line {
	rows := make([][]text.Line, len(items))
	for i := range items {
		rows[i] = row(&items[i])
	}
	return rows
}

func heading(title string) text.Line { return text.Strong.Of(title) }

func warning(doc *text.Doc, sentence string) { doc.Item(text.Warn.Of("! "), text.Warn.Of(sentence)) }
