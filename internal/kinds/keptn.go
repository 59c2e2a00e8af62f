package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/graph"
	"weft.dev/weft/internal/compile/keptn"
	"weft.dev/weft/internal/plan"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

func init() {
	for _, version := range []string{"v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1"} {
		kind := metav1.TypeMeta{APIVersion: keptnv1.GroupName + "/" + version, Kind: keptnv1.Kind}
		compilers[kind] = keptn.Compile
		checkers[kind] = func(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems {
			return keptn.Check(spec)
		}
	}
}
