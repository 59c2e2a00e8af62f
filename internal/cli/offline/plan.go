package offline

import "github.com/spf13/cobra"

// Plan makes the plan command.
func Plan() *cobra.Command {
	return &cobra.Command{Use: "plan [NAME] -f FILE...", Short: "Show what would run"}
}
