package tracker

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"weft.dev/weft/internal/core/engine"
)

// pendingCore has the pod "load" show a cause that depends on its age. Every other pod waits for a node.
type pendingCore struct {
	Core
	created time.Time
	ofLoad  func(age time.Duration) string
}

func (c pendingCore) cause(pod string) string {
	if pod == "load" {
		return c.ofLoad(time.Since(c.created))
	}
	return "Unschedulable: no nodes"
}

func (c pendingCore) WhyPending(_ context.Context, _, pod string) (string, error) {
	return c.cause(pod), nil
}

func TestAContainerThatCannotBeCreatedEndsTheWait(t *testing.T) {
	const refused, never = "CreateContainerError: no space left on device", time.Duration(0)
	always := func(cause string) func(time.Duration) string { return func(time.Duration) string { return cause } }
	for name, test := range map[string]struct {
		cause     func(age time.Duration) string
		ahead     int
		stoppedAt time.Duration
	}{
		"the same error":          {always(refused), 0, 40 * time.Second},
		"behind others that wait": {always(refused), 10, 100 * time.Second},
		"a new ID at each try":    {func(age time.Duration) string { return fmt.Sprint(refused, age) }, 0, 35 * time.Second},
		"a busy runtime":          {always("CreateContainerError: context deadline exceeded"), 0, never},
		"a name that stays taken": {always(`CreateContainerError: name "a" is reserved for "b"`), 0, 620 * time.Second},
		"an error that comes and goes": {func(age time.Duration) string {
			if age%(20*time.Second) == 0 {
				return "Pulling: busybox"
			}
			return refused
		}, 0, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			tracker, core := launching(nil, append(named(test.ahead), "load")...), pendingCore{created: time.Now(), ofLoad: test.cause}
			tracker.Core = core
			for !tracker.HasEvents() && time.Since(core.created) < time.Hour {
				time.Sleep(resyncSoon)
				tracker.resync.pending = inOrder(tracker.live)
				for _, e := range tracker.resync.pending {
					e.Phase, e.pending = Running, e.pending.renewed(pending{pod: e.Name, message: core.cause(e.Name)})
				}
				tracker.checkPending(t.Context())
			}
			stoppedAt := never
			if tracker.HasEvents() && tracker.events[0].(engine.StopChild).Child == "load" {
				stoppedAt = time.Since(core.created)
			}
			if stoppedAt != test.stoppedAt {
				t.Errorf("%s: stopped after %s, want %s", name, stoppedAt, test.stoppedAt)
			}
		})
	}
}
