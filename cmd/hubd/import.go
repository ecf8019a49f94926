package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/setup/importer"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert an mcpServers file or an agentgateway config",
		Long: "Prints a config converted from the MCP servers of Claude, Cursor or VS Code, or from agentgateway's config.\n" +
			"Standard error shows each client's tools before and after, and names what could not be carried over.\n" +
			"Access is never widened. Inline secrets go to private files. FILE is left as it is.",
		Example: "  hubd import ~/.cursor/mcp.json --output hubd.yaml\n  hubd import agentgateway.yaml > hubd.yaml",
		Args:    oneFile("convert"),
	}
	var opts importer.Options
	cmd.Flags().StringVarP(&opts.Output, "output", "o", "", "write the config to this new `file`, with paths relative to it where they can be")
	cmd.Flags().StringVar(&opts.SecretsDir, "secrets-dir", "", "the `folder` for inline secrets (default: secrets, beside --output or here)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Source = args[0]
		result, err := importer.Convert(opts)
		if err == nil {
			err = result.Save()
		}
		if err == nil && opts.Output == "" {
			_, err = fmt.Fprint(cmd.OutOrStdout(), result.YAML)
		}
		if err == nil {
			_, err = fmt.Fprint(cmd.ErrOrStderr(), result.Report)
		}
		return err
	}
	return cmd
}
