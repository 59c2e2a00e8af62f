package lock

import (
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// behindStartedRun returns a free group whose head got its ticket at since, and an older run that has started.
func behindStartedRun(t *testing.T, since time.Time) (*Manager, *v1alpha1.Semaphore, *v1beta1.CustomRun) {
	t.Helper()
	m := &Manager{
		Semaphores: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
		Runs:       cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}),
	}
	if err := m.AddIndexes(); err != nil {
		t.Fatal(err)
	}
	spec := &v1beta1.EmbeddedCustomRunSpec{}
	spec.APIVersion, spec.Kind, spec.Spec.Raw = v1alpha1.SchemeGroupVersion.String(), "Graph", []byte(`{"concurrency": {"key": "deploy"}}`)
	head := nth(2)
	head.Since = metav1.NewTime(since)
	// The older run's annotation is in the cache, and the overflow has yet to hear of it.
	older, younger := overflowing(nth(1)), &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: head.Run, UID: head.RunUID}}
	for _, run := range []*v1beta1.CustomRun{older, younger} {
		run.Namespace, run.CreationTimestamp, run.Spec.CustomSpec, run.Status.StartTime = "team", metav1.Unix(1, 0), spec, &head.Since
		if err := m.Runs.Add(run); err != nil {
			t.Fatal(err)
		}
	}
	group := shared(1, head)
	group.Namespace, group.Spec.ConcurrencyKey = "team", "deploy"
	return m, group, older
}

func TestTheGraceOfAnOlderRunLeavesOutTheControllersDowntime(t *testing.T) {
	restart := time.Now()
	m, group, _ := behindStartedRun(t, restart.Add(-time.Hour))
	for _, step := range []struct {
		after time.Duration
		held  int
	}{{0, 0}, {startGracePeriod, 0}, {startGracePeriod + time.Second, 1}} {
		if m.advanceQueue(group, restart.Add(step.after)); group.Status.Held != step.held {
			t.Fatalf("%s after the restart, %d hold the slot; want %d", step.after, group.Status.Held, step.held)
		}
	}
}

func TestAnOlderRunThatHasATicketIsAwaitedPastTheGrace(t *testing.T) {
	now := time.Now()
	m, group, older := behindStartedRun(t, now)
	m.advanceQueue(group, now)
	m.overflow.Observe(nil, older)
	if m.advanceQueue(group, now.Add(time.Hour)); group.Status.Held != 0 {
		t.Errorf("%s has the slot", group.Status.Holders[0].Run)
	}
}
