package artifacts

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/run/outputs"
)

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{Use: "list RUN [NODE]", Aliases: []string{"ls"}, Short: "List the files that the tasks of a run or a node wrote"}
	format := output.AddFlag(cmd)
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		switch found := Beneath(n); {
		case format.IsSet():
			return env.PrintArtifacts(format, found)
		case len(found) == 0:
			env.Warnf("No artifacts found in %s.", n.Title())
			return nil
		default:
			rows := &table.Table{}
			rows.AddText("NODE", "NAME", "LOCATION")
			for _, artifact := range found {
				rows.AddText(artifact.Path, artifact.Name, cmp.Or(artifact.Reference, artifact.URL))
			}
			return env.PrintTables(rows)
		}
	})
}

// Beneath returns the artifacts of the tasks at and beneath a node. A group's results only repeat those.
func Beneath(top *runtree.Node) []output.Artifact {
	found := []output.Artifact{}
	for n := range top.All {
		if !n.IsGroup() {
			found = append(found, outputs.Artifacts(n.FullPath, n.Body().Store, n.Outcome.Results)...)
		}
	}
	return found
}
