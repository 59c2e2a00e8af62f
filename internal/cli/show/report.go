package show

import (
	"bytes"
	"context"
	"os"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/report"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
)

// Report returns the report command.
func Report(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RUN --html FILE",
		Short: "Write a run as one self-contained web page",
		Long: `Write a run as one self-contained web page: the graph coloured by state, a
timeline with the critical path, and the failures with their last log lines.`,
	}
	file := cmd.Flags().String("html", "", "the file to write, or - for standard output")
	_ = cmd.MarkFlagRequired("html") // it was added just now
	return env.OnRun(cmd, 0, func(ctx context.Context, t runtree.Target) error {
		root, err := t.Node(ctx)
		if err != nil {
			return err
		}
		if err := t.LoadUnlistedWaits(ctx, root, runtree.MaxTaskRunsRead); err != nil {
			return err
		}
		run := report.Run{
			Name: t.Run.Name, Namespace: t.Run.Namespace, Started: t.Run.CreationTimestamp.Time, Now: env.Now(),
			Root: mergedView(root, ""), Logs: failureLogs(ctx, env, t.Reader, root),
		}
		if len(root.Attempts) > 0 {
			run.Started = root.Attempts[0].Opened
		}
		var page bytes.Buffer
		if err := report.Write(&page, run); err != nil {
			return err
		}
		if *file == "-" {
			_, err = page.WriteTo(env.Out)
			return err
		}
		if err := os.WriteFile(*file, page.Bytes(), 0o666); err != nil {
			return err
		}
		env.Printf("Wrote %s.", *file)
		return nil
	})
}

// mergedView copies a tree into one View, as if the runs within it were nested graphs.
func mergedView(n *runtree.Node, outerID string) *engine.View {
	view, body := *n.View, n.Body()
	view.Path, view.ID = n.FullPath, runtree.JoinPath(outerID, n.ID)
	view.IsLoop, view.Unexpanded, view.Parts = body.IsLoop, body.Unexpanded, nil
	view.Counts = n.PartCounts().Counts
	if n.Pending() {
		view.Running, view.Waiting = false, runtree.WaitsFor(n)
	}
	if body != n {
		outerID = view.ID
	}
	for _, part := range n.Subnodes {
		view.Parts = append(view.Parts, mergedView(part, outerID))
	}
	return &view
}

func failureLogs(ctx context.Context, env *command.Env, c *runtree.Reader, root *runtree.Node) map[string]string {
	const mostNodes, lines = 100, 20
	tails := map[string]string{}
	failures := append(root.Select((*runtree.Node).IsRootFailure), root.Select((*runtree.Node).WasCancelledWithLog)...)
	for _, n := range failures[:min(len(failures), mostNodes)] {
		tail, err := logs.LastLines(ctx, c, n, lines)
		if err != nil {
			tail = "(" + env.Explain(err) + ")"
		}
		if tail != "" {
			tails[n.FullPath] = tail
		}
	}
	return tails
}
