package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/source"
)

const (
	callsShownBefore = 5
	// resolveAgainWithin bounds an approval's look at the target. The look before the run is the one that counts.
	resolveAgainWithin = 5 * time.Second
)

// ErrNotFound and ErrInvalid wrap an operator's mistakes. A *source.Refusal is a "no" to a well-formed request.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
)

type mistake struct {
	kind error
	text string
}

func (m mistake) Error() string { return m.text }
func (m mistake) Unwrap() error { return m.kind }

func invalid(format string, args ...any) error {
	return mistake{ErrInvalid, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return mistake{ErrNotFound, fmt.Sprintf(format, args...)}
}

// Jobs lists jobs, masked.
func (h *Hub) Jobs(ctx context.Context, query api.JobQuery) ([]api.Job, error) {
	found, err := h.jobs.List(ctx, "", query)
	listed := make([]api.Job, len(found))
	for i, job := range found {
		listed[i] = job.Job
	}
	return listed, err
}

func (h *Hub) job(ctx context.Context, id string) (*jobs.Job, error) {
	job, err := h.jobs.Get(ctx, id)
	if errors.Is(err, jobs.ErrNoJob) {
		return nil, notFound("there is no job %.40q: `hubtui jobs` lists them", id)
	}
	return job, err
}

// Job returns a job with the calls that led to it. One who can decide it sees its exact arguments.
func (h *Hub) Job(ctx context.Context, operator api.Operator, id string) (*api.Job, error) {
	job, err := h.job(ctx, id)
	if err != nil {
		return nil, err
	}
	if !operator.Viewer && !job.State.Ended() {
		if out, _, err := h.callOf(job); err == nil {
			job.Arguments, job.Forwarded, job.Exact = out.Arguments(), forwardedOf(out), true
		}
	}
	before, err := h.Journal.Search(ctx, api.EventQuery{Cursor: job.Seq, Limit: callsShownBefore, Filter: api.Filter{Terms: []api.Term{
		{Field: "client", Values: []string{job.Client}}, {Field: "route", Values: []string{job.Route}},
		{Field: "type", Values: []string{string(api.TypeCall), string(api.TypeRequest)}},
		{Field: "tool", Not: true, Values: []string{"hub_wait"}}, // waiting would crowd out what the agent read
	}}})
	if err != nil {
		return nil, err
	}
	job.Before = before.Events
	return &job.Job, nil
}

// Output returns a job's live output, as far as this replica has it.
func (h *Hub) Output(id string, from int) api.Output { return h.jobs.Output(id, from) }

// Approve queues a pending job. One that can no longer run as it was shown goes stale instead, and the operator is told why.
func (h *Hub) Approve(ctx context.Context, operator, id string, decision api.Decision) (*api.Job, error) {
	return h.decideJob(ctx, operator, id, &decision, func(job *jobs.Job) (*jobs.Job, error) {
		if decision.Digest == "" {
			return nil, invalid("approving needs the request's digest: `hubtui show %s` shows the request and its digest", id)
		}
		if job.State == api.Pending && decision.Digest == job.Digest && time.Now().Before(job.Expires) {
			if err := checkAnswer(job.Preview, decision.Answer); err != nil {
				return nil, err
			}
			if refusal := h.maskRefusal(h.resolveAgain(ctx, job)); refusal != nil {
				// Whether this marks it or something else has, Approve reports how it ended.
				if err := h.jobs.MarkStale(id, refusal); err != nil {
					return nil, err
				}
			}
		}
		return h.jobs.Approve(id, operator, decision, h.Config().Approval.Expires)
	})
}

func (h *Hub) resolveAgain(ctx context.Context, job *jobs.Job) error {
	p, err := h.permit(job)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, resolveAgainWithin)
	defer cancel()
	shown := p.out.Target
	p.out.Target = source.Target{}
	now, err := p.tool.Offer.Source.Resolve(ctx, p.out)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	return shown.Compare(now)
}

func checkAnswer(preview api.Preview, answer string) error {
	switch {
	case preview.Question == "" && answer != "":
		return invalid("this request is not a question: approve or reject it")
	case preview.Question != "" && strings.TrimSpace(answer) == "":
		return invalid("this request is a question: give an answer with `hubtui answer`, or reject it")
	case len(preview.Options) > 0 && !slices.Contains(preview.Options, answer):
		return invalid("the answer must be one of %q; to say something else, reject the question with a reason", preview.Options)
	}
	return nil
}

// Reject ends a pending job.
func (h *Hub) Reject(ctx context.Context, operator, id string, decision api.Decision) (*api.Job, error) {
	return h.decideJob(ctx, operator, id, &decision, func(*jobs.Job) (*jobs.Job, error) { return h.jobs.Reject(id, operator, decision) })
}

// Cancel withdraws a job that has not started, and stops one that has.
func (h *Hub) Cancel(ctx context.Context, operator, id string, decision api.Decision) (*api.Job, error) {
	return h.decideJob(ctx, operator, id, &decision, func(*jobs.Job) (*jobs.Job, error) { return h.jobs.Cancel(id, operator, decision.Reason) })
}

// decideJob masks the operator's words, and records a decision that is refused.
func (h *Hub) decideJob(ctx context.Context, operator, id string, decision *api.Decision, decide func(*jobs.Job) (*jobs.Job, error)) (*api.Job, error) {
	job, err := h.job(ctx, id)
	if err == nil {
		err = h.maskWords(&decision.Reason, &decision.Answer)
	}
	if err == nil {
		job, err = decide(job)
	}
	if errors.As(err, new(*jobs.Decided)) || errors.Is(err, jobs.ErrWrongDigest) || errors.As(err, new(*source.Refusal)) {
		h.Refused(api.Event{Operator: operator, Job: id, Reason: err.Error()})
		return nil, &source.Refusal{Reason: err.Error()}
	}
	if err != nil {
		return nil, err
	}
	return &job.Job, nil
}

func (h *Hub) maskWords(texts ...*string) error {
	for _, text := range texts {
		if len(*text) > maxReason {
			return invalid("a reason or answer may have at most %d bytes", maxReason)
		}
		*text = h.Masker.Text(strings.ToValidUTF8(*text, "\uFFFD"))
	}
	return nil
}

// SetFreeze puts a freeze in force or lifts it, and returns those in force.
func (h *Hub) SetFreeze(ctx context.Context, operator string, asked api.Freeze, frozen bool) ([]api.Freeze, error) {
	freeze := api.Freeze{Operator: operator, Reason: asked.Reason}
	if asked.Route != "" {
		asked.Client = asked.Route + "/" + asked.Client
	}
	if asked.Client != "" {
		caller, err := h.findClient(asked.Client)
		if err != nil {
			return nil, err
		}
		freeze.Route, freeze.Client = caller.Route, caller.Name
	}
	err := h.maskWords(&freeze.Reason)
	if err == nil {
		err = h.freezes.Set(ctx, freeze, frozen)
	}
	return h.freezes.Now(), err
}

// Pins lists the definitions that wait for an operator.
func (h *Hub) Pins() []api.Pin { return h.state.Load().held }

// Accept takes a held definition, if it is still the one with that digest.
func (h *Hub) Accept(ctx context.Context, operator string, pin api.Pin) ([]api.Pin, error) {
	h.building.Lock()
	defer h.building.Unlock()
	held := h.Pins()
	i := slices.IndexFunc(held, func(p api.Pin) bool { return p.Upstream == pin.Upstream && p.Tool == pin.Tool })
	switch {
	case i < 0:
		return nil, notFound("no definition of %.80q on %.80q is waiting: `hubtui pins` lists those that are", pin.Tool, pin.Upstream)
	case held[i].Digest != pin.Digest:
		return nil, source.Refuse("the digest is not that of the waiting definition, so nothing was accepted: look at it again with `hubtui pins`")
	}
	if err := h.pins.Accept(operator, held[i]); err != nil {
		return nil, err
	}
	h.pinsChanged.Store(true)
	h.rebuildLocked(context.WithoutCancel(ctx))
	return h.Pins(), nil
}

// Result returns a cut result's whole text, masked.
func (h *Hub) Result(ctx context.Context, id string) (string, error) {
	text, _, err := h.shelf.Get(ctx, "", id)
	if errors.As(err, new(*source.Refusal)) {
		return "", notFound("there is no result %.40q: a cut result is kept for a day, and only each client's newest 64 MiB of them", id)
	}
	return h.Masker.Text(text), err
}
