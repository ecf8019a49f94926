package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// FilterHelp explains the filter of the console, `log` and `tail`.
const FilterHelp = `A filter is terms that must all hold. ! before a term negates it.
  client: tool: route: outcome: type: upstream: operator: chain: job:
  plan: group: trace:   values or globs, with commas between alternatives
  since:15m since:2027-01-31   an age or a date
  slower:2s                    a duration
  other words, "or phrases"    free text, in any case`

// Brief returns an event with no more than a list's row needs, and no text much longer than limit.
func Brief(event *api.Event, limit int) api.Event {
	brief := *event
	brief.Result, brief.Detail, brief.Spans = "", "", nil
	if len(event.Arguments) > limit {
		start := arguments(event)
		brief.Arguments, _ = jsontext.AppendQuote(nil, start[:min(len(start), limit)]) // a cut character is replaced
		brief.ArgumentsCut = true
	}
	return brief
}

// EventLine is an event as `log` and `tail` print it.
func EventLine(event *api.Event) text.Line {
	pad := func(raw string, width int) text.Line {
		line := text.Plain.Of(raw)
		return line.Fit(max(width, line.Width()))
	}
	return text.JoinWith(" ",
		text.Dim.Off("%6d %s", event.Seq, stamp(event.Time)), pad(string(event.Type), 8), pad(event.Outcome, 9), pad(actor(event), 11),
		text.JoinWith("  ", subject(event), text.Dim.Of(cmp.Or(event.Job, event.Plan)), text.Plain.Of(Took(event.Micros)), particulars(event)))
}

// actor is who caused an event.
func actor(event *api.Event) string { return cmp.Or(event.Operator, event.Client, event.Remote, "hub") }

func subject(event *api.Event) text.Line {
	switch event.Type {
	case api.TypeCall, api.TypePin:
		return text.Plain.Of(event.Tool)
	case api.TypeRequest:
		return text.Plain.Of(event.Method + " " + event.Tool)
	case api.TypeFreeze:
		return text.Plain.Of(cmp.Or(event.Client, "all writes"))
	}
	return text.Plain.Of(cmp.Or(event.Summary, event.Tool, event.Upstream))
}

func particulars(event *api.Event) text.Line {
	line := text.Dim.Of(event.Reason)
	if args := arguments(event); args != "{}" && (event.Type == api.TypeCall || event.Type == api.TypeRequest) {
		line = text.JoinWith("  ", line, text.Dim.Of(args))
	}
	if event.Count > 1 {
		line = text.JoinWith("  ", text.Warn.Off("×%d", event.Count), line)
	}
	return line
}

// arguments returns the JSON of an event's arguments, or as much of it as was kept.
func arguments(event *api.Event) string {
	if start, err := jsontext.AppendUnquote(nil, event.Arguments); event.ArgumentsCut && err == nil {
		return string(start) + "…"
	}
	return string(event.Arguments)
}

// resultText returns the text that a result holds, or the result itself when it was cut or has none.
func resultText(result string) string {
	var parsed struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if json.Unmarshal([]byte(result), &parsed, api.JSON) != nil || len(parsed.Content) != 1 {
		return result
	}
	return cmp.Or(parsed.Content[0].Text, result)
}

// result shows a result's text, as JSON if it is that, before the message that carried it.
func result(message string) text.Doc {
	inner := resultText(message)
	if inner == message {
		return members([]byte(message))
	}
	doc := text.Paragraphs(text.Plain, inner)
	if jsontext.Value(inner).IsValid(api.JSON) {
		doc = members([]byte(inner))
	}
	doc.Nest(text.Block{Text: text.Dim.Of("as sent"), Folded: true}, members([]byte(message)))
	return doc
}

// Event shows all that the journal holds of an event.
func Event(event *api.Event) text.Doc {
	doc := text.Doc{{
		Text:  text.JoinWith("  ", text.Strong.Of(cmp.Or(subject(event).String(), string(event.Type))), Outcome(event.Outcome), text.Plain.Of(Took(event.Micros))),
		Aside: text.Dim.Of(actor(event) + "  " + stamp(event.Time)),
	}}
	doc.Item(text.Dim.Of("Reason: "), text.Plain.Of(event.Reason))
	doc = append(doc, blindSpots(nil, event.Warnings)...)
	if args := members([]byte(arguments(event))); len(args) > 0 {
		doc.Nest(text.Block{Text: heading("Arguments")}, args)
	}
	if event.Result != "" {
		title := heading("Result").Add(text.Dim, "  "+size(int64(event.Size)))
		if event.Size > len(event.Result) {
			title = title.Add(text.Dim, ", of which the journal keeps the start")
		}
		doc.Nest(text.Block{Text: title}, result(event.Result))
	}
	doc.Section(heading("Detail"), Diff(detailLines(event.Detail), false))
	doc.Section(heading("Record"), Facts(eventFacts(event)))
	return doc
}

func eventFacts(event *api.Event) facts {
	var list facts
	if event.Seq > 0 {
		list.add("event", fmt.Sprintf("%d, type %s, in the %s chain", event.Seq, event.Type, event.Chain))
	}
	list.add("time", event.Time.Local().Format(time.RFC3339Nano))
	list.add("client", event.Client)
	list.add("operator", event.Operator)
	list.add("route", event.Route)
	list.add("from", event.Remote)
	list.add("upstream", event.Upstream)
	if event.Write {
		list.add("kind", "write")
	}
	if event.Code != 0 {
		list.add("error code", strconv.Itoa(event.Code))
	}
	var phases []string
	for _, span := range event.Spans {
		if span.Kind != api.SpanTask {
			phases = append(phases, spanName(span)+" "+cmp.Or(Took(span.Micros), "0µs"))
		}
	}
	list.add("phases", strings.Join(phases, ", "))
	list.add("job", event.Job)
	list.add("digest", event.Digest)
	list.add("plan", event.Plan)
	list.add("full result", event.ResultID)
	list.add("trace", event.TraceID)
	list.add("session", event.Session)
	list.add("request id", event.RequestID)
	list.add("protocol", event.Protocol)
	return list
}

// CallColumns are the columns of CallCells.
func CallColumns() text.Columns {
	return text.Columns{
		{Title: "TIME", Width: 8}, {Title: "CLIENT", Width: 11, Wide: 16}, {Title: "ROUTE", Width: 12, From: 140},
		{Title: "OUTCOME", Width: 9}, {Title: "TOOK", Width: 6, Right: true}, {Title: "SIZE", Width: 6, Right: true, From: 100}, {Title: "TOOL"},
	}
}

// CallCells is a call's row in a list. An event without a number is still in flight.
func CallCells(event *api.Event, now time.Time) []text.Line {
	outcome, micros, tool := Outcome(event.Outcome), event.Micros, subject(event)
	if event.Seq == 0 {
		outcome, micros = text.Accent.Of("in flight"), now.Sub(event.Time).Truncate(time.Second).Microseconds()
	}
	if event.Write {
		tool = text.Warn.Of(event.Tool + " (write)")
	}
	return []text.Line{
		text.Dim.Of(Clock(event.Time, now)), text.Plain.Of(actor(event)), text.Dim.Of(event.Route), outcome,
		text.Plain.Of(Took(micros)), text.Dim.Of(size(int64(event.Size))), text.JoinWith("  ", tool, particulars(event)),
	}
}

// AuditColumns are the columns of AuditCells.
func AuditColumns() text.Columns {
	return text.Columns{
		{Title: "EVENT", Width: 8, Right: true, From: 100}, {Title: "TIME", Width: 8}, {Title: "WHO", Width: 11, Wide: 16},
		{Title: "TYPE", Width: 8}, {Title: "OUTCOME", Width: 11, Wide: 16}, {Title: "WHAT"},
	}
}

// AuditCells is any event's row in a list.
func AuditCells(event *api.Event, now time.Time) []text.Line {
	outcome := Outcome(event.Outcome)
	if event.Type == api.TypeJob && event.Outcome == string(api.Queued) && event.Operator != "" {
		outcome = text.Good.Of("approved")
	}
	return []text.Line{
		text.Dim.Off("%d", event.Seq), text.Dim.Of(Clock(event.Time, now)), text.Plain.Of(actor(event)),
		text.Dim.Of(string(event.Type)), outcome, text.JoinWith("  ", subject(event), particulars(event)),
	}
}

// Pruned tells which events are gone.
func Pruned(pruned api.Pruned) string {
	var parts []string
	if pruned.Reads > 0 {
		parts = append(parts, fmt.Sprintf("reads up to event %d", pruned.Reads))
	}
	if pruned.Actions > 0 {
		parts = append(parts, fmt.Sprintf("actions up to event %d", pruned.Actions))
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, " and ") + " were pruned"
}
