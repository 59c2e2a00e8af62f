package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
)

func (env *app) logs() *cobra.Command {
	command := &cobra.Command{
		Use:   "logs RUN [NODE]",
		Short: "Print the logs of a run or a node, through every level of nesting",
		Long: `Print the logs of a run or a node, through nested graphs, runs and PipelineRuns.
Each line starts with its node's path and its step. Of each node, the latest
attempt is shown, or with --follow every attempt. A node that was reused shows
the log of the run that did the work.`,
		Example: "  tkn weft logs nightly --failed\n  tkn weft logs nightly 'load[#212]' --attempt 0\n  tkn weft logs --last -f --remote-context east=east-admin",
	}
	options := logOptions{reused: true}
	flags := command.Flags()
	flags.BoolVar(&options.failed, "failed", false, "show only the nodes that failed")
	flags.BoolVarP(&options.follow, "follow", "f", false, "go on until the run or the node has ended, taking in children as they appear")
	flags.BoolVar(&options.prefix, "prefix", true, "start each line with its path and step")
	attempt := flags.Uint("attempt", 0, "show this attempt, counted from 0")
	tail := flags.Uint32("tail", 0, "show only the last lines of each step")
	contexts := flags.StringArray("remote-context", nil, "CLUSTER=CONTEXT, the kubeconfig's context for another cluster's logs; a bare CONTEXT is for any cluster")
	return env.onRun(command, 1, func(ctx context.Context, t target) (err error) {
		if options.remotes, err = env.connectRemotes(*contexts); err != nil {
			return err
		}
		if flags.Changed("attempt") {
			options.attempt = attempt
		}
		if flags.Changed("tail") {
			options.tail = new(int64(*tail))
		}
		return env.printLogs(ctx, t, options)
	})
}

func (env *app) printLogs(ctx context.Context, t target, options logOptions) error {
	reader := t.newLogReader(options, env.out, env.warn)
	err := reader.during(ctx, func(ctx context.Context) error {
		if options.follow {
			_, err := t.follow(ctx, func(n *node, _ bool) error { return reader.node(ctx, n, "", options.attempt) })
			return err
		}
		n, err := t.node(ctx)
		if err != nil {
			return err
		}
		return reader.node(ctx, n, "", options.attempt)
	})
	switch {
	case err != nil || reader.found > 0:
		return err
	case options.attempt != nil:
		return fmt.Errorf("no pod has run as attempt %d; attempts are counted from 0", *options.attempt)
	case options.failed:
		env.warn("No pod has failed.")
		return nil
	default:
		return errors.New("no pod has run, so there is no log; the why command says what happened instead")
	}
}

// showLogs only warns of a log that cannot be read, since the exit code is the run's.
func (env *app) showLogs(ctx context.Context, c *cluster, search func(context.Context, *logReader) error) error {
	reader := c.newLogReader(logOptions{follow: true, prefix: true}, env.out, env.warn)
	err := reader.during(ctx, func(ctx context.Context) error { return search(ctx, reader) })
	if err != nil && errors.Is(err, reader.unread) {
		env.warn("%s", env.explain(err))
		return nil
	}
	return err
}

// followRunLogs prints the logs of a run until it has ended, and returns the run as it then is.
func (env *app) followRunLogs(ctx context.Context, t target) (run *v1beta1.CustomRun, err error) {
	err = env.showLogs(ctx, t.cluster, func(ctx context.Context, reader *logReader) (err error) {
		run, err = t.follow(ctx, func(n *node, _ bool) error { return reader.node(ctx, n, "", nil) })
		return err
	})
	return run, err
}

// followPipelineRunLogs prints the logs of all the tasks of a PipelineRun until it has ended.
func (env *app) followPipelineRunLogs(ctx context.Context, c *cluster, name string) error {
	return env.showLogs(ctx, c, func(ctx context.Context, reader *logReader) error {
		return poll(ctx, func() (bool, error) { return reader.pipelineRun(ctx, name, logPlace{}) })
	})
}
