package hub

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// decide applies the rules, then trust. PreApproved is the source's reason, if it has one, why no human is needed.
func (g *grant) decide(tool *catalog.Tool, arguments jsontext.Value, preApproved string) (verdict policy.Verdict, why string) {
	verdict, why = g.rulesFor(tool.Offer.Name, tool.Own).Decide(arguments)
	switch {
	case verdict == policy.Deny:
		return verdict, why
	case tool.Is(catalog.AskTool):
		return policy.Ask, "only an operator can answer a question"
	case g.Route == api.OperatorRoute && preApproved == "":
		return policy.Ask, "an operator's own request is reviewed like any other"
	case verdict != "":
		return verdict, why
	case !tool.Write:
		return policy.Allow, "the tool is a read"
	case g.access.Trusted:
		return policy.Allow, "the client is trusted"
	case preApproved != "":
		return policy.Allow, preApproved
	}
	return policy.Ask, "the tool is a write, and the client is not trusted"
}

// mayRead applies the rules to a source's prompts and resources. Only a tool's result can carry a ticket, so a rule that would ask refuses.
func (g *grant) mayRead(offer *catalog.Offer) error {
	if verdict, why := g.rulesFor(offer.Name, "").Decide([]byte("{}")); verdict == policy.Ask || verdict == policy.Deny {
		return denied(why)
	}
	return nil
}

func denied(why string) error {
	return source.Refuse("The hub denies this call by %s. Nothing was done. Only the operator can change the rules.", why)
}

// changes reports whether a freeze stops the tool. A question changes nothing.
func changes(tool *catalog.Tool) bool { return tool.Write && !tool.Is(catalog.AskTool) }

// gatedWrite reports whether operators see the tool as a write. hub_cancel is one only to its client.
func gatedWrite(tool *catalog.Tool) bool { return tool.Write && tool.Gated() }

// budgeted is false for the tools with which a client out of budget still collects what it has started.
func budgeted(tool *catalog.Tool) bool { return tool.Gated() || tool.Is(catalog.PageTool) }

// judgement is what the hub has found out about a call that is to become a job.
type judgement struct {
	target  source.Target
	verdict policy.Verdict
	why     string
	// step names the check that refused the call, if one did.
	step string
}

// The checks of judge, in their order.
const (
	stepArguments = "arguments"
	stepTarget    = "target"
	stepFreeze    = "freeze"
	stepRules     = "rules and trust"
)

// judge checks a call before any human is asked.
func (h *Hub) judge(ctx context.Context, g *grant, tool *catalog.Tool, out *source.Call) (j judgement, err error) {
	if err := checkParams(tool, out.Params); err != nil {
		return judgement{step: stepArguments}, err
	}
	if j.target, err = tool.Offer.Source.Resolve(ctx, out); err != nil {
		return judgement{step: stepTarget}, undone(err)
	}
	if err := h.freezes.Now().Check(g.Route, g.Name, changes(tool)); err != nil {
		return judgement{step: stepFreeze}, err
	}
	if j.verdict, j.why = g.decide(tool, out.Arguments(), j.target.PreApproved); j.verdict == policy.Deny {
		return judgement{step: stepRules}, denied(j.why)
	}
	return j, nil
}

func checkParams(tool *catalog.Tool, params rawjson.Object) error {
	encoded := params.JSON()
	if err := rawjson.Unambiguous(encoded); err != nil {
		return source.Refuse("The call can be read in more than one way: %v. Nothing was done. Send each key once, in valid UTF-8.", err)
	}
	if pointer, found := mask.FindMarker(encoded); found && changes(tool) {
		return source.Refuse("The field %s holds the hub's mask marker, which stands for a secret that you were not shown. "+
			"Writing it back would destroy that secret. Nothing was done. Leave that part out, or ask the operator to make the change.", pointer)
	}
	return nil
}

// undone marks an error from before a call was sent.
func undone(err error) error {
	if errors.As(err, new(*source.Refusal)) || errors.Is(err, source.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", source.ErrUnavailable, err)
}
