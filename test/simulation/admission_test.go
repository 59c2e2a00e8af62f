package simulation

import (
	"errors"
	"fmt"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// longestCommit is how long a write may take to be stored, once it has been admitted.
const longestCommit millis = 10_000

// serverTime is by the API server's own clock.
func (w *world) serverTime() *metav1.Time {
	return new(metav1.NewTime(w.now.Add(w.Skew.duration()).Truncate(time.Second)))
}

// admitCreate comes before storage, so it refuses a name that is taken as it would any other.
func (t *table) admitCreate(made object) error {
	w := t.world
	made.SetCreationTimestamp(*w.serverTime())
	if w.terminating && t != w.works {
		return apierrors.NewForbidden(t.group(), made.GetName(), errors.New("the namespace is being terminated"))
	}
	if w.sender.replica == nil || !t.holdsChildren() {
		return nil
	}
	if a := w.ownerOf(made).attempts[made.GetName()]; t == w.taskRuns && a != nil && a.failsBy(byRefusal) {
		return apierrors.NewBadRequest("a policy denies this TaskRun")
	}
	if text, limited := made.GetAnnotations()[weft.CreateByAnnotation]; limited {
		deadline, err := time.Parse(time.RFC3339, text)
		must(err)
		if made.GetCreationTimestamp().After(deadline) {
			w.tally[refusedAsLate]++
			return apierrors.NewForbidden(t.group(), made.GetName(), fmt.Errorf("the time in %s has passed", weft.CreateByAnnotation))
		}
	}
	if w.Quota > 0 && t != w.works && t.charged() >= w.Quota {
		w.tally[refusedByQuota]++
		return apierrors.NewForbidden(t.group(), made.GetName(), fmt.Errorf(
			"exceeded quota: children, requested: count/%[1]s.tekton.dev=1, used: count/%[1]s.tekton.dev=%d, limited: count/%[1]s.tekton.dev=%d", t.resource, t.charged(), w.Quota))
	}
	return nil
}

// charged counts the children that use up the quota. One that a finalizer holds still exists.
func (t *table) charged() (count int) {
	for _, c := range t.world.children {
		if c.table == t && t.objects[c.name] != nil && (t.world.QuotaCountsFinished || !c.done()) {
			count++
		}
	}
	return count
}

// admitUpdate is Tekton's webhook, and the validation of a pod.
func admitUpdate(old, next object) error {
	switch next := next.(type) {
	case *tektonv1.TaskRun:
		if old := old.(*tektonv1.TaskRun); old.IsDone() && old.Spec.Status != next.Spec.Status {
			return apierrors.NewBadRequest("once the TaskRun is complete, no updates are allowed")
		}
	case *tektonv1.PipelineRun:
		if old := old.(*tektonv1.PipelineRun); old.IsDone() && old.Spec.Status != next.Spec.Status {
			return apierrors.NewBadRequest("once the PipelineRun is complete, no updates are allowed")
		}
	case *corev1.Pod:
		if deadline := *next.Spec.ActiveDeadlineSeconds; deadline < 1 || deadline > *old.(*corev1.Pod).Spec.ActiveDeadlineSeconds {
			return unprocessable("spec.activeDeadlineSeconds must be positive, and may only be lowered")
		}
	}
	return nil
}
