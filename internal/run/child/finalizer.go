package child

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/pkg/apis/weft"
)

const (
	// CreateWindow is how long after a journal write the API server accepts the Creates that follow from it.
	CreateWindow = 15 * time.Second
	// MaxCreateInFlight adds the time that a Create which was admitted may take to be stored, validating webhooks included.
	// Until then the name must stay taken, or a second Create of it could land and run the work again.
	MaxCreateInFlight = CreateWindow + 15*time.Second
)

// Protect gives a child that is about to be created Weft's finalizer, and its deadline.
func Protect(object metav1.Object, createBy time.Time) {
	object.SetFinalizers(append(slices.Clone(object.GetFinalizers()), weft.ChildFinalizer))
	object.SetAnnotations(kmap.Union(object.GetAnnotations(), map[string]string{weft.CreateByAnnotation: createBy.UTC().Format(time.RFC3339)}))
}
