package resolve

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/keptn"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// keptnDefinition looks in the run's namespace, and then in the shared one.
func (r Resolver) keptnDefinition(ctx context.Context, namespace string, question plan.Question) ([]byte, error) {
	answer, missing := r.definition(ctx, namespace, question)
	shared := r.Settings().KeptnNamespace
	if !apierrors.IsNotFound(missing) || shared == "" || shared == namespace {
		return answer, missing
	}
	answer, err := r.definition(ctx, shared, question)
	if apierrors.IsForbidden(err) {
		return nil, missing // a controller of one namespace has no rights in another
	}
	if err != nil {
		return nil, err
	}
	var found compile.Definition
	if err := json.Unmarshal(answer, &found); err != nil {
		return nil, err
	}
	found.Shared = true
	return json.Marshal(found)
}

// keptnCode gives one key of a ConfigMap. Nothing else of it may reach a journal.
func (r Resolver) keptnCode(ctx context.Context, namespace string, question plan.Question) ([]byte, error) {
	shared := question.Kind == keptn.KindSharedConfigMap
	if shared {
		namespace = r.Settings().KeptnNamespace
	}
	configMap, err := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(namespace).Get(ctx, question.Name, metav1.GetOptions{})
	if shared && apierrors.IsNotFound(err) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("it does not exist in namespace %q; create it there, beside its definition", namespace))
	}
	if err != nil {
		return nil, err
	}
	code, _, _ := unstructured.NestedString(configMap.Object, "data", keptnv1.CodeKey) // the compiler reports one with no code
	spec, err := json.Marshal(keptnv1.Inline{Code: code})
	if err != nil {
		return nil, err
	}
	return json.Marshal(compile.Definition{Spec: runtime.RawExtension{Raw: spec}})
}
