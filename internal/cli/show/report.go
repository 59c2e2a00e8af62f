package cli

import (
	"bytes"
	"context"
	"os"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/report"
	"weft.dev/weft/internal/core/engine"
)

func (env *app) report() *cobra.Command {
	command := &cobra.Command{
		Use:   "report RUN --html FILE",
		Short: "Write a run as one self-contained web page",
		Long: `Write a run as one self-contained web page: the graph coloured by state, a
timeline with the critical path, and the failures with their last log lines.`,
	}
	file := command.Flags().String("html", "", "the file to write, or - for standard output")
	_ = command.MarkFlagRequired("html") // it was added just now
	return env.onRun(command, 0, func(ctx context.Context, t target) error {
		root, err := t.node(ctx)
		if err != nil {
			return err
		}
		if err := t.readUnnamedWaits(ctx, root, mostTaskRunsRead); err != nil {
			return err
		}
		run := report.Run{
			Name: t.run.Name, Namespace: t.run.Namespace, Started: t.run.CreationTimestamp.Time, Now: env.now(),
			Root: wholeView(root, ""), Logs: env.failureLogs(ctx, t.cluster, root),
		}
		if len(root.Attempts) > 0 {
			run.Started = root.Attempts[0].Opened
		}
		var page bytes.Buffer
		if err := report.Write(&page, run); err != nil {
			return err
		}
		if *file == "-" {
			_, err = page.WriteTo(env.out)
			return err
		}
		if err := os.WriteFile(*file, page.Bytes(), 0o666); err != nil {
			return err
		}
		env.say("Wrote %s.", *file)
		return nil
	})
}

// wholeView copies a tree into one View, as if the runs within it were nested graphs.
func wholeView(n *node, outerID string) *engine.View {
	view, body := *n.View, n.body()
	view.Path, view.ID = n.path, joinPath(outerID, n.ID)
	view.IsLoop, view.Unexpanded, view.Parts = body.IsLoop, body.Unexpanded, nil
	view.Counts = n.counts().Counts
	if n.pending() {
		view.Running, view.Waiting = false, waitsFor(n)
	}
	if body != n {
		outerID = view.ID
	}
	for _, part := range n.parts {
		view.Parts = append(view.Parts, wholeView(part, outerID))
	}
	return &view
}

func (env *app) failureLogs(ctx context.Context, c *cluster, root *node) map[string]string {
	const mostNodes, lines = 100, 20
	logs := map[string]string{}
	culprits := root.where((*node).culprit)
	for _, n := range culprits[:min(len(culprits), mostNodes)] {
		tail, err := c.lastLines(ctx, n, lines)
		if err != nil {
			tail = "(" + env.explain(err) + ")"
		}
		if tail != "" {
			logs[n.path] = tail
		}
	}
	return logs
}
