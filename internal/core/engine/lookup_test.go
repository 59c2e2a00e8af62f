package engine_test

import (
	"slices"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestARequestIsDroppedWithItsLastWaiterAndCanBeMadeAgain(t *testing.T) {
	request := plan.Request{Kind: "verdict", Name: "slow"}
	lookup := func(plan.Scope, plan.Tries) plan.Body {
		return plan.Lookup{Requests: []plan.Request{request}, Then: func([][]byte) plan.Body { return plan.Succeed(nil) }}
	}
	root := plan.Node{Start: lookup, Timeout: time.Minute, Review: func(last plan.Outcome, before plan.Tries) plan.Review {
		return plan.Review{Outcome: last, Again: before.Total == 0, Wait: time.Minute}
	}}
	run, err := engine.Restore(root, engine.Config{Name: "run", UID: "uid", MaxNodes: 10, MaxDepth: 10, MaxValueBytes: 1000}, nil)
	if err != nil {
		t.Fatal(err)
	}
	began := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	run.Step(began)
	if run.DropIfUnwanted(request) {
		t.Fatal("the request was dropped while a node waits for it")
	}
	run.Step(began.Add(time.Minute))
	if !run.DropIfUnwanted(request) {
		t.Fatal("the request outlived the attempt that asked it")
	}
	if out := run.Step(began.Add(2 * time.Minute)); !slices.Contains(out.Requests, request) {
		t.Fatalf("the next attempt asked %v, want the request again", out.Requests)
	}
	run.Step(began.Add(2*time.Minute), engine.Answered{Request: request, Answer: []byte("{}")})
	if got := run.Summary().Outcome; got.State != plan.Succeeded {
		t.Errorf("got %+v, want a success", got)
	}
}
