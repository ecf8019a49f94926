package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

const (
	// keepUnmaskedFor is how long hub_wait can still deliver the reply of an upstream with `mask: false` as it came.
	keepUnmaskedFor = 24 * time.Hour
	maxOutputLine   = 2000
	maxDetail       = 256 << 10
)

// executor is the hub as jobs.Executor.
type executor struct{ *Hub }

// permitted is a job's call, as far as the config in force allows it.
type permitted struct {
	grant  *grant
	tool   *catalog.Tool
	out    *source.Call
	sealed *sealed
}

// permit checks a stored job against the config in force.
func (h *Hub) permit(job *jobs.Job) (p permitted, err error) {
	if p.grant = h.grant(callerOf(job), nil); p.grant == nil {
		return p, source.Refuse(keyRemoved)
	}
	if offer := p.grant.state.catalog.Offer(job.Upstream); offer != nil && !offer.Catalog.Up {
		return p, source.ErrUnavailable
	}
	if p.tool = p.grant.view.Tool(job.Tool); p.tool == nil || p.tool.Offer.Name != job.Upstream || p.tool.Own != job.Own {
		return p, source.Refuse("the client no longer gets the tool %s", job.Tool)
	}
	if p.out, p.sealed, err = h.callOf(job); err != nil {
		return p, err
	}
	approved := job.State == api.Pending || job.Operator != "" || job.Inherited
	switch verdict, why := p.grant.decide(p.tool, p.out.Arguments(), job.Target.PreApproved); {
	case verdict == policy.Deny:
		return p, source.Refuse("the config now denies it, by %s", why)
	case verdict == policy.Ask && !approved:
		return p, source.Refuse("the config now wants an operator's approval for it (%s); call the tool again", why)
	}
	return p, nil
}

// Recheck implements jobs.Executor. A source's check can take minutes, so the config is checked on both sides of it.
func (h executor) Recheck(ctx context.Context, job *jobs.Job, run *jobs.Run) error {
	before, err := h.permit(job)
	if err == nil {
		err = h.freezes.Now().Check(job.Route, job.Client, job.Write)
	}
	if err == nil {
		before.out.Job = &progress{run, h.Hub, job}
		err = before.tool.Offer.Source.Recheck(ctx, before.out)
	}
	if err == nil {
		var after permitted
		if after, err = h.permit(job); err == nil && after.tool.Offer.Source != before.tool.Offer.Source {
			err = errors.New("the source was configured anew meanwhile")
		}
	}
	if refusal := h.maskRefusal(err); refusal != nil {
		return refusal
	}
	if err != nil {
		run.Status(h.label(fmt.Sprintf("%s is not ready, and will be tried again: %v", job.Upstream, err), maxReason))
	}
	return err
}

func (h *Hub) maskRefusal(err error) *source.Refusal {
	var refusal *source.Refusal
	if !errors.As(err, &refusal) {
		return nil
	}
	return &source.Refusal{Reason: h.label(refusal.Reason, maxReason), Detail: h.label(refusal.Detail, maxDetail)}
}

// Execute implements jobs.Executor.
func (h executor) Execute(ctx context.Context, job *jobs.Job, run *jobs.Run) jobs.Outcome {
	p, err := h.permit(job)
	if err == nil && p.tool.Offer.Upstream != nil {
		// A reload can have moved the upstream while the start was being stored.
		err = p.tool.Offer.Source.Recheck(ctx, p.out)
	}
	var result rawjson.Object
	if err != nil {
		err = undone(err)
	} else {
		p.out.Job = &progress{run, h.Hub, job}
		// A notification waits in a queue, so it needs memory of its own.
		p.out.Notify = h.maskNotifications(p.tool.Offer, func(method string, params rawjson.Object) {
			kept, _ := rawjson.Parse(params.JSON())
			run.Notify(method, kept)
		})
		run.Status("")
		result, err = p.tool.Offer.Source.Call(ctx, p.out)
	}
	if reply, answered := answerOf(result, err); answered {
		outcome := h.outcomeOf(job, p, reply)
		if job.Replaces != "" && run.Plan() != "" && outcome.State == api.Succeeded {
			outcome.Reason = h.askAgain(ctx, job, run.Plan())
		}
		return outcome
	}
	if refusal := h.maskRefusal(err); refusal != nil {
		return jobs.Outcome{State: api.Failed, Reason: "Nothing was done: " + refusal.Reason}
	}
	state, reason := unanswered(job.Upstream, err, context.Cause(ctx))
	return jobs.Outcome{State: state, Reason: h.label(reason, maxReason)}
}

// unanswered says how a call ends that gave err and no answer. Stopped is why the hub stopped it, or nil.
func unanswered(upstream string, err, stopped error) (state api.JobState, reason string) {
	switch unsent := errors.Is(err, source.ErrUnavailable); {
	case unsent && stopped != nil:
		return api.Failed, fmt.Sprintf("Nothing was done: %v", stopped)
	case unsent:
		return api.Failed, fmt.Sprintf("Nothing was done: %s is %v", upstream, err)
	case stopped != nil && !errors.Is(err, stopped):
		return api.Interrupted, fmt.Sprintf("%v: %v", stopped, err)
	}
	return api.Interrupted, err.Error()
}

// outcomeOf masks and cuts a definite answer, which is unmasked so far.
func (h *Hub) outcomeOf(job *jobs.Job, p permitted, reply Reply) jobs.Outcome {
	outcome := jobs.Outcome{State: api.Succeeded}
	if reply.Error != nil || reply.Result.True("isError") {
		outcome.State = api.Failed
	}
	var kept sealed
	if reply.asksForInput() {
		kept = *p.sealed
		kept.RequestState = reply.Result.Get(requestState)
		reply.Result = reply.Result.With(requestState, rawjson.Quote(statePrefix+job.ID))
		outcome.Reason, outcome.KeepSealed = "the tool asks the client for input", time.Now().Add(p.grant.state.Config.Approval.Expires)
	}
	encodeCut := func(reply Reply, masked bool) []byte {
		// The result of a write matters more than its size, so one that cannot be shelved stays whole.
		if cut, _, err := h.cut(p.grant, p.tool, reply, masked); err == nil {
			reply = cut
		}
		return encodeReply(reply)
	}
	if !p.tool.Offer.Masked() {
		kept.Reply = encodeCut(reply, false)
		outcome.KeepSealed = cmp.Or(outcome.KeepSealed, time.Now().Add(keepUnmaskedFor))
	}
	reply = h.maskReply(reply)
	if outcome.Reply = encodeCut(reply, true); reply.Error != nil {
		outcome.Result = results.Start(reply.Error.Message, maxPreview)
	} else {
		outcome.Result = results.Start(results.Text(reply.Result), maxPreview)
	}
	if !outcome.KeepSealed.IsZero() {
		outcome.Sealed, _ = h.seal(job.ID, &kept) // it holds only JSON that was parsed
	}
	return outcome
}

// progress is a run as source.Job, with masking.
type progress struct {
	*jobs.Run

	hub *Hub
	job *jobs.Job
}

func (p *progress) Created() time.Time { return p.job.Created }
func (p *progress) Status(text string) { p.Run.Status(p.hub.label(text, maxReason)) }
func (p *progress) Print(line string)  { p.Run.Print(p.hub.label(line, maxOutputLine)) }

func (p *progress) Task(name string, start, end time.Time, failed bool) {
	p.Run.Task(p.hub.label(name, maxLabel), start, end, failed)
}

func (p *progress) Hosts(hosts []api.HostProgress) {
	hosts = slices.Clone(hosts)
	for i := range hosts {
		hosts[i].Task = p.hub.label(hosts[i].Task, maxLabel)
	}
	p.Run.Hosts(hosts)
}
