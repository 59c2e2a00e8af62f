package customrun

import (
	"context"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	pipelineruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/pipelinerun"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/controls"
)

// maxAncestors bounds a walk along owner references, which a user can make circular.
const maxAncestors = 100

// watchParents lets runs follow their PipelineRuns. Tekton tells a CustomRun
// nothing when its parent is stopped gracefully, or fails for a fault of its own.
func (r *reconciler) watchParents(ctx context.Context) {
	parents := pipelineruninformer.Get(ctx)
	r.cluster.ParentOf = func(run *v1beta1.CustomRun) controls.Parent { return r.parentOf(parents.Lister(), run) }
	wiring.Watch(ctx, parents.Informer(), parentEvents(func(parent *tektonv1.PipelineRun) {
		r.wakeDescendants(parent.Namespace, parent.UID, maxAncestors)
	}))
}

// parentEvents passes the graceful stop and the end of a PipelineRun.
func parentEvents(changed func(*tektonv1.PipelineRun)) cache.ResourceEventHandler {
	updated := func(oldObject, newObject any) {
		old, parent := oldObject.(*tektonv1.PipelineRun), newObject.(*tektonv1.PipelineRun)
		if parent.IsDone() && !old.IsDone() || parent.IsGracefullyStopped() && !old.IsGracefullyStopped() {
			changed(parent)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: func(object any) { updated(&tektonv1.PipelineRun{}, object) }, UpdateFunc: updated}
}

// parentOf returns the state of the PipelineRun above a run. It looks past enclosing runs only for a graceful stop, since
// they cancel their children themselves.
func (r *reconciler) parentOf(parents listers.PipelineRunLister, run *v1beta1.CustomRun) controls.Parent {
	for depth := range maxAncestors {
		owner, finally := metav1.GetControllerOfNoCopy(run), run.Labels[tekton.MemberOfLabelKey] == tektonv1.PipelineFinallyTasks
		if owner != nil && owner.Kind == children.PipelineRun {
			parent, err := parents.PipelineRuns(run.Namespace).Get(owner.Name)
			if err != nil || parent.UID != owner.UID || depth > 0 && parent.IsDone() {
				break
			}
			return controls.ParentOf(parent, finally)
		}
		if owner == nil || owner.Kind != children.CustomRun || finally {
			break
		}
		above, err := r.lister.CustomRuns(run.Namespace).Get(owner.Name)
		if err != nil || above.UID != owner.UID {
			break
		}
		run = above
	}
	return controls.Parent{}
}

func (r *reconciler) wakeDescendants(namespace string, owner types.UID, levels int) {
	for _, run := range r.cluster.Children[children.CustomRun].OwnedBy(namespace, owner) {
		cached, err := r.lister.CustomRuns(namespace).Get(run.Name)
		if err == nil && served(cached) && !run.Done() && levels > 0 {
			r.wakeAfter(wiring.Key(cached), 0)
			r.wakeDescendants(namespace, run.UID, levels-1)
		}
	}
}
