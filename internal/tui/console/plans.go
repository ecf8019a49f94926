package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const plansPerPage = 100

// plansView lists plans and runs together, newest first. A check that has succeeded is shown as its plan.
type plansView struct {
	panes

	plans remote[[]api.Plan]
	// olderPages grows when the selection reaches the end.
	olderPages int
	plan       remote[*api.Plan]
	cache      report.Cache
	review     review
}

func (v *plansView) sync() {
	m, hub, pages := v.m, v.m.Hub, v.olderPages+1
	v.plans.want(m, "plans", [2]int{m.plansVersion, pages}, func(ctx context.Context) ([]api.Plan, error) { return loadPlans(ctx, hub, pages) })
	if made := first(v.plans.value, func(plan *api.Plan) bool { return plan.CheckJob == v.list.Selected }); made != nil {
		v.list.Selected = made.ID
	}
	v.share, v.columns = 30, report.PlanColumns()
	v.rows, v.empty = rowsOf(v.planRows()), v.plans.absent(m)[0].Text
	if v.plans.have {
		v.empty = text.Dim.Of("No plans yet. An agent makes one with ops_ansible_check, and you with " + m.Keys.Key(keys.Check) + ".")
		if v.list.Selected == "" {
			v.move(0)
		}
	}
	if len(v.plans.value) == pages*plansPerPage && v.list.Index(v.rows) > v.rows.Len-10 {
		v.olderPages++
	}
	id := v.list.Selected
	isPlan := strings.HasPrefix(id, "p-")
	applying := first(m.jobs.value, func(job *api.Job) bool { return job.Plan == id && !job.State.Ended() }) != nil
	v.plan.want(m, unless(!isPlan, id), [2]any{m.plansVersion, applying}, func(ctx context.Context) (*api.Plan, error) { return hub.Plan(ctx, id) })
	if !isPlan {
		v.review.sync(&v.panes, id)
		return
	}
	v.review.shown = nil
	v.show(id, [2]any{v.plan.loads, m.now().Truncate(time.Minute)}, func() text.Doc {
		if !v.plan.have {
			return v.plan.absent(m)
		}
		layout := m.layout()
		layout.Cache = &v.cache
		return report.Plan(v.plan.value, layout)
	})
}

func loadPlans(ctx context.Context, hub *api.Client, pages int) (all []api.Plan, err error) {
	for before := ""; pages > 0; pages-- {
		page, err := hub.Plans(ctx, before, plansPerPage)
		if all = append(all, page...); err != nil || len(page) < plansPerPage {
			return all, err
		}
		before = page[len(page)-1].ID
	}
	return all, nil
}

func (v *plansView) planRows() []row {
	type dated struct {
		row
		at time.Time
	}
	var items []dated
	now := v.m.now()
	for i := range v.plans.value {
		plan := &v.plans.value[i]
		items = append(items, dated{cellsRow(plan.ID, v.columns, func() []text.Line { return report.PlanCells(plan, now) }), plan.Created})
	}
	for i := range v.m.jobs.value {
		job := &v.m.jobs.value[i]
		if isRun(job) && (job.State != api.Succeeded || !strings.HasSuffix(job.Tool, "_check")) {
			items = append(items, dated{cellsRow(job.ID, v.columns, func() []text.Line { return report.RunCells(job, now) }), job.Created})
		}
	}
	slices.SortStableFunc(items, func(a, b dated) int { return b.at.Compare(a.at) })
	rows := make([]row, len(items))
	for i := range items {
		rows[i] = items[i].row
	}
	return rows
}

func (v *plansView) offers() []offer {
	m, plan := v.m, v.plan.value
	notReady := unless(plan != nil && plan.State == api.PlanReady, "Select a plan that is ready")
	offers := []offer{
		{keys.Apply, "apply", notReady, func() { m.apply(plan) }},
		{keys.Discard, "discard", notReady, func() { m.discard(plan) }},
	}
	if plan != nil && plan.State != api.PlanReady {
		offers = append(offers, offer{keys.Replan, "plan again", "", func() { m.check(api.CheckRequest{Playbook: plan.Playbook, Limit: plan.Limit}) }})
	}
	if job := v.review.shown; job != nil && job.State == api.Pending {
		offers = slices.Insert(offers, 0, offer{keys.Apply, "review", "", func() { m.approvals.selectJob(job.ID) }})
	}
	return append(append(offers, v.review.offers(m)...), offer{keys.Check, "check", "", m.startCheck})
}
