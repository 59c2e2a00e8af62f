package offline

import (
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/config"
)

// Marking a flag fails only if the flag does not exist, hence the ignored errors.

func addFileFlag(command *cobra.Command, files *[]string) {
	command.Flags().StringArrayVarP(files, "filename", "f", nil, "a file, a folder, or - for stdin; may be repeated")
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json")
}

func addMaxNodesFlag(command *cobra.Command, limit *uint) {
	command.Flags().UintVar(limit, "max-nodes", uint(config.Defaults().MaxNodes), "the cluster's max-nodes setting")
}

func addOutputFlag(command *cobra.Command, output *string, formats ...string) {
	command.Flags().StringVarP(output, "output", "o", formats[0], "one of: "+strings.Join(formats, ", "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}
