package main

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
)

// printLine prints a command's result: value as one line of JSON for --json, and text otherwise.
func printLine(cmd *cobra.Command, asJSON bool, value any, text string) error {
	if asJSON {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		text = string(encoded)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}
