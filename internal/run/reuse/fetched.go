package reuse

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
)

// whyFetchedUnusable says why a success must not be a cache hit although its Task or StepAction was named by commit or
// digest, or returns "". What the resolver fetched may itself name a ConfigMap, or an image such as tool:latest. Only the
// TaskRun's status shows that.
func (f *Finder) whyFetchedUnusable(ctx context.Context, success *engine.Success) (string, error) {
	run, err := f.Tekton.TektonV1().TaskRuns(f.Source.Namespace).Get(ctx, success.Child, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if apierrors.IsNotFound(err) || run.Status.TaskSpec == nil {
		return fmt.Sprintf("the cache could not read what a resolver fetched for run %s", f.Source.Name), nil
	}
	if part := fingerprint.Uncovered(run, success.Description, success.Cache); part != "" {
		return part + " is named in what a resolver fetches, so the cache cannot vouch for it; use a Task of this namespace, or for an image a cache key", nil
	}
	return "", nil
}
