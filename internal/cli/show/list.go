package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/core/table"
)

type listOptions struct {
	everywhere, nested, noHeaders bool
	selector                      string
	limit                         uint
	output                        *format
}

func (env *app) list() *cobra.Command {
	var options listOptions
	command := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List runs, newest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return env.listRuns(command.Context(), options) },
	}
	flags := command.Flags()
	flags.BoolVarP(&options.everywhere, "all-namespaces", "A", false, "list the runs of every namespace")
	flags.BoolVar(&options.nested, "nested", false, "also list the runs that other runs started, and those of BreakTask and CEL")
	flags.BoolVar(&options.noHeaders, "no-headers", false, "print no heading")
	flags.StringVarP(&options.selector, "label", "l", "", "list only the runs that match a label selector")
	flags.UintVar(&options.limit, "limit", 0, "list at most this many")
	options.output = outputFlag(command, "name")
	return command
}

func (env *app) listRuns(ctx context.Context, options listOptions) error {
	c, err := env.connect()
	if err != nil {
		return err
	}
	namespace, place := c.namespace, fmt.Sprintf("namespace %q", c.namespace)
	if options.everywhere {
		namespace, place = metav1.NamespaceAll, "any namespace"
	}
	if !options.nested {
		options.selector = phrases(",", options.selector, outermost)
	}
	runs, err := c.listRuns(ctx, namespace, options.selector)
	if err != nil {
		return err
	}
	if !options.nested {
		runs = slices.DeleteFunc(runs, incidental)
	}
	if options.limit > 0 {
		runs = runs[:min(uint(len(runs)), options.limit)]
	}

	switch {
	case options.output.name == "name":
		for _, run := range runs {
			env.say("%s", run.Name)
		}
		return nil
	case options.output.given():
		out := []runOutput{}
		for _, run := range runs {
			out = append(out, runAsOutput(run))
		}
		return env.printRuns(options.output, out)
	case len(runs) == 0:
		env.warn("No runs found in %s.", place)
		return nil
	default:
		return env.print(env.runTable(runs, options))
	}
}

func (env *app) runTable(runs []*v1beta1.CustomRun, options listOptions) *table.Table {
	t, now := &table.Table{}, env.now()
	firstColumn := 1 // the namespace is left out
	if options.everywhere {
		firstColumn = 0
	}
	if !options.noHeaders {
		t.AddText([]string{"NAMESPACE", "NAME", "KIND", "STATUS", "AGE", "DURATION", "PROGRESS"}[firstColumn:]...)
	}
	for _, run := range runs {
		outcome := outcomeOf(run)
		start, end := spanOf(run)
		took := "-"
		if !start.IsZero() {
			// A status holds whole seconds.
			took = duration.HumanDuration(cmp.Or(end, now).Sub(start))
		}
		row := []table.Cell{
			{Text: run.Namespace}, {Text: run.Name}, {Text: kindOf(run)}, stateCell(outcome.State, outcome.Reason),
			{Text: duration.HumanDuration(now.Sub(run.CreationTimestamp.Time))}, {Text: took}, {Text: progress(countsOf(run))},
		}
		t.Add(row[firstColumn:]...)
	}
	return t
}
