// Package artifacts is the artifacts command. It lists a run's files from its journal, and moves files through a helper pod.
package artifacts

import (
	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
)

// Command returns the artifacts command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "artifacts",
		Short: "List, download, upload and prune the files that tasks pass",
		Long: `List, download, upload and prune the files that tasks pass.
All but list start a pod in the namespace, so they need no credentials on this
machine, and reach a PersistentVolumeClaim too.`,
		// Without these, cobra would answer a mistyped subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(listCommand(env), getCommand(env), putCommand(env), pruneCommand(env))
	return cmd
}
