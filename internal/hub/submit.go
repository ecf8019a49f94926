package hub

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// submission is a call that is to become a job.
type submission struct {
	grant *grant
	tool  *catalog.Tool
	out   *source.Call
	// record holds what the job takes over from how it was asked for.
	record jobs.Record
	// mustAsk is set for a request that the hub makes in a client's name, which no trust covers.
	mustAsk bool
}

func (c *call) submitAndWait(ctx context.Context, tool *catalog.Tool, out *source.Call) Reply {
	s := submission{grant: c.grant, tool: tool, out: out}
	if c.continues() {
		var refusal *source.RPCError
		if s, refusal = c.continuation(ctx, tool); refusal != nil {
			return c.refuseRPC(refusal)
		}
	}
	return c.submitted(ctx, s)
}

func (c *call) submitted(ctx context.Context, s submission) Reply {
	s.record.TraceID, s.record.ParentID, s.record.Group, s.record.Session = c.event.TraceID, c.event.SpanID, c.event.Group, c.event.Session
	waiter, err := c.hub.submit(ctx, s)
	if err != nil {
		return c.failure(ctx, s.tool.Offer, err)
	}
	if !waiter.Joined {
		c.event.Chain = api.ChainActions
	}
	return c.wait(ctx, waiter, false)
}

// submit stores the job, or joins the one that the call repeats.
func (h *Hub) submit(ctx context.Context, s submission) (*jobs.Waiter, error) {
	repeatKey := h.repeatKey(s)
	judged, err := h.judge(ctx, s.grant, s.tool, s.out)
	if judged.step == stepTarget {
		if waiter := h.jobs.Join(ctx, repeatKey); waiter != nil {
			return waiter, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if s.mustAsk {
		judged.verdict, judged.why = policy.Ask, "it was planned again, so it is reviewed again"
	}
	job, err := h.newJob(s, judged)
	if err != nil {
		return nil, internal{err}
	}
	job.RepeatKey = repeatKey
	asks := job.State == api.Pending
	if err := s.grant.limits.MayAsk(job.Created); err != nil && asks {
		return nil, err
	}
	waiter, err := h.jobs.Submit(job, s.grant.access.MaxPending)
	if err != nil {
		return nil, internal{err}
	}
	if asks && !waiter.Joined {
		s.grant.limits.Asked(time.Now(), s.out.Params.Size())
	}
	return waiter, nil
}

// repeatKey leaves out what differs between a call and its retry: `reason`, key order, and _meta.
func (h *Hub) repeatKey(s submission) string {
	arguments, _ := rawjson.Parse(s.out.Arguments())
	params := s.out.Params.Without("_meta").With("arguments", arguments.Without("reason").JSON())
	return h.digest(s.grant.stored(), s.tool.Offer.Name, s.record.Continues, s.record.Replaces, string(rawjson.Canonical(params.JSON())), string(headersOf(s.out)))
}

func (h *Hub) digest(parts ...string) string {
	raw := make([][]byte, len(parts))
	for i, part := range parts {
		raw[i] = []byte(part)
	}
	return h.Journal.DB().Keys.Digest(raw...)
}

func (h *Hub) newJob(s submission, judged judgement) (*jobs.Job, error) {
	target, now := judged.target, time.Now().UTC()
	job := &jobs.Job{Record: s.record}
	job.ID, job.Created, job.SpanID = source.NewID("j"), now, newSpanID()
	job.Route, job.Client, job.Key, job.Issuer = s.grant.Route, s.grant.Name, s.grant.Key, s.grant.Issuer
	job.Tool, job.Upstream, job.Own, job.Write = s.tool.Name, s.tool.Offer.Name, s.tool.Own, changes(s.tool)
	job.TraceID, job.Policy, job.Plan = cmp.Or(job.TraceID, newTraceID()), cmp.Or(job.Policy, judged.why), target.Plan

	job.State, job.Expires = api.Queued, now.Add(s.grant.state.Config.Approval.Expires)
	if judged.verdict == policy.Ask && job.Operator == "" && !job.Inherited {
		job.State = api.Pending
		if !target.Deadline.IsZero() && target.Deadline.Before(job.Expires) {
			job.Expires = target.Deadline
		}
	}

	job.Arguments = h.Masker.JSON(s.out.Arguments()).Clone()
	arguments, _ := rawjson.Parse(job.Arguments)
	job.AgentReason = h.label(arguments.Text("reason"), maxReason)
	job.Preview = h.maskPreview(target.Preview)
	job.Preview.Summary = cmp.Or(job.Preview.Summary, summarise(s.tool.Name, arguments))
	forwarded := forwardedOf(s.out)
	if forwarded != nil {
		job.Forwarded = h.Masker.JSON(forwarded)
	}
	job.Digest = h.digest(job.Caller(), job.Upstream, job.Own, string(s.out.Arguments()), string(forwarded), target.Identity)
	job.Target = target
	job.Target.Preview, job.Target.Identity = api.Preview{}, h.digest(target.Identity)

	if h.Tracing() {
		s.out.Trace.Parent = traceparent(job.TraceID, job.SpanID)
	}
	var err error
	job.Sealed, err = h.seal(job.ID, &sealed{
		Params: s.out.Params.JSON(), Header: s.out.Header, Peer: s.out.Peer, Trace: s.out.Trace, Identity: target.Identity, PreviousPlan: s.out.PreviousPlan,
	})
	return job, err
}

// forwardedOf is all that goes upstream besides the tool's name and arguments, or nil.
func forwardedOf(out *source.Call) jsontext.Value {
	var forwarded rawjson.Object
	if rest := out.Params.Without("name", "arguments"); len(rest) > 0 {
		forwarded = forwarded.With("params", rest.JSON())
	}
	if headers := headersOf(out); headers != nil {
		forwarded = forwarded.With("headers", headers)
	}
	if len(out.Peer.Capabilities) > len("{}") {
		forwarded = forwarded.With("capabilities", out.Peer.Capabilities)
	}
	if forwarded == nil {
		return nil
	}
	return forwarded.JSON()
}

func headersOf(out *source.Call) jsontext.Value {
	if len(out.Header) == 0 {
		return nil
	}
	headers := map[string]string{}
	for name, values := range out.Header {
		headers[name] = strings.Join(values, ", ")
	}
	encoded, _ := json.Marshal(headers, api.JSON, json.Deterministic(true)) // any strings encode
	return encoded
}

func (h *Hub) maskPreview(preview api.Preview) api.Preview {
	masked := api.Preview{
		Summary: h.Masker.Text(preview.Summary), Scope: h.Masker.Text(preview.Scope), Question: h.Masker.Text(preview.Question),
		Warnings: h.maskAll(preview.Warnings), Options: h.maskAll(preview.Options),
	}
	for _, fact := range preview.Facts {
		masked.Facts = append(masked.Facts, api.Fact{Label: fact.Label, Value: h.Masker.Text(fact.Value)})
	}
	return masked
}
