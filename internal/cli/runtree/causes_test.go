package cli

import (
	"testing"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestWhyNamesAFinallyThatFailedAfterACancel(t *testing.T) {
	cancelled := plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled}
	run := &node{View: &engine.View{Outcome: cancelled}}
	tidy := &node{View: &engine.View{Name: "tidy", Final: true, Outcome: plan.Fail(plan.ReasonFailed, "no such Secret")}, parent: run}
	run.parts = []*node{{View: &engine.View{Name: "work", Outcome: cancelled}, parent: run}, tidy}
	if found := causes(run); len(found) != 1 || found[0] != tidy {
		t.Errorf("got %d causes, want only tidy", len(found))
	}
}
