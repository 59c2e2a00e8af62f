package child

import (
	"context"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type echo struct{ client[*tektonv1.TaskRun] }

func (echo) Create(_ context.Context, run *tektonv1.TaskRun, _ metav1.CreateOptions) (*tektonv1.TaskRun, error) {
	return run, nil
}

func TestAChildIsStampedWithTheReleaseThatTektonLastWrote(t *testing.T) {
	untouched := func(*tektonv1.TaskRunStatus) {}
	running := (*tektonv1.TaskRunStatus).InitializeConditions
	failed := func(s *tektonv1.TaskRunStatus) {
		running(s)
		s.MarkResourceFailed(tektonv1.TaskRunReasonFailed, context.Canceled)
	}
	creator := stamping{echo{}, &tektonRelease{}}
	for _, step := range []struct {
		name, seen string
		status     func(*tektonv1.TaskRunStatus)
		want       string
	}{
		{"one that Tekton has not read", "aaaaaaa", untouched, ""},
		{"a running one", "bbbbbbb", running, "bbbbbbb"},
		{"a finished one", "ccccccc", failed, "bbbbbbb"},
		{"a tenant's words", "$(id)", running, "bbbbbbb"},
		{"an upgrade", "ddddddd", running, "ddddddd"},
	} {
		seen := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{releaseAnnotation: step.seen}}}
		step.status(&seen.Status)
		creator.release.learn(seen)

		built := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"own": "kept"}}}
		created, err := creator.Create(t.Context(), built, metav1.CreateOptions{})
		if err != nil || created.Annotations[releaseAnnotation] != step.want || created.Annotations["own"] != "kept" || len(built.Annotations) != 1 {
			t.Errorf("after %s: created %v from %v (%v), want the release %q", step.name, created.Annotations, built.Annotations, err, step.want)
		}
	}
}
