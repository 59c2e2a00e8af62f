package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/kfp"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func init() {
	kind := metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kfp.Kind}
	compilers[kind], checkers[kind] = kfp.Compile, alone(kfp.Check)
}
