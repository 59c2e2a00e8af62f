package runtree

import (
	"testing"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestWhyNamesAFinallyThatFailedAfterACancel(t *testing.T) {
	cancelled := plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled}
	run := &Node{View: &engine.View{Outcome: cancelled}}
	tidy := &Node{View: &engine.View{Name: "tidy", Final: true, Outcome: plan.Fail(plan.ReasonFailed, "no such Secret")}, Parent: run}
	run.Subnodes = []*Node{{View: &engine.View{Name: "work", Outcome: cancelled}, Parent: run}, tidy}
	if found := Causes(run); len(found) != 1 || found[0] != tidy {
		t.Errorf("got %d causes, want only tidy", len(found))
	}
}
