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
			Root: root.Merged(), Logs: failureLogs(ctx, env, t.Reader, root),
			Params: root.Params(), Metrics: root.Metrics(),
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
