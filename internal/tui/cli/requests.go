package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const pollEvery = 200 * time.Millisecond

func (a *app) pending() *cobra.Command {
	return a.command("pending", `List the requests that wait for a decision, oldest first.
With --json, arguments are masked; "show" has the exact ones.`,
		"hubtui pending\nhubtui pending --json | jq -r .id",
		func(ctx context.Context, _ []string) error {
			jobs, err := feed.Jobs(ctx, a.hub, api.Pending)
			if err != nil {
				return err
			}
			slices.Reverse(jobs)
			return a.listJobs(ctx, jobs, "Nothing is waiting.")
		})
}

func (a *app) jobs() *cobra.Command {
	var states []string
	var query api.JobQuery
	command := a.command("jobs", "List recent jobs with their outcomes, newest first.",
		"hubtui jobs\nhubtui jobs --state failed,interrupted",
		func(ctx context.Context, _ []string) error {
			for _, state := range states {
				query.States = append(query.States, api.JobState(state))
			}
			jobs, err := a.hub.Jobs(ctx, query)
			if err != nil {
				return err
			}
			return a.listJobs(ctx, jobs, "No jobs. Each write that an agent asks for becomes one.")
		})
	command.Flags().StringSliceVar(&states, "state", nil, "only jobs in these `states`")
	command.Flags().IntVarP(&query.Limit, "count", "n", 100, "how many to list, at most 1000")
	return command
}

func (a *app) listJobs(ctx context.Context, jobs []api.Job, none string) error {
	layout, err := a.layout(ctx)
	if err != nil {
		return err
	}
	rows := report.Cells(jobs, func(job *api.Job) []text.Line { return report.JobCells(job, layout.Now) })
	return emitAll(a, jobs, report.JobColumns().TableIn(a.width(), rows), none)
}

// layout asks for the hub's clock, unless the output is JSON and needs none.
func (a *app) layout(ctx context.Context) (report.Layout, error) {
	if a.json {
		return report.Layout{}, nil
	}
	status, err := a.hub.Status(ctx)
	if err != nil {
		return report.Layout{}, err
	}
	return report.Layout{Now: status.Now}, nil
}

func (a *app) show() *cobra.Command {
	return a.command("show ID", `Show a job or a plan in full.
For a request: its blind spots, the diff or the exact arguments, what the agent
called before, and the digest that "approve" needs.`,
		"hubtui show j-4fx6qa2mzd\nhubtui show p-7k2m4qaxfd --json",
		func(ctx context.Context, args []string) error {
			job, err := a.hub.Job(ctx, args[0])
			if err == nil {
				return a.showJob(ctx, job)
			}
			if !notFound(err) {
				return err
			}
			plan, err := a.hub.Plan(ctx, args[0])
			if notFound(err) {
				return fmt.Errorf("no job or plan has the id %q: `hubtui jobs` and `hubtui plans` list them", args[0])
			} else if err != nil {
				return err
			}
			layout, err := a.layout(ctx)
			if err != nil {
				return err
			}
			return a.emit(plan, report.Plan(plan, layout))
		})
}

func (a *app) showJob(ctx context.Context, job *api.Job) error {
	layout, err := a.layout(ctx)
	var plan *api.Plan
	if err == nil && job.Plan != "" && !a.json {
		plan, err = a.hub.Plan(ctx, job.Plan)
	}
	if err != nil && (!notFound(err) || job.State == api.Pending) {
		return err
	}
	doc, _ := report.Job(job, plan, nil, layout)
	if job.State == api.Pending {
		doc.Gap()
		doc.Add(nextStep(job))
	}
	return a.emit(job, doc)
}

func nextStep(job *api.Job) text.Line {
	if job.Preview.Question != "" {
		return text.Plain.Off("To answer: hubtui answer %s --digest %s TEXT", job.ID, job.Digest)
	}
	return text.Plain.Off("To approve: hubtui approve %s --digest %s", job.ID, job.Digest)
}

// decisionFlags adds --digest and --reason to a command.
func decisionFlags(command *cobra.Command, decision *api.Decision) *cobra.Command {
	command.Flags().StringVar(&decision.Digest, "digest", "", "the request's `digest`, as \"show\" prints it")
	command.Flags().StringVar(&decision.Reason, "reason", "", "why, in `words` that go on record and reach the agent")
	return command
}

func (a *app) approveAs(ctx context.Context, id string, decision api.Decision) (*api.Job, error) {
	if decision.Digest == "" {
		return nil, fmt.Errorf("--digest is needed, so that what you reviewed is what runs: `hubtui show %s` prints it", id)
	}
	return a.hub.Approve(ctx, id, decision)
}

func (a *app) approve() *cobra.Command {
	var decision api.Decision
	var wait bool
	command := a.command("approve ID", `Approve a request.
The digest names exactly what you reviewed; with any other, nothing runs.`,
		"hubtui approve j-4fx6qa2mzd --digest DIGEST\nhubtui approve j-4fx6qa2mzd --digest DIGEST --wait",
		func(ctx context.Context, args []string) error {
			job, err := a.approveAs(ctx, args[0], decision)
			if err != nil || !wait {
				return a.decided("Approved", job, err)
			}
			if job, err = a.await(ctx, job); err != nil {
				return err
			}
			doc := append(say("%s %s: %s", job.ID, job.State, report.Summary(job)), text.Paragraphs(text.Plain, job.Result)...)
			return errors.Join(a.emit(job, doc), failure(job))
		})
	command.Flags().BoolVar(&wait, "wait", false, "wait for the job to end, and fail unless it succeeds")
	return decisionFlags(command, &decision)
}

func (a *app) reject() *cobra.Command {
	var decision api.Decision
	return decisionFlags(a.command("reject ID", "Reject a request. The agent is told your reason.",
		`hubtui reject j-4fx6qa2mzd --reason "not during the backup"`,
		func(ctx context.Context, args []string) error {
			job, err := a.hub.Reject(ctx, args[0], decision)
			return a.decided("Rejected", job, err)
		}), &decision)
}

func (a *app) answer() *cobra.Command {
	var decision api.Decision
	return decisionFlags(a.command("answer ID TEXT", `Answer an agent's question.
If the question has options, TEXT must be one of them.`,
		`hubtui answer j-4fx6qa2mzd --digest DIGEST "the second disk"`,
		func(ctx context.Context, args []string) error {
			decision.Answer = args[1]
			job, err := a.approveAs(ctx, args[0], decision)
			return a.decided("Answered", job, err)
		}), &decision)
}

func (a *app) cancel() *cobra.Command {
	var decision api.Decision
	return decisionFlags(a.command("cancel ID", `Withdraw a job, or stop it if it runs.
A job that is stopped ends as interrupted: what it did so far is unknown.`,
		`hubtui cancel j-4fx6qa2mzd --reason "wrong host"`,
		func(ctx context.Context, args []string) error {
			job, err := a.hub.Cancel(ctx, args[0], decision)
			return a.decided("Cancelled", job, err)
		}), &decision)
}

func (a *app) decided(verb string, job *api.Job, err error) error {
	if err != nil {
		return err
	}
	return a.emit(job, say("%s %s: %s (now %s)", verb, job.ID, report.Summary(job), job.State))
}

// await returns the job once it has ended, or at once if it waits for a decision.
func (a *app) await(ctx context.Context, job *api.Job) (*api.Job, error) {
	for job.State == api.Queued || job.State == api.Running {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("stopped waiting, but %s goes on: `hubtui cancel %[1]s` stops it", job.ID)
		case <-time.After(pollEvery):
		}
		var err error
		if job, err = a.hub.Job(ctx, job.ID); err != nil {
			return nil, err
		}
	}
	return job, nil
}

func failure(job *api.Job) error {
	if job.State == api.Succeeded || !job.State.Ended() {
		return nil
	}
	return fmt.Errorf("%s ended as %s", job.ID, text.JoinWith(": ", text.Plain.Of(string(job.State)), text.Plain.Of(job.Reason)))
}
