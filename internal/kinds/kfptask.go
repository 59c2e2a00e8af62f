package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/kfptask"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

func init() {
	kind := metav1.TypeMeta{APIVersion: kfptekton.SchemeGroupVersion.String(), Kind: kfptask.Kind}
	compilers[kind], checkers[kind] = kfptask.Compile, alone(kfptask.Check)
}
