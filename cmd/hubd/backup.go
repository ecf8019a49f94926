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
			"To restore, stop hubd, move hubd.db and its -wal and -shm files out of state_dir, and copy the file there as hubd.db.\n" +
			"Jobs that were waiting then end unrun.",
		Example: "  hubd backup --config hubd.yaml /backups/hubd-$(date +%F).db",
		Args:    oneFile("write"),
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
