package cli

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

// outermost selects the runs that no other run of Weft's started.
const outermost = "!" + weft.RunLabel

// listRuns gives the runs that Weft serves, newest first.
func (c *client) listRuns(ctx context.Context, namespace, selector string) ([]*v1beta1.CustomRun, error) {
	list, err := c.tekton.TektonV1beta1().CustomRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	var runs []*v1beta1.CustomRun
	for i := range list.Items {
		if served(&list.Items[i]) {
			runs = append(runs, &list.Items[i])
		}
	}
	slices.SortFunc(runs, func(x, y *v1beta1.CustomRun) int {
		return cmp.Or(y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	return runs, nil
}

// ownedRuns gives the runs directly beneath an owner, whose name they carry in a label.
func (c *client) ownedRuns(ctx context.Context, owner metav1.Object, label string) ([]*v1beta1.CustomRun, error) {
	runs, err := c.listRuns(ctx, c.namespace, label+"="+owner.GetName())
	return slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool { return !metav1.IsControlledBy(run, owner) }), err
}

// heldRuns gives the runs in a PipelineRun that people think of as runs.
func (c *client) heldRuns(ctx context.Context, parent metav1.Object) ([]*v1beta1.CustomRun, error) {
	runs, err := c.ownedRuns(ctx, parent, pipeline.PipelineRunLabelKey)
	return slices.DeleteFunc(runs, incidental), err
}

func (c *client) outermostRuns(ctx context.Context) ([]*v1beta1.CustomRun, error) {
	runs, err := c.listRuns(ctx, c.namespace, outermost)
	return slices.DeleteFunc(runs, incidental), err
}

// refresh reads a run again. Another of the same name does not count.
func (c *client) refresh(ctx context.Context, run *v1beta1.CustomRun) (*v1beta1.CustomRun, error) {
	fresh, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, run.Name, metav1.GetOptions{})
	if isAbsent(err) || err == nil && fresh.UID != run.UID {
		return nil, fmt.Errorf("run %q was deleted", run.Name)
	}
	return fresh, err
}

func served(run *v1beta1.CustomRun) bool { return all.Kinds.CompilerFor(&run.Spec) != nil }

// incidental reports whether a run only steers the PipelineRun that made it.
func incidental(run *v1beta1.CustomRun) bool {
	return all.Kinds.Of(compile.TypeOf(&run.Spec)).CLI.Incidental && metav1.GetControllerOf(run) != nil
}
