package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// target is the run that a command line names.
type target struct {
	*cluster
	run *v1beta1.CustomRun
	// args are those after RUN.
	args []string
}

// path is the NODE argument. Without one it is the root's, which is empty.
func (t target) path() string {
	if len(t.args) == 0 {
		return ""
	}
	return t.args[0]
}

// node reads the run, and gives the node that the command line names.
func (t target) node(ctx context.Context) (*node, error) {
	root, err := t.read(ctx, t.run)
	if err != nil {
		return nil, err
	}
	if err := t.reach(ctx, root, t.path()); err != nil {
		return nil, err
	}
	return root.find(t.path())
}

// findRun gives the CustomRun of that name, or the one in the PipelineRun of that name. No name is the newest.
func (c *cluster) findRun(ctx context.Context, name string) (*v1beta1.CustomRun, error) {
	if name == "" {
		runs, err := c.outermostRuns(ctx)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, fmt.Errorf("there is no run in namespace %q", c.namespace)
		}
		return c.newest(ctx, runs), nil
	}
	missing := fmt.Errorf("there is no run %q in namespace %q", name, c.namespace)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	switch run, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, name, metav1.GetOptions{}); {
	case err == nil && served(run):
		return run, nil
	case err == nil:
		return nil, fmt.Errorf("CustomRun %q is a %s, which Weft does not run", name, kindOf(run))
	case !isAbsent(err):
		return nil, err
	}

	parent, err := c.tekton.TektonV1().PipelineRuns(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if isAbsent(err) {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	switch held, err := c.heldRuns(ctx, parent); {
	case err != nil:
		return nil, err
	case len(held) == 1:
		return held[0], nil
	case len(held) > 1:
		return nil, fmt.Errorf("PipelineRun %q holds %d runs; name one of %s", name, len(held), some(held, (*v1beta1.CustomRun).GetName))
	case parent.IsDone():
		return nil, fmt.Errorf("PipelineRun %q holds no run of Weft's", name)
	default:
		return nil, fmt.Errorf("PipelineRun %q has started no run of Weft's yet", name)
	}
}

// newest takes runs as listRuns sorts them. Creation times are whole seconds, so the journals settle a tie.
func (c *cluster) newest(ctx context.Context, runs []*v1beta1.CustomRun) *v1beta1.CustomRun {
	tied := slices.DeleteFunc(slices.Clone(runs), func(run *v1beta1.CustomRun) bool {
		return !run.CreationTimestamp.Equal(&runs[0].CreationTimestamp)
	})
	if len(tied) == 1 {
		return tied[0]
	}
	newest, latest := tied[0], time.Time{}
	for _, run := range tied {
		switch replayed, err := c.replay(ctx, run); {
		case err != nil: // a command that needs the journal says so itself
		case len(replayed.root.Attempts) > 0:
			if opened := replayed.root.Attempts[0].Opened; opened.After(latest) {
				newest, latest = run, opened
			}
		case !run.IsDone():
			return run // the controller has yet to see it
		}
	}
	return newest
}

// follow hands see the target's node as it changes, until it is over. It waits for a node that is yet to appear.
func (t target) follow(ctx context.Context, see func(n *node, over bool) error) (*v1beta1.CustomRun, error) {
	err := poll(ctx, func() (bool, error) {
		run, err := t.refresh(ctx, t.run)
		if err != nil {
			return false, err
		}
		t.run = run
		root, err := t.read(ctx, run)
		if err == nil {
			err = t.reach(ctx, root, t.path())
		}
		if err != nil {
			return false, err
		}
		n, err := root.find(t.path())
		if err != nil {
			if root.mayGain(t.path()) && !run.IsDone() {
				return false, nil
			}
			return false, err
		}
		over := run.IsDone() || n != root && n.ended()
		return over, see(n, over)
	})
	return t.run, err
}
