package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no event of the journal was changed, removed or added",
		Long: "Checks both hash chains, with or without a running hub. Whoever can write to the store can also rebuild\n" +
			"the chains; --head, taken from a notification or from an earlier run, shows that too.",
		Example: "  hubd verify --config hubd.yaml\n  hubd verify --head 1204:9f2c…",
		Args:    noArgs,
	}
	head := cmd.Flags().String("head", "", "a head of the actions chain, as NUMBER:HASH, that the journal must still hold")
	asJSON := cmd.Flags().Bool("json", false, "print the result as one JSON object")
	return withConfig(cmd, func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		db, err := store.OpenReader(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		defer db.Close()
		result, err := verify(cmd.Context(), db, *head)
		switch {
		case *asJSON && result != nil:
			line, _ := json.Marshal(result) // strings and numbers
			fmt.Fprintf(cmd.OutOrStdout(), "%s\n", line)
		case err == nil:
			fmt.Fprintf(cmd.OutOrStdout(), "The journal is intact: %d events, up to number %d.\nHead: %s\n", result.Events, result.Head, result.Anchor)
		}
		return err
	})
}

// verify also returns a broken chain as an error.
func verify(ctx context.Context, db *store.DB, head string) (*api.Verification, error) {
	result, err := journal.Verify(ctx, db, head)
	if err != nil {
		return nil, err
	}
	if !result.OK {
		err = errors.New("the journal is not intact: " + result.Problem)
	}
	return result, err
}
