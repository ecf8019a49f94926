package containers

import (
	"context"
	"fmt"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

type restartArgs struct {
	Name   string `json:"name" jsonschema:"The container's exact name."`
	Host   string `json:"host,omitempty" jsonschema:"Needed if more than one host has that name, or if any host is down."`
	Reason string `json:"reason,omitempty" jsonschema:"Why, in a sentence, for the person who approves."`
}

func (c *Containers) restartTool() source.Tool {
	return changeTool(c, changeSpec[restartArgs]{
		name: "container_restart",
		description: "Restart one container, or start a stopped one, and report its state and health afterwards. It keeps its image and settings: " +
			"to apply new ones, redeploy its stack. Protected containers are always refused. A person may have to approve it first. ",
		subject: func(args restartArgs) (lookup, string) {
			return lookup{kind: "container", name: args.Name, change: true}, args.Host
		},
		prepare: c.prepareRestart,
	})
}

func (c *Containers) prepareRestart(ctx context.Context, found candidate, _ restartArgs) (change, error) {
	details, err := found.engine.Inspect(ctx, found.container)
	if err != nil {
		return change{}, undone(err, c.Masker)
	}
	if details.State == "dead" || details.State == "removing" {
		return change{}, source.Refuse("The container %s is %s and cannot be started. Redeploy its stack instead.", found.name, details.State)
	}
	return change{
		target: source.Target{Identity: found.identity(found.id), Preview: c.previewRestart(found, details)},
		run: func(ctx context.Context, call *source.Call) (rawjson.Object, error) {
			masker := c.maskerFor(details.Env, allBut(found.container))
			status(call, "Restarting "+found.name+" on "+found.host)
			err := found.engine.Restart(ctx, details)
			return c.conclude(ctx, call, outcome{
				found: found, masker: masker, err: err, act: "restart", done: "Restarted",
				affected: func(other docker.Container) bool { return other.ID == found.id },
			})
		},
	}, nil
}

func (c *Containers) previewRestart(found candidate, details docker.Details) api.Preview {
	preview := api.Preview{Summary: fmt.Sprintf("restart %s on %s", found.name, found.host), Facts: []api.Fact{
		{Label: "container", Value: fmt.Sprintf("%s (%.12s)", found.name, found.id)},
		{Label: "state", Value: condition(details) + "; " + found.container.Status},
		{Label: "image", Value: details.Image},
	}}
	if details.Stack != "" {
		preview.Facts = append(preview.Facts, api.Fact{Label: "stack", Value: details.Stack})
	}
	if details.Stopped() {
		preview.Warnings = append(preview.Warnings, found.name+" is stopped, and will be started.")
	}
	if guests := those(found.containers, func(other docker.Container) bool { return other.SharesNetworkOf(found.container) }); len(guests) > 0 {
		preview.Warnings = append(preview.Warnings,
			"These use its network, and lose it until they are restarted too: "+strings.Join(c.marked(guests, found.view), ", ")+".")
	}
	return preview
}

// marked returns the containers' names, with a mark on the protected ones.
func (c *Containers) marked(containers []docker.Container, v *view) []string {
	all := names(containers)
	for i, container := range containers {
		if c.protection.container(container, v) != "" {
			all[i] += " (protected)"
		}
	}
	return all
}
