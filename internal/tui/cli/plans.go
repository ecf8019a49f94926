package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

func (a *app) plans() *cobra.Command {
	var limit int
	command := a.command("plans", "List Ansible plans, newest first.", "hubtui plans",
		func(ctx context.Context, _ []string) error {
			plans, err := a.hub.Plans(ctx, "", limit)
			if err != nil {
				return err
			}
			layout, err := a.layout(ctx)
			if err != nil {
				return err
			}
			rows := report.Cells(plans, func(plan *api.Plan) []text.Line { return report.PlanCells(plan, layout.Now) })
			return emitAll(a, plans, report.PlanColumns().TableIn(a.width(), rows), "No plans. `hubtui check PLAYBOOK` makes one.")
		})
	command.Flags().IntVarP(&limit, "count", "n", 100, "how many to list, at most 1000")
	return command
}

func (a *app) check() *cobra.Command {
	var request api.CheckRequest
	var detach bool
	var command *cobra.Command
	command = a.command("check PLAYBOOK", `Run a playbook in check mode, and show the plan.
With --json it prints the check's job, whose "plan" is the plan's id.`,
		"hubtui check playbooks/setup-media.yml --limit media-1",
		func(ctx context.Context, args []string) error {
			if command.Flags().Changed("limit") && request.Limit == "" {
				return errors.New("--limit is empty: name hosts or groups, or leave it out for all hosts")
			}
			request.Playbook = args[0]
			job, err := a.hub.Check(ctx, request)
			if err != nil || detach {
				return a.decided("Started", job, err)
			}
			if job, err = a.await(ctx, job); err != nil {
				return err
			}
			return errors.Join(a.showJob(ctx, job), failure(job))
		})
	command.Flags().StringVar(&request.Limit, "limit", "", "only these `hosts` or groups")
	command.Flags().BoolVar(&detach, "no-wait", false, "print the check's job and return at once")
	return command
}

func (a *app) apply() *cobra.Command {
	return a.command("apply PLAN", `Ask to apply a plan.
This makes a request, which is approved like any other, and prints its id and digest.`,
		"hubtui apply p-7k2m4qaxfd",
		func(ctx context.Context, args []string) error {
			job, err := a.hub.Apply(ctx, args[0])
			if err != nil {
				return err
			}
			doc := say("Request %s is %s: %s", job.ID, job.State, report.Summary(job))
			doc.Add(nextStep(job))
			return a.emit(job, doc)
		})
}

func (a *app) discard() *cobra.Command {
	var decision api.Decision
	command := a.command("discard PLAN", "Discard a plan, and end any request to apply it.",
		`hubtui discard p-7k2m4qaxfd --reason "superseded"`,
		func(ctx context.Context, args []string) error {
			plan, err := a.hub.Discard(ctx, args[0], decision)
			if err != nil {
				return err
			}
			return a.emit(plan, say("Discarded %s: %s", plan.ID, plan.Playbook))
		})
	command.Flags().StringVar(&decision.Reason, "reason", "", "why, in `words` that go on record")
	return command
}

func (a *app) replan() *cobra.Command {
	var detach bool
	command := a.command("replan ID", `Plan an expired or stale request again.
It shows the new request, and says "identical" or how the plan differs.`,
		"hubtui replan j-4fx6qa2mzd",
		func(ctx context.Context, args []string) error {
			check, err := a.hub.Replan(ctx, args[0])
			if err != nil || detach {
				return a.decided("Started", check, err)
			}
			if check, err = a.await(ctx, check); err != nil {
				return err
			}
			if check.State != api.Succeeded {
				return errors.Join(a.showJob(ctx, check), failure(check))
			}
			request, err := a.requestAfter(ctx, check)
			if err != nil {
				return err
			}
			return a.showJob(ctx, request)
		})
	command.Flags().BoolVar(&detach, "no-wait", false, "print the check's job and return at once")
	return command
}

// requestAfter finds the request that the hub makes just after a repeated check has ended.
func (a *app) requestAfter(ctx context.Context, check *api.Job) (*api.Job, error) {
	for range 50 {
		jobs, err := a.hub.Jobs(ctx, api.JobQuery{})
		if err != nil {
			return nil, err
		}
		for i := range jobs {
			if jobs[i].Plan == check.Plan && jobs[i].ID != check.ID && jobs[i].Replaces != "" {
				return a.hub.Job(ctx, jobs[i].ID)
			}
		}
		time.Sleep(pollEvery)
	}
	return nil, fmt.Errorf("the check made plan %s, but no request followed: `hubtui apply %[1]s` makes one or says why not", check.Plan)
}
