package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/setup/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Probe everything that the config names",
		Long: "Tries the store, addresses, certificates, upstreams, OIDC issuers, container hosts, the Ansible repository with\n" +
			"its keys and vault, the trace collector and the notification targets, and says how to mend each failure.\n" +
			"It calls no tool and runs no playbook. Run it as hubd's user, with or without the hub running.",
		Example: "  sudo -u hubd hubd doctor --config /etc/hubd/hubd.yaml",
		Args:    noArgs,
	}
	opts := doctor.Options{Version: version}
	cmd.Flags().DurationVar(&opts.Timeout, "timeout", 20*time.Second, "how long each probe may take; Ansible's get ten times as long")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object for each probe")
	return withConfig(cmd, func(cmd *cobra.Command, cfg *config.Config, _ []string) (err error) {
		failed, all := 0, 0
		doctor.Run(cmd.Context(), cfg, opts, func(finding doctor.Finding) {
			if all++; finding.Status == doctor.Failed {
				failed++
			}
			err = cmp.Or(err, printLine(cmd, *asJSON, finding, finding.String()))
		})
		if failed > 0 {
			return fmt.Errorf("%d of %d probes failed", failed, all)
		}
		return err
	})
}

func healthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit with 0 if the hub is running and ready",
		Long:    "Asks the running hub over its admin socket whether it is ready. It is the container's health check.",
		Example: "  hubd health && echo up",
		Args:    noArgs,
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// A hub goes on with its last good config, so a bad file alone must not make it look down.
		socket := api.DefaultSocket
		cfg, configErr := config.Load(*path)
		if configErr == nil {
			socket = cfg.Admin.Socket
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		if err := doctor.Ready(ctx, socket); err != nil {
			return errors.Join(configErr, err)
		}
		return printLine(cmd, false, nil, "ready")
	}
	return cmd
}
