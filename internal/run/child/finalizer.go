package child

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/pkg/apis/weft"
)

const (
	// CreateWindow is how long after a journal write the API server accepts a Create that depends on it.
	CreateWindow = 15 * time.Second
	// MaxCreateInFlight is how long after it is sent a Create may still be stored: CreateWindow, and the time for
	// validating webhooks and etcd. A child must not vanish before then, or a second Create of its name could succeed and
	// run the work again.
	MaxCreateInFlight = CreateWindow + 15*time.Second
)

// Protect prepares a child for its Create. The finalizer keeps it until its outcome is stored, and an admission policy
// refuses the Create after the deadline in the annotation.
func Protect(object metav1.Object, createBy time.Time) {
	object.SetFinalizers(append(slices.Clone(object.GetFinalizers()), weft.ChildFinalizer))
	object.SetAnnotations(kmap.Union(object.GetAnnotations(), map[string]string{weft.CreateByAnnotation: createBy.UTC().Format(time.RFC3339)}))
}
