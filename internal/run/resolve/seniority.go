package resolve

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// seniority returns a key that sorts older runs first. It starts with the parent's creation time, so that an old pipeline
// that is slow to reach its Graph does not count as new. Times are in seconds, so the resourceVersion breaks ties.
func seniority(parent, run metav1.Object) string {
	return fmt.Sprintf("%012d-%012d-%020s", parent.GetCreationTimestamp().Unix(), run.GetCreationTimestamp().Unix(), run.GetResourceVersion())
}
