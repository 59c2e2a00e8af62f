package child

import (
	"context"
	"regexp"
	"sync/atomic"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmap"
)

const releaseAnnotation = "pipeline.tekton.dev/release"

// tektonRelease is the value of the annotation that Tekton adds to every TaskRun. Creating a TaskRun with it spares Tekton
// an update, the conflict that this causes, and another reconcile. Tekton corrects a wrong value.
type tektonRelease struct{ value atomic.Pointer[string] }

// The value crosses namespaces, so nothing but a short commit ID is passed on.
var commitID = regexp.MustCompile(`^([0-9a-f]{7,40}(-dirty)?|unknown)$`)

// learn reads a TaskRun that Tekton is at work on. A finished one may be from before an upgrade.
func (r *tektonRelease) learn(run *tektonv1.TaskRun) {
	if value := run.Annotations[releaseAnnotation]; run.HasStarted() && !run.IsDone() && commitID.MatchString(value) {
		r.value.Store(&value)
	}
}

// stamping is a client that creates TaskRuns with the release, once that is known.
type stamping struct {
	client[*tektonv1.TaskRun]
	release *tektonRelease
}

func (s stamping) Create(ctx context.Context, run *tektonv1.TaskRun, options metav1.CreateOptions) (*tektonv1.TaskRun, error) {
	if value := s.release.value.Load(); value != nil {
		stamped := *run
		stamped.Annotations = kmap.Union(run.Annotations, map[string]string{releaseAnnotation: *value})
		run = &stamped
	}
	return s.client.Create(ctx, run, options)
}
