package cli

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

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft"
)

func (env *app) retry() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry RUN [NODE...]",
		Short: "Retry failed nodes of a running run, or resume a finished one",
		Long: `Retry failed nodes of a running run, or resume a finished one.

With NODE or --failed, those nodes of a running run get one more attempt, and
what they blocked can then run. This fails if the controller refuses.

With neither, it starts a copy of a finished run, or of its PipelineRun, that
reuses what succeeded. It refuses if the copy would cancel a newer run.`,
		Example: "  tkn weft retry nightly 'load[orders]'\n  tkn weft retry nightly --dry-run\n  tkn weft retry nightly --wait",
	}
	all := command.Flags().Bool("failed", false, "retry every node that failed, in place of NODE")
	var options resumeOptions
	options.addFlags(command, "list what a resume would reuse, and why the rest would run")
	command.Flags().StringSliceVar(&options.ignoreChanges, "ignore-changes", nil, "tasks whose successes a resume keeps although they were edited")
	command.Flags().BoolVar(&options.cancelNewer, "cancel-newer", false, "resume even if that cancels a newer run of the same concurrency group")
	return env.onRun(command, anyNumber, func(ctx context.Context, t target) error {
		switch named := len(t.args) > 0; {
		case !named && !*all:
			return env.resume(ctx, t, options)
		case named && *all:
			return errors.New("either name the nodes to retry, or pass --failed")
		case options.given():
			return errors.New("with NODE or --failed no new run starts, so the other flags do not apply")
		case t.run.IsDone():
			return fmt.Errorf("%w; leave out NODE and --failed to resume it as a new run", stillRuns(t.run))
		default:
			return env.retryNodes(ctx, t)
		}
	})
}

func (env *app) retryNodes(ctx context.Context, t target) error {
	root, err := t.read(ctx, t.run)
	if err != nil {
		return err
	}
	nodes, err := toRetry(root, t.args)
	for err == nil && len(nodes) > 0 {
		run := nodes[0].run
		together := filter(nodes, func(n *node) bool { return n.run == run })
		nodes = filter(nodes, func(n *node) bool { return n.run != run })
		if err = t.requestRetry(ctx, run.CustomRun, together); err == nil {
			env.say("Retrying %s.", some(together, (*node).title))
		}
	}
	return err
}

// toRetry gives the nodes at the paths or, with none, all that failed.
func toRetry(root *node, paths []string) ([]*node, error) {
	var named []*node
	for _, path := range paths {
		if nearest, missing := root.descend(path); missing != "" && nearest.closed() {
			return nil, fmt.Errorf("%q is within a PipelineRun, which runs again only as a whole; retry %s", path, nearest.title())
		}
		n, err := root.find(path)
		if err != nil {
			return nil, err
		}
		if !n.failed() {
			return nil, fmt.Errorf("only what failed can be retried, and %s", verdict(n))
		}
		named = append(named, n)
	}
	if len(paths) == 0 {
		named = root.where((*node).culprit)
		if len(named) == 0 {
			return nil, errors.New("no node has failed")
		}
	}
	var nodes []*node
	for _, n := range named {
		// A finished run is final, so the node that started it runs again instead.
		for n.run.IsDone() {
			n = n.parent
		}
		if !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, nil
}

func (c *cluster) requestRetry(ctx context.Context, run *v1beta1.CustomRun, nodes []*node) error {
	const idLength = 8
	id := rand.String(idLength)
	var paths []string
	for _, n := range nodes {
		paths = append(paths, n.ID)
	}
	err := c.steer(ctx, run, func(run *v1beta1.CustomRun) (runPatch, error) {
		// The annotation holds one request, so an earlier one must be taken before it is replaced.
		if earlier, given := control[engine.Retry](run); given {
			if _, err := c.awaitRetry(ctx, run, earlier.ID); err != nil {
				return runPatch{}, fmt.Errorf("an earlier retry is in the way: %w", err)
			}
		}
		return annotation(weft.RetryAnnotation, id+":"+strings.Join(paths, ",")), nil
	})
	if err != nil {
		return err
	}
	refusal, err := c.awaitRetry(ctx, run, id)
	if refusal != "" {
		return errors.New(refusal)
	}
	return err
}

// awaitRetry waits until the journal holds a request, and gives its refusal if it has one.
func (c *cluster) awaitRetry(ctx context.Context, run *v1beta1.CustomRun, id string) (refusal string, err error) {
	// This is longer than a change of leader takes.
	const patience = 90 * time.Second
	deadline := time.Now().Add(patience)
	err = poll(ctx, func() (taken bool, _ error) {
		fresh, err := c.refresh(ctx, run)
		if err != nil {
			return false, err
		}
		replayed, err := c.replay(ctx, fresh)
		if err != nil {
			return false, err
		}
		refusal, taken = replayed.requests[id]
		if taken {
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the request stands, but Weft's controller has not taken it in %s; check that it is running", patience)
		}
		return false, stillRuns(fresh)
	})
	return refusal, err
}
