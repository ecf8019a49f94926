package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// complete offers the hub's own names for a command's first argument, except over ssh, which might prompt.
func (a *app) complete(use string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		words := strings.Fields(use)
		if len(args) > 0 || len(words) < 2 || a.newClient() != nil || strings.HasPrefix(a.address, "ssh:") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		names := a.names(ctx, strings.Trim(words[1], "[]"))
		// Shells evaluate parts of what they complete, so only plain names are offered.
		return slices.DeleteFunc(names, func(name string) bool {
			return name != text.Escape(name) || strings.ContainsAny(name, " $`\\\"'();&|<>*?")
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// names returns nothing when the hub cannot be asked: a completion has no place for an error.
func (a *app) names(ctx context.Context, kind string) (names []string) {
	switch kind {
	case "ID":
		jobs, _ := a.hub.Jobs(ctx, api.JobQuery{Limit: 30})
		for i := range jobs {
			names = append(names, jobs[i].ID)
		}
	case "PLAN":
		plans, _ := a.hub.Plans(ctx, "", 30)
		for i := range plans {
			names = append(names, plans[i].ID)
		}
	case "PLAYBOOK":
		names, _ = a.hub.Playbooks(ctx)
	case "CLIENT":
		if status, err := a.hub.Status(ctx); err == nil {
			for i := range status.Clients {
				names = append(names, report.ClientName(&status.Clients[i]))
			}
		}
	}
	return names
}
