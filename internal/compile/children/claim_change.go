package children

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClaimChangeKind is the kind of plan.Child whose object is a ClaimChange.
const ClaimChangeKind = "claim change"

// ClaimChange is a plan.Object that creates or deletes a PersistentVolumeClaim. It is never stored, and ends as soon as
// the change is made.
type ClaimChange struct {
	metav1.ObjectMeta
	// One of these is set. A creation gives the claim's name as the result "name".
	Create *corev1.PersistentVolumeClaim
	Delete string
	// Free names a claim to delete that the run itself owns, and no longer needs.
	Free string
	// Run identifies the run for which this is done. It may not delete a claim that another run created after RunBegan.
	Run      string
	RunBegan time.Time
}
