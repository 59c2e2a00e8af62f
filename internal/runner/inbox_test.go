package runner

import (
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	clocktesting "k8s.io/utils/clock/testing"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/plan"
)

func TestNewsGathersOnlyInAWideRunThatIsBusy(t *testing.T) {
	for name, c := range map[string]struct {
		live        int
		apart, wait time.Duration
	}{
		"a chain":             {live: 1},
		"a narrow run":        {live: 25, apart: 4 * time.Millisecond, wait: 20 * time.Millisecond},
		"a very wide run":     {live: 5000, wait: gatherAtMost},
		"a wide and slow run": {live: 5000, apart: gatherAtMost},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
			r := &Runner{cluster: &Cluster{Clock: clock}}
			done := child.Status{Outcome: plan.Succeed(nil)}
			r.Notify(done)
			if first, _ := r.inbox.take(clock.Now(), c.live); len(first.seen) != 1 {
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
			if len(second.seen) != 1 {
				t.Error("the second completion was lost")
			}
		})
	}
}

// pruned is a kind whose cache is empty.
type pruned struct{ child.Kind }

func (pruned) Cached(string, string) (child.Status, bool) { return child.Status{}, false }

func TestAnAuditWaitsForNewsThatIsGathering(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(1e9, 0))
	gone := &tracked{kind: pruned{}}
	gone.Name, gone.UID = "gone", "uid"
	r := &Runner{cluster: &Cluster{Clock: clock}, state: &state{live: map[string]*tracked{gone.Name: gone}}}
	r.inbox.closedUntil = clock.Now().Add(gatherAtMost)
	r.Notify(child.Status{Name: gone.Name, UID: "uid", Outcome: plan.Succeed(nil), Deleted: true})

	p := &pass{Runner: r, run: &v1beta1.CustomRun{}, now: clock.Now()}
	if p.observeChildren(); gone.inDoubt {
		t.Error("a child is about to be declared lost while its success is in the inbox")
	}
	if !r.state.nextAudit.Equal(r.inbox.closedUntil) {
		t.Errorf("the audit is due at %v, and not with the news", r.state.nextAudit)
	}
}
