package hub

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

const (
	progressEvery = 10 * time.Second
	// taskAfter is how long a job that needs no human may take before a client that wants tasks gets one.
	taskAfter = time.Second

	progressMethod = "notifications/progress"
)

// wait holds the call until its job ends or the hold does. Polling is set for hub_wait, whose ticket is no error.
func (c *call) wait(ctx context.Context, waiter *jobs.Waiter, polling bool) Reply {
	job, held := waiter.Job, time.Now()
	c.event.Job, c.event.Plan = job.ID, job.Plan
	var err error
	if !job.State.Ended() {
		job, err = c.hold(ctx, waiter)
	}
	c.addSpans(waitedFor(job), held, false)
	switch {
	case errors.Is(context.Cause(ctx), ErrCancelled) && !polling: // whoever polls holds the ticket
		waiter.Cancel()
		return c.failure(ctx, nil, ctx.Err())
	case ctx.Err() != nil:
		waiter.Leave()
		return c.failure(ctx, nil, ctx.Err())
	case err == nil && job.State.Ended():
		c.sent = waiter.Sent
		return noteJoin(waiter, c.deliver(job, polling))
	}
	waiter.Leave()
	c.event.Outcome = api.OutcomeTicket
	if c.AsTask {
		return Reply{Task: c.hub.task(job)}
	}
	status := c.hub.describe(job)
	if err != nil {
		status = fmt.Sprintf("The state of job %s is not known just now, since the hub cannot reach its store. It may have run.", job.ID)
	}
	ticket := source.TextResult(fmt.Sprintf("%s Call hub_wait with job_id %q to wait for the result. Do not repeat the call; to withdraw it, call hub_cancel.", status, job.ID))
	if !polling {
		ticket = ticket.With("isError", jsontext.Value("true"))
	}
	return noteJoin(waiter, Reply{Result: withJobMeta(ticket, job)})
}

func waitedFor(job *jobs.Job) api.SpanKind {
	if job.State == api.Pending || !job.Decided.IsZero() {
		return api.SpanHuman
	}
	return api.SpanUpstream
}

// hold returns the job as it is when the wait is over or, with an error, as it was at the start.
func (c *call) hold(ctx context.Context, waiter *jobs.Waiter) (*jobs.Job, error) {
	h, job := c.hub, waiter.Job
	length := c.grant.access.Hold
	if c.AsTask {
		if length = min(length, taskAfter); job.State == api.Pending {
			length = 0
		}
	}
	progress := progressMeter{call: c}
	if job.State != api.Running && length > taskAfter {
		if c.Holding != nil {
			c.Holding()
		}
		progress.tell(job)
	}
	deadline := time.Now().Add(length)
	timer := time.NewTimer(min(length, progressEvery))
	defer timer.Stop()
	draining, superseded := h.draining, c.grant.view.Stale()
	for waiting := true; waiting; {
		var look bool
		select {
		case ended := <-waiter.Ended:
			for len(waiter.Notifications) > 0 {
				progress.relay(<-waiter.Notifications)
			}
			if ended != nil {
				return ended, nil
			}
			look = true
		case notification := <-waiter.Notifications:
			progress.relay(notification)
		case <-timer.C:
			left := time.Until(deadline)
			waiting, look = left > 0, left > 0
			timer.Reset(min(left, progressEvery))
		case <-superseded:
			s := h.state.Load()
			waiting, superseded = s.access(c.Caller) != nil, s.catalog.Stale()
		case <-draining:
			draining, look = nil, true
		case <-h.drained:
			waiting = false
		case <-ctx.Done():
			return job, ctx.Err()
		}
		if !look {
			continue
		}
		if now, err := h.jobs.Get(ctx, job.ID); err == nil {
			if waiting = !now.State.Ended() && (draining != nil || now.State == api.Running); waiting {
				progress.tell(now)
			}
		}
	}
	now, err := waiter.Ticket(ctx)
	if err != nil {
		return job, err
	}
	return now, nil
}

// progressMeter keeps a caller's progress rising, as the protocol asks, across the hub's messages and the tool's.
type progressMeter struct {
	call *call
	last float64
	sent bool
}

const progressStep = 0.001

func (p *progressMeter) tell(job *jobs.Job) {
	p.relay(jobs.Notification{Method: progressMethod, Params: rawjson.Object{
		{Name: "progress", Value: jsontext.Value("0")}, {Name: "message", Value: rawjson.Quote(p.call.hub.describe(job))},
	}})
}

func (p *progressMeter) relay(n jobs.Notification) {
	wanted := p.call.Peer.LogLevel != ""
	if n.Method == progressMethod {
		wanted = p.call.Peer.Progress
		value, _ := strconv.ParseFloat(string(n.Params.Get("progress")), 64)
		if p.sent && value <= p.last {
			value = p.last + progressStep
			n.Params = n.Params.With("progress", strconv.AppendFloat(nil, value, 'f', -1, 64))
		}
		p.last, p.sent = value, true
	}
	if wanted && p.call.Notify != nil {
		p.call.Notify(n.Method, n.Params)
	}
}

// describe says plainly whether anything has run, and what is happening.
func (h *Hub) describe(job *jobs.Job) string {
	name := fmt.Sprintf("job %s (%s)", job.ID, job.Preview.Summary)
	var text string
	switch job.State {
	case api.Pending:
		text = fmt.Sprintf("Nothing has run yet: %s waits for a human operator, who has until %s to decide.", name, job.Expires.UTC().Format("2006-01-02 15:04:05 UTC"))
	case api.Queued:
		text = fmt.Sprintf("Nothing has run yet: %s is approved, and waits for its turn.", name)
	case api.Running:
		text = fmt.Sprintf("It is running: %s started %v ago.", name, time.Since(job.Started).Round(time.Second))
	case api.Succeeded, api.Failed:
		return fmt.Sprintf("It has ended: %s %s.", name, job.State)
	case api.Interrupted:
		return fmt.Sprintf("The outcome is unknown: %s was interrupted, and may have taken effect, fully or in part. The hub will not send it again: "+
			"look at the present state before you repeat it. Cause: %s", name, job.Reason)
	default:
		text = fmt.Sprintf("Nothing was done: %s is %s", name, job.State)
		if job.Operator != "" && (job.State == api.Rejected || job.State == api.Withdrawn) {
			text = fmt.Sprintf("Nothing was done: %s was %s by the operator %s", name, job.State, job.Operator)
		}
		if job.Reason == "" {
			return text + "."
		}
		return text + ". Reason: " + job.Reason
	}
	if status := h.jobs.Status(job.ID); status != "" {
		text += " Now: " + status + "."
	}
	return text
}

func (c *call) deliver(job *jobs.Job, polling bool) Reply {
	reply, unmasked := c.hub.replyOf(job)
	if c.event.Plan = job.Plan; unmasked {
		c.masked = new(decodeReply(job.Reply))
	}
	if job.State != api.Succeeded {
		c.event.Reason = job.Reason
	}
	if polling && reply.Error != nil {
		// The error is about the job's call, not about hub_wait's.
		text := fmt.Sprintf("%s The tool answered with the error %d: %s", c.hub.describe(job), reply.Error.Code, reply.Error.Message)
		return Reply{Result: withJobMeta(source.ErrorResult(text), job)}
	}
	return reply
}

// replyOf is what the caller of an ended job gets.
func (h *Hub) replyOf(job *jobs.Job) (reply Reply, unmasked bool) {
	if job.Sealed != nil {
		if contents, err := h.unseal(job); err == nil && contents.Reply != nil {
			return decodeReply(contents.Reply), true
		}
	}
	if job.Reply != nil {
		return decodeReply(job.Reply), false
	}
	text := h.describe(job)
	if job.State == api.Failed {
		text += " " + job.Reason
	}
	if job.Detail != "" {
		text += "\n\n" + results.Start(job.Detail, maxOwnOutput)
	}
	return Reply{Result: withJobMeta(source.ErrorResult(text), job)}, false
}

func withJobMeta(result rawjson.Object, job *jobs.Job) rawjson.Object {
	meta := rawjson.Object{{Name: "id", Value: rawjson.Quote(job.ID)}, {Name: "state", Value: rawjson.Quote(string(job.State))}}
	return result.With("_meta", result.Object("_meta").With("hubd/job", meta.JSON()).JSON())
}

func noteJoin(waiter *jobs.Waiter, reply Reply) Reply {
	if waiter.Joined && reply.Result.Get("content") != nil {
		reply.Result = results.WithNote(reply.Result, fmt.Sprintf(
			"[This call repeats an earlier one, so it joined job %s instead of running a second time.]", waiter.Job.ID))
	}
	return reply
}
