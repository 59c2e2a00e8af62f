package offline

import "github.com/spf13/cobra"

// Validate makes the validate command.
func Validate() *cobra.Command {
	return &cobra.Command{Use: "validate -f FILE...", Short: "Check files, with no cluster"}
}
