package show

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/table"
)

type listOptions struct {
	everywhere, nested, noHeaders bool
	selector                      string
	limit                         uint
	output                        *output.Format
}

// List returns the list command.
func List(env *command.Env) *cobra.Command {
	var options listOptions
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List runs, newest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return runList(cmd.Context(), env, options) },
	}
	flags := cmd.Flags()
	flags.BoolVarP(&options.everywhere, "all-namespaces", "A", false, "list the runs of every namespace")
	flags.BoolVar(&options.nested, "nested", false, "also list the runs that other runs started, and those of BreakTask and CEL")
	flags.BoolVar(&options.noHeaders, "no-headers", false, "print no heading")
	flags.StringVarP(&options.selector, "label", "l", "", "list only the runs that match a label selector")
	flags.UintVar(&options.limit, "limit", 0, "list at most this many")
	options.output = output.AddFlag(cmd, "name")
	return cmd
}

func runList(ctx context.Context, env *command.Env, options listOptions) error {
	c, err := env.Connect()
	if err != nil {
		return err
	}
	namespace, place := c.Namespace, fmt.Sprintf("namespace %q", c.Namespace)
	if options.everywhere {
		namespace, place = metav1.NamespaceAll, "any namespace"
	}
	if !options.nested {
		options.selector = output.Join(",", options.selector, cluster.TopLevelSelector)
	}
	runs, err := c.ListRuns(ctx, namespace, options.selector)
	if err != nil {
		return err
	}
	if !options.nested {
		runs = slices.DeleteFunc(runs, cluster.IsIncidental)
	}
	if options.limit > 0 {
		runs = runs[:min(uint(len(runs)), options.limit)]
	}

	switch {
	case options.output.Name == "name":
		for _, run := range runs {
			env.Printf("%s", run.Name)
		}
		return nil
	case options.output.IsSet():
		out := []output.Run{}
		for _, run := range runs {
			out = append(out, runAsOutput(run))
		}
		return env.PrintRuns(options.output, out)
	case len(runs) == 0:
		env.Warnf("No runs found in %s.", place)
		return nil
	default:
		return env.PrintTables(runTable(env, runs, options))
	}
}

func runTable(env *command.Env, runs []*v1beta1.CustomRun, options listOptions) *table.Table {
	t, now := &table.Table{}, env.Now()
	firstColumn := 1 // the namespace is left out
	if options.everywhere {
		firstColumn = 0
	}
	if !options.noHeaders {
		t.AddText([]string{"NAMESPACE", "NAME", "KIND", "STATUS", "AGE", "DURATION", "PROGRESS"}[firstColumn:]...)
	}
	for _, run := range runs {
		outcome := runtree.OutcomeOf(run)
		start, end := runtree.SpanOf(run)
		took := "-"
		if !start.IsZero() {
			// The times in a status are whole seconds.
			took = duration.HumanDuration(cmp.Or(end, now).Sub(start))
		}
		row := []table.Cell{
			{Text: run.Namespace}, {Text: run.Name}, {Text: runtree.KindOf(run)}, stateCell(outcome.State, outcome.Reason),
			{Text: duration.HumanDuration(now.Sub(run.CreationTimestamp.Time))}, {Text: took}, {Text: runtree.Progress(runtree.CountsOf(run))},
		}
		t.Add(row[firstColumn:]...)
	}
	return t
}
