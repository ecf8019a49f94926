package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"hubd/internal/hub/daemon"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the hub",
		Long: "Runs the hub until SIGTERM or SIGINT. The log goes to standard error, as JSON lines unless that is a terminal.\n" +
			"The config is read again when the file changes, and on SIGHUP; a bad file leaves the last good one in force.",
		Example: "  hubd serve --config /etc/hubd/hubd.yaml",
		Args:    noArgs,
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		// A log reader that goes away must not end the hub. Ignoring the signal would pass that on to children.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return daemon.Run(cmd.Context(), daemon.Options{
			ConfigPath: *path, Version: version, Log: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd())), Reload: reload,
		})
	}
	return cmd
}
