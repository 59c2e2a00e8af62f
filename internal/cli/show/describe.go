package cli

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

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
)

func (env *app) describe() *cobra.Command {
	command := &cobra.Command{
		Use:     "describe RUN [NODE]",
		Aliases: []string{"desc"},
		Short:   "Show a run, or one of its nodes, as a tree",
		Long:    "Show a run, or one of its nodes, as a tree with durations and attempts.\nBig loops and graphs fold to their counts, failures and running nodes.",
		Example: "  tkn weft describe --last --watch\n  tkn weft describe nightly --failed\n  tkn weft describe nightly 'load[orders]'",
	}
	var options treeOptions
	command.Flags().BoolVar(&options.failed, "failed", false, "show every node that failed, and no other")
	command.Flags().BoolVar(&options.all, "all", false, "fold nothing, and read every PipelineRun")
	watch := command.Flags().BoolP("watch", "w", false, "show progress until the run, or the node, has ended")
	output := outputFlag(command)
	return env.onRun(command, 1, func(ctx context.Context, t target) error {
		if *watch && output.given() {
			return errors.New("--watch draws for people; leave out --output")
		}
		if *watch {
			_, err := env.watch(ctx, t, options)
			return err
		}
		n, err := t.node(ctx)
		if err != nil {
			return err
		}
		if err := t.readShown(ctx, n, options); err != nil {
			return err
		}
		if output.given() {
			return env.printDescription(output, runAsOutput(t.run), treeAsOutput(n, options.failed))
		}
		return env.print(env.description(n, options)...)
	})
}

func (env *app) description(n *node, options treeOptions) []*table.Table {
	now := env.now()
	attempts := &table.Table{}
	if len(n.Attempts) > 1 || n.lastAttempt().Child != "" {
		attempts = attemptTable(n, now)
	}
	return []*table.Table{heading(n, now), attempts, drawTree(n, options, now), resultTable(n.results())}
}

func heading(n *node, now time.Time) *table.Table {
	const maxMessage = 400
	t := &table.Table{}
	state, outcome := n.state(), n.Outcome
	t.AddField("Run", n.run.Name)
	if n.path == "" {
		t.AddField("Kind", phrases(" ", kindOf(n.run.CustomRun), definitionOf(n.run.CustomRun)))
		if !n.ended() {
			// Only the status knows of a pause, or of what the controller waits for.
			outcome = outcomeOf(n.run.CustomRun)
		}
	}
	t.AddField("Node", n.path)
	t.Add(table.Cell{Text: "Status:"}, stateCell(state, outcome.Reason))
	if start, end := n.span(); !start.IsZero() {
		t.AddField("Started", start.Format(time.RFC3339))
		t.AddField("Duration", elapsed(start, end, now))
	}
	if n.isGroup() {
		t.AddField("Progress", progress(n.counts()))
	}
	t.AddField("Cluster", n.cluster())
	t.AddField("Message", plain.Clip(plain.Text(outcome.Message), maxMessage))
	t.AddField("Waits for", plain.Clip(plain.Text(waitsFor(n)), maxMessage))
	t.AddField("Not shown", n.unread)
	t.AddField("Reused from", n.ReusedFrom)
	t.AddField("Taken on trust", n.trusted())
	t.AddField("Not reused", n.NotReused)
	return t
}

// attemptTable shows the latest attempts of a node, numbered as their labels are.
func attemptTable(n *node, now time.Time) *table.Table {
	const most = 10
	t := &table.Table{}
	t.AddText("ATTEMPT", "STATUS", "QUEUED", "DURATION", "CHILD", "MESSAGE")
	for i := max(0, len(n.Attempts)-most); i < len(n.Attempts); i++ {
		attempt := n.Attempts[i]
		state, start := n.stateOf(attempt), n.startOf(attempt)
		t.Add(table.Cell{Text: strconv.Itoa(i)}, stateCell(state, attempt.Outcome.Reason),
			table.Cell{Text: elapsed(attempt.Opened, start, now)}, table.Cell{Text: elapsed(start, attempt.Ended, now)},
			table.Cell{Text: aboutChild(attempt)}, table.Cell{Text: plain.Clip(plain.Text(attempt.Outcome.Message), maxDetail)})
	}
	return t
}

func resultTable(results map[string]plan.Value) *table.Table {
	t := &table.Table{}
	if len(results) > 0 {
		t.AddText("RESULT", "VALUE")
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		t.AddText(plain.Clip(plain.Text(name), maxLabel), plain.Clip(plain.Text(results[name].String()), maxDetail))
	}
	return t
}

var stateColours = map[plan.State]table.Colour{
	plan.Succeeded: table.Green, plan.Failed: table.Red, plan.Cancelled: table.Magenta, plan.Skipped: table.Grey,
	stateRunning: table.Blue, stateWaiting: table.Yellow,
}

func stateCell(state plan.State, reason string) table.Cell {
	return table.Cell{Text: withReason(state, reason), Colour: stateColours[state]}
}

// elapsed is empty for what has not started. What has not ended is timed until now.
func elapsed(start, end, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	took := max(cmp.Or(end, now).Sub(start), 0)
	if took < 10*time.Second {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
}
