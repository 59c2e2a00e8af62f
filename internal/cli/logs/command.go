// Package logs finds the pods beneath a node and prints their logs. It follows child runs, reused work and remote clusters.
package logs

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
)

// Command returns the logs command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs RUN [NODE]",
		Short: "Print the logs of a run or a node, through every level of nesting",
		Long: `Print the logs of a run or a node, through nested graphs, runs and PipelineRuns.
Each line starts with its node's path and its step. Of each node, the latest
attempt is shown, or with --follow every attempt. A node that was reused shows
the log of the run that did the work.`,
		Example: "  tkn weft logs nightly --failed\n  tkn weft logs nightly 'load[#212]' --attempt 0\n  tkn weft logs --last -f --remote-context east=east-admin",
	}
	options := Options{Reused: true}
	flags := cmd.Flags()
	flags.BoolVar(&options.Failed, "failed", false, "show only the nodes that failed")
	flags.BoolVarP(&options.follow, "follow", "f", false, "go on until the run or the node has ended, taking in children as they appear")
	flags.BoolVar(&options.Prefix, "prefix", true, "start each line with its path and step")
	attempt := flags.Uint("attempt", 0, "show this attempt, counted from 0")
	tail := flags.Uint32("tail", 0, "show only the last lines of each step")
	contexts := flags.StringArray("remote-context", nil, "CLUSTER=CONTEXT, the kubeconfig's context for another cluster's logs; a bare CONTEXT is for any cluster")
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) (err error) {
		if options.remotes, err = connectRemotes(env.Connection, *contexts); err != nil {
			return err
		}
		if flags.Changed("attempt") {
			options.Attempt = attempt
		}
		if flags.Changed("tail") {
			options.tail = new(int64(*tail))
		}
		return printLogs(ctx, env, t, options)
	})
}

func printLogs(ctx context.Context, env *command.Env, t runtree.Target, options Options) error {
	reader := NewCollector(t.Reader, options, env.Out, env.Warnf)
	err := reader.Run(ctx, func(ctx context.Context) error {
		if options.follow {
			_, err := t.Follow(ctx, func(n *runtree.Node, _ bool) error { return reader.PrintNode(ctx, n, "", options.Attempt) })
			return err
		}
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		return reader.PrintNode(ctx, n, "", options.Attempt)
	})
	switch {
	case err != nil || reader.found > 0:
		return err
	case options.Attempt != nil:
		return fmt.Errorf("no pod has run as attempt %d; attempts are counted from 0", *options.Attempt)
	case options.Failed:
		env.Warnf("No pod has failed.")
		return nil
	default:
		return errors.New("no pod has run, so there is no log; the why command says what happened instead")
	}
}

// follow streams the logs that search finds. It only warns of one that cannot be read, since the exit code must be the run's.
func follow(ctx context.Context, env *command.Env, c *runtree.Reader, search func(context.Context, *Collector) error) error {
	reader := NewCollector(c, Options{follow: true, Prefix: true}, env.Out, env.Warnf)
	err := reader.Run(ctx, func(ctx context.Context) error { return search(ctx, reader) })
	if err != nil && errors.Is(err, reader.deferredErr) {
		env.Warnf("%s", env.Explain(err))
		return nil
	}
	return err
}

// FollowRun prints the logs of a run until it has ended, and returns the run as it then is.
func FollowRun(ctx context.Context, env *command.Env, t runtree.Target) (run *v1beta1.CustomRun, err error) {
	err = follow(ctx, env, t.Reader, func(ctx context.Context, reader *Collector) (err error) {
		run, err = t.Follow(ctx, func(n *runtree.Node, _ bool) error { return reader.PrintNode(ctx, n, "", nil) })
		return err
	})
	return run, err
}

// FollowPipelineRun prints the logs of all the tasks of a PipelineRun until it has ended.
func FollowPipelineRun(ctx context.Context, env *command.Env, c *runtree.Reader, name string) error {
	return follow(ctx, env, c, func(ctx context.Context, reader *Collector) error {
		return cluster.Poll(ctx, func() (bool, error) { return reader.printPipelineRun(ctx, name, location{}) })
	})
}
