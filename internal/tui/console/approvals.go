package console

import (
	"cmp"
	"slices"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// approvalsView lists the requests, then the jobs under way, then recent ones.
// Its selection stays with a job through all three, and only the operator moves it.
type approvalsView struct {
	panes

	review review
	// replanning is the check that the operator started in order to plan a request again.
	replanning *api.Job
}

func (v *approvalsView) sync() {
	m, waiting := v.m, v.m.waiting()
	if v.list.Selected == "" && len(waiting) > 0 {
		v.list.Selected = waiting[0].ID
	}
	if check := v.replanning; check != nil && check.ID == v.list.Selected && m.dialog == nil {
		if i := slices.IndexFunc(waiting, func(job *api.Job) bool { return job.Replaces == check.Replaces && job.ID != check.ID }); i >= 0 {
			v.list.Selected, v.replanning = waiting[i].ID, nil
		}
	}
	v.share, v.rows, v.empty = 25, rowsOf(v.jobRows(len(waiting))), m.jobs.absent(m)[0].Text
	v.review.sync(&v.panes, v.list.Selected)
	// While a request is reviewed, the room goes to it and not to past decisions.
	if v.wanted = 0; slices.ContainsFunc(waiting, func(job *api.Job) bool { return job.ID == v.list.Selected }) {
		v.wanted = len(waiting)
	}
}

func (v *approvalsView) jobRows(waiting int) (rows []row) {
	m, columns, now := v.m, report.JobColumns(), v.m.now()
	if m.jobs.have && waiting == 0 {
		rows = append(rows, headingRow(text.Good.Of("Nothing is waiting.").Add(text.Dim, " Agents' writes appear here; "+m.Keys.Key(keys.Calls)+" shows their calls.")))
	}
	last := 0
	for i := range m.jobs.value {
		job := &m.jobs.value[i]
		if stage(job) != last {
			last = stage(job)
			rows = append(rows, headingRow(text.Dim.Of([]string{1: "UNDER WAY", 2: "RECENT"}[last])))
		}
		rows = append(rows, cellsRow(job.ID, columns, func() []text.Line { return report.JobCells(job, now) }))
	}
	return rows
}

func (v *approvalsView) selectJob(id string) {
	v.m.switchTo(v)
	v.list.Selected, v.focus = id, onList
}

func (v *approvalsView) selectNext() {
	waiting := v.m.waiting()
	i := slices.IndexFunc(waiting, func(job *api.Job) bool { return job.ID == v.list.Selected })
	if v.m.current == v || i < 0 {
		i++
	}
	v.selectJob(waiting[i%len(waiting)].ID)
}

func (v *approvalsView) offers() []offer {
	m, job := v.m, v.review.shown
	why, label := "The request is still loading", "approve"
	if v.list.Selected == "" {
		why = "No request is selected"
	}
	if job != nil {
		if why = m.closed(job); job.Preview.Question != "" {
			label = "answer"
		}
	}
	hidden := unless(v.shown, "The request is not on the screen: press "+m.Keys.Key(keys.Open)+" to read it first")
	offers := []offer{
		{keys.Approve, label, cmp.Or(why, hidden), func() {
			m.approve(job, v.detail.Unseen(v.review.decisive))
		}},
		{keys.Reject, "reject", why, func() { m.reject(job) }},
	}
	if why != "" && len(m.waiting()) > 0 {
		offers = append(offers, offer{keys.Waiting, "next request", "", v.selectNext})
	}
	return append(offers, v.review.offers(m)...)
}
