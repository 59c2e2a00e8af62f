package child

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/pkg/apis/weft"
)

// client is the part of a generated client that every kind has.
type client[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// tektonKind implements Kind for any of Tekton's run types.
type tektonKind[T metav1.Object] struct {
	name     string
	client   func(namespace string) client[T]
	informer cache.SharedIndexInformer
	observe  func(T, *Status)
	// cancelled is the value of spec.status that cancels, and drained, if the kind has one, that which stops gracefully.
	cancelled, drained string
	// cancelMessage, if set, is the spec.statusMessage of a cancel.
	cancelMessage string
	// endedStatus is a patch that marks an object as finished. RemoveFinalizer says why that can be needed.
	endedStatus string
}

const deletedCondition = `"conditions":[{"type":"Succeeded","status":"False","reason":"Deleted","message":"deleted before it finished"}]`

const byOwner = "weft.dev/owner"

// watch indexes the informer by owner, and has it keep only what trim leaves.
func (k *tektonKind[T]) watch(trim func(T)) (Watched, error) {
	err := k.informer.SetTransform(func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			typed.SetManagedFields(nil)
			kept := keptAnnotations(typed)
			run, inner := typed.GetLabels()[weft.RunLabel], innerTaskOf(typed)
			trim(typed)
			if typed.GetAnnotations() == nil {
				typed.SetAnnotations(kept)
			}
			switch {
			case typed.GetLabels() != nil, run == "":
			case inner.Run != "":
				typed.SetLabels(map[string]string{weft.RunLabel: run, tekton.PipelineTaskLabelKey: inner.Task})
			default:
				typed.SetLabels(map[string]string{weft.RunLabel: run})
			}
		}
		return object, nil
	})
	if err != nil {
		return nil, fmt.Errorf("trimming the %s informer: %w", k.name, err)
	}
	return k, k.informer.AddIndexers(cache.Indexers{ByFinalizer: IndexByFinalizer(metav1.Object.GetNamespace), byOwner: func(object any) ([]string, error) {
		typed := object.(T)
		if owner := metav1.GetControllerOfNoCopy(typed); owner != nil {
			return []string{typed.GetNamespace() + "/" + string(owner.UID)}, nil
		}
		return nil, nil
	}})
}

// ownerOf returns the run that owns an object, if its label and its owner reference agree. Anyone can write either, but
// the admission policy children.weft.dev lets only the controller write both.
func ownerOf(object metav1.Object) Owner {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind == children.CustomRun && ref.Name == object.GetLabels()[weft.RunLabel] {
		return Owner{ref.Name, ref.UID}
	}
	return Owner{}
}

func innerTaskOf(object metav1.Object) InnerTask {
	labels := object.GetLabels()
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind == children.PipelineRun && labels[weft.RunLabel] != "" {
		return InnerTask{Run: labels[weft.RunLabel], PipelineRun: ref.Name, Task: labels[tekton.PipelineTaskLabelKey]}
	}
	return InnerTask{}
}

func (k *tektonKind[T]) Informer() cache.SharedIndexInformer { return k.informer }

func (k *tektonKind[T]) StatusOf(object any) Status {
	typed := object.(T)
	status := Status{
		Kind:         k.name,
		Name:         typed.GetName(),
		UID:          typed.GetUID(),
		Created:      typed.GetCreationTimestamp().Time,
		RunNamespace: typed.GetNamespace(),
		Owner:        ownerOf(typed),
		Run:          typed.GetLabels()[weft.RunLabel],
		Inner:        innerTaskOf(typed),
		Finalizers:   typed.GetFinalizers(),
		Deleted:      typed.GetDeletionTimestamp() != nil,
	}
	status.readTTLs(typed)
	k.observe(typed, &status)
	return status
}

func (k *tektonKind[T]) Create(ctx context.Context, object plan.Object, createBy time.Time) (Status, error) {
	typed := object.(T)
	Protect(typed, createBy)
	created, err := k.client(typed.GetNamespace()).Create(ctx, typed, createOptions(object))
	if err != nil {
		return Status{}, err
	}
	return k.StatusOf(created), nil
}

func (k *tektonKind[T]) Get(ctx context.Context, key Key) (Status, error) {
	object, err := k.client(key.RunNamespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return Status{}, err
	}
	return k.StatusOf(object), nil
}

func (k *tektonKind[T]) Cached(key Key) (Status, bool) {
	object, found, _ := k.informer.GetStore().GetByKey(key.RunNamespace + "/" + key.Name) // an informer's store does not fail
	if !found {
		return Status{}, false
	}
	return k.StatusOf(object), true
}

func (k *tektonKind[T]) OwnedBy(namespace string, owner types.UID) []Status {
	return Indexed(k.informer.GetIndexer(), byOwner, namespace+"/"+string(owner), k.StatusOf)
}

func (k *tektonKind[T]) WithFinalizer(run types.NamespacedName) []Status {
	return Indexed(k.informer.GetIndexer(), ByFinalizer, run.String(), k.StatusOf)
}

func (k *tektonKind[T]) RunsWithFinalizers() []types.NamespacedName {
	return IndexedRuns(k.informer.GetIndexer(), ByFinalizer)
}

func (k *tektonKind[T]) RemoveFinalizer(ctx context.Context, child Status) error {
	objects := k.client(child.RunNamespace)
	err := kube.RemoveFinalizer(ctx, objects, child.ObjectMeta(), weft.ChildFinalizer)
	if !apierrors.IsBadRequest(err) || k.endedStatus == "" {
		return err
	}
	// Once Tekton's defaults have changed, its webhook refuses every update of an unfinished run, and its controller
	// never finishes a run that is being deleted. The child would stay for ever, so mark it as finished first.
	if live, getErr := k.Get(ctx, child.Key()); getErr != nil || live.UID != child.UID || !live.Deleted || live.Done() {
		return err
	}
	if _, err := objects.Patch(ctx, child.Name, types.MergePatchType, []byte(k.endedStatus), metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	return kube.RemoveFinalizer(ctx, objects, child.ObjectMeta(), weft.ChildFinalizer)
}

func (k *tektonKind[T]) StopOrphan(ctx context.Context, child Status) (wait bool, err error) {
	switch {
	case child.Done(), child.Deleted:
		return false, nil
	case child.Cancelling:
		return true, nil
	default:
		return true, k.Cancel(ctx, child.Key())
	}
}

// Drain never takes back a cancel that someone else has asked for.
func (k *tektonKind[T]) Drain(ctx context.Context, key Key) error {
	if seen, _ := k.Cached(key); k.drained == "" || seen.Cancelling {
		return nil
	}
	return k.setSpecStatus(ctx, key, specStatus{Status: k.drained})
}

func (k *tektonKind[T]) Cancel(ctx context.Context, key Key) error {
	return k.setSpecStatus(ctx, key, specStatus{k.cancelled, k.cancelMessage})
}

type specStatus struct {
	Status  string `json:"status"`
	Message string `json:"statusMessage,omitempty"`
}

func (k *tektonKind[T]) setSpecStatus(ctx context.Context, key Key, value specStatus) error {
	patch, _ := json.Marshal(map[string]specStatus{"spec": value}) // strings always encode
	_, err := k.client(key.RunNamespace).Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if kube.IsRefused(err) {
		// Tekton's webhook refuses to cancel what has finished.
		if live, _ := k.Get(ctx, key); live.Done() {
			return nil
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (k *tektonKind[T]) Label(ctx context.Context, key Key, labels map[string]string) error {
	_, err := k.client(key.RunNamespace).Patch(ctx, key.Name, types.MergePatchType, metadataPatch(metav1.ObjectMeta{Labels: labels}), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func metadataPatch(meta metav1.ObjectMeta) []byte {
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta}) // API types always encode
	return patch
}

func (k *tektonKind[T]) Delete(ctx context.Context, child Status) error {
	err := k.client(child.RunNamespace).Delete(ctx, child.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &child.UID},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
