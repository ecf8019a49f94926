// Command hubd puts MCP servers and operations tools behind keys, approval and a journal.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"hubd/internal/hub/config"
	"hubd/internal/ops/ansible"
)

// version is set by the linker.
var version = "dev"

func main() {
	ansible.Supervise()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "hubd:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hubd",
		Short: "Let AI agents work on your servers, with each write approved and everything on record",
		Long: "hubd serves MCP to AI agents. It puts upstream MCP servers and its own Ansible and Docker tools behind\n" +
			"per-client keys, holds each write until an operator approves it in hubtui, and records every call.",
		Example:       "  hubd demo\n  hubd init && hubd serve",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		initCommand(),
		importCommand(),
		keyCommand(),
		checkCommand(),
		doctorCommand(),
		schemaCommand(),
		serveCommand(),
		demoCommand(),
		healthCommand(),
		verifyCommand(),
		backupCommand(),
		moveCommand(),
		manCommand(),
	)
	return root
}

// configFlag adds --config to a command, and returns where its value goes.
func configFlag(cmd *cobra.Command) *string {
	path := os.Getenv("HUBD_CONFIG")
	if path == "" {
		path = "hubd.yaml"
	}
	return cmd.Flags().StringP("config", "c", path, "the config file; $HUBD_CONFIG sets the default")
}

// withConfig gives a command --config, and runs it on the loaded file.
func withConfig(cmd *cobra.Command, run func(cmd *cobra.Command, cfg *config.Config, args []string) error) *cobra.Command {
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(*path)
		if err != nil {
			return err
		}
		return run(cmd, cfg, args)
	}
	return cmd
}

// noArgs replaces cobra.NoArgs, which would call a config's name an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("config") != nil:
		return fmt.Errorf("`%s` takes no argument such as %q: name a config with --config", cmd.CommandPath(), args[0])
	}
	return fmt.Errorf("`%s` takes no argument: see `%[1]s --help`", cmd.CommandPath())
}

func oneFile(verb string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one file to %s: `%s FILE`", verb, cmd.CommandPath())
		}
		return nil
	}
}
