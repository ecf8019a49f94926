package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/store"
)

func moveCommand() *cobra.Command {
	return withConfig(&cobra.Command{
		Use:   "move",
		Short: "Move the SQLite store into PostgreSQL",
		Long: "Copies the SQLite store in state_dir into the empty database that the config's store section names, and verifies\n" +
			"the chains before and after. Stop hubd first. Waiting requests move along; the SQLite file stays, as a backup.",
		Example: "  hubd move --config hubd.yaml",
		Args:    noArgs,
	}, func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		var result *api.Verification
		if err := store.Move(cmd.Context(), cfg, func(db *store.DB) (err error) {
			result, err = verify(cmd.Context(), db, "")
			return err
		}); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Moved %d events to PostgreSQL, and the journal there is intact.\nHead: %s\n", result.Events, result.Anchor)
		return nil
	})
}
