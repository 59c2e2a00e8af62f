package engine_test

import (
	"slices"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestAReopenedNodeHasANewRetryWindow(t *testing.T) {
	withinAnHour := func(n *plan.Node) {
		n.Review = func(last plan.Outcome, before plan.Tries) plan.Review {
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Elapsed <= time.Hour}
		}
	}
	w := newWorld(t, node("", graph(plan.Continue, task("a", withinAnHour), task("b"))))
	w.step()
	w.now = w.now.Add(2 * time.Hour)
	if w.step(w.end("a", failure)); slices.Contains(paths(w.live), "a") {
		t.Fatal("a was retried after its window")
	}
	w.step(engine.Retry{ID: "1", Paths: []string{"a"}})
	if w.step(w.end("a", failure)); !slices.Contains(paths(w.live), "a") {
		t.Error("a was not retried within an hour of its reopening")
	}
}
