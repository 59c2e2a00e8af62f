package engine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestReceivedResultsAreStoredOnceAndSurviveARestart(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, task("a"))))
	w.step()
	sent := engine.Received{Child: w.live[0].Name, Results: map[string]plan.Value{"list": plan.Text("many items")}}
	w.step(sent)
	w.restore()
	w.step(sent)
	w.step(w.end("a", plan.Succeed(map[string]plan.Value{"count": plan.Text("2")})))

	if got := plan.MapOf(w.inspect().Find("a").Outcome.Results).JSON(); got != `{"count":"2","list":"many items"}` {
		t.Errorf("the results are %s", got)
	}
	if stored, err := json.Marshal(w.journal); err != nil || strings.Count(string(stored), "many items") != 1 {
		t.Errorf("the journal is %s, %v", stored, err)
	}
}

func TestARetryDoesNotInheritReceivedResults(t *testing.T) {
	w := newWorld(t, node("", graph(plan.Drain, task("a", retries(1, 0)))))
	w.step()
	w.step(engine.Received{Child: w.live[0].Name, Results: map[string]plan.Value{"list": plan.Text("stale")}})
	w.step(w.end("a", failure))
	w.step(w.end("a", plan.Succeed(nil)))
	if outcome := w.inspect().Find("a").Outcome; outcome.State != plan.Succeeded || len(outcome.Results) > 0 {
		t.Errorf("got %+v", outcome)
	}
}

func TestARunKeepsABoundedAmountOfLogs(t *testing.T) {
	const attempts, size = 5, 1 << 20
	w := newWorld(t, node("", graph(plan.Drain, task("a", retries(attempts, 0)))))
	w.step()
	for range attempts {
		ended := w.end("a", failure).(engine.Finished)
		ended.Logs = []engine.StepLog{{Step: "work", Text: strings.Repeat("x", size)}}
		w.step(ended)
		w.restore()
	}
	for i, attempt := range w.inspect().Find("a").Attempts {
		if kept := len(attempt.Logs) > 0; kept != (i < 2) {
			t.Errorf("attempt %d has a log: %t", i, kept)
		}
	}
}
