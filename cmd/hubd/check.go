package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/config"
	"hubd/internal/hub/policy"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the config, offline",
		Long:    "Validates the config and compiles its rules. It reads no other file and contacts nothing: `hubd doctor` does.",
		Example: "  hubd check --config /etc/hubd/hubd.yaml",
		Args:    noArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	return withConfig(cmd, func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		if _, err := policy.Compile(cfg); err != nil {
			return err
		}
		summary := struct {
			Config    string `json:"config"`
			Routes    int    `json:"routes"`
			Upstreams int    `json:"upstreams"`
			Rules     int    `json:"rules"`
		}{cfg.Path, len(cfg.Routes), len(cfg.Upstreams), len(cfg.Rules)}
		text := fmt.Sprintf("%s is valid (routes: %d, upstreams: %d, rules: %d)", cfg.Path, summary.Routes, summary.Upstreams, summary.Rules)
		if summary.Routes == 0 {
			text += "\nIt has no route, so no agent can connect."
		}
		return printLine(cmd, *asJSON, summary, text)
	})
}
