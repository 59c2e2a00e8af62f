package lock

import (
	"slices"
	"testing"

	"weft.dev/weft/pkg/apis/weft"
)

// span returns the numbers from first to last.
func span(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestOverflow(t *testing.T) {
	// Run 0 has the slot, so run MaxQueue is the last that fits in the queue.
	for name, c := range map[string]struct {
		requests, releases []int
		// wantOverflow is the runs that have the overflow annotation.
		wantOverflow []int
	}{
		"a full queue has none": {
			requests: span(0, MaxQueue),
		},
		"newer tickets wait behind a full queue": {
			requests: span(0, MaxQueue+3), wantOverflow: span(MaxQueue+1, MaxQueue+3),
		},
		"an older ticket pushes the newest out of the queue": {
			requests: slices.Concat([]int{0}, span(2, MaxQueue+1), []int{1}), wantOverflow: []int{MaxQueue + 1},
		},
		"a release admits the oldest, whatever the order of arrival": {
			requests: append(span(0, MaxQueue), MaxQueue+2, MaxQueue+1), releases: []int{0}, wantOverflow: []int{MaxQueue + 2},
		},
		"a waiter that gives up leaves the overflow": {
			requests: span(0, MaxQueue+2), releases: []int{MaxQueue + 1}, wantOverflow: []int{MaxQueue + 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.createSemaphore(db.Name, 1)
			for _, id := range c.requests {
				f.request(id, db)
			}
			for _, id := range c.releases {
				f.release(id)
			}
			open := slices.DeleteFunc(slices.Sorted(slices.Values(c.requests)), func(id int) bool { return slices.Contains(c.releases, id) })
			annotated := slices.DeleteFunc(slices.Clone(c.requests), func(id int) bool { return f.customRun(id).Annotations[weft.OverflowAnnotation] == "" })
			if !slices.Equal(annotated, c.wantOverflow) {
				t.Errorf("runs %v have the annotation, want %v", annotated, c.wantOverflow)
			}
			semaphore := f.semaphore(db.Name)
			if queued, waiting := len(semaphore.Status.Queue), f.manager.Waiting(semaphore); queued != MaxQueue || waiting != len(open)-1 {
				t.Errorf("%d are queued and %d wait; want %d and %d", queued, waiting, MaxQueue, len(open)-1)
			}

			// Every waiter gets the slot in the end, oldest first.
			f.granted = nil
			for _, id := range open {
				f.release(id)
			}
			f.expectGranted(open[1:])
			f.expectStatus(db.Name, "|")
		})
	}
}
