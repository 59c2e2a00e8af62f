package offline

import (
	"strings"

	"github.com/spf13/cobra"
)

// Marking a flag fails only if the flag does not exist, hence the ignored errors.

func addFileFlag(command *cobra.Command, files *[]string) {
	command.Flags().StringArrayVarP(files, "filename", "f", nil, "a file, a folder, or - for stdin; may be repeated")
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json")
}

func addOutputFlag(command *cobra.Command, output *string, formats ...string) {
	command.Flags().StringVarP(output, "output", "o", formats[0], "one of: "+strings.Join(formats, ", "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}
