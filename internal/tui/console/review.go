package console

import (
	"context"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const outputTail = 5

// review is a job in a detail pane, with its plan and its progress.
type review struct {
	job    remote[*api.Job]
	plan   remote[*api.Plan]
	output remote[*api.Output]
	cache  report.Cache
	// shown is the job that the pane holds in full, or nil. Decisions are made from it alone.
	shown *api.Job
	// decisive counts the pane's first blocks, which say what will run.
	decisive int
}

func (r *review) sync(p *panes, id string) {
	m, hub := p.m, p.m.Hub
	var version any = m.jobsVersion
	planID := ""
	if listed := m.listed(id); listed != nil {
		version, planID = listed.State, listed.Plan
	}
	r.job.want(m, id, version, func(ctx context.Context) (*api.Job, error) { return hub.Job(ctx, id) })
	if r.job.have {
		planID = r.job.value.Plan
	}
	r.plan.want(m, planID, [2]any{m.plansVersion, version}, func(ctx context.Context) (*api.Plan, error) { return hub.Plan(ctx, planID) })
	run := m.run(id)
	r.output.want(m, unless(run == nil, id), m.outputLength(id), m.askOutput(id, outputTail))

	r.shown = nil
	switch job := r.job.value; {
	case id == "":
		p.showNothing()
	case !r.job.have:
		p.show(id, r.job.loads, func() text.Doc { return r.job.absent(m) })
	case planID != "" && !r.plan.have && (r.plan.err == nil || job.State == api.Pending):
		p.show(id, r.plan.loads, func() text.Doc { return r.plan.absent(m) })
	default:
		r.shown = job
		left := unless(job.State != api.Pending, report.Left(job.Expires, m.now()).String())
		p.show(id, [5]any{job, r.plan.value, r.output.value, run, left}, func() (doc text.Doc) {
			layout := m.layout()
			layout.Cache = &r.cache
			doc, r.decisive = report.Job(job, r.plan.value, r.progress(job, run), layout)
			return doc
		})
	}
}

func (r *review) progress(job *api.Job, run *api.Run) text.Doc {
	if run == nil || job.State.Ended() {
		return nil
	}
	doc := report.Progress(run)
	if r.output.have {
		lines := r.output.value.Lines
		for _, line := range lines[max(len(lines)-outputTail, 0):] {
			doc.Item(text.Border.Of("│ "), text.Dim.Of(line))
		}
	}
	return doc
}

// isRun reports whether a job is an Ansible check or apply.
func isRun(job *api.Job) bool { return job.Upstream == "ops" && strings.Contains(job.Tool, "ansible_") }

// offers are what can be done with any job.
func (r *review) offers(m *model) []offer {
	job := r.shown
	if job == nil {
		job = &api.Job{State: api.Withdrawn}
	}
	return []offer{
		{
			keys.Replan, "plan again",
			unless(job.Plan != "" && (job.State == api.Expired || job.State == api.Stale), "Only an apply that has expired or gone stale can be planned again"),
			func() { m.replan(job) },
		},
		{keys.Cancel, unless(job.State == api.Pending, "cancel"), unless(!job.State.Ended(), "Select a job that has not ended"), func() { m.cancel(job) }},
		{keys.Output, "output", unless(isRun(job) && job.State != api.Pending, "Select a check or an apply that has started"), func() { m.openOutput(job) }},
		m.traceOffer(api.Event{Job: job.ID, Group: job.Group, TraceID: job.TraceID}),
	}
}
