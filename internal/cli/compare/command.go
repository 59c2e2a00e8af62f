package compare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// Command returns the compare command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "compare RUN RUN... | RUN --loop NODE",
		Short:   "Show the params, results and metrics of runs, or of a loop's iterations, in one table",
		Example: "  tkn weft compare monday tuesday\n  tkn weft compare sweep --loop train --sort=-accuracy",
	}
	loop := cmd.Flags().String("loop", "", "compare the iterations of this node")
	by := cmd.Flags().String("sort", "", "the column to sort by, with a minus before it for the greatest first")
	format := output.AddFlag(cmd)
	return env.OnRun(cmd, command.AnyNumber, func(ctx context.Context, t runtree.Target) error {
		if cmd.Flags().Changed("loop") == (len(t.Args) > 0) {
			return errors.New("name either several runs, or one run and --loop NODE")
		}
		comparison, err := read(ctx, t, *loop)
		if err == nil {
			err = Sort(comparison, *by)
		}
		switch {
		case err != nil:
			return err
		case format.IsSet():
			return env.PrintComparison(format, comparison)
		default:
			return env.PrintTables(tableOf(comparison))
		}
	})
}

func read(ctx context.Context, t runtree.Target, loop string) (output.Comparison, error) {
	if len(t.Args) == 0 {
		t.Args = []string{loop}
		n, err := t.Node(ctx)
		if err != nil {
			return output.Comparison{}, err
		}
		return OfLoop(n)
	}
	var roots []*runtree.Node
	for _, name := range slices.Insert(t.Args, 0, t.Run.Name) {
		root, err := t.ReadNamed(ctx, name)
		if err != nil {
			return output.Comparison{}, err
		}
		roots = append(roots, root)
	}
	return Of(roots), nil
}

func tableOf(comparison output.Comparison) *table.Table {
	const maxCell = 40
	t := &table.Table{}
	t.AddText(append([]string{"NAME", "STATUS"}, comparison.Columns...)...)
	for _, row := range comparison.Rows {
		cells := []string{cmp.Or(row.Path, row.Run), row.State}
		for _, column := range comparison.Columns {
			cells = append(cells, plain.Clip(plain.Text(cmp.Or(row.Values[column], "-")), maxCell))
		}
		t.AddText(cells...)
	}
	return t
}
