package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft"
)

// TopLevelSelector selects the runs that no other run of Weft's started.
const TopLevelSelector = "!" + weft.RunLabel

// ListRuns returns the runs that Weft serves, newest first.
func (c *Client) ListRuns(ctx context.Context, namespace, selector string) ([]*v1beta1.CustomRun, error) {
	list, err := c.Tekton.TektonV1beta1().CustomRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var runs []*v1beta1.CustomRun
	for i := range list.Items {
		if IsServed(&list.Items[i]) {
			runs = append(runs, &list.Items[i])
		}
	}
	slices.SortFunc(runs, func(x, y *v1beta1.CustomRun) int {
		return cmp.Or(y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	return runs, nil
}

// OwnedRuns returns the runs directly beneath an owner, whose name they carry in a label.
func (c *Client) OwnedRuns(ctx context.Context, owner metav1.Object, label string) ([]*v1beta1.CustomRun, error) {
	runs, err := c.ListRuns(ctx, c.Namespace, label+"="+owner.GetName())
	return slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool { return !metav1.IsControlledBy(run, owner) }), err
}

// RunsInPipelineRun returns the runs of Weft's in a PipelineRun, except the incidental ones.
func (c *Client) RunsInPipelineRun(ctx context.Context, parent metav1.Object) ([]*v1beta1.CustomRun, error) {
	runs, err := c.OwnedRuns(ctx, parent, pipeline.PipelineRunLabelKey)
	return slices.DeleteFunc(runs, IsIncidental), err
}

// TopLevelRuns returns the runs that no other run started, except the incidental ones, newest first.
func (c *Client) TopLevelRuns(ctx context.Context) ([]*v1beta1.CustomRun, error) {
	runs, err := c.ListRuns(ctx, c.Namespace, TopLevelSelector)
	return slices.DeleteFunc(runs, IsIncidental), err
}

// Refresh reads a run again. It fails if the run was deleted, even if another now has its name.
func (c *Client) Refresh(ctx context.Context, run *v1beta1.CustomRun) (*v1beta1.CustomRun, error) {
	fresh, err := c.Tekton.TektonV1beta1().CustomRuns(c.Namespace).Get(ctx, run.Name, metav1.GetOptions{})
	if IsAbsent(err) || err == nil && fresh.UID != run.UID {
		return nil, fmt.Errorf("run %q was deleted", run.Name)
	}
	return fresh, err
}

// IsServed reports whether a CustomRun is of a kind that Weft runs.
func IsServed(run *v1beta1.CustomRun) bool { return all.Kinds.CompilerFor(&run.Spec) != nil }

// IsIncidental reports whether a run only controls the PipelineRun that created it, as a BreakTask does.
func IsIncidental(run *v1beta1.CustomRun) bool {
	return all.Kinds.Of(compile.TypeOf(&run.Spec)).CLI.Incidental && metav1.GetControllerOf(run) != nil
}
