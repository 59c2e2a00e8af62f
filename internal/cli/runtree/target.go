package runtree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
)

// Target is the run that a command line names.
type Target struct {
	*Reader
	Run *v1beta1.CustomRun
	// Args are those after RUN.
	Args []string
}

// path returns the NODE argument. Without one it returns the root's path, which is empty.
func (t Target) path() string {
	if len(t.Args) == 0 {
		return ""
	}
	return t.Args[0]
}

// Node reads the run, and returns the node that the command line names.
func (t Target) Node(ctx context.Context) (*Node, error) {
	root, err := t.Read(ctx, t.Run)
	if err != nil {
		return nil, err
	}
	if err := t.LoadPath(ctx, root, t.path()); err != nil {
		return nil, err
	}
	return root.Find(t.path())
}

// ErrNoRun means that no CustomRun or PipelineRun has a name.
var ErrNoRun = errors.New("there is no run")

// FindRun returns the CustomRun of that name, or the one in the PipelineRun of that name. For an empty name it returns the newest run.
func (r *Reader) FindRun(ctx context.Context, name string) (*v1beta1.CustomRun, error) {
	if name == "" {
		runs, err := r.TopLevelRuns(ctx)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, fmt.Errorf("there is no run in namespace %q", r.Namespace)
		}
		return r.newest(ctx, runs), nil
	}
	missing := fmt.Errorf("%w %q in namespace %q", ErrNoRun, name, r.Namespace)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	switch run, err := r.Tekton.TektonV1beta1().CustomRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{}); {
	case err == nil && cluster.IsServed(run):
		return run, nil
	case err == nil:
		return nil, fmt.Errorf("CustomRun %q is a %s, which Weft does not run", name, KindOf(run))
	case !cluster.IsAbsent(err):
		return nil, err
	}

	parent, err := r.Tekton.TektonV1().PipelineRuns(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if cluster.IsAbsent(err) {
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	switch held, err := r.RunsInPipelineRun(ctx, parent); {
	case err != nil:
		return nil, err
	case len(held) == 1:
		return held[0], nil
	case len(held) > 1:
		return nil, fmt.Errorf("PipelineRun %q holds %d runs; name one of %s", name, len(held), output.JoinFirst(held, (*v1beta1.CustomRun).GetName))
	case parent.IsDone():
		return nil, fmt.Errorf("PipelineRun %q holds no run of Weft's", name)
	default:
		return nil, fmt.Errorf("PipelineRun %q has started no run of Weft's yet", name)
	}
}

// newest returns the newest of runs that ListRuns has sorted. Creation times are whole seconds, so it breaks a tie by the journals.
func (r *Reader) newest(ctx context.Context, runs []*v1beta1.CustomRun) *v1beta1.CustomRun {
	tied := slices.DeleteFunc(slices.Clone(runs), func(run *v1beta1.CustomRun) bool {
		return !run.CreationTimestamp.Equal(&runs[0].CreationTimestamp)
	})
	if len(tied) == 1 {
		return tied[0]
	}
	newest, latest := tied[0], time.Time{}
	for _, run := range tied {
		switch replayed, err := r.Replay(ctx, run); {
		case err != nil: // a command that needs the journal says so itself
		case len(replayed.Root.Attempts) > 0:
			if opened := replayed.Root.Attempts[0].Opened; opened.After(latest) {
				newest, latest = run, opened
			}
		case !run.IsDone():
			return run // the controller has yet to see it
		}
	}
	return newest
}

// Follow polls the target's node and passes it to onChange, until it has finished. It waits for a node that is yet to appear.
func (t Target) Follow(ctx context.Context, onChange func(n *Node, finished bool) error) (*v1beta1.CustomRun, error) {
	err := cluster.Poll(ctx, func() (bool, error) {
		run, err := t.Refresh(ctx, t.Run)
		if err != nil {
			return false, err
		}
		t.Run = run
		root, err := t.Read(ctx, run)
		if err == nil {
			err = t.LoadPath(ctx, root, t.path())
		}
		if err != nil {
			return false, err
		}
		n, err := root.Find(t.path())
		if err != nil {
			if root.mayAppear(t.path()) && !run.IsDone() {
				return false, nil
			}
			return false, err
		}
		finished := run.IsDone() || n != root && n.Ended()
		return finished, onChange(n, finished)
	})
	return t.Run, err
}

// ReadNamed reads the run that FindRun finds.
func (r *Reader) ReadNamed(ctx context.Context, name string) (*Node, error) {
	run, err := r.FindRun(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.Read(ctx, run)
}
