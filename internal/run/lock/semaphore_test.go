package lock

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func nth(n int) v1alpha1.Ticket {
	name := fmt.Sprint("run-", n)
	return v1alpha1.Ticket{Run: name, RunUID: types.UID(name), Number: 1, Seniority: fmt.Sprintf("%06d", n)}
}

func overflowing(ticket v1alpha1.Ticket) *v1beta1.CustomRun {
	value, _ := json.Marshal([]overflowTicket{{"shared", ticket}})
	return &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: ticket.Run, UID: ticket.RunUID, Annotations: map[string]string{weft.OverflowAnnotation: string(value)}}}
}

func shared(limit int, queue ...v1alpha1.Ticket) *v1alpha1.Semaphore {
	return &v1alpha1.Semaphore{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: v1alpha1.SemaphoreSpec{Limit: limit}, Status: v1alpha1.SemaphoreStatus{Queue: queue}}
}

func TestAHandOffWakesTheSameFewHoweverManyWait(t *testing.T) {
	for _, waiting := range []int{100, 1000} {
		m, before := &Manager{}, shared(1)
		for n := range waiting + 1 {
			if before.Status.Queue = append(before.Status.Queue, nth(n)); n > MaxQueue {
				m.overflow.Observe(nil, overflowing(nth(n)))
			}
		}
		m.advanceQueue(before, time.Time{})
		after := before.DeepCopy()
		after.Status.Holders = nil
		m.advanceQueue(after, time.Time{})

		var woken []string
		m.SemaphoreEvents(func(run types.NamespacedName) { woken = append(woken, run.Name) }).OnUpdate(before, after)
		if got, want := strings.Join(woken, " "), "run-1 run-2 run-3 run-4 run-65"; got != want || m.Waiting(after) != waiting-1 {
			t.Errorf("of %d, %d are left and it woke %s; want %s", waiting, m.Waiting(after), got, want)
		}
	}
}

func TestAFreeSlotIsKeptForAnOlderTicketInOverflow(t *testing.T) {
	m, semaphore, older := &Manager{}, shared(1, nth(2)), overflowing(nth(1))
	copied := older.DeepCopy()
	copied.UID = "another"
	m.overflow.Observe(nil, older)
	m.overflow.Observe(nil, copied)
	if m.advanceQueue(semaphore, time.Time{}); semaphore.Status.Held != 0 || m.Waiting(semaphore) != 2 {
		t.Errorf("%d wait, and the status is %+v", m.Waiting(semaphore), semaphore.Status)
	}
	m.overflow.Observe(older, nil)
	if m.advanceQueue(semaphore, time.Time{}); semaphore.Status.Held != 1 {
		t.Errorf("once the older run is gone, the status is %+v", semaphore.Status)
	}
}

func TestASemaphoreFitsInEtcdWhateverItsLimit(t *testing.T) {
	for _, path := range []string{"load", strings.Repeat("<", maxPathBytes)} {
		semaphore := shared(1_000_000)
		for n := range 20_000 {
			ticket := nth(n)
			ticket.Path, ticket.Since = path, metav1.Now()
			semaphore.Status.Queue = append(semaphore.Status.Queue, ticket)
		}
		(&Manager{}).advanceQueue(semaphore, time.Now())
		if data, _ := json.Marshal(semaphore); len(data) > 1300<<10 || semaphore.Status.Held < 500 {
			t.Errorf("%d holders take %d bytes", semaphore.Status.Held, len(data))
		}
	}
}
