package runconfiguration

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"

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
	for _, name := range trigger.References(config) {
		references = append(references, reference(v1alpha1.KindRunConfiguration, config.Namespace, name))
	}
	return references, nil
}

// ownerOf gives a run's RunConfiguration, or nil.
func ownerOf(run metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(run); owner != nil && owner.Kind == v1alpha1.KindRunConfiguration && owner.APIVersion == v1alpha1.SchemeGroupVersion.String() {
		return owner
	}
	return nil
}

func configOf(object any) ([]string, error) {
	if owner := ownerOf(object.(metav1.Object)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

// waker enqueues the RunConfigurations that an event concerns.
type waker struct {
	configs cache.Indexer
	enqueue func(types.NamespacedName)
}

func (w waker) referringTo(kind string, key types.NamespacedName) []types.NamespacedName {
	found, _ := w.configs.ByIndex(byReference, reference(kind, key.Namespace, key.Name)) // it fails only for an unknown index
	keys := make([]types.NamespacedName, len(found))
	for i, config := range found {
		keys[i] = wiring.Key(config.(metav1.Object))
	}
	return keys
}

func (w waker) enqueueAll(keys []types.NamespacedName) {
	for _, key := range keys {
		w.enqueue(key)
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

func (w waker) definitionEvents(kind string) cache.ResourceEventHandler {
	return controller.HandleAll(withObject(func(definition metav1.Object) { w.enqueueAll(w.referringTo(kind, wiring.Key(definition))) }))
}

// configEvents passes a new success to those who refer to it, and a new spec to all who come after it,
// since it may close or open a cycle.
func (w waker) configEvents() cache.ResourceEventHandler {
	edited := withObject(func(config metav1.Object) {
		woken := map[types.NamespacedName]bool{}
		for queue := []types.NamespacedName{wiring.Key(config)}; len(queue) > 0; queue = queue[1:] {
			if key := queue[0]; !woken[key] {
				woken[key] = true
				w.enqueue(key)
				queue = append(queue, w.referringTo(v1alpha1.KindRunConfiguration, key)...)
			}
		}
	})
	return cache.ResourceEventHandlerFuncs{AddFunc: edited, DeleteFunc: edited, UpdateFunc: func(oldObject, newObject any) {
		switch old, config := oldObject.(*v1alpha1.RunConfiguration), newObject.(*v1alpha1.RunConfiguration); {
		case old.UID != config.UID || old.Generation != config.Generation:
			edited(config)
		case old.ResourceVersion == config.ResourceVersion:
			w.enqueue(wiring.Key(config))
		case !equality.Semantic.DeepEqual(old.Status.LatestSucceeded, config.Status.LatestSucceeded):
			w.enqueueAll(w.referringTo(v1alpha1.KindRunConfiguration, wiring.Key(config)))
		}
	}}
}

// runEvents passes a run's add, end and deletion to its RunConfiguration.
func (w waker) runEvents() cache.ResourceEventHandler {
	changed := withObject(func(run metav1.Object) {
		if owner := ownerOf(run); owner != nil {
			w.enqueue(types.NamespacedName{Namespace: run.GetNamespace(), Name: owner.Name})
		}
	})
	return cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(oldObject, newObject any) {
		if old, run := oldObject.(*v1beta1.CustomRun), newObject.(*v1beta1.CustomRun); old.UID != run.UID || old.IsDone() != run.IsDone() {
			changed(old)
		}
	}}
}
