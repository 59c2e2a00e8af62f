package runner

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
)

// emptyNamespace has no pods and no TaskRuns, and counts the searches for the latter.
type emptyNamespace struct {
	child.Core
	searches int
}

func (*emptyNamespace) LivePods(context.Context, string, types.UID) (map[child.Ref]string, error) {
	return map[child.Ref]string{}, nil
}

func (e *emptyNamespace) LiveTask(context.Context, string, string) (string, error) {
	e.searches++
	return "", nil
}

func TestOnlySearchesCountAgainstAPassesCalls(t *testing.T) {
	const lost = 3 * callsPerPass
	for kind, want := range map[string]struct{ searches, ended int }{
		children.TaskRun:     {0, lost},
		children.PipelineRun: {2 * callsPerPass, callsPerPass},
	} {
		t.Run(kind, func(t *testing.T) {
			clock, namespace := clocktesting.NewFakePassiveClock(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), &emptyNamespace{}
			runner := &Runner{cluster: &Cluster{Clock: clock, Core: namespace}, state: &state{closed: map[string]closure{}}}
			for i := range lost {
				child := &tracked{outcome: new(plan.Fail(plan.ReasonChildLost, "deleted"))}
				child.Name, child.Child.Kind = strconv.Itoa(i), kind
				runner.state.settling = append(runner.state.settling, child)
			}
			for range 2 {
				(&pass{Runner: runner, ctx: t.Context(), run: &v1beta1.CustomRun{}, now: clock.Now()}).awaitPods()
				clock.SetTime(clock.Now().Add(time.Minute))
			}
			if ended := len(runner.state.events); namespace.searches != want.searches || ended != want.ended {
				t.Errorf("two passes made %d searches and ended %d children, want %+v", namespace.searches, ended, want)
			}
		})
	}
}
