package remote

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"
)

// neededOCM is the first release that evaluates conditionRules and then stops applying a complete work.
const neededOCM = "OCM v1.1 or later"

// createWork creates a work on the hub. It turns permanent errors into BadRequests, which fail the node.
func (c Client) createWork(ctx context.Context, work *workv1.ManifestWork) (*workv1.ManifestWork, error) {
	cluster, works := work.Namespace, c.works.ManifestWorks(work.Namespace)
	// Without strict validation an old CRD drops conditionRules in silence, and the run starts but can never be seen to end.
	created, err := works.Create(ctx, work, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "strict decoding error") {
		if strings.Contains(err.Error(), `.conditionRules"`) {
			return nil, apierrors.NewBadRequest("this hub's ManifestWorks have no conditionRules, by which a run reports its end; upgrade the hub to " + neededOCM)
		}
		// Before v1.2 there is no feedbackScrapeType, and the agent polls.
		created, err = works.Create(ctx, work, metav1.CreateOptions{FieldValidation: metav1.FieldValidationIgnore})
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%v; check that %q is a managed cluster of this hub", err, cluster))
	// For a local child this error is transient, since the run is deleted with its namespace. Here it would last for ever.
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cluster %q is leaving this hub, where its namespace is terminating; choose another cluster", cluster))
	}
	return created, err
}
