package keptn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/kube/compat"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	"weft.dev/weft/pkg/apis/weft"
)

// codeLabel marks the ConfigMaps that this controller creates and watches. One that a definition only refers to is polled, so
// that the cluster's other ConfigMaps stay out of memory.
const codeLabel = weft.GroupName + "/keptn-code"

const (
	pollAfterError   = 10 * time.Second
	pollConfigMapRef = time.Minute
	reconcileTimeout = time.Minute
)

type reconciler struct {
	knative.LeaderAwareFuncs
	group       *compat.Group
	definitions *compat.Cache[keptnv1.KeptnTaskDefinition]
	client      dynamic.NamespaceableResourceInterface
	configMaps  typedcorev1.ConfigMapsGetter
	events      record.EventRecorder
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.group.Installed() || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	definition, err := r.definitions.Get(name.AsNamespacedName())
	switch {
	// The garbage collector deletes the ConfigMap.
	case apierrors.IsNotFound(err), err == nil && definition.DeletionTimestamp != nil:
		return nil
	case errors.Is(err, compat.ErrNotReady):
		return controller.NewRequeueAfter(time.Second)
	case err != nil:
		return controller.NewPermanentError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	script := cmp.Or(definition.Spec.Script(), &keptnv1.Script{})
	configMapName, codeErr := r.reconcileCode(ctx, definition, script)
	if apierrors.IsConflict(codeErr) || apierrors.IsAlreadyExists(codeErr) {
		return controller.NewRequeueImmediately()
	}
	if codeErr != nil {
		r.events.Event(definition.Reference(), corev1.EventTypeWarning, "ConfigMapNotReady", codeErr.Error())
	}
	if err := r.patchStatus(ctx, definition, configMapName); err != nil {
		return err
	}
	switch {
	case codeErr != nil:
		return controller.NewRequeueAfter(pollAfterError)
	case script.InlineCode() == "" && configMapName != "":
		return controller.NewRequeueAfter(pollConfigMapRef)
	default:
		return nil
	}
}

// reconcileCode makes the definition's own ConfigMap match its spec, and returns the name of the ConfigMap that contains the
// code, if any.
func (r *reconciler) reconcileCode(ctx context.Context, definition *keptnv1.KeptnTaskDefinition, script *keptnv1.Script) (string, error) {
	if err := r.reconcileConfigMap(ctx, definition, script.InlineCode()); err != nil {
		return "", fmt.Errorf("ConfigMap %s: %w", definition.ConfigMapName(), err)
	}
	if script.InlineCode() != "" {
		return definition.ConfigMapName(), nil
	}
	name := script.ConfigMapRef.Name
	if name != "" {
		if _, err := r.configMaps.ConfigMaps(definition.Namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return "", fmt.Errorf("configMapRef: %w", err)
		}
	}
	return name, nil
}

var errNotOwned = errors.New("it exists and this definition does not own it; delete it, or rename the definition")

// reconcileConfigMap makes the definition own a ConfigMap with exactly this code, or none if the code is empty.
func (r *reconciler) reconcileConfigMap(ctx context.Context, definition *keptnv1.KeptnTaskDefinition, code string) error {
	client, want := r.configMaps.ConfigMaps(definition.Namespace), configMapOf(definition, code)
	have, err := client.Get(ctx, want.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case !metav1.IsControlledBy(have, definition) && code == "":
		return nil
	case !metav1.IsControlledBy(have, definition):
		return errNotOwned
	case maps.Equal(have.Data, want.Data) && len(have.BinaryData) == 0 && metav1.HasLabel(have.ObjectMeta, codeLabel):
		return nil
	case code == "" || have.Immutable != nil && *have.Immutable:
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &have.ResourceVersion}}
		if err := client.Delete(ctx, have.Name, unchanged); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	default:
		have.Data, have.BinaryData = want.Data, nil
		metav1.SetMetaDataLabel(&have.ObjectMeta, codeLabel, want.Labels[codeLabel])
		_, err = client.Update(ctx, have, metav1.UpdateOptions{})
		return err
	}
	if code == "" {
		return nil
	}
	_, err = client.Create(ctx, want, metav1.CreateOptions{})
	return err
}

func configMapOf(definition *keptnv1.KeptnTaskDefinition, code string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:   definition.ConfigMapName(),
			Labels: map[string]string{codeLabel: "true"},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: keptnv1.Resource.GroupVersion().String(), Kind: keptnv1.Kind, Name: definition.Name, UID: definition.UID, Controller: new(true),
			}},
		},
		Data: map[string]string{keptnv1.CodeKey: code},
	}
}

func (r *reconciler) patchStatus(ctx context.Context, definition *keptnv1.KeptnTaskDefinition, configMapName string) error {
	if definition.Status.Function.ConfigMap == configMapName {
		return nil
	}
	function := "null"
	if configMapName != "" {
		function = fmt.Sprintf(`{"configMap":%q}`, configMapName)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"function":%s}}`, definition.ResourceVersion, function)
	_, err := r.client.Namespace(definition.Namespace).Patch(ctx, definition.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // the change that caused this enqueues the definition again
	}
	return err
}
