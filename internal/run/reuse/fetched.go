package reuse

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
)

// whyFetchedUnusable says why a success must give no hit, although a commit or a digest named its Task or StepAction.
// Only the TaskRun's status shows what the resolver fetched, and that may name an image such as tool:latest, or a ConfigMap.
func (m *Finder) whyFetchedUnusable(ctx context.Context, success *engine.Success) (string, error) {
	run, err := m.Tekton.TektonV1().TaskRuns(m.Source.Namespace).Get(ctx, success.Child, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if err != nil || run.Status.TaskSpec == nil {
		return fmt.Sprintf("the cache could not read what a resolver fetched for run %s", m.Source.Name), nil
	}
	if part := fingerprint.Uncovered(run, success.Description, success.Cache); part != "" {
		return part + " is named in what a resolver fetches, so the cache cannot vouch for it; use a Task of this namespace, or for an image a cache key", nil
	}
	return "", nil
}
