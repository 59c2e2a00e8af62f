package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compat"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/anysequencer"
	"weft.dev/weft/internal/compile/graph"
	"weft.dev/weft/internal/plan"
)

func init() {
	kind := metav1.TypeMeta{APIVersion: compat.KFPTekton + "/v1alpha1", Kind: anysequencer.Kind}
	compilers[kind] = anysequencer.Compile
	checkers[kind] = func(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems {
		return anysequencer.Check(spec)
	}
}
