package customrun

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/labels"
	"knative.dev/pkg/configmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
)

func apiGroupOf(run *v1beta1.CustomRun) string {
	kind := compile.TypeOf(&run.Spec)
	return kind.GroupVersionKind().Group
}

// watchGroups follows the other projects' API groups, and wakes the runs that waited for one to be installed.
func (r *reconciler) watchGroups(ctx context.Context, watcher configmap.Watcher) {
	r.groups = map[string]*compat.Group{}
	for apiGroup, folder := range all.Kinds.CompatFolders {
		r.groups[apiGroup] = compat.Watch(ctx, watcher, folder)
		r.groups[apiGroup].WhileInstalled(func(context.Context) {
			runs, _ := r.lister.List(labels.Everything()) // a lister fails only on what is not an object
			for _, run := range runs {
				if apiGroupOf(run) == apiGroup && served(run) && (!run.IsDone() || len(r.expiring(run)) > 0) {
					r.wakeAfter(wiring.Key(run), 0)
				}
			}
		})
	}
}

// installed is false for a run of an API group whose folder has not been applied.
func (r *reconciler) installed(run *v1beta1.CustomRun) bool {
	group, optional := r.groups[apiGroupOf(run)]
	return !optional || group.Installed()
}
