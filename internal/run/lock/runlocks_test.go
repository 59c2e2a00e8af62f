package lock

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var db = plan.Lock{Name: "db"}

func TestGrantAndRelease(t *testing.T) {
	setLimit := func(limit int) func(*v1alpha1.Semaphore) {
		return func(semaphore *v1alpha1.Semaphore) { semaphore.Spec.Limit = limit }
	}
	for name, c := range map[string]struct {
		limit int
		// The requests come first, then the edit, then the releases.
		requests []int
		edit     func(*v1alpha1.Semaphore)
		releases []int

		wantStatus  string
		wantGranted []int
		wantStates  map[int]string
	}{
		"grants up to the limit": {
			limit: 2, requests: []int{1, 2, 3},
			wantStatus: "1 2 | 3", wantGranted: []int{1, 2},
			wantStates: map[int]string{3: `waiting for Semaphore "db", with 2 of 2 slots held`},
		},
		"a limit of 0 grants nothing": {
			limit: 0, requests: []int{1},
			wantStatus: "| 1",
		},
		"queues by age, not by arrival": {
			limit: 1, requests: []int{4, 3, 1, 2},
			wantStatus: "4 | 1 2 3", wantGranted: []int{4},
		},
		"only the first waiters name the holder": {
			limit: 1, requests: []int{1, 2, 3, 4, 5},
			wantStatus: "1 | 2 3 4 5", wantGranted: []int{1},
			wantStates: map[int]string{4: `waiting for Semaphore "db", held by run 1`, 5: `waiting for Semaphore "db", further back in its queue`},
		},
		"a release grants the slot to the oldest waiter": {
			limit: 1, requests: []int{4, 3, 1, 2}, releases: []int{4, 1},
			wantStatus: "2 | 3", wantGranted: []int{4, 1, 2},
			wantStates: map[int]string{3: `waiting for Semaphore "db", held by run 2`},
		},
		"a waiter that gives up leaves the queue and frees no slot": {
			limit: 1, requests: []int{1, 2, 3}, releases: []int{2},
			wantStatus: "1 | 3", wantGranted: []int{1},
		},
		"the last release empties the Semaphore": {
			limit: 1, requests: []int{1, 2}, releases: []int{1, 2},
			wantStatus: "|", wantGranted: []int{1, 2},
		},
		"a higher limit grants at once": {
			limit: 1, requests: []int{1, 2, 3}, edit: setLimit(2),
			wantStatus: "1 2 | 3", wantGranted: []int{1, 2},
		},
		"a lower limit takes no slot away, and applies to the next release": {
			limit: 3, requests: []int{1, 2, 3, 4}, edit: setLimit(1), releases: []int{1},
			wantStatus: "2 3 | 4", wantGranted: []int{1, 2, 3},
		},
		"a Semaphore that is being deleted grants nothing": {
			limit: 1, requests: []int{1, 2}, releases: []int{1},
			edit:       func(semaphore *v1alpha1.Semaphore) { semaphore.DeletionTimestamp = new(metav1.NewTime(epoch)) },
			wantStatus: "| 2", wantGranted: []int{1},
			wantStates: map[int]string{2: `waiting for Semaphore "db", which is being deleted`},
		},
		"a replaced Semaphore gets its holder back, even a newer one": {
			limit: 1, requests: []int{2, 1},
			edit: func(semaphore *v1alpha1.Semaphore) {
				semaphore.UID, semaphore.Status = "new", v1alpha1.SemaphoreStatus{}
			},
			wantStatus: "2 | 1", wantGranted: []int{2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.createSemaphore(db.Name, c.limit)
			for _, id := range c.requests {
				f.request(id, db)
			}
			if c.edit != nil {
				f.editSemaphore(db.Name, c.edit)
			}
			for _, id := range c.releases {
				f.release(id)
			}
			f.expectStatus(db.Name, c.wantStatus)
			f.expectGranted(c.wantGranted)
			f.expectStates(c.wantStates)
		})
	}
}

func TestLocksAreTakenOneAtATimeByName(t *testing.T) {
	a, b := plan.Lock{Name: "a"}, plan.Lock{Name: "b"}
	f := newFixture(t)
	f.createSemaphore(a.Name, 1)
	f.createSemaphore(b.Name, 1)
	f.request(1, a)
	f.request(2, b, a)
	f.expectStatus(a.Name, "1 | 2")
	f.expectStatus(b.Name, "|")

	f.request(3, b)
	f.release(1)
	f.expectStatus(a.Name, "2 |")
	f.expectStatus(b.Name, "3 | 2")
	f.expectGranted([]int{1, 3})

	f.release(3)
	f.expectGranted([]int{1, 3, 2})
	f.release(2)
	f.expectStatus(a.Name, "|")
	f.expectStatus(b.Name, "|")
}

func TestATicketWaitsForAMissingSemaphore(t *testing.T) {
	f := newFixture(t)
	f.request(1, db)
	f.expectStates(map[int]string{1: `waiting for Semaphore "db" to be created`})
	f.createSemaphore(db.Name, 1)
	f.drain(1)
	f.expectGranted([]int{1})
}

func TestAStaleLeaderDoesNotReleaseANewerTicket(t *testing.T) {
	f := newFixture(t)
	f.createSemaphore(db.Name, 1)
	f.request(1, db)
	f.editSemaphore(db.Name, func(semaphore *v1alpha1.Semaphore) { semaphore.Status.Holders[0].Number = 2 })
	f.release(1)
	f.expectStatus(db.Name, "1 |")
}
