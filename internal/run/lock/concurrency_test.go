package lock

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

func TestConcurrencyPolicies(t *testing.T) {
	const group = "concurrency-deploy"
	superseded := func(by int) string {
		return fmt.Sprintf(`%s: gave way to run %d in concurrency group "deploy"`, plan.ReasonSuperseded, by)
	}
	behind := func(holder int) string {
		return fmt.Sprintf(`waiting for concurrency group "deploy", held by run %d`, holder)
	}
	release := func(id int) func(*fixture) { return func(f *fixture) { f.release(id) } }
	// These two change run 1 on the API server only, so the cache still shows it running.
	finishFirst := func(f *fixture) {
		run := f.customRun(1)
		run.Status.MarkCustomRunSucceeded("Succeeded", "")
		_, err := f.manager.RunClient(namespace).UpdateStatus(f.Context(), run, metav1.UpdateOptions{})
		f.must(err)
	}
	deleteFirst := func(f *fixture) {
		f.must(f.manager.RunClient(namespace).Delete(f.Context(), "1", metav1.DeleteOptions{}))
	}

	for name, c := range map[string]struct {
		policy plan.ConcurrencyPolicy
		// The requests come first, then the step, then the later requests.
		requests []int
		step     func(*fixture)
		later    []int

		wantStatus string
		wantStates map[int]string
	}{
		"queue: the others wait": {
			policy: plan.Queue, requests: []int{1, 3, 2},
			wantStatus: "1 | 2 3", wantStates: map[int]string{1: "granted", 2: behind(1), 3: behind(1)},
		},
		"queue: the oldest is next": {
			policy: plan.Queue, requests: []int{1, 3, 2}, step: release(1),
			wantStatus: "2 | 3", wantStates: map[int]string{2: "granted", 3: behind(2)},
		},
		"cancelOlder: the holder is stopped, and keeps the slot while it stops": {
			policy: plan.CancelOlder, requests: []int{1, 2},
			wantStatus: "1 | 2", wantStates: map[int]string{1: superseded(2), 2: behind(1)},
		},
		"cancelOlder: an older waiter is stopped too, and the newest is next": {
			policy: plan.CancelOlder, requests: []int{1, 2, 3}, step: release(1),
			wantStatus: "3 |", wantStates: map[int]string{2: superseded(3), 3: "granted"},
		},
		"cancelOlder: an older run that arrives late stops itself": {
			policy: plan.CancelOlder, requests: []int{2, 1},
			wantStatus: "2 |", wantStates: map[int]string{1: superseded(2), 2: "granted"},
		},
		"cancelOlder: even after the newer run has released the slot": {
			policy: plan.CancelOlder, requests: []int{2}, step: release(2), later: []int{1},
			wantStatus: "|", wantStates: map[int]string{1: superseded(2)},
		},
		"skipNew: a new run is stopped while the holder runs": {
			policy: plan.SkipNew, requests: []int{1, 2},
			wantStatus: "1 |", wantStates: map[int]string{1: "granted", 2: superseded(1)},
		},
		"skipNew: a new run is granted after the release": {
			policy: plan.SkipNew, requests: []int{1, 2}, step: release(1), later: []int{3},
			wantStatus: "3 |", wantStates: map[int]string{2: superseded(1), 3: "granted"},
		},
		"skipNew: a new run waits for a holder that has finished": {
			policy: plan.SkipNew, requests: []int{1}, step: finishFirst, later: []int{2},
			wantStatus: "1 | 2", wantStates: map[int]string{2: behind(1)},
		},
		"skipNew: a new run waits for a holder that was deleted": {
			policy: plan.SkipNew, requests: []int{1}, step: deleteFirst, later: []int{2},
			wantStatus: "1 | 2", wantStates: map[int]string{2: behind(1)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, lock := newFixture(t), plan.Lock{Name: group, Key: "deploy", Policy: c.policy}
			for _, id := range c.requests {
				f.request(id, lock)
			}
			if c.step != nil {
				c.step(f)
			}
			for _, id := range c.later {
				f.request(id, lock)
			}
			f.expectStatus(group, c.wantStatus)
			f.expectStates(c.wantStates)
		})
	}
}
