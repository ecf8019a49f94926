package containers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/compose"
	"hubd/internal/ops/docker"
)

type redeployArgs struct {
	Name   string `json:"name" jsonschema:"The stack's exact name."`
	Host   string `json:"host,omitempty" jsonschema:"Needed if more than one host has that name, or if any host is down."`
	Pull   bool   `json:"pull,omitempty" jsonschema:"Pull its images first, which may bring new versions. Default: false."`
	Reason string `json:"reason,omitempty" jsonschema:"Why, in a sentence, for the person who approves."`
}

func (c *Containers) redeployTool() source.Tool {
	return changeTool(c, changeSpec[redeployArgs]{
		name: "stack_redeploy",
		description: "Redeploy one stack from its own files or git branch, with its variables kept, and report its containers afterwards. It cannot edit " +
			"the stack. A failed redeploy can leave the stack down, so restart a container if that is enough. Protected and stopped stacks are " +
			"always refused. A person may have to approve it first, and it can take minutes. ",
		subject: func(args redeployArgs) (lookup, string) {
			return lookup{kind: "stack", name: args.Name, change: true}, args.Host
		},
		prepare: c.prepareRedeploy,
	})
}

func (c *Containers) prepareRedeploy(ctx context.Context, found candidate, args redeployArgs) (change, error) {
	redeploy, err := found.redeploy(ctx, args.Pull)
	variables, inspectErr := found.memberVariables(ctx)
	if inspectErr != nil {
		return change{}, undone(inspectErr, c.Masker)
	}
	if redeploy != nil {
		variables = append(variables, redeploy.Variables...)
	}
	masker := c.maskerFor(variables, allBut(found.members...))
	if err != nil {
		return change{}, undone(err, masker)
	}
	// The containers are in it because the approval screen lists them.
	definition := fmt.Appendf(redeploy.Definition, "%q", names(redeploy.Containers))
	return change{
		target: source.Target{
			Identity: found.identity(found.name + " " + c.Digest(definition)),
			Preview:  c.previewRedeploy(found, redeploy, args.Pull),
			Lane:     "stack " + found.host + "/" + plain(found.name),
		},
		run: func(ctx context.Context, call *source.Call) (rawjson.Object, error) {
			status(call, "Redeploying "+found.name+" on "+found.host)
			err := redeploy.Run(ctx, func(line string) {
				if call.Job != nil {
					call.Job.Print(masker.Text(line))
				}
			})
			return c.conclude(ctx, call, outcome{
				found: found, masker: masker, err: err, act: "redeploy", done: "Redeployed", before: found.members,
				affected: func(other docker.Container) bool { return plain(other.Stack) == plain(found.name) && !other.OneOff },
			})
		},
	}, nil
}

func (c candidate) redeploy(ctx context.Context, pull bool) (*docker.Redeploy, error) {
	switch {
	case c.environment == nil:
		return compose.Prepare(ctx, compose.Request{Engine: c.engine, Address: c.address, Containers: c.members, Pull: pull})
	case c.stack == nil:
		return nil, source.Refuse("The stack %s on %s was started outside Portainer, which has no file for it. Restart its containers instead.", c.name, c.host)
	}
	redeploy, err := c.environment.Prepare(ctx, c.stack, pull)
	if err == nil {
		redeploy.Containers = c.members
	}
	return redeploy, err
}

func (c candidate) memberVariables(ctx context.Context) (all []docker.Variable, err error) {
	for _, member := range c.members {
		details, err := c.engine.Inspect(ctx, member)
		if err != nil {
			return nil, err
		}
		all = append(all, details.Env...)
	}
	return all, nil
}

func (c *Containers) previewRedeploy(found candidate, redeploy *docker.Redeploy, pull bool) api.Preview {
	recreates := api.Fact{Label: "recreates", Value: strings.Join(c.marked(redeploy.Containers, found.view), ", ")}
	images := api.Fact{Label: "images", Value: "those already on the host"}
	preview := api.Preview{Summary: fmt.Sprintf("redeploy %s on %s", found.name, found.host), Scope: count(len(redeploy.Containers), "container")}
	if pull {
		preview.Scope, images.Value = preview.Scope+"  pull", "pulled first, so new versions may arrive"
	}
	verb := "recreates"
	if len(redeploy.Containers) == 0 {
		recreates.Value = "nothing: the stack has no containers now, and gets new ones"
	} else if redeploy.OnlyChanged {
		verb, recreates.Value = "may recreate", recreates.Value+"; of these, only those whose image or settings have changed"
	}
	protected := those(redeploy.Containers, func(member docker.Container) bool { return c.protection.container(member, found.view) != "" })
	if len(protected) > 0 {
		preview.Warnings = []string{fmt.Sprintf("This %s %s: %s.", verb, count(len(protected), "protected container"), strings.Join(names(protected), ", "))}
	}
	preview.Warnings = slices.Concat(preview.Warnings, []string{redeploy.OnFailure + "."}, redeploy.Warnings)
	preview.Facts = append([]api.Fact{recreates, images}, redeploy.Facts...)
	return preview
}
