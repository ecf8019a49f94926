package report

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// Layout is what a document depends on besides its subject.
type Layout struct {
	// Now is the hub's clock.
	Now        time.Time
	SideBySide bool
	// Cache may be nil.
	Cache *Cache
}

// Cache keeps the diffs of the last plan, so that a deadline or a run's progress can change cheaply around them.
type Cache struct {
	plan       *api.Plan
	sideBySide bool
	changes    text.Doc
}

func planChanges(plan *api.Plan, layout Layout) text.Doc {
	cache := cmp.Or(layout.Cache, new(Cache))
	if cache.plan != plan || cache.sideBySide != layout.SideBySide {
		*cache = Cache{plan, layout.SideBySide, changes(plan, layout)}
	}
	return cache.changes
}

// Plan shows a plan on its own: what it is, what it cannot know, and what it changes.
func Plan(plan *api.Plan, layout Layout) text.Doc {
	doc := text.Doc{planTitle(plan)}
	state := text.JoinWith(", ", Outcome(plan.State), text.Plain.Of(plan.Reason))
	if plan.State == api.PlanReady {
		state = text.JoinWith(", ", state, Left(plan.Expires, layout.Now))
	}
	doc.Add(state.Add(text.Dim, "; checked for "+plan.Client+" "+Ago(plan.Created, layout.Now)))
	doc = append(doc, blindSpots(plan, nil)...)
	return slices.Concat(doc, planChanges(plan, layout), planBackground(plan))
}

func planTitle(plan *api.Plan) text.Block {
	title := text.Strong.Of(plan.Playbook)
	if plan.Limit != "" {
		title = title.Add(text.Plain, " on ").Add(text.Strong, plan.Limit)
	}
	title = text.Join(title, text.Plain.Off(` at %.7s "%s"`, plan.Commit.Hash, plan.Commit.Subject))
	return text.Block{Text: title, Aside: text.Dim.Of("plan " + plan.ID)}
}

// blindSpots lists the warnings, then those of the plan's blind spots that they do not state.
func blindSpots(plan *api.Plan, warnings []string) text.Doc {
	var doc text.Doc
	stated := strings.Join(warnings, "\n")
	for _, sentence := range warnings {
		warning(&doc, sentence)
	}
	if plan == nil || plan.Body == nil {
		return doc
	}
	for _, spot := range plan.Body.BlindSpots {
		switch hosts := strings.Join(spot.Hosts, ", "); {
		case strings.Contains(stated, spot.Text):
		case strings.Contains(spot.Text, " on "+hosts+" "):
			warning(&doc, spot.Text)
		default:
			warning(&doc, "On "+hosts+", "+spot.Text)
		}
	}
	return doc
}

func changes(plan *api.Plan, layout Layout) text.Doc {
	var doc text.Doc
	body := plan.Body
	if body == nil {
		return doc
	}
	if previous := body.Previous; previous != nil && previous.Identical {
		doc.Add(text.Good.Of("Planned again: identical to plan " + previous.Plan))
	} else if previous != nil {
		doc.Nest(text.Block{Text: text.Warn.Of("Planned again: it differs from plan " + previous.Plan)}, Diff(previous.Lines, false))
	}
	if body.Actual != nil {
		doc = append(doc, text.Block{})
		doc.Nest(text.Block{Text: text.Join(heading("Planned against actual: "), Outcome(body.Actual.Outcome))}, actual(body.Actual))
	}
	parts := []text.Doc{doc, {{}}}
	for i := range body.Changes {
		parts = append(parts, change(&body.Changes[i], layout))
	}
	doc = slices.Concat(parts...)
	if len(body.Changes) == 0 && len(body.BlindSpots) == 0 {
		doc.Add(text.Good.Of("No changes"))
	} else if len(body.Changes) == 0 {
		doc.Add(text.Warn.Of("The check shows no diff, but it has the blind spots above"))
	}
	return doc
}

func planBackground(plan *api.Plan) text.Doc {
	doc := text.Doc{{}}
	if plan.Body != nil {
		doc.Nest(text.Block{Text: heading("Check by host")}, recap(plan.Body.Recap))
	}
	var about facts
	about.add("commit", plan.Commit.Hash)
	about.add("hosts", strings.Join(plan.Hosts, ", "))
	about.add("author", plan.Commit.Author)
	about.add("checked", stamp(plan.Created))
	about.add("check job", plan.CheckJob)
	about.add("apply job", plan.ApplyJob)
	if plan.Unguarded {
		about.add("drift guard", "off: the hosts are not checked again before the apply")
	}
	doc.Section(heading("Plan "+plan.ID), Facts(about))
	return doc
}

func change(change *api.Change, layout Layout) text.Doc {
	title := text.Strong.Of(change.Task)
	if change.Handler {
		title = title.Add(text.Dim, " (handler)")
	}
	var body text.Doc
	hosts := text.Accent.Of(strings.Join(change.Hosts, ", "))
	if len(change.Hosts) > 4 {
		body.Item(text.Dim.Of("on "), text.Dim.Of(strings.Join(change.Hosts, ", ")))
		hosts = text.Accent.Of(Count(len(change.Hosts), "host"))
	}
	for _, diff := range change.Diffs {
		if name := text.JoinWith("  ", text.Key.Of(diff.Path), text.Warn.Of(diff.Note)); !name.Empty() {
			body.Add(name)
		}
		body = append(body, Diff(diff.Lines, layout.SideBySide)...)
	}
	head := text.Block{Text: title, Aside: hosts, Stop: !slices.ContainsFunc(body, func(b text.Block) bool { return b.Stop })}
	if len(body) == 0 {
		head.Label = text.Dim.Of("• ")
	}
	doc := make(text.Doc, 0, len(body)+1)
	doc.Nest(head, body)
	return doc
}

func actual(actual *api.Actual) text.Doc {
	var doc text.Doc
	for _, task := range actual.Tasks {
		mark := text.Warn.Of("≠ ")
		if task.Planned == "change" && task.Result == "changed" {
			mark = text.Good.Of("= ")
		}
		line := text.Plain.Of(task.Task).Add(text.Dim, "  planned: "+task.Planned+", actual: ")
		doc = append(doc, text.Block{
			Label: mark, Text: text.JoinWith("  ", text.Join(line, Outcome(task.Result)), text.Bad.Of(task.Message)),
			Aside: text.Accent.Of(strings.Join(task.Hosts, ", ")),
		})
	}
	return append(doc, recap(actual.Recap)...)
}

func recap(hosts []api.Recap) text.Doc {
	progress := make([]api.HostProgress, len(hosts))
	for i, host := range hosts {
		progress[i].Recap = host
	}
	return hostTable(progress, "")
}

func hostTable(hosts []api.HostProgress, taskTitle string) text.Doc {
	if len(hosts) == 0 {
		return nil
	}
	columns := text.Columns{
		{Title: "HOST"}, {Title: "OK", Right: true}, {Title: "CHANGED", Right: true}, {Title: "FAILED", Right: true},
		{Title: "UNREACHABLE", Right: true}, {Title: "SKIPPED", Right: true}, {Title: taskTitle},
	}
	count := func(role text.Role, n int) text.Line {
		if n == 0 {
			role = text.Dim
		}
		return role.Off("%d", n)
	}
	return columns.Table(Cells(hosts, func(h *api.HostProgress) []text.Line {
		return []text.Line{
			text.Plain.Of(h.Host), count(text.Good, h.OK), count(text.Warn, h.Changed), count(text.Bad, h.Failed),
			count(text.Bad, h.Unreachable), count(text.Plain, h.Skipped), text.Plain.Of(h.Task),
		}
	}))
}

// Progress shows where a run stands on each host.
func Progress(run *api.Run) text.Doc {
	var doc text.Doc
	doc.Item(text.Accent.Of("● "), text.Accent.Of(run.Status))
	return append(doc, hostTable(run.Hosts, "TASK")...)
}

// PlanColumns are the columns of PlanCells.
func PlanColumns() text.Columns {
	return text.Columns{
		{Title: "ID", Width: 12, From: 100}, {Title: "STATE", Width: 11}, {Title: "WHAT"}, {Title: "SCOPE", Width: 20, Wide: 36},
		{Title: "CLIENT", Width: 14, From: 120}, {Title: "WHEN", Width: 8, Right: true},
	}
}

// RunCells is the row of a check or an apply in a list of plans.
func RunCells(job *api.Job, now time.Time) []text.Line {
	return []text.Line{
		text.Dim.Of(job.ID), Outcome(job.State), text.JoinWith("  ", text.Plain.Of(Summary(job)), text.Dim.Of(job.Reason)),
		scope(job), text.Plain.Of(job.Client), jobTime(job, now),
	}
}

// PlanCells is a plan's row in a list.
func PlanCells(plan *api.Plan, now time.Time) []text.Line {
	when := text.Dim.Of(Ago(plan.Created, now))
	if plan.State == api.PlanReady {
		when = Left(plan.Expires, now)
	}
	return []text.Line{
		text.Dim.Of(plan.ID), Outcome(plan.State),
		text.JoinWith("  ", text.JoinWith(" on ", text.Plain.Of("plan "+path.Base(plan.Playbook)), text.Plain.Of(plan.Limit)), text.Dim.Of(plan.Reason)),
		text.Plain.Of(Count(len(plan.Hosts), "host") + "  " + Count(plan.Changes, "change")), text.Plain.Of(plan.Client), when,
	}
}
