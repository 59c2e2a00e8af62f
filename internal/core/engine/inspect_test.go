package engine_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func (w *world) inspect() *engine.Inspection {
	w.t.Helper()
	inspection, err := engine.Inspect(w.root, testConfig, w.journal, w.steer)
	if err != nil {
		w.t.Fatal(err)
	}
	return inspection
}

func TestInspectSaysWhatEachNodeWaitsFor(t *testing.T) {
	w := newWorld(t, node("", slots(1, finally(graph(plan.Drain,
		task("a", retries(1, time.Hour)), node("l", loop(plan.Drain, 5, 0, task(""))), task("b", after("a", "l")), task("c", anyOf("a", "b")),
		node("w", plan.Gate{For: time.Minute}), node("ok", plan.Gate{Approval: &plan.Approval{}}), asks("q"),
	), task("f")))))
	w.step()
	w.now = w.now.Add(time.Second)
	w.step(w.end("a", failure))

	inspection := w.inspect()
	for path, want := range map[string]string{
		"a":     "its next attempt, at 2030-01-01T01:00:01Z",
		"l[k0]": "",
		"l[#1]": "a slot: the parallelism of the run allows no more than the 1 running",
		"b":     "a, l to end",
		"c":     "one of a, b to succeed",
		"w":     "2030-01-01T00:01:00Z",
		"ok":    "an approval",
		"q":     `Task "t" to be read`,
		"f":     "the other tasks to end, as it is part of finally",
	} {
		if got := inspection.Find(path).Waiting; got != want {
			t.Errorf("%s waits for %q, want %q", path, got, want)
		}
	}
	if got := inspection.Root.Counts; got != inspection.Summary.Counts || got.Total != 12 {
		t.Errorf("the tree counts %+v, and the summary %+v; want 12 in both", got, inspection.Summary.Counts)
	}
	if attempt := inspection.Find("l[k0]").Attempts[0]; attempt.Launched.Sub(attempt.Opened) != time.Second || attempt.Child != w.live[0].Name {
		t.Errorf("got attempt %+v, want child %s after a second in the queue", attempt, w.live[0].Name)
	}
	if attempts := inspection.Find("a").Attempts; len(attempts) != 1 || attempts[0].Outcome.State != plan.Failed {
		t.Errorf("got attempts %+v, want one failure", attempts)
	}
}

func TestAnInspectorFollowsAReuseCheckThatWaits(t *testing.T) {
	request := plan.Request{Kind: "Task", Name: "t"}
	w := newWorld(t, node("", graph(plan.Drain, node("a", plan.Reusable{Then: plan.Child{Kind: "TaskRun"}, Describe: func(facts plan.Facts) (plan.Description, error) {
		facts.Answer(request)
		return described(facts)
	}}))))
	inspector, applied := engine.NewInspector(w.root, testConfig), 0
	look := func(events ...engine.Event) *engine.View {
		w.step(events...)
		if err := inspector.Apply(w.journal[applied:]); err != nil {
			t.Fatal(err)
		}
		applied = len(w.journal)
		return inspector.Inspect(w.steer).Find("a")
	}
	before, after := look(), look(engine.Answered{Request: request, Answer: []byte("{}")})
	if before.Waiting != `Task "t" to be read` || before.Attempts[0].Child != "" {
		t.Errorf("before the answer, got %+v", before)
	}
	if !after.Running || after.Attempts[0].Child == "" {
		t.Errorf("after the answer, got %+v", after)
	}
}
