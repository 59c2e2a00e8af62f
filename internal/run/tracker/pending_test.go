package tracker

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// pendingCore gives the cause that a pod shows at each of its ages.
type pendingCore struct {
	Core
	created time.Time
	cause   func(age time.Duration) string
}

func (c pendingCore) WhyPending(context.Context, string, string) (string, error) {
	return c.cause(time.Since(c.created)), nil
}

func TestAContainerThatCannotBeCreatedEndsTheWait(t *testing.T) {
	const refused, never = "CreateContainerError: no space left on device", time.Duration(0)
	always := func(cause string) func(time.Duration) string { return func(time.Duration) string { return cause } }
	for name, test := range map[string]struct {
		cause     func(age time.Duration) string
		stoppedAt time.Duration
	}{
		"the same error":       {always(refused), 40 * time.Second},
		"a new ID at each try": {func(age time.Duration) string { return fmt.Sprint(refused, age) }, 35 * time.Second},
		"a busy runtime":       {always("CreateContainerError: context deadline exceeded"), never},
		"a wait for a node":    {always("Unschedulable: no nodes"), never},
		"an error that recurs": {func(age time.Duration) string {
			if age%(20*time.Second) == 0 {
				return "Pulling: busybox"
			}
			return refused
		}, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			tracker, created, stoppedAt := launching(nil, "load"), time.Now(), never
			tracker.Core = pendingCore{created: created, cause: test.cause}
			e := tracker.live["load"]
			for stoppedAt == never && time.Since(created) < time.Hour {
				time.Sleep(resyncSoon)
				e.pending = e.pending.renewed(pending{pod: "load-pod", message: test.cause(time.Since(created))})
				if err := tracker.readCause(t.Context(), e); err != nil {
					t.Fatal(err)
				}
				if tracker.HasEvents() {
					stoppedAt = time.Since(created)
				}
			}
			if stoppedAt != test.stoppedAt {
				t.Errorf("%s: stopped after %s, want %s", name, stoppedAt, test.stoppedAt)
			}
		})
	}
}
