package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// Job shows a job for review. Plan is the job's, or nil; progress is shown near the top.
// What the hub found out comes before what the agent says, so long words cannot push a warning out of sight.
// The first decisive blocks say what will run, and the rest is background.
func Job(job *api.Job, plan *api.Plan, progress text.Doc, layout Layout) (doc text.Doc, decisive int) {
	if plan != nil {
		doc = append(doc, planTitle(plan))
	} else {
		doc = append(doc, text.Block{Text: text.Strong.Of(Summary(job)), Aside: text.Dim.Of(job.ID)})
	}
	doc = append(doc, jobState(job, layout.Now)...)
	if len(progress) > 0 {
		doc = append(append(doc, progress...), text.Block{})
	}
	doc = append(doc, blindSpots(plan, job.Preview.Warnings)...)
	if plan == nil {
		doc = append(doc, Facts(job.Preview.Facts)...)
	}
	doc = append(doc, agentsWords(job)...)
	asked := len(doc)
	doc.Item(text.Dim.Of("Before asking it called: "), calledBefore(job.Before))
	if plan == nil || job.State == api.Failed {
		doc.Section(heading("Result"), text.Paragraphs(text.Plain, job.Result))
	}
	doc.Section(heading("What differs from the reviewed plan"), Diff(detailLines(job.Detail), false))
	if plan != nil {
		doc = append(doc, planChanges(plan, layout)...)
		decisive = len(doc)
		doc = append(doc, planBackground(plan)...)
	}
	doc.Section(argumentsHeading(job), members(job.Arguments))
	if len(job.Forwarded) > 120 {
		doc.Section(heading("Also sent upstream"), members(job.Forwarded))
	} else {
		doc.Item(text.Dim.Of("Also sent upstream: "), text.Plain.Of(string(job.Forwarded)))
	}
	if job.Preview.Question != "" {
		decisive = asked
	} else if plan == nil {
		decisive = len(doc)
	}
	doc.Section(heading("Earlier calls, newest first"), earlierCalls(job.Before, layout.Now))
	doc.Section(heading("Request "+job.ID), Facts(jobFacts(job)))
	return doc, decisive
}

// Summary says in one line what a job does.
func Summary(job *api.Job) string { return cmp.Or(job.Preview.Summary, job.Tool) }

func detailLines(detail string) []string {
	if detail == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(detail, "\n"), "\n")
}

func argumentsHeading(job *api.Job) text.Line {
	if job.Exact {
		return heading("Exact arguments")
	}
	return heading("Arguments").Add(text.Dim, " (secrets masked)")
}

func jobState(job *api.Job, now time.Time) text.Doc {
	var doc text.Doc
	who := text.Dim.Of("Asked by ").Add(text.Plain, job.Client).Add(text.Dim, " on route "+job.Route+"; ")
	if job.Route == api.OperatorRoute {
		who = text.Dim.Of("Started by ").Add(text.Plain, job.Client).Add(text.Dim, " at a console; ")
	}
	if job.State == api.Pending {
		doc.Add(text.Join(who, Left(job.Expires, now)))
		return doc
	}
	doc.Add(text.JoinWith(", ", text.Join(who, Outcome(job.State)), text.Plain.Of(decidedBy(job))))
	doc.Item(text.Dim.Of("Reason: "), text.Plain.Of(job.Reason))
	doc.Item(text.Dim.Of("Answer: "), text.Plain.Of(job.Answer))
	if job.State == api.Interrupted {
		warning(&doc, "The outcome is unknown: look at the target before trying again")
	}
	return doc
}

func decidedBy(job *api.Job) string {
	switch {
	case job.Operator == "":
		return ""
	case job.State == api.Rejected || job.State == api.Withdrawn:
		return "by " + job.Operator
	case job.Answer != "":
		return "answered by " + job.Operator
	}
	return "approved by " + job.Operator
}

func agentsWords(job *api.Job) text.Doc {
	var doc text.Doc
	doc.Item(text.Dim.Of("The agent asks: "), text.Quote.Of(job.Preview.Question))
	for i, option := range job.Preview.Options {
		doc.Item(text.Dim.Off("  option %d: ", i+1), text.Quote.Of(option))
	}
	doc.Item(text.Dim.Of("The agent says: "), text.Quote.Of(job.AgentReason))
	return doc
}

// calledBefore names the tools in the order of their calls.
func calledBefore(calls []api.Event) text.Line {
	var names []string
	for _, call := range slices.Backward(calls) {
		if !slices.Contains(names, call.Tool) {
			names = append(names, call.Tool)
		}
	}
	return text.Plain.Of(strings.Join(names, ", "))
}

// earlierCalls include what each call returned, since that is where an injected instruction would be.
func earlierCalls(calls []api.Event, now time.Time) text.Doc {
	var doc text.Doc
	for i := range calls {
		call := &calls[i]
		var body text.Doc
		body.Item(text.Dim.Of("sent "), text.Plain.Of(arguments(call)))
		body.Item(text.Dim.Of("got  "), text.Quote.Of(cmp.Or(resultText(call.Result), call.Reason)))
		doc.Nest(text.Block{Text: text.JoinWith("  ", text.Dim.Of(Clock(call.Time, now)), text.Plain.Of(call.Tool), Outcome(call.Outcome))}, body)
	}
	return doc
}

func jobFacts(job *api.Job) facts {
	var list facts
	list.add("state", string(job.State))
	list.add("tool", job.Tool)
	list.add("upstream", job.Upstream)
	list.add("policy", job.Policy)
	list.add("digest", job.Digest)
	list.add("asked", stamp(job.Created))
	if !job.State.Ended() {
		list.add("expires", stamp(job.Expires))
	}
	list.add("decided", stamp(job.Decided))
	list.add("started", stamp(job.Started))
	list.add("ended", stamp(job.Ended))
	list.add("plan", job.Plan)
	list.add("replaces", job.Replaces)
	list.add("trace", job.TraceID)
	return list
}

// JobColumns are the columns of JobCells.
func JobColumns() text.Columns {
	return text.Columns{
		{Title: "ID", Width: 12, From: 130}, {Title: "CLIENT", Width: 11, Wide: 16}, {Title: "REQUEST", Width: 28, Wide: 44, Spills: true},
		{Title: "STATUS"}, {Title: "WHEN", Width: 8, Right: true},
	}
}

// JobCells is a job's row in a list.
func JobCells(job *api.Job, now time.Time) []text.Line {
	state := text.JoinWith("  ", Outcome(job.State), text.JoinWith(": ", text.Plain.Of(job.Operator), text.Dim.Of(cmp.Or(job.Reason, job.Answer))))
	if job.State == api.Pending {
		state = scope(job)
	}
	return []text.Line{text.Dim.Of(job.ID), text.Plain.Of(job.Client), text.Plain.Of(Summary(job)), state, jobTime(job, now)}
}

// scope is a few words on what a request touches, or else the start of its question, marked if it has warnings.
func scope(job *api.Job) text.Line {
	line := text.Dim.Of(job.Preview.Question).Clip(100)
	if parts := strings.Split(job.Preview.Scope, "  "); job.Preview.Scope != "" {
		line = text.Plain.Of(strings.Join(parts[:min(len(parts), 2)], "  "))
	}
	if len(job.Preview.Warnings) > 0 {
		line = text.Join(text.Warn.Of("! "), line)
	}
	return line
}

func jobTime(job *api.Job, now time.Time) text.Line {
	if job.State == api.Pending {
		return Left(job.Expires, now)
	}
	return text.Dim.Of(Ago(cmp.Or(job.Ended, job.Started, job.Decided, job.Created), now))
}
