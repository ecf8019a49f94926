package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"hubd/internal/hub/demo"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try a complete hub in a scratch folder",
		Long: "Starts a hub on loopback with a sample repository and scripted agents, and opens the console.\n" +
			"One agent asks to apply a real Ansible plan, and approving it changes files in the scratch folder.\n" +
			"Without a terminal it decides with hubtui's subcommands, and prints each step.\n" +
			"It needs git, ansible-playbook and hubtui, and removes the folder when it ends.",
		Example: "  hubd demo\n  hubd demo --no-console\n  hubd demo | less",
		Args:    noArgs,
	}
	noConsole := cmd.Flags().Bool("no-console", false, "leave the requests waiting, and run until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts := demo.Options{Mode: demo.Story, Version: version, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
		if *noConsole {
			opts.Mode = demo.Serve
		} else if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
			opts.Mode = demo.Console
		}
		// Neither a closed terminal or pipe nor a second Ctrl+C may skip the cleaning up.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		return demo.Run(ctx, opts)
	}
	return cmd
}
