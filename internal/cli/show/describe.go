// Package show contains the commands that print a run: list, describe, why, results and report.
package show

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
)

// Describe returns the describe command.
func Describe(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe RUN [NODE]",
		Aliases: []string{"desc"},
		Short:   "Show a run, or one of its nodes, as a tree",
		Long:    "Show a run, or one of its nodes, as a tree with durations and attempts.\nBig loops and graphs fold to their counts, failures and running nodes.\n\nWith runconfiguration/NAME, show its last runs, its next times and why it waits.",
		Example: "  tkn weft describe --last --watch\n  tkn weft describe nightly --failed\n  tkn weft describe nightly 'load[orders]'",
	}
	var options runtree.Options
	cmd.Flags().BoolVar(&options.Failed, "failed", false, "show every node that failed, and no other")
	cmd.Flags().BoolVar(&options.All, "all", false, "fold nothing, and read every PipelineRun")
	watch := cmd.Flags().BoolP("watch", "w", false, "show progress until the run, or the node, has ended")
	format := output.AddFlag(cmd)
	env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		if *watch && format.IsSet() {
			return errors.New("--watch draws for people; leave out --output")
		}
		if *watch {
			_, err := Watch(ctx, env, t, options)
			return err
		}
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		if err := t.LoadForDisplay(ctx, n, options); err != nil {
			return err
		}
		if format.IsSet() {
			return env.PrintDescription(format, runAsOutput(t.Run), treeAsOutput(n, options.Failed))
		}
		hint := &table.Table{}
		hint.AddField("Hint", workersHint(ctx, t.Client, n))
		return env.PrintTables(append(describeTables(env, n, options), hint)...)
	})
	return orConfiguration(env, cmd, format)
}

func describeTables(env *command.Env, n *runtree.Node, options runtree.Options) []*table.Table {
	now := env.Now()
	attempts := &table.Table{}
	if len(n.Attempts) > 1 || n.LastAttempt().Child != "" {
		attempts = AttemptTable(n, now)
	}
	return []*table.Table{Heading(n, now), valueTable("PARAM", n.Params()), attempts, drawTree(n, options, now), valueTable("RESULT", n.Results()), valueTable("METRIC", n.Metrics())}
}

// Heading lists the fields of a node.
func Heading(n *runtree.Node, now time.Time) *table.Table {
	const maxMessage = 400
	t := &table.Table{}
	state, outcome := n.State(), n.Outcome
	t.AddField("Run", n.Run.Name)
	if n.FullPath == "" {
		t.AddField("Kind", output.Join(" ", runtree.KindOf(n.Run.CustomRun), runtree.DefinitionOf(n.Run.CustomRun)))
		if !n.Ended() {
			// Only the status knows of a pause, or of what the controller waits for.
			outcome = runtree.OutcomeOf(n.Run.CustomRun)
		}
	}
	t.AddField("Node", n.FullPath)
	t.Add(table.Cell{Text: "Status:"}, StateCell(state, outcome.Reason))
	if start, end := n.Span(); !start.IsZero() {
		t.AddField("Started", start.Format(time.RFC3339))
		t.AddField("Duration", Elapsed(start, end, now))
	}
	if n.IsGroup() {
		t.AddField("Progress", runtree.Progress(n.PartCounts()))
	}
	t.AddField("Cluster", n.Cluster())
	t.AddField("Message", plain.Clip(plain.Text(outcome.Message), maxMessage))
	t.AddField("Waits for", plain.Clip(plain.Text(runtree.WaitsFor(n)), maxMessage))
	t.AddField("Not shown", n.Unreadable)
	t.AddField("Reused from", n.ReusedFrom)
	t.AddField("Taken on trust", n.TrustedText())
	t.AddField("Not reused", n.NotReused)
	return t
}

// AttemptTable shows the latest attempts of a node, numbered as their labels are.
func AttemptTable(n *runtree.Node, now time.Time) *table.Table {
	const most = 10
	t := &table.Table{}
	t.AddText("ATTEMPT", "STATUS", "QUEUED", "DURATION", "CHILD", "MESSAGE")
	for i := max(0, len(n.Attempts)-most); i < len(n.Attempts); i++ {
		attempt := n.Attempts[i]
		state, start := n.AttemptState(attempt), n.AttemptStart(attempt)
		t.Add(table.Cell{Text: strconv.Itoa(i)}, StateCell(state, attempt.Outcome.Reason),
			table.Cell{Text: Elapsed(attempt.Opened, start, now)}, table.Cell{Text: Elapsed(start, attempt.Ended, now)},
			table.Cell{Text: runtree.DescribeChild(attempt)}, table.Cell{Text: plain.Clip(plain.Text(attempt.Outcome.Message), maxDetail)})
	}
	return t
}

func valueTable(title string, values map[string]plan.Value) *table.Table {
	t := &table.Table{}
	if len(values) > 0 {
		t.AddText(title, "VALUE")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		t.AddText(plain.Clip(plain.Text(name), maxLabel), plain.Clip(plain.Text(values[name].String()), maxDetail))
	}
	return t
}

var stateColours = map[plan.State]table.Colour{
	plan.Succeeded: table.Green, plan.Failed: table.Red, plan.Cancelled: table.Magenta, plan.Skipped: table.Grey,
	runtree.StateRunning: table.Blue, runtree.StateWaiting: table.Yellow,
}

// StateCell returns a state in its colour, with the reason if that says more.
func StateCell(state plan.State, reason string) table.Cell {
	return table.Cell{Text: runtree.WithReason(state, reason), Colour: stateColours[state]}
}

// Elapsed is empty for what has not started. What has not ended is timed until now.
func Elapsed(start, end, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	took := max(cmp.Or(end, now).Sub(start), 0)
	if took < 10*time.Second {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
}
