package customrun

import (
	"context"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
)

// watchConfigurations wakes a run when its RunConfiguration has recorded it.
func (r *reconciler) watchConfigurations(ctx context.Context) {
	configs := configinformer.Get(ctx)
	r.configs = configs.Lister()
	updated := func(oldObject, newObject any) {
		old, config := oldObject.(*v1alpha1.RunConfiguration), newObject.(*v1alpha1.RunConfiguration)
		for _, run := range config.Status.Active {
			if !slices.Contains(old.Status.Active, run) {
				r.wakeAfter(types.NamespacedName{Namespace: config.Namespace, Name: run.Name}, 0)
			}
		}
	}
	wiring.Watch(ctx, configs.Informer(), cache.ResourceEventHandlerFuncs{AddFunc: func(object any) { updated(&v1alpha1.RunConfiguration{}, object) }, UpdateFunc: updated})
}

// holdUntilRecorded reports whether a run must wait for its RunConfiguration.
func (r *reconciler) holdUntilRecorded(run *v1beta1.CustomRun) bool {
	owner := trigger.OwnerOf(run)
	if owner == nil {
		return false
	}
	config, _ := r.configs.RunConfigurations(run.Namespace).Get(owner.Name) // nil if the cache lacks it
	held := trigger.AwaitsRecord(run, config)
	if held {
		// No event wakes a run that loses its owner.
		r.wakeAfter(wiring.Key(run), 10*time.Second)
	}
	return held
}
