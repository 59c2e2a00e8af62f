package runconfiguration

import (
	"maps"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The indexes: RunConfigurations by what they refer to, and CustomRuns by the UID of their RunConfiguration.
const (
	byReference = "reference"
	byConfig    = "runConfiguration"
)

func reference(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

func referencesOf(object any) ([]string, error) {
	config := object.(*v1alpha1.RunConfiguration)
	references := []string{reference(config.Spec.Run.Ref.Kind, config.Namespace, config.Spec.Run.Ref.Name)}
	if ref := config.Spec.Run.Ref; ref.Version != "" {
		references[0] = reference(v1alpha1.KindKFPPipelineVersion, config.Namespace, version.ObjectName(ref.Name, ref.Version))
	}
	for _, name := range trigger.References(config) {
		references = append(references, reference(v1alpha1.KindRunConfiguration, config.Namespace, name))
	}
	return references, nil
}

func configOf(object any) ([]string, error) {
	if owner := trigger.OwnerOf(object.(metav1.Object)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

// enqueuer enqueues the RunConfigurations that an informer's event affects.
type enqueuer struct {
	configs cache.Indexer
	enqueue func(types.NamespacedName)
}

func (e enqueuer) referringTo(kind string, key types.NamespacedName) []types.NamespacedName {
	found, _ := e.configs.ByIndex(byReference, reference(kind, key.Namespace, key.Name)) // it fails only for an unknown index
	keys := make([]types.NamespacedName, len(found))
	for i, config := range found {
		keys[i] = wiring.Key(config.(metav1.Object))
	}
	return keys
}

func (e enqueuer) enqueueAll(keys []types.NamespacedName) {
	for _, key := range keys {
		e.enqueue(key)
	}
}

// withObject unwraps tombstones.
func withObject(handle func(metav1.Object)) func(any) {
	return func(event any) {
		if object, err := kmeta.DeletionHandlingAccessor(event); err == nil {
			handle(object)
		}
	}
}

func (e enqueuer) definitionEvents(kind string) cache.ResourceEventHandler {
	return controller.HandleAll(withObject(func(definition metav1.Object) { e.enqueueAll(e.referringTo(kind, wiring.Key(definition))) }))
}

// configEvents enqueues the RunConfigurations that refer to one with a new successful run. For a changed spec it also enqueues
// those that refer to it indirectly, since the change may create or break a cycle of triggers.
func (e enqueuer) configEvents() cache.ResourceEventHandler {
	edited := withObject(func(config metav1.Object) {
		enqueued := map[types.NamespacedName]bool{}
		for queue := []types.NamespacedName{wiring.Key(config)}; len(queue) > 0; queue = queue[1:] {
			if key := queue[0]; !enqueued[key] {
				enqueued[key] = true
				e.enqueue(key)
				queue = append(queue, e.referringTo(v1alpha1.KindRunConfiguration, key)...)
			}
		}
	})
	deleted := withObject(func(config metav1.Object) {
		edited(config)
		e.enqueueSources(config.(*v1alpha1.RunConfiguration))
	})
	return cache.ResourceEventHandlerFuncs{AddFunc: edited, DeleteFunc: deleted, UpdateFunc: func(oldObject, newObject any) {
		old, config := oldObject.(*v1alpha1.RunConfiguration), newObject.(*v1alpha1.RunConfiguration)
		if old.UID != config.UID || old.Generation != config.Generation {
			edited(config)
		}
		// Requests are annotations.
		if old.ResourceVersion == config.ResourceVersion || !maps.Equal(old.Annotations, config.Annotations) {
			e.enqueue(wiring.Key(config))
		}
		if old.Status.UnmergedCount != config.Status.UnmergedCount || !equality.Semantic.DeepEqual(old.Status.LatestSucceeded, config.Status.LatestSucceeded) {
			e.enqueueAll(e.referringTo(v1alpha1.KindRunConfiguration, wiring.Key(config)))
		}
		if !maps.Equal(old.Status.Triggers.UnmergedCounts, config.Status.Triggers.UnmergedCounts) {
			e.enqueueSources(old)
		}
	}}
}

// enqueueSources lets the RunConfigurations that one follows drop the successes that it no longer needs.
func (e enqueuer) enqueueSources(follower *v1alpha1.RunConfiguration) {
	for name := range follower.Status.Triggers.UnmergedCounts {
		e.enqueue(types.NamespacedName{Namespace: follower.Namespace, Name: name})
	}
}

// runEvents enqueues a run's RunConfiguration when the run finishes, is deleted or is a duplicate.
func (e enqueuer) runEvents() cache.ResourceEventHandler {
	changed := withObject(func(run metav1.Object) {
		if owner := trigger.OwnerOf(run); owner != nil {
			e.enqueue(types.NamespacedName{Namespace: run.GetNamespace(), Name: owner.Name})
		}
	})
	added := func(object any) {
		run := object.(*v1beta1.CustomRun)
		if owner := trigger.OwnerOf(run); owner != nil {
			// The reconcile that creates a run also records it.
			config, found, _ := e.configs.GetByKey(cache.NewObjectName(run.Namespace, owner.Name).String()) // an informer's store does not fail
			if !found || run.IsDone() || trigger.IsDuplicate(run, config.(*v1alpha1.RunConfiguration)) {
				changed(run)
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: added, DeleteFunc: changed, UpdateFunc: func(oldObject, newObject any) {
		if old, run := oldObject.(*v1beta1.CustomRun), newObject.(*v1beta1.CustomRun); old.UID != run.UID || old.IsDone() != run.IsDone() {
			changed(old)
		}
	}}
}
