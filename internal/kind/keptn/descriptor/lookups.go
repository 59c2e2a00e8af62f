package descriptor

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
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/run/resolve"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// readDefinition looks in the run's namespace, and then in the shared one.
func readDefinition(ctx context.Context, call resolve.Call, name string) (compile.Definition, error) {
	found, missing := call.ReadDefinition(ctx, keptnv1.Resource, call.Run.Namespace, name)
	shared := keptn.Config.In(call.Settings()).Namespace
	if !apierrors.IsNotFound(missing) || shared == "" || shared == call.Run.Namespace {
		return found, missing
	}
	found, err := call.ReadDefinition(ctx, keptnv1.Resource, shared, name)
	if apierrors.IsForbidden(err) {
		return found, missing // a controller that is installed for one namespace may not read the shared one
	}
	found.Shared = true
	return found, err
}

func readCode(ctx context.Context, call resolve.Call, name string) (compile.Definition, error) {
	return readCodeFrom(ctx, call, call.Run.Namespace, name)
}

func readSharedCode(ctx context.Context, call resolve.Call, name string) (compile.Definition, error) {
	namespace := keptn.Config.In(call.Settings()).Namespace
	code, err := readCodeFrom(ctx, call, namespace, name)
	if apierrors.IsNotFound(err) {
		err = apierrors.NewBadRequest(fmt.Sprintf("it does not exist in namespace %q; create it there, beside its definition", namespace))
	}
	return code, err
}

// readCodeFrom returns only the script from a ConfigMap. The answer is stored in the journal, so it must not contain the other
// keys.
func readCodeFrom(ctx context.Context, call resolve.Call, namespace, name string) (compile.Definition, error) {
	configMap, err := call.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return compile.Definition{}, err
	}
	code, _, _ := unstructured.NestedString(configMap.Object, "data", keptnv1.CodeKey) // the compiler reports a missing key
	spec, err := json.Marshal(keptnv1.Inline{Code: code})
	return compile.Definition{Spec: runtime.RawExtension{Raw: spec}}, err
}
