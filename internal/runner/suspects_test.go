package runner

import (
	"context"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// lingeringPods never say why their steps were killed.
type lingeringPods struct{ child.Core }

func (lingeringPods) Explain(_ context.Context, _, _ string, outcome plan.Outcome) (plan.Outcome, bool, error) {
	return outcome, false, nil
}

func TestWaitForAPodsExplanation(t *testing.T) {
	failedAt := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		after       time.Duration
		cancelAsked time.Time
		annotations map[string]string
		reported    bool
	}{
		"goes on for a while": {after: 9 * time.Second},
		"runs out":            {after: 10 * time.Second, reported: true},
		"ends at a cancel":    {cancelAsked: failedAt, reported: true},
		"ends at an abort":    {annotations: map[string]string{weft.AbortAnnotation: "true"}, reported: true},
	} {
		t.Run(name, func(t *testing.T) {
			runner := &Runner{cluster: &Cluster{Core: lingeringPods{}}, state: &state{closed: map[string]closure{}}}
			p := &pass{Runner: runner, ctx: t.Context(), run: &v1beta1.CustomRun{}, now: failedAt.Add(test.after)}
			p.run.Annotations = test.annotations
			p.check(&tracked{outcome: new(plan.Fail(plan.ReasonFailed, "killed")), suspect: suspect{"pod", failedAt}, cancelAsked: test.cancelAsked})
			p.checkChildren()
			if reported := len(runner.state.events) == 1; reported != test.reported || p.Wake.IsZero() {
				t.Errorf("reported: %t, with the next pass at %v; want %t, and a next pass", reported, p.Wake, test.reported)
			}
		})
	}
}
