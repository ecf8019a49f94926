package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/config"
)

func keyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Make a key for a client or operator",
		Long: "Prints a new key and its hash. Give the key to the agent or person, and put the key_hash line in the config.\n" +
			"hubd keeps no copy of the key.",
		Example: "  hubd key\n  hubd key --stdin < existing-key",
		Args:    noArgs,
	}
	existing := cmd.Flags().Bool("stdin", false, "print the hash of the key on standard input instead")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var made struct {
			Key  string `json:"key,omitzero"`
			Hash string `json:"key_hash"`
		}
		text := ""
		if *existing {
			key, err := config.ReadSecret(cmd.InOrStdin(), "standard input")
			if err != nil {
				return err
			}
			made.Hash = config.HashKey(key)
		} else {
			made.Key, made.Hash = config.NewKey()
			text = "key: " + made.Key + "\n"
		}
		return printLine(cmd, *asJSON, made, fmt.Sprintf("%skey_hash: %q", text, made.Hash))
	}
	return cmd
}
