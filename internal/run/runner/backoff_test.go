package runner

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"weft.dev/weft/internal/run/tracker"
)

func TestBackOffCountsFromTheFailure(t *testing.T) {
	began := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	clock := clocktesting.NewFakePassiveClock(began)
	runner := &Runner{cluster: &Cluster{Cluster: tracker.Cluster{Clock: clock}}}
	newPass := func() *pass { return &pass{Runner: runner, ctx: t.Context(), now: clock.Now()} }

	var s callBackoff
	for _, delay := range []time.Duration{200 * time.Millisecond, 400 * time.Millisecond} {
		slow := newPass()
		failed := clock.Now().Add(30 * time.Second)
		clock.SetTime(failed)
		slow.recordFailure(&s, "create a child", context.DeadlineExceeded)
		if !slow.Wake.Equal(failed.Add(delay)) || !newPass().inBackoff(&s) {
			t.Fatalf("a call that failed at %v is due again at %v, want %v later", failed, s.Until, delay)
		}
		clock.SetTime(failed.Add(delay))
		if newPass().inBackoff(&s) {
			t.Fatalf("the call is still backing off after %v", delay)
		}
	}
}
