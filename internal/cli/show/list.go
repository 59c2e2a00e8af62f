package show

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/table"
)

type listOptions struct {
	runtree.RunFilter
	everywhere, noHeaders bool
	limit                 uint
	output                *output.Format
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
	flags.BoolVar(&options.Nested, "nested", false, "also list the runs that other runs started, and those of BreakTask and CEL")
	flags.BoolVar(&options.noHeaders, "no-headers", false, "print no heading")
	flags.StringVarP(&options.Selector, "label", "l", "", "list only the runs that match a label selector")
	flags.StringVar(&options.Status, "status", "", "list only the runs that are: "+strings.Join(runtree.Statuses, ", "))
	flags.StringVar(&options.Definition, "definition", "", "list only the runs of the Graph, or other definition, with this name")
	flags.DurationVar(&options.Since, "since", 0, "list only the runs that are younger than this, such as 24h")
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
	runs, err := options.List(ctx, c, namespace, env.Now())
	if err != nil {
		return err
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
	t := &table.Table{}
	firstColumn := 1 // the namespace is left out
	if options.everywhere {
		firstColumn = 0
	}
	if !options.noHeaders {
		t.AddText(RunColumns[firstColumn:]...)
	}
	for _, run := range runs {
		t.Add(RunRow(run, env.Now())[firstColumn:]...)
	}
	return t
}

// RunColumns are the headings of RunRow.
var RunColumns = []string{"NAMESPACE", "NAME", "KIND", "DEFINITION", "STATUS", "AGE", "DURATION", "PROGRESS"}

// RunRow describes a run from its status alone.
func RunRow(run *v1beta1.CustomRun, now time.Time) []table.Cell {
	start, end := runtree.SpanOf(run)
	took := "-"
	if !start.IsZero() {
		// The times in a status are whole seconds.
		took = duration.HumanDuration(cmp.Or(end, now).Sub(start))
	}
	progress := runtree.Progress(runtree.CountsOf(run))
	if len(runtree.ApprovalsOf(run)) > 0 {
		progress += "; waiting for approval"
	}
	return []table.Cell{
		{Text: run.Namespace}, {Text: run.Name}, {Text: runtree.KindOf(run)}, {Text: cmp.Or(runtree.DefinitionOf(run), "-")}, StateCell(runtree.ShownState(run)),
		{Text: duration.HumanDuration(now.Sub(run.CreationTimestamp.Time))}, {Text: took}, {Text: progress},
	}
}
