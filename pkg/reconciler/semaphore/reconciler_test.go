package semaphore

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned/fake"
)

func TestAnEmptyGroupIsDeletedByTheInjectedClock(t *testing.T) {
	created := time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)
	semaphore := &v1alpha1.Semaphore{ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: "deploy", CreationTimestamp: metav1.NewTime(created)}}
	clock, client := clocktesting.NewFakePassiveClock(created.Add(time.Second)), fake.NewSimpleClientset(semaphore)
	var wait time.Duration
	r := &reconciler{clock: clock, client: client, wakeAfter: func(_ any, after time.Duration) { wait = after }}
	if err := r.deleteIfExpired(t.Context(), semaphore); err != nil || wait != 9*time.Second || len(client.Actions()) > 0 {
		t.Fatalf("after a second: error %v, a wait of %s and the requests %v", err, wait, client.Actions())
	}
	clock.SetTime(clock.Now().Add(wait))
	if err := r.deleteIfExpired(t.Context(), semaphore); err != nil || len(client.Actions()) != 1 {
		t.Errorf("after the wait: error %v and the requests %v, want a Delete", err, client.Actions())
	}
}
