package children

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClaimChangeKind is the kind of plan.Child whose object is a ClaimChange.
const ClaimChangeKind = "claim change"

// ClaimChange is a plan.Object that creates or deletes a claim, and is never stored. It has ended as soon as it is made.
type ClaimChange struct {
	metav1.ObjectMeta
	// One of these is set. A creation gives the claim's name as the result "name".
	Create *corev1.PersistentVolumeClaim
	Delete string
	// Free names a claim that the change's own run owns, and needs no longer.
	Free string
	// Run identifies the run for which this is done. It may not delete what another made after RunBegan.
	Run      string
	RunBegan time.Time
}
