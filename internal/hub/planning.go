package hub

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

// An operator plans and applies through the same tools as an agent, so the same rules hold.
const (
	playbooksTool = "playbooks_list"
	checkTool     = "ansible_check"
	applyTool     = "ansible_apply"
)

type applyArgs struct {
	Plan   string `json:"plan_id"`
	Reason string `json:"reason,omitzero"`
}

func operatorCaller(name string) Caller { return Caller{Route: api.OperatorRoute, Name: name} }

// opsCall prepares a call of a built-in tool that no client is waiting for.
func (h *Hub) opsCall(caller Caller, own string, arguments any) (s submission, err error) {
	if s.grant = h.grant(caller, nil); s.grant == nil {
		return s, source.Refuse(keyRemoved)
	}
	tools := s.grant.view.All()
	i := slices.IndexFunc(tools, func(t *catalog.Tool) bool { return t.Offer.Name == config.OpsName && t.Own == own })
	if i < 0 {
		return s, source.Refuse("%s does not get the tool %s: the config needs an ops.ansible section, and must expose it", caller.Name, own)
	}
	encoded, err := json.Marshal(arguments, api.JSON)
	s.tool, s.record.Unawaited = tools[i], true
	s.out = &source.Call{
		Method: source.CallTool, Name: own, Route: caller.Route, Client: caller.Name,
		Params: rawjson.Object{{Name: "name", Value: rawjson.Quote(own)}, {Name: "arguments", Value: encoded}},
	}
	return s, err
}

// submitFor submits on an operator's word, and records a refusal.
func (h *Hub) submitFor(ctx context.Context, operator string, s submission) (*api.Job, error) {
	waiter, err := h.submit(ctx, s)
	if err != nil {
		return nil, h.refusedOperator(operator, err)
	}
	waiter.Leave()
	return &waiter.Job.Job, nil
}

func (h *Hub) refusedOperator(operator string, err error) error {
	if errors.Is(err, source.ErrUnavailable) {
		err = source.Refuse("ops is %v", err)
	}
	refusal := h.maskRefusal(err)
	if refusal == nil {
		return err
	}
	h.Refused(api.Event{Operator: operator, Reason: refusal.Reason})
	return refusal
}

// Playbooks lists the playbooks that can be checked.
func (h *Hub) Playbooks(ctx context.Context, operator string) ([]string, error) {
	s, err := h.opsCall(operatorCaller(operator), playbooksTool, struct{}{})
	if err != nil {
		return nil, err
	}
	result, err := s.tool.Offer.Source.Call(ctx, s.out)
	if err == nil && result.True("isError") {
		err = errors.New(results.Text(result))
	}
	if err != nil {
		return nil, source.Refuse("%s", h.label(err.Error(), maxReason))
	}
	playbooks, err := rawjson.Elements(result.Object("structuredContent").Get("playbooks"))
	names := make([]string, len(playbooks))
	for i, playbook := range playbooks {
		fields, _ := rawjson.Parse(playbook)
		names[i] = fields.Text("name")
	}
	return names, err
}

// Check starts a check.
func (h *Hub) Check(ctx context.Context, operator string, request api.CheckRequest) (*api.Job, error) {
	s, err := h.opsCall(operatorCaller(operator), checkTool, request)
	if err != nil {
		return nil, err
	}
	return h.submitFor(ctx, operator, s)
}

// Apply makes a request to apply a plan.
func (h *Hub) Apply(ctx context.Context, operator, plan string) (*api.Job, error) {
	s, err := h.opsCall(operatorCaller(operator), applyTool, applyArgs{Plan: plan})
	if err != nil {
		return nil, err
	}
	return h.submitFor(ctx, operator, s)
}

// Discard ends a ready plan and the requests to apply it.
func (h *Hub) Discard(ctx context.Context, operator, id, reason string) (*api.Plan, error) {
	if err := h.maskWords(&reason); err != nil {
		return nil, err
	}
	if err := h.plans.Discard(id, operator, reason); err != nil {
		return nil, h.refusedOperator(operator, err)
	}
	plan, _, err := h.plans.Get(ctx, id)
	return plan, err
}

// Replan checks again for a request that expired or went stale. The check and the request
// that follows it belong to the first request's client, who so finds them with hub_jobs.
func (h *Hub) Replan(ctx context.Context, operator, id string) (*api.Job, error) {
	old, err := h.job(ctx, id)
	if err != nil {
		return nil, err
	}
	if old.Target.Plan == "" || old.State != api.Expired && old.State != api.Stale {
		return nil, source.Refuse("only a request to apply a plan that has expired or gone stale can be planned again, and job %s (%s) is %s", id, old.Preview.Summary, old.State)
	}
	plan, _, err := h.plans.Get(ctx, old.Target.Plan)
	if err != nil {
		return nil, err
	}
	s, err := h.opsCall(callerOf(old), checkTool, api.CheckRequest{Playbook: plan.Playbook, Limit: plan.Limit})
	if err != nil {
		return nil, err
	}
	s.out.PreviousPlan = plan.ID
	s.record.Replaces, s.record.Operator, s.record.Policy = id, operator, "the operator "+operator+" asked to plan again"
	s.record.TraceID, s.record.Group = old.TraceID, old.Group
	return h.submitFor(ctx, operator, s)
}

// askAgain makes the request that follows Replan's check, and says what came of that.
func (h *Hub) askAgain(ctx context.Context, check *jobs.Job, plan string) string {
	old, err := h.jobs.Get(ctx, check.Replaces)
	var s submission
	if err == nil {
		// The stored reason is masked, and a write that holds the marker is refused.
		reason := strings.ReplaceAll(old.AgentReason, strings.TrimSuffix(mask.Marker, "]"), "[hidden")
		s, err = h.opsCall(callerOf(check), applyTool, applyArgs{Plan: plan, Reason: reason})
	}
	var request *api.Job
	if err == nil {
		s.record.Replaces, s.record.TraceID, s.record.Group, s.mustAsk = old.ID, old.TraceID, old.Group, true
		request, err = h.submitFor(ctx, check.Operator, s)
	}
	if err != nil {
		return h.label("the new plan could not be put up for approval: "+err.Error(), maxReason)
	}
	return "the new plan waits for approval as job " + request.ID
}
