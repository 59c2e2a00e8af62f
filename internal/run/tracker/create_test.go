package tracker

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
)

// slowKind takes a second of the test's fake time for each Create.
type slowKind struct {
	child.Kind
	sent atomic.Int64
}

func (k *slowKind) Create(_ context.Context, object plan.Object, _ time.Time) (child.Status, error) {
	k.sent.Add(1)
	time.Sleep(time.Second)
	if object.GetName() == "panics" {
		panic("a bug")
	}
	return child.Status{Kind: children.TaskRun, Name: object.GetName(), UID: types.UID(object.GetName())}, nil
}

// somePermits allows so many Creates.
type somePermits struct{ left, created int }

func (p *somePermits) Permit() (time.Time, bool) { p.left--; return time.Time{}, p.left >= 0 }
func (p *somePermits) Expired()                  {}
func (p *somePermits) Created()                  { p.created++ }

func launching(kind child.Kind, names ...string) *Tracker {
	t := New(&Cluster{Clock: clock.RealClock{}, Children: map[string]child.Kind{children.TaskRun: kind}}, &v1beta1.CustomRun{}, config.Defaults())
	for _, name := range names {
		t.Launch(engine.Launch{Attempt: plan.Attempt{Name: name}, Child: plan.Child{Kind: children.TaskRun, Build: func(plan.Attempt) (plan.Object, error) {
			return &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
		}}}, false)
	}
	return t
}

func named(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("child-", i))
	}
	return names
}

func TestManyCreatesAreSentSideBySideAndAFewInOrder(t *testing.T) {
	for _, c := range []struct{ launched, permitted, want, seconds int }{{5, 9, 5, 5}, {5, 3, 3, 3}, {40, 3, 3, 1}, {40, 40, CallsPerSync, 1}} {
		synctest.Test(t, func(t *testing.T) {
			kind, permits, began := &slowKind{}, &somePermits{left: c.permitted}, time.Now()
			tracker := launching(kind, named(c.launched)...)
			tracker.createChildren(t.Context(), permits)
			if took := time.Since(began); took != time.Duration(c.seconds)*time.Second || int(kind.sent.Load()) != c.want || permits.created != c.want || len(tracker.creates) != c.launched-c.want {
				t.Errorf("%+v: %d were sent and %d created in %s, and %d wait", c, kind.sent.Load(), permits.created, took, len(tracker.creates))
			}
		})
	}
}

type slowCore struct{ Core }

func (slowCore) AddRunFinalizer(context.Context, string, child.Owner) error {
	time.Sleep(time.Minute)
	return nil
}

func TestAChildThatIsReadyDoesNotWaitForAnothersNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kind := &slowKind{}
		tracker := launching(kind, append([]string{"ready", "needy"}, named(CallsPerSync)...)...)
		tracker.Core, tracker.live["needy"].launch.Child.Needs = slowCore{}, []plan.Need{plan.RunFinalizer{}}
		early := make(chan int64, 1)
		time.AfterFunc(30*time.Second, func() { early <- kind.sent.Load() })
		tracker.createChildren(t.Context(), &somePermits{left: 2})
		if first := <-early; first != 1 || kind.sent.Load() != 2 {
			t.Errorf("%d were sent during the slow call, and %d in all", first, kind.sent.Load())
		}
	})
}

func TestAPanicInACreateReachesThePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug\n") || !strings.Contains(cause, "slowKind") {
				t.Errorf("recovered %v", cause)
			}
		}()
		launching(&slowKind{}, append([]string{"panics"}, named(CallsPerSync)...)...).createChildren(t.Context(), &somePermits{left: 2})
	})
}
