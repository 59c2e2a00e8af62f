package doctor

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/core/table"
)

// Version returns the version command.
func Version(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of this CLI, and of the cluster's Weft, Tekton and Kubernetes", Args: cobra.NoArgs}
	clientOnly := cmd.Flags().Bool("client", false, "ask no cluster")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t := &table.Table{}
		if build, known := debug.ReadBuildInfo(); known {
			t.AddField("CLI", build.Main.Version)
		}
		if *clientOnly {
			return env.PrintTables(t)
		}
		c, err := env.Connect()
		if err != nil {
			_ = env.PrintTables(t) // the other error says more
			return err
		}
		add := func(name, value string, err error) {
			if err != nil {
				value = "unknown: " + env.Explain(err)
			}
			t.AddField(name, value)
		}
		image, err := controllerImage(cmd.Context(), c)
		add("Controller", image, err)
		_, tekton, err := findTekton(cmd.Context(), c)
		add("Tekton", tekton, err)
		kubernetes, err := kubernetesVersion(cmd.Context(), c)
		add("Kubernetes", kubernetes, err)
		return env.PrintTables(t)
	}
	return cmd
}
