package show

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plan"
)

// Results returns the results command.
func Results(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "results RUN [NODE]",
		Short: "Print the results of a run or a node",
		Long: `Print the results of a run or a node, one NAME=VALUE a line.
A loop gives a list for each result, from the iterations that succeeded.`,
		Example: "  tkn weft results nightly --name rows | jq length\n  tkn weft results nightly 'load[orders]' -o json",
	}
	name := cmd.Flags().String("name", "", "print this result's value alone, exactly as it is")
	format := output.AddFlag(cmd)
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		if !n.Ended() {
			return fmt.Errorf("%s has not ended, so it has no results yet", n.Title())
		}
		results := map[string]plan.Value{}
		maps.Copy(results, n.Results())
		names := slices.Sorted(maps.Keys(results))
		value, found := results[*name]
		if n.IsLoop && n.Parent != nil && !slices.ContainsFunc(n.Subnodes, func(part *runtree.Node) bool { return part.State() == plan.Succeeded }) {
			// A loop in which nothing succeeded has an empty list for any name, as it does for a task that refers to it.
			value, found = plan.ListOf(nil), true
		}
		switch {
		case *name != "" && !found:
			return fmt.Errorf("%s has no result %q%s", n.Title(), *name, output.Prefix("; it has ", strings.Join(names, ", ")))
		case *name != "" && runtree.HasPartInStorage(value):
			return fmt.Errorf("result %q of %s is large, and is in artifact storage; download it with artifacts get", *name, n.Title())
		case *name != "" && format.IsSet():
			return env.PrintResult(format, value)
		case *name != "":
			return printValue(env, value.String())
		case format.IsSet():
			return env.PrintResults(format, results)
		}
		for _, name := range names {
			env.Printf("%s=%s", name, results[name])
		}
		return nil
	})
}

// printValue writes the exact bytes to a pipe, and escapes control characters for a terminal.
func printValue(env *command.Env, value string) error {
	if !output.IsTerminal(env.Out) {
		_, err := fmt.Fprint(env.Out, value)
		return err
	}
	for line := range strings.Lines(value) {
		env.Printf("%s", line)
	}
	return nil
}
