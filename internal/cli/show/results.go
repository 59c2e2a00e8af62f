package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/core/plan"
)

func (env *app) results() *cobra.Command {
	command := &cobra.Command{
		Use:   "results RUN [NODE]",
		Short: "Print the results of a run or a node",
		Long: `Print the results of a run or a node, one NAME=VALUE a line.
A loop gives a list for each result, from the iterations that succeeded.`,
		Example: "  tkn weft results nightly --name rows | jq length\n  tkn weft results nightly 'load[orders]' -o json",
	}
	name := command.Flags().String("name", "", "print this result's value alone, exactly as it is")
	output := outputFlag(command)
	return env.onRun(command, 1, func(ctx context.Context, t target) error {
		n, err := t.node(ctx)
		if err != nil {
			return err
		}
		if !n.ended() {
			return fmt.Errorf("%s has not ended, so it has no results yet", n.title())
		}
		results := map[string]plan.Value{}
		maps.Copy(results, n.results())
		names := slices.Sorted(maps.Keys(results))
		value, found := results[*name]
		if n.IsLoop && n.parent != nil && !slices.ContainsFunc(n.parts, func(part *node) bool { return part.state() == plan.Succeeded }) {
			// As a reference to it would, a loop in which nothing succeeded gives an empty list.
			value, found = plan.ListOf(nil), true
		}
		switch {
		case *name != "" && !found:
			return fmt.Errorf("%s has no result %q%s", n.title(), *name, led("; it has ", strings.Join(names, ", ")))
		case *name != "" && output.given():
			return env.printResult(output, value)
		case *name != "":
			return env.printValue(value.String())
		case output.given():
			return env.printResults(output, results)
		}
		for _, name := range names {
			env.say("%s=%s", name, results[name])
		}
		return nil
	})
}

// printValue gives a pipe the very bytes, and a terminal only text.
func (env *app) printValue(value string) error {
	if !isTerminal(env.out) {
		_, err := fmt.Fprint(env.out, value)
		return err
	}
	for line := range strings.Lines(value) {
		env.say("%s", line)
	}
	return nil
}
