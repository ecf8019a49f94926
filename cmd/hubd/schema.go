package main

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"hubd/internal/hub/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema",
		Long: "Prints a JSON Schema with which editors complete and check the config. Name it in the config's first line:\n" +
			"  # yaml-language-server: $schema=hubd.schema.json",
		Example: "  hubd schema > hubd.schema.json",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err != nil {
				return err
			}
			text, err := json.Marshal(schema, jsontext.WithIndent("  "))
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
			}
			return err
		},
	}
}
