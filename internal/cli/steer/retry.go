package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/util/rand"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/resume"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft"
)

// Retry returns the retry command.
func Retry(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry RUN [NODE...]",
		Short: "Retry failed nodes of a running run, or resume a finished one",
		Long: `Retry failed nodes of a running run, or resume a finished one.

With NODE or --failed, those nodes of a running run get one more attempt, and
what they blocked can then run. This fails if the controller refuses.

With neither, it starts a copy of a finished run, or of its PipelineRun, that
reuses what succeeded. It refuses if the copy would cancel a newer run.

The copy reads a named definition again. It keeps an embedded one, as from
start -f, unless --filename gives an edited spec.`,
		Example: "  tkn weft retry nightly 'load[orders]'\n  tkn weft retry nightly --dry-run\n  tkn weft retry nightly --wait\n  tkn weft retry nightly --rerun report -p format=pdf",
	}
	all := cmd.Flags().Bool("failed", false, "retry every node that failed, in place of NODE")
	var options resume.Options
	options.AddFlags(cmd, "list what a resume would reuse, and why the rest would run")
	cmd.Flags().StringSliceVar(&options.IgnoreChanges, "ignore-changes", nil, "tasks whose successes a resume keeps although they were edited")
	cmd.Flags().StringArrayVar(&options.Rerun, "rerun", nil, "a node that a resume runs again, with what depends on it, although it succeeded")
	cmd.Flags().StringArrayVarP(&options.Params, "param", "p", nil, "NAME=VALUE, which replaces a param of the resume")
	cmd.Flags().StringVarP(&options.File, "filename", "f", "", "a file whose spec replaces the one that the run embeds, or - for standard input")
	cmd.Flags().BoolVar(&options.CancelNewer, "cancel-newer", false, "resume even if that cancels a newer run of the same concurrency group")
	return env.OnRun(cmd, command.AnyNumber, func(ctx context.Context, t runtree.Target) error {
		switch named := len(t.Args) > 0; {
		case !named && !*all:
			return resume.Run(ctx, env, t, options)
		case named && *all:
			return errors.New("either name the nodes to retry, or pass --failed")
		case options.AnySet():
			return errors.New("with NODE or --failed no new run starts, so the other flags do not apply")
		case t.Run.IsDone():
			return fmt.Errorf("%w; leave out NODE and --failed to resume it as a new run", checkRunning(t.Run))
		default:
			return retryNodes(ctx, env, t)
		}
	})
}

func retryNodes(ctx context.Context, env *command.Env, t runtree.Target) error {
	root, err := t.Read(ctx, t.Run)
	if err != nil {
		return err
	}
	nodes, err := toRetry(root, t.Args)
	for err == nil && len(nodes) > 0 {
		run := nodes[0].Run
		together := runtree.Filter(nodes, func(n *runtree.Node) bool { return n.Run == run })
		nodes = runtree.Filter(nodes, func(n *runtree.Node) bool { return n.Run != run })
		if err = requestRetry(ctx, t.Reader, run.CustomRun, together); err == nil {
			env.Printf("Retrying %s.", output.JoinFirst(together, (*runtree.Node).Title))
		}
	}
	return err
}

// toRetry returns the nodes at the paths or, with none, all that failed.
func toRetry(root *runtree.Node, paths []string) ([]*runtree.Node, error) {
	var named []*runtree.Node
	for _, path := range paths {
		if nearest, missing := root.Descend(path); missing != "" && nearest.HasUnloadedTasks() {
			return nil, fmt.Errorf("%q is within a PipelineRun, which runs again only as a whole; retry %s", path, nearest.Title())
		}
		n, err := root.Find(path)
		if err != nil {
			return nil, err
		}
		if !n.Failed() {
			return nil, fmt.Errorf("only what failed can be retried, and %s", runtree.Summary(n))
		}
		named = append(named, n)
	}
	if len(paths) == 0 {
		named = root.Select((*runtree.Node).IsRootFailure)
		if len(named) == 0 {
			return nil, errors.New("no node has failed")
		}
	}
	var nodes []*runtree.Node
	for _, n := range named {
		// A child run that has finished cannot be reopened, so the node that started it is retried instead.
		for n.Run.IsDone() {
			n = n.Parent
		}
		if !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

func requestRetry(ctx context.Context, c *runtree.Reader, run *v1beta1.CustomRun, nodes []*runtree.Node) error {
	const idLength = 8
	id := rand.String(idLength)
	var paths []string
	for _, n := range nodes {
		paths = append(paths, n.ID)
	}
	err := patchRun(ctx, c.Client, run, func(run *v1beta1.CustomRun) (runPatch, error) {
		// The annotation has room for one request, so wait until the controller has handled an earlier one.
		if earlier, given := runtree.ControlOf[engine.Retry](run); given {
			if _, err := awaitRetry(ctx, c, run, earlier.ID); err != nil {
				return runPatch{}, fmt.Errorf("an earlier retry is in the way: %w", err)
			}
		}
		return annotation(weft.RetryAnnotation, id+":"+strings.Join(paths, ",")), nil
	})
	if err != nil {
		return err
	}
	refusal, err := awaitRetry(ctx, c, run, id)
	if refusal != "" {
		return errors.New(refusal)
	}
	return err
}

// awaitRetry waits until a request is in the journal, and returns why the controller refused it, if it did.
func awaitRetry(ctx context.Context, c *runtree.Reader, run *v1beta1.CustomRun, id string) (refusal string, err error) {
	// This is longer than a change of leader takes.
	const patience = 90 * time.Second
	deadline := time.Now().Add(patience)
	err = cluster.Poll(ctx, func() (taken bool, _ error) {
		fresh, err := c.Refresh(ctx, run)
		if err != nil {
			return false, err
		}
		replayed, err := c.Replay(ctx, fresh)
		if err != nil {
			return false, err
		}
		refusal, taken = replayed.RetryRequests[id]
		if taken {
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the request stands, but Weft's controller has not taken it in %s; check that it is running", patience)
		}
		return false, checkRunning(fresh)
	})
	return refusal, err
}
