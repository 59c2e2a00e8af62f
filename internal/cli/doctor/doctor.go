// Package doctor contains the commands that look at the installation: doctor and version.
package doctor

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/core/table"
)

// verdict is how a check came out.
type verdict table.Cell

var (
	fine    = verdict{Text: "ok", Colour: table.Green}
	advice  = verdict{Text: "advice", Colour: table.Yellow}
	problem = verdict{Text: "problem", Colour: table.Red}
	unknown = verdict{Text: "unknown", Colour: table.Grey}
)

// check returns what it found, and what to change.
type check func(context.Context, *cluster.Client) (verdict, string, error)

// Command returns the doctor command.
func Command(env *command.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster for Weft, and say what to change",
		Long:  "Check a cluster for Weft, and say what to change. It changes nothing itself.\nIt exits with 1 if it finds a problem. What you may not read is listed as unknown.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := env.Connect()
			if err != nil {
				return err
			}
			t := &table.Table{}
			var failure error
			for _, each := range checks {
				outcome, text, err := each.check(cmd.Context(), c)
				switch {
				case apierrors.IsForbidden(err):
					outcome, text = unknown, env.Explain(err)
				case apierrors.IsNotFound(err):
					outcome, text = problem, err.Error()+"; docs/operate/install.md says how to install Tekton and Weft"
				case err != nil:
					return err
				}
				if t.Add(table.Cell(outcome), table.Cell{Text: each.subject}, table.Cell{Text: text}); outcome == problem {
					failure = errors.New("the cluster has a problem")
				}
			}
			return errors.Join(env.PrintTables(t), failure)
		},
	}
}
