package runner

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/tracker"
)

func TestObservationsAreBatchedOnlyInAWideRunThatIsBusy(t *testing.T) {
	for name, c := range map[string]struct {
		live        int
		apart, wait time.Duration
	}{
		"a chain":             {live: 1},
		"a narrow run":        {live: 25, apart: 4 * time.Millisecond, wait: 20 * time.Millisecond},
		"a very wide run":     {live: 5000, wait: maxBatchDelay},
		"a wide and slow run": {live: 5000, apart: maxBatchDelay},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
			r := &Runner{cluster: &Cluster{Cluster: tracker.Cluster{Clock: clock}}}
			done := child.Status{Outcome: plan.Succeed(nil)}
			r.Notify(done)
			if first, _ := r.inbox.take(clock.Now(), c.live); len(first.statuses) != 1 {
				t.Fatal("the first completion was held back")
			}

			clock.Step(c.apart)
			if wait := r.Notify(done); wait != c.wait {
				t.Errorf("the second is to wait %s, want %s", wait, c.wait)
			}
			second, again := r.inbox.take(clock.Now(), c.live)
			if held := !again.IsZero(); held != (c.wait > 0) {
				t.Fatalf("held back: %t", held)
			} else if held {
				second, _ = r.inbox.take(again, c.live)
			}
			if len(second.statuses) != 1 {
				t.Error("the second completion was lost")
			}
		})
	}
}
