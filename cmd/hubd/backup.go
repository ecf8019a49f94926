package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hubd/internal/hub/config"
	"hubd/internal/hub/store"
)

func backupCommand() *cobra.Command {
	return withConfig(&cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to a new file, while the hub runs",
		Long: "Writes one consistent moment of the store, SQLite or PostgreSQL, to a new SQLite file. The key file is not in it.\n" +
			"To restore, stop hubd, and put the file as hubd.db into an empty state_dir. Jobs that were waiting then end unrun.",
		Example: "  hubd backup --config hubd.yaml /backups/hubd-$(date +%F).db",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one file to write: `%s FILE`", cmd.CommandPath())
			}
			return nil
		},
	}, func(cmd *cobra.Command, cfg *config.Config, args []string) error {
		db, err := store.OpenReader(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		defer db.Close()
		if err := db.Backup(cmd.Context(), args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", args[0])
		return nil
	})
}
