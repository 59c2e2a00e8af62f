package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// TakesAnyParam reports whether a run of a kind may be given params that its definition does not declare.
func TakesAnyParam(kind metav1.TypeMeta) bool {
	switch kind.GroupVersionKind().Group {
	case keptnv1.GroupName, kfptekton.SchemeGroupVersion.Group, "cel.tekton.dev":
		return true
	default:
		return false
	}
}

// IsIncidental reports whether a kind only steers the pipeline around it, so that people do not think of its runs as runs.
func IsIncidental(kind metav1.TypeMeta) bool {
	return kind == metav1.TypeMeta{APIVersion: kfptekton.SchemeGroupVersion.String(), Kind: kfptekton.KindBreakTask} ||
		kind == metav1.TypeMeta{APIVersion: "cel.tekton.dev/v1alpha1", Kind: "CEL"}
}
