package request

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/pkg/apis/weft"
)

// This file has what a resource task does about an object that it creates.

// podAnnotation has the UID of the pod that created the object.
const podAnnotation = weft.GroupName + "/created-by-pod"

// create first deletes what an earlier attempt has left under the same name.
func (a *action) create(ctx context.Context) (*unstructured.Unstructured, error) {
	a.markAsCreated()
	for {
		object, refusal := persist(ctx, func() (*unstructured.Unstructured, error) {
			return a.client.Create(ctx, a.wanted, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
		})
		if !apierrors.IsAlreadyExists(refusal) {
			return object, refusal
		}
		existing, err := a.get(ctx)
		switch {
		case apierrors.IsNotFound(err):
			continue
		case err != nil:
			return nil, errors.Join(refusal, err)
		case a.isOwn(existing):
			return existing, nil // the answer to an earlier try was lost
		case !a.isFromEarlierAttempt(existing) && existing.GetDeletionTimestamp() == nil:
			return nil, errors.New("it exists, and this task did not create it; use generateName, or the action apply")
		}
		log.Printf("deleting the %s that an earlier attempt left", a.wanted.GetKind())
		if err := a.delete(ctx, existing); err != nil {
			return nil, err
		}
	}
}

func (a *action) markAsCreated() {
	a.created = true
	a.wanted.SetAnnotations(kmap.Union(a.wanted.GetAnnotations(), map[string]string{data.NodeAnnotation: a.Node, podAnnotation: string(a.PodUID)}))
}

func (a *action) isFromEarlierAttempt(object *unstructured.Unstructured) bool {
	node := object.GetAnnotations()[data.NodeAnnotation]
	return node != "" && (node == a.Node || node == a.ResumedNode)
}

func (a *action) isOwn(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[podAnnotation] == string(a.PodUID)
}

// apply counts as creating the object if there was none before this run's first attempt.
func (a *action) apply(ctx context.Context) (*unstructured.Unstructured, error) {
	existing, err := a.get(ctx)
	if apierrors.IsNotFound(err) || err == nil && existing.GetAnnotations()[data.NodeAnnotation] == a.Node {
		a.markAsCreated()
		if err == nil {
			a.earlierPod = types.UID(existing.GetAnnotations()[podAnnotation])
		}
	} else if err != nil {
		return nil, err
	}
	manifest, err := a.wanted.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return a.patch(ctx, types.ApplyPatchType, manifest)
}

// delete waits until the object and its dependents, such as a Job's pods, are gone. If only is set, it spares any other object of that name.
func (a *action) delete(ctx context.Context, only *unstructured.Unstructured) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	if only != nil {
		options.Preconditions = metav1.NewUIDPreconditions(string(only.GetUID()))
	}
	_, err := persist(ctx, func() (struct{}, error) { return struct{}{}, a.client.Delete(ctx, a.wanted.GetName(), options) })
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	if err != nil {
		return err
	}
	log.Printf("waiting for %s %s to be gone", a.wanted.GetKind(), a.wanted.GetName())
	stopped := poll(ctx, func() bool {
		var live *unstructured.Unstructured
		live, err = a.get(ctx)
		return err != nil || live.GetDeletionTimestamp() == nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return errors.Join(stopped, err)
}

// guard makes the pod an owner of what it has created, for the time of the wait. If the pod's node is lost, so that it can
// delete nothing itself, the garbage collector does.
func (a *action) guard(ctx context.Context, object *unstructured.Unstructured) {
	if !a.created || object.GetNamespace() != a.Namespace {
		return
	}
	err := a.editOwners(ctx, func(owners []metav1.OwnerReference) []metav1.OwnerReference {
		owners = slices.DeleteFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == a.earlierPod })
		return append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: a.Pod, UID: a.PodUID})
	})
	if a.guarded = !apierrors.IsForbidden(err); err != nil {
		log.Printf("if this pod's node is lost, the %s will stay: %v", a.wanted.GetKind(), err)
	}
}

// settle deletes what a stopped task has created. After any other end the object stays, and is no longer the pod's.
func (a *action) settle(ctx context.Context) error {
	// Kubernetes kills the pod 30 seconds after it has asked it to stop.
	const grace = 25 * time.Second
	if a.created && ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		live, err := a.get(ctx)
		if err != nil || !a.isOwn(live) {
			return nil // it was never created, or its owner reference must do
		}
		return a.delete(ctx, live)
	}
	if !a.guarded {
		return nil
	}
	err := a.editOwners(ctx, func(owners []metav1.OwnerReference) []metav1.OwnerReference {
		return slices.DeleteFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == a.PodUID })
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("it would be deleted with the task's pod: %w", err)
	}
	return nil
}

// editOwners changes the owners of the object that this pod created.
func (a *action) editOwners(ctx context.Context, edit func([]metav1.OwnerReference) []metav1.OwnerReference) error {
	// A new object's controller writes its status many times in a row.
	patient := retry.DefaultBackoff
	patient.Steps, patient.Factor = 20, 1.3
	return retry.RetryOnConflict(patient, func() error {
		live, err := a.get(ctx)
		if err != nil || !a.isOwn(live) {
			return err
		}
		var patch struct {
			Metadata struct {
				ResourceVersion string                  `json:"resourceVersion"`
				OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
			} `json:"metadata"`
		}
		patch.Metadata.ResourceVersion, patch.Metadata.OwnerReferences = live.GetResourceVersion(), edit(live.GetOwnerReferences())
		text, _ := json.Marshal(patch) // API types always encode
		_, err = a.patch(ctx, types.MergePatchType, text)
		return err
	})
}
