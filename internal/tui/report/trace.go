package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// TraceFilter selects the events of the trace with that group or, if the group is empty, that trace id.
func TraceFilter(group, traceID string) api.Filter {
	if group != "" {
		return api.Filter{Terms: []api.Term{{Field: "group", Values: []string{group}}}}
	}
	return api.Filter{Terms: []api.Term{{Field: "trace", Values: []string{traceID}}}}
}

// Timed reports whether an event has a place in a waterfall: a call, or a job that has ended.
func Timed(event *api.Event) bool {
	return event.Type == api.TypeCall || event.Type == api.TypeRequest ||
		event.Type == api.TypeJob && api.JobState(event.Outcome).Ended()
}

// Waterfall draws events and their phases on one time axis, in width cells.
// Each kind of phase has its own character, so the picture needs no colour.
func Waterfall(events []api.Event, width int) text.Doc {
	events = slices.DeleteFunc(slices.Clone(events), func(e api.Event) bool { return !Timed(&e) })
	if len(events) == 0 {
		return nil
	}
	slices.SortStableFunc(events, func(a, b api.Event) int { return a.Started().Compare(b.Started()) })
	start := events[0].Started()
	end := slices.MaxFunc(events, func(a, b api.Event) int { return a.Time.Compare(b.Time) }).Time
	names := min(max(width*2/5, 16), 60)
	chart := axis{names: names, cells: max(width-names-22, 8), total: max(end.Sub(start).Microseconds(), 1)}

	legend := []text.Line{}
	for _, kind := range []api.SpanKind{api.SpanPolicy, api.SpanHuman, api.SpanQueue, api.SpanUpstream, api.SpanTask} {
		role, fill := spanLook(api.Span{Kind: kind})
		legend = append(legend, role.Of(fill).Add(text.Dim, " "+spanName(api.Span{Kind: kind})))
	}
	doc := text.Doc{{Text: text.JoinWith("  ", legend...), Aside: text.Dim.Of(Took(chart.total) + " in all")}}
	for i := range events {
		chart.event(&doc, &events[i], events[i].Started().Sub(start))
	}
	return doc
}

type axis struct {
	names, cells int
	total        int64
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
		phases.Add(a.row(name, offset, []api.Span{span}, span.Micros, outcome))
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
	if head.Folded = event.Type != api.TypeJob; len(phases) == 0 {
		head.Label = text.Spaces(2)
	}
	for i := range phases {
		phases[i].Label = text.Spaces(2)
	}
	doc.Nest(head, phases)
}

func (a axis) row(name text.Line, offset int64, spans []api.Span, micros int64, outcome text.Line) text.Line {
	cells := make([]text.Line, a.cells)
	for i := range cells {
		cells[i] = text.Spaces(1)
	}
	cell := func(at int64) int { return min(max(int(float64(at)/float64(a.total)*float64(a.cells)), 0), a.cells-1) }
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
	role, fill := text.Accent, "█"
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
