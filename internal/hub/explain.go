package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

func (h *Hub) grantOf(client string) (*grant, error) {
	caller, err := h.findClient(client)
	if err != nil {
		return nil, err
	}
	if g := h.grant(caller, nil); g != nil {
		return g, nil
	}
	return nil, notFound("the config no longer has the client %s", caller.stored())
}

// Tools lists what a client gets, and what would happen to a call of each.
func (h *Hub) Tools(client string) ([]api.ClientTool, error) {
	g, err := h.grantOf(client)
	if err != nil {
		return nil, err
	}
	var tools []api.ClientTool
	for _, tool := range g.view.All() {
		verdict, preApproved := policy.Allow, ""
		if tool.Offer.Upstream == nil && tool.Own == checkTool {
			preApproved = "listed playbooks are"
		}
		if tool.Gated() {
			if verdict, _ = g.decide(tool, []byte("{}"), preApproved); g.rulesFor(tool.Offer.Name, tool.Own).ReadsArguments() {
				verdict = "depends"
			}
		}
		tools = append(tools, api.ClientTool{Name: tool.Name, Upstream: tool.Offer.Name, Write: gatedWrite(tool), Verdict: string(verdict)})
	}
	return tools, nil
}

type explanation struct{ api.Explanation }

func (e *explanation) step(label, format string, args ...any) {
	e.Steps = append(e.Steps, api.Fact{Label: label, Value: fmt.Sprintf(format, args...)})
}

func (e *explanation) end(verdict policy.Verdict, label, reason string) *api.Explanation {
	e.step(label, "%s", reason)
	e.Verdict, e.Reason = string(verdict), reason
	return &e.Explanation
}

// Explain takes a call through the checks that a real one meets, and runs nothing.
func (h *Hub) Explain(ctx context.Context, question api.Question) (*api.Explanation, error) {
	g, err := h.grantOf(question.Client)
	if err != nil {
		return nil, err
	}
	if kind := question.Arguments.Kind(); question.Arguments != nil && kind != '{' && kind != 'n' {
		return nil, invalid("the arguments must be a JSON object")
	}
	var e explanation
	e.step("client", "%s on the route %s", g.Name, g.Route)
	tool := g.view.Tool(question.Tool)
	if tool == nil {
		return e.end(policy.Deny, "exposure", g.whyAbsent(question.Tool)), nil
	}
	kind := "read"
	if gatedWrite(tool) {
		kind = "write"
	}
	e.step("exposure", "it gets %s from %s, as a %s", tool.Own, tool.Offer.Name, kind)
	out := &source.Call{Method: source.CallTool, Name: tool.Own, Route: g.Route, Client: g.Name, Params: rawjson.Object{{Name: "name", Value: rawjson.Quote(tool.Own)}}}
	if question.Arguments != nil {
		out.Params = out.Params.With("arguments", question.Arguments)
	}
	if err := h.freezes.Now().Check(g.Route, g.Name, false); err != nil {
		return e.end(policy.Deny, stepFreeze, err.Error()), nil
	}
	if err := g.limits.Spend(ctx, g.access.Budget, 0); err != nil && budgeted(tool) {
		return e.end(policy.Deny, "budget", h.label(err.Error(), maxReason)), nil
	}
	if !tool.Gated() {
		return e.end(policy.Allow, stepRules, "the tool only serves the client's own jobs and results"), nil
	}
	if !tool.Write {
		if verdict, why := g.decide(tool, out.Arguments(), ""); verdict != policy.Ask {
			return e.end(verdict, stepRules, h.label(why, maxReason)), nil
		}
	}
	judged, err := h.judge(ctx, g, tool, out)
	switch {
	case err != nil && judged.step == stepTarget && !errors.As(err, new(*source.Refusal)):
		return e.end(policy.Deny, judged.step, h.label(tool.Offer.Name+" is "+err.Error(), maxReason)), nil
	case err != nil:
		return e.end(policy.Deny, judged.step, h.label(err.Error(), maxReason)), nil
	case judged.target.Preview.Summary != "":
		e.step(stepTarget, "%s", h.Masker.Text(judged.target.Preview.Summary))
	}
	e.step(stepFreeze, "none applies")
	return e.end(judged.verdict, stepRules, h.label(judged.why, maxReason)), nil
}

func (g *grant) whyAbsent(name string) string {
	const unknown = "; the client is told that there is no such tool"
	route := g.state.Config.Routes[g.Route]
	why := fmt.Sprintf("no upstream offers a tool named %.80q: `hubtui tools %s` lists the names", name, g.Name)
	if down := g.view.Down(name); down != nil {
		return "the upstream " + down.Name + " is down, so its tools are not offered"
	}
	for _, offer := range g.state.catalog.Offers {
		tools := g.state.catalog.Tools(offer.Name)
		i := slices.IndexFunc(tools, func(t *catalog.Tool) bool { return t.Name == name })
		_, exposed := route.Expose[offer.Name]
		switch {
		case i < 0:
			if slices.ContainsFunc(g.state.held, func(pin api.Pin) bool { return pin.Upstream == offer.Name && offer.PublicName(pin.Tool) == name }) {
				return "its definition waits for an operator: see `hubtui pins`" + unknown
			}
		case exposed && route.ReadOnly && tools[i].Write:
			return "it is a write, and the route is read_only" + unknown
		default:
			why = "`expose` does not give it to this client, or its name collides with another's" + unknown
		}
	}
	return why
}
