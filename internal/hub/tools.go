package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

const (
	jobsListed     = 20
	maxOptions     = 10
	maxQuestionLen = 4000
)

type jobArgs struct {
	JobID string `json:"job_id" jsonschema:"the id from a ticket or from hub_jobs"`
}

type pageArgs struct {
	ResultID string `json:"result_id" jsonschema:"the id in the note at the end of a cut result"`
	Offset   int    `json:"offset,omitempty" jsonschema:"the byte to start at; default 0"`
	Grep     string `json:"grep,omitempty" jsonschema:"return only the lines that match this regular expression (RE2, any case)"`
}

type askArgs struct {
	Question string   `json:"question" jsonschema:"what you need to know, with the context that a person needs; at most 4,000 bytes"`
	Options  []string `json:"options,omitempty" jsonschema:"up to 10 answers to choose from; leave out for free text"`
}

// ownTools defines and validates the hub's own tools. All but ask are about the caller's connection, and answerOwn serves them.
func ownTools(masker *mask.Masker) source.Source {
	return source.NewToolset(
		source.NewTool(source.Spec[jobArgs]{
			Name: catalog.WaitTool,
			Description: "Wait for a job: a call that needs a human's approval, or takes long, and so gave you a ticket. Returns the tool's own result " +
				"once the job has ended, or after a while (45 s by default) a fresh ticket; then call hub_wait again. It never runs anything twice.",
		}),
		source.NewTool(source.Spec[jobArgs]{
			Name: catalog.CancelTool, Harmless: true,
			Description: "Withdraw one of your jobs that has not started, so that it never runs. Only an operator can stop a job that is running.",
		}),
		source.NewTool(source.Spec[struct{}]{
			Name: catalog.JobsTool,
			Description: "List your 20 newest jobs, with their states and the operator's reasons. Use it when you have lost a ticket, or to learn " +
				"what became of a request. hub_wait returns a job's whole result.",
		}),
		source.NewTool(source.Spec[pageArgs]{
			Name: catalog.PageTool,
			Description: "Read on in a result that the hub cut, or search it with grep. Returns up to 40 kB, and says which offset comes next. " +
				"A cut result is kept for a day.",
		}),
		source.NewTool(source.Spec[askArgs]{
			Name: catalog.AskTool, Harmless: true,
			Resolve: func(_ context.Context, _ *source.Call, args askArgs) (source.Target, error) {
				return args.target(masker)
			},
			Description: "Ask the human operator a question, and get their answer. If they take a while you get a ticket: call hub_wait with it. " +
				"An answer approves nothing. Ask only what you cannot find out yourself.",
			Run: func(_ context.Context, call *source.Call, _ askArgs) (rawjson.Object, error) {
				job := as[*progress](call.Job).job
				return source.StructuredResult(fmt.Sprintf("The operator %s answered: %s", job.Operator, job.Answer),
					map[string]string{"answer": job.Answer, "operator": job.Operator})
			},
		}),
	)
}

func (args askArgs) target(masker *mask.Masker) (source.Target, error) {
	unfit := func(option string) bool { return strings.TrimSpace(option) == "" || len(option) > maxLabel }
	switch {
	case strings.TrimSpace(args.Question) == "" || len(args.Question) > maxQuestionLen:
		return source.Target{}, source.Refuse("The question must have between 1 and %d bytes.", maxQuestionLen)
	case len(args.Options) > maxOptions || slices.ContainsFunc(args.Options, unfit):
		return source.Target{}, source.Refuse("Give at most %d options, each of 1 to %d bytes.", maxOptions, maxLabel)
	}
	shown := map[string]bool{}
	for _, option := range args.Options {
		shown[masker.Text(option)] = true
	}
	if len(shown) < len(args.Options) {
		return source.Target{}, source.Refuse("Two options look the same to the operator, who sees secrets masked. Reword them.")
	}
	return source.Target{Preview: api.Preview{Summary: "a question", Question: args.Question, Options: args.Options}}, nil
}

func (c *call) answerOwn(ctx context.Context, tool *catalog.Tool, out *source.Call) Reply {
	var args struct {
		Job  jobArgs  `json:",embed"`
		Page pageArgs `json:",embed"`
	}
	_, err := tool.Offer.Source.Resolve(ctx, out)
	if err == nil {
		err = json.Unmarshal(out.Arguments(), &args)
	}
	var reply Reply
	switch {
	case err != nil:
	case tool.Is(catalog.WaitTool):
		reply, err = c.waitFor(ctx, args.Job.JobID)
	case tool.Is(catalog.CancelTool):
		reply.Result, err = c.withdraw(ctx, args.Job.JobID)
	case tool.Is(catalog.JobsTool):
		reply.Result, err = c.listJobs(ctx)
	default:
		reply.Result, err = c.page(ctx, tool, args.Page)
	}
	if errors.Is(err, jobs.ErrNoJob) {
		err = source.Refuse("This client has no job with that job_id. hub_jobs lists its jobs.")
	}
	if err != nil {
		return c.failure(ctx, tool.Offer, internal{err})
	}
	return reply
}

func (c *call) waitFor(ctx context.Context, id string) (Reply, error) {
	c.AsTask = false
	if c.continues() {
		// The job asked for input through hub_wait, so the client answers by calling that again.
		s, refusal := c.continuation(ctx, nil)
		if refusal != nil {
			return c.refuseRPC(refusal), nil
		}
		return c.submitted(ctx, s), nil
	}
	job, err := c.hub.ownJob(ctx, c.Caller, id)
	if err != nil {
		return Reply{}, err
	}
	waiter := c.hub.jobs.Watch(job)
	if !job.State.Ended() {
		if waiter.Job, err = c.hub.jobs.Get(ctx, id); err != nil {
			waiter.Job = job
			waiter.Leave()
			return Reply{}, err
		}
	}
	return c.wait(ctx, waiter, true), nil
}

func (c *call) withdraw(ctx context.Context, id string) (rawjson.Object, error) {
	if _, err := c.hub.ownJob(ctx, c.Caller, id); err != nil {
		return nil, err
	}
	c.event.Job = id
	job, err := c.hub.jobs.Withdraw(id)
	if errors.As(err, new(*jobs.Decided)) {
		return nil, source.Refuse("It is too late to withdraw it. %s hub_wait returns its outcome.", c.hub.describe(job))
	}
	if err != nil {
		return nil, err
	}
	return withJobMeta(source.TextResult(c.hub.describe(job)), job), nil
}

type listedJob struct {
	ID       string       `json:"id"`
	State    api.JobState `json:"state"`
	Tool     string       `json:"tool"`
	Summary  string       `json:"summary"`
	Created  time.Time    `json:"created"`
	Operator string       `json:"operator,omitzero"`
	Reason   string       `json:"reason,omitzero"`
	Result   string       `json:"result,omitzero"`
	Plan     string       `json:"plan_id,omitzero"`
	Replaces string       `json:"replaces,omitzero"`
}

func (c *call) listJobs(ctx context.Context) (rawjson.Object, error) {
	found, err := c.hub.jobs.List(ctx, c.Caller.stored(), api.JobQuery{Limit: jobsListed})
	if err != nil {
		return nil, err
	}
	lines, listed := []string{fmt.Sprintf("%d jobs, newest first.", len(found))}, []listedJob{}
	for _, job := range found {
		entry := listedJob{
			job.ID, job.State, job.Tool, job.Preview.Summary, job.Created, job.Operator,
			results.Start(job.Reason, 2*maxLabel), results.Start(job.Result, maxLabel), job.Plan, job.Replaces,
		}
		line := fmt.Sprintf("%s  %s  %s  %s", job.ID, job.Created.Format(time.RFC3339), job.State, entry.Summary)
		for _, part := range [][2]string{{"operator", entry.Operator}, {"reason", entry.Reason}, {"plan", entry.Plan}, {"replaces", entry.Replaces}, {"result", entry.Result}} {
			if part[1] != "" {
				line += fmt.Sprintf("  %s: %q", part[0], part[1])
			}
		}
		lines, listed = append(lines, line), append(listed, entry)
	}
	return source.StructuredResult(strings.Join(lines, "\n"), map[string]any{"jobs": listed})
}

func (c *call) page(ctx context.Context, tool *catalog.Tool, args pageArgs) (rawjson.Object, error) {
	text, masked, err := c.hub.shelf.Get(ctx, c.Caller.stored(), args.ResultID)
	if err != nil {
		return nil, err
	}
	page, note, err := results.Page(ctx, text, args.Offset, min(maxOwnOutput, c.grant.maxResult(tool.Offer)), args.Grep)
	if err != nil {
		return nil, err
	}
	if c.event.ResultID = args.ResultID; !masked {
		// A page can start inside a secret, where no masker would know it.
		c.masked = &Reply{Result: source.TextResult(note)}
	}
	return results.WithNote(source.TextResult(page), note), nil
}
