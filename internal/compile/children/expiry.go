package children

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// These replace weft.TTLAnnotation for a run that ends in one way. A cancelled run has failed.
const (
	TTLOnSuccessAnnotation = weft.TTLAnnotation + "-on-success"
	TTLOnFailureAnnotation = weft.TTLAnnotation + "-on-failure"
)

// ExpireAfter marks a child for deletion once its run has been finished for ttl. The annotation is on the child, so that
// a restarted controller need not compile finished runs to find it.
func ExpireAfter(meta *metav1.ObjectMeta, ttl time.Duration) {
	metav1.SetMetaDataAnnotation(meta, weft.TTLAnnotation, ttl.String())
}
