package reuse

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// doubtOfFetched says why a success must give no hit, although a commit or a digest named its Task or StepAction.
// Only the TaskRun's status shows what the resolver fetched, and that may name an image such as tool:latest, or a ConfigMap.
func (m *Memory) doubtOfFetched(ctx context.Context, success *engine.Success) (string, error) {
	run, err := m.Tekton.TektonV1().TaskRuns(m.Source.Namespace).Get(ctx, success.Child, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if err != nil || run.Status.TaskSpec == nil {
		return fmt.Sprintf("the cache could not read what a resolver fetched for run %s", m.Source.Name), nil
	}
	s := &survey{namespace: run.Namespace, cache: success.Cache, Description: plan.Description{Fingerprint: plan.Fingerprint{}}}
	s.facts.Answer = func(plan.Question) []byte { return []byte(`{"unreadable": true}`) }
	run.Spec.TaskSpec = run.Status.TaskSpec
	s.child(run)
	for _, claim := range s.volumeClaims {
		if !slices.ContainsFunc(success.Mounts, func(mount plan.Mount) bool { return mount.Claim == claim }) {
			s.Fingerprint[prefixVolumeClaim+claim] = plan.Unknown
		}
	}
	for _, part := range s.finish().Fingerprint.Unknowns(nil) {
		if success.Fingerprint[part] == "" {
			return fmt.Sprintf("%s is named in what a resolver fetches, so the cache cannot vouch for it; use a Task of this namespace, or for an image a cache key", part), nil
		}
	}
	return "", nil
}
