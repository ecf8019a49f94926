package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/setup/scaffold"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first config, with fresh keys",
		Long: "Writes a small config in which every write waits for approval, and prints the lines that connect\n" +
			"Claude Code, Cursor, Codex and the MCP Inspector. It never replaces a file.",
		Example: "  hubd init --docker /var/run/docker.sock --ansible ~/homeserver\n" +
			"  sudo hubd init --system --ansible git@example.org:me/servers.git --playbook site.yml",
		Args: noArgs,
	}
	var opts scaffold.Options
	path, flags := configFlag(cmd), cmd.Flags()
	flags.StringVar(&opts.Listen, "listen", scaffold.DefaultListen, "the `address` that agents connect to")
	flags.BoolVar(&opts.System, "system", false, "write "+scaffold.SystemConfig+" for the packaged service or the container")
	flags.StringVar(&opts.Docker, "docker", "", "a Docker engine's `socket`, for the container tools")
	flags.StringVar(&opts.Repo, "ansible", "", "a git `repository` of playbooks: a folder or a URL")
	flags.StringArrayVar(&opts.Playbooks, "playbook", nil, "a `playbook` that agents may use; repeat it for more (default: those in a local repository)")
	flags.StringVar(&opts.Inventory, "inventory", "", "the `inventory` in that repository (default: ansible.cfg's, or one with a usual name)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Path = *path; opts.System && !flags.Changed("config") {
			opts.Path = scaffold.SystemConfig
		}
		next, err := scaffold.Init(cmd.Context(), opts)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), next)
		}
		return err
	}
	return cmd
}
