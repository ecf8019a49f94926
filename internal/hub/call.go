package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

// call is one Request on its way.
type call struct {
	*Request
	glimpse

	hub   *Hub
	grant *grant
	start time.Time
	event *api.Event
	// masked stands in the event for a reply that may hold secrets.
	masked *Reply
	// sent becomes the reply's Sent.
	sent func(whole bool)
}

// Do answers a request, and records it as one event.
func (h *Hub) Do(ctx context.Context, req *Request) Reply {
	if err := h.Journal.Admit(ctx); err != nil {
		h.Refused(api.Event{Route: req.Caller.Route, Client: req.Caller.Name, Reason: "the journal could not be written"})
		return Reply{Error: turnAway(http.StatusServiceUnavailable, cannotRecord)}
	}
	c := h.begin(req)
	h.inFlight.add(c)
	defer h.inFlight.remove(c)
	reply := c.answer(ctx)
	if c.grant != nil && h.state.Load() != c.grant.state && h.state.Load().access(req.Caller) == nil {
		reply = c.refuseRPC(turnAway(http.StatusForbidden, keyRemoved))
		if c.sent != nil {
			c.sent(false) // a repeat with the client's new key must still join the job
			c.sent = nil
		}
	}
	c.record(reply)
	reply.Sent = c.sent
	return reply
}

const cannotRecord = "The hub cannot write its journal, and does nothing that it cannot record. Nothing was done. Try again later, or tell the operator."

func (c *call) answer(ctx context.Context) Reply {
	if refusal := c.grant.admit(); refusal != nil {
		return c.refuseRPC(refusal)
	}
	if err := c.Params.Distinct(); err != nil {
		return c.invalid("The params are ambiguous: %v", err)
	}
	if c.Method != source.CallTool {
		return c.answerOther(ctx)
	}
	name := c.Params.Text("name")
	tool := c.grant.view.Tool(name)
	if tool == nil {
		return c.unknown(ctx, "tool", name)
	}
	c.event.Upstream, c.event.Write = tool.Offer.Name, tool.Gated() && changes(tool)
	out := c.outbound(tool.Offer, tool.Own, c.Params.With("name", rawjson.Quote(tool.Own)))
	if out.Arguments().Kind() != '{' {
		return c.invalid("The arguments must be a JSON object")
	}
	if err := c.admit(ctx, tool, out); err != nil {
		return c.failure(ctx, tool.Offer, err)
	}
	if !tool.Gated() {
		return c.answerOwn(ctx, tool, out)
	}
	if !tool.Write {
		switch verdict, why := c.grant.decide(tool, out.Arguments(), ""); verdict {
		case policy.Allow:
			return c.read(ctx, tool.Offer, tool, out)
		case policy.Deny:
			return c.failure(ctx, tool.Offer, denied(why))
		}
	}
	return c.submitAndWait(ctx, tool, out)
}

// unknown answers for a tool or prompt that the client does not get, perhaps because its source is down.
func (c *call) unknown(ctx context.Context, noun, name string) Reply {
	if down := c.grant.view.Down(name); down != nil {
		c.event.Upstream = down.Name
		return c.failure(ctx, down, source.ErrUnavailable)
	}
	return c.invalid("Unknown %s: %q", noun, c.event.Tool)
}

// admit applies a block, the budget and the loop flag.
func (c *call) admit(ctx context.Context, tool *catalog.Tool, out *source.Call) error {
	if err := c.hub.freezes.Now().Check(c.Caller.Route, c.Caller.Name, false); err != nil {
		return err
	}
	if tool != nil && !budgeted(tool) {
		return nil
	}
	if c.Method != source.Complete { // one comes with each key that a person types
		c.grant.limits.Notice(c.start, c.event.Tool, out.Arguments())
	}
	if err := c.grant.limits.Spend(ctx, c.grant.access.Budget, 1); err != nil {
		return internal{err}
	}
	return nil
}

// answerOther serves a prompt, a resource or a completion.
func (c *call) answerOther(ctx context.Context) Reply {
	holder := c.Params
	if c.Method == source.Complete {
		if holder = c.Params.Object("ref"); holder.Distinct() != nil {
			return c.invalid("The ref is ambiguous: %v", holder.Distinct())
		}
	}
	var offer *catalog.Offer
	name, params := holder.Text("uri"), c.Params
	if c.Method == source.GetPrompt || c.Method == source.Complete && holder.Text("type") == "ref/prompt" {
		prompt := c.grant.view.Prompt(holder.Text("name"))
		if prompt == nil {
			return c.unknown(ctx, "prompt", holder.Text("name"))
		}
		offer, name, params = prompt.Offer, prompt.Own, holder.With("name", rawjson.Quote(prompt.Own))
		if c.Method == source.Complete {
			params = c.Params.With("ref", params.JSON())
		}
	} else if offer = c.grant.view.Resource(name); offer == nil {
		data := rawjson.Object{{Name: "uri", Value: rawjson.Quote(c.event.Tool)}}
		message := "Resource not found"
		if down := c.grant.view.Unread(); len(down) > 0 {
			message += ". It may belong to " + strings.Join(down, " or ") + ", which is unavailable: try again later"
		}
		return c.refuseRPC(&source.RPCError{Code: CodeInvalidParams, Message: message, Data: data.JSON()})
	}
	c.event.Upstream = offer.Name
	out := c.outbound(offer, name, params)
	if err := c.admit(ctx, nil, out); err != nil {
		return c.failure(ctx, offer, err)
	}
	if err := c.grant.mayRead(offer); err != nil {
		return c.failure(ctx, offer, err)
	}
	return c.read(ctx, offer, nil, out)
}

func (c *call) outbound(offer *catalog.Offer, name string, params rawjson.Object) *source.Call {
	out := &source.Call{Method: c.Method, Name: name, Params: params, Route: c.Caller.Route, Client: c.Caller.Name, Peer: c.Peer, Trace: c.traceForUpstream()}
	if offer.Upstream == nil {
		return out
	}
	for _, header := range offer.Upstream.ForwardHeaders {
		if values := c.Header.Values(header); len(values) > 0 {
			if out.Header == nil {
				out.Header = http.Header{}
			}
			out.Header[http.CanonicalHeaderKey(header)] = values
		}
	}
	return out
}

// read runs a call that needs no job. Tool is nil for a prompt, resource or completion.
func (c *call) read(ctx context.Context, offer *catalog.Offer, tool *catalog.Tool, out *source.Call) Reply {
	out.Scratch = c.Scratch
	if c.Notify != nil {
		out.Notify = c.hub.maskNotifications(offer, c.Notify)
	}
	sent := time.Now()
	result, err := offer.Source.Call(ctx, out)
	c.addSpans(api.SpanUpstream, sent, err != nil)
	reply, answered := answerOf(result, err)
	if !answered {
		return c.failure(ctx, offer, err)
	}
	if offer.Masked() {
		reply = c.hub.maskReply(reply)
	} else {
		c.masked = new(c.hub.maskReply(reply))
	}
	if tool != nil {
		if reply, c.event.ResultID, err = c.hub.cut(c.grant, tool, reply, offer.Masked()); err != nil {
			return c.failure(ctx, offer, err)
		}
	}
	return reply
}

func (c *call) invalid(format string, args ...any) Reply {
	return c.refuseRPC(&source.RPCError{Code: CodeInvalidParams, Message: c.hub.label(fmt.Sprintf(format, args...), maxReason)})
}

func (c *call) refuseRPC(refusal *source.RPCError) Reply {
	c.event.Outcome, c.event.Reason = api.OutcomeRefused, refusal.Message
	return Reply{Error: refusal}
}

// failure answers a call that was refused or got no answer. A tool's model reads it as an isError result.
func (c *call) failure(ctx context.Context, offer *catalog.Offer, err error) Reply {
	var refusal *source.Refusal
	var text string
	outcome, code := api.OutcomeFailed, CodeInternal
	switch {
	case errors.As(err, &refusal):
		outcome, code, text = api.OutcomeRefused, CodeInvalidParams, refusal.Reason
	case ctx.Err() != nil:
		outcome, text = api.OutcomeCancelled, "The call was cancelled."
	default:
		text = c.hub.explainFault(offer, err)
	}
	text = c.hub.label(text, maxOwnOutput)
	c.event.Outcome, c.event.Reason = outcome, results.Start(text, maxReason)
	if c.Method != source.CallTool {
		return Reply{Error: &source.RPCError{Code: code, Message: text}}
	}
	return Reply{Result: source.ErrorResult(text)}
}
