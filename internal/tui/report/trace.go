package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// TraceOf names an event's trace: its group or, if it has none, its trace id.
func TraceOf(event *api.Event) string { return cmp.Or(event.Group, event.TraceID) }

// Trace sums up the events of one trace.
type Trace struct {
	calls, failures int
	started         time.Time
}

// Add counts an event in.
func (t *Trace) Add(event *api.Event) {
	if event.Type != api.TypeJob {
		t.calls++
	}
	if slices.Contains([]string{api.OutcomeError, api.OutcomeFailed, api.OutcomeRefused}, event.Outcome) && event.Type != api.TypeJob {
		t.failures++
	}
	if t.started.IsZero() || event.Started().Before(t.started) {
		t.started = event.Started()
	}
}

// TraceColumns are the columns of Trace.Cells.
func TraceColumns() text.Columns {
	return text.Columns{
		{Title: "LAST", Width: 8}, {Title: "CLIENT", Width: 11, Wide: 16}, {Title: "TRACE", Width: 8, Wide: 32},
		{Title: "CALLS", Width: 5, Right: true}, {Title: "ERR", Width: 3, Right: true}, {Title: "TOOK", Width: 6, Right: true}, {Title: "LATEST"},
	}
}

// Cells is a trace's row in a list. With partial, older events have not been counted.
func (t *Trace) Cells(latest *api.Event, partial bool, now time.Time) []text.Line {
	calls, failures := text.Plain.Off("%d", t.calls), text.Line{}
	if partial && latest.Group != "" {
		calls = calls.Add(text.Dim, "+")
	}
	if t.failures > 0 {
		failures = text.Bad.Off("%d", t.failures)
	}
	return []text.Line{
		text.Dim.Of(Clock(latest.Time, now)), text.Plain.Of(latest.Client), text.Dim.Of(TraceOf(latest)), calls, failures,
		text.Plain.Of(Took(latest.Time.Sub(t.started).Microseconds())), text.JoinWith("  ", subject(latest), Outcome(latest.Outcome)),
	}
}

// timed returns what a waterfall draws: each call, and each job once. A job that has not ended lasts until now.
func timed(events []api.Event, now time.Time) (drawn []api.Event) {
	jobs := map[string]int{}
	for _, event := range slices.SortedFunc(slices.Values(events), func(a, b api.Event) int { return cmp.Compare(a.Seq, b.Seq) }) {
		switch event.Type {
		case api.TypeCall, api.TypeRequest:
			drawn = append(drawn, event)
		case api.TypeJob:
			i, known := jobs[event.Job]
			if !known {
				i, jobs[event.Job] = len(drawn), len(drawn)
				drawn = append(drawn, api.Event{Time: event.Time})
			}
			if drawn[i], event = event, drawn[i]; !api.JobState(drawn[i].Outcome).Ended() {
				prolong(&drawn[i], &event, now)
			}
		}
	}
	return drawn
}

// prolong makes a job's newest state its last phase, after the phases of its previous event.
func prolong(job, previous *api.Event, now time.Time) {
	started := previous.Started()
	kind := map[api.JobState]api.SpanKind{api.Pending: api.SpanHuman, api.Queued: api.SpanQueue, api.Running: api.SpanUpstream}
	phase := api.Span{Kind: kind[api.JobState(job.Outcome)], Offset: job.Time.Sub(started).Microseconds(), Micros: now.Sub(job.Time).Microseconds()}
	if n := len(previous.Spans); n > 0 {
		previous.Spans[n-1].Micros = phase.Offset - previous.Spans[n-1].Offset
	}
	job.Spans, job.Time, job.Micros = append(slices.Clip(previous.Spans), phase), now, now.Sub(started).Microseconds()
}

// Waterfall draws events and their phases on one time axis, in width cells.
// Each kind of phase has its own character, so the picture needs no colour.
func Waterfall(events []api.Event, now time.Time, width int) text.Doc {
	if events = timed(events, now); len(events) == 0 {
		return text.Doc{{Text: text.Dim.Of("No call of this trace is in the journal.")}}
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Started().Compare(b.Started()) })
	start := events[0].Started()
	names := min(max(width*2/5, 16), 60)
	chart := axis{names: names, cells: max(width-names-22, 8), scale: newScale(events), crowded: len(events) > 3}

	legend := []text.Line{}
	for _, kind := range []api.SpanKind{api.SpanPolicy, api.SpanHuman, api.SpanQueue, api.SpanUpstream, api.SpanTask} {
		role, fill := spanLook(api.Span{Kind: kind})
		legend = append(legend, role.Of(fill).Add(text.Dim, " "+spanName(api.Span{Kind: kind})))
	}
	doc := text.Doc{{Text: text.JoinWith("  ", legend...), Aside: text.Dim.Of(Took(chart.scale.total()) + " in all")}}
	for i := range events {
		chart.event(&doc, &events[i], events[i].Started().Sub(start))
	}
	if chart.scale.shortened() {
		doc.Add(text.Dim.Of("Long waits are drawn shorter than they were."))
	}
	return doc
}

type axis struct {
	names, cells int
	scale        scale
	// crowded folds the phases of calls.
	crowded bool
}

func (a axis) event(doc *text.Doc, event *api.Event, since time.Duration) {
	offset := since.Microseconds()
	var phases text.Doc
	for _, span := range event.Spans {
		depth := 1
		if span.Kind == api.SpanTask {
			depth = 2
		}
		outcome := text.Line{}
		if span.Failed {
			outcome = Outcome(api.OutcomeFailed)
		}
		name := text.Join(text.Spaces(2*depth-2), text.Dim.Of(spanName(span))).Fit(a.names - 2)
		phases = append(phases, text.Block{Text: a.row(name, offset, []api.Span{span}, span.Micros, outcome), Tree: true})
	}
	name, spans := subject(event), event.Spans
	if event.Type == api.TypeJob {
		name = text.Dim.Of("job ").Add(text.Strong, cmp.Or(event.Summary, event.Tool))
	}
	spans = slices.DeleteFunc(slices.Clone(spans), func(s api.Span) bool { return s.Kind == api.SpanTask })
	if len(spans) == 0 {
		spans = []api.Span{{Kind: api.SpanUpstream, Micros: event.Micros}}
	}
	head := text.Block{Text: a.row(name.Fit(a.names), offset, spans, event.Micros, Outcome(event.Outcome)), Stop: true}
	head.Tree, head.Folded = true, a.crowded && event.Type != api.TypeJob && len(phases) > 0
	doc.Nest(head, phases)
}

func (a axis) row(name text.Line, offset int64, spans []api.Span, micros int64, outcome text.Line) text.Line {
	cells := make([]text.Line, a.cells)
	for i := range cells {
		cells[i] = text.Spaces(1)
	}
	cell := func(at int64) int { return min(max(int(a.scale.place(at)*float64(a.cells)), 0), a.cells-1) }
	// The longest phase is drawn last, and so wins a cell that several share.
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b api.Span) int { return cmp.Compare(a.Micros, b.Micros) }) {
		role, fill := spanLook(span)
		for i := cell(offset + span.Offset); i <= cell(offset+span.Offset+span.Micros); i++ {
			cells[i] = role.Of(fill)
		}
	}
	return text.Join(name, text.Spaces(1), text.Join(cells...), text.Plain.Off(" %6s ", Took(micros)), outcome)
}

func spanLook(span api.Span) (text.Role, string) {
	role, fill := text.Accent, "▆"
	switch span.Kind {
	case api.SpanPolicy:
		role, fill = text.Literal, "▪"
	case api.SpanHuman:
		role, fill = text.Warn, "░"
	case api.SpanQueue:
		role, fill = text.Dim, "·"
	case api.SpanTask:
		role, fill = text.Good, "━"
	}
	if span.Failed {
		role = text.Bad
	}
	return role, fill
}

func spanName(span api.Span) string {
	if span.Kind == api.SpanHuman {
		return "waiting for a human"
	}
	return cmp.Or(strings.TrimSpace(span.Name), string(span.Kind))
}
