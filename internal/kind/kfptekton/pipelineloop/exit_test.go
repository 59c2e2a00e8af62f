package pipelineloop

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

var (
	slow       = succeeds.After(9 * time.Second)
	failsLate  = fails.After(9 * time.Second)
	breaks     = slow.With(breakPrefix, plan.Succeeded, 2*time.Second)
	endsByExit = succeeds.After(2*time.Second).With(breakPrefix, plan.Succeeded, 2*time.Second)
)

const (
	passedAtA = `
			condition: pass
			last-elem: a
			last-idx: 1`
	passedAtB = `
			condition: pass
			last-elem: b
			last-idx: 2`
	bothStart = `
			0s [a] item=a
			0s [b] item=b`
)

func alone(a compiletest.Child) world {
	return world{Embedded: listLoop, Spec: abc, Script: script{"[a]": {a}}, Metadata: "labels: {last-loop-task: last}"}
}

func pair(a, b compiletest.Child) world {
	return world{Embedded: twoAtOnce, Spec: abc, Script: script{"[a]": {a}, "[b]": {b}}, Metadata: "labels: {last-loop-task: last}"}
}

func TestBreak(t *testing.T) {
	const bothCancelled = bothStart + `
			2s cancel [a]
			2s cancel [b]`
	const runsOn = `
			0s [a] item=a
			9s [b] item=b
			10s [c] item=c
			11s Succeeded` + allRan
	tell(t, map[string]story{
		"it cancels every running child and starts none": {pair(breaks, slow), bothCancelled + "\n3s Succeeded" + passedAtB},
		"the name is a prefix, and a failed one counts": {
			pair(failsLate.With(breakPrefix+"-2", plan.Failed, 2*time.Second), slow), bothCancelled + "\n3s Succeeded" + passedAtB,
		},
		"it is seen in a child that has ended": {pair(endsByExit, slow), bothStart + "\n2s cancel [b]\n3s Succeeded" + passedAtB},
		"it is seen in a child that it failed": {alone(fails.With(breakPrefix, plan.Failed, time.Second)), "0s [a] item=a\n1s Succeeded" + passedAtA},
		"it is seen by its start alone":        {alone(succeeds.With(breakPrefix, "", time.Second)), "0s [a] item=a\n1s Succeeded" + passedAtA},
		"a skipped one does nothing":           {alone(slow.With(breakPrefix, plan.Skipped, time.Second)), runsOn},
		"another name does nothing":            {alone(slow.With("my-"+breakPrefix, plan.Succeeded, time.Second)), runsOn},
		"a failed iteration wins":              {pair(fails, breaks), bothStart + "\n2s cancel [b]\n3s Failed (Failed) iteration 1 failed: a step failed"},
		"a failed task beside it wins": {
			alone(failsLate.With("work", plan.Failed, time.Second).With(breakPrefix, plan.Succeeded, 2*time.Second)),
			"0s [a] item=a\n9s Failed (Failed) iteration 1 failed: a step failed",
		},
		"a failed task in a child that it cancels wins": {
			pair(failsLate.With("work", plan.Failed, time.Second), breaks),
			bothCancelled + "\n" + `3s Failed (Failed) iteration 1 failed: task "work" failed`,
		},
		"a retry finishes the failed item before an earlier round's break": {world{
			Embedded: twoAtOnce, Spec: abc + "retries: 1", Script: script{"[a]": {fails, slow}, "[b]": {endsByExit}},
		}, bothStart + "\n2s [a] item=a\n11s Succeeded" + passedAtB},
		"an earlier round's break does not hide a second failure": {world{
			Embedded: twoAtOnce, Spec: abc + "retries: 1", Script: script{"[a]": {fails}, "[b]": {endsByExit}},
		}, bothStart + "\n2s [a] item=a\n3s Failed (Failed) iteration 1 failed: a step failed"},
	})
}

func TestLastLoopTask(t *testing.T) {
	skips := succeeds.With("last", plan.Skipped, time.Second)
	tell(t, map[string]story{
		"a skip ends the loop":           {alone(skips), "0s [a] item=a\n1s Succeeded" + passedAtA},
		"running children are let end":   {pair(skips, slow), bothStart + "\n9s Succeeded" + passedAtB},
		"it is seen while a child runs":  {pair(skips.After(9*time.Second), succeeds.After(2*time.Second)), bothStart + "\n9s Succeeded" + passedAtB},
		"a later failure wins":           {pair(skips, failsLate), bothStart + "\n9s Failed (Failed) iteration 2 failed: a step failed"},
		"a failure in the same one wins": {alone(failsLate.With("last", plan.Skipped, time.Second)), "0s [a] item=a\n9s Failed (Failed) iteration 1 failed: a step failed"},
		"another task's skip does nothing": {alone(succeeds.With("other", plan.Skipped, time.Second).With("last", plan.Succeeded, time.Second)), `
			0s [a] item=a
			1s [b] item=b
			2s [c] item=c
			3s Succeeded` + allRan},
		"the label may be the loop's": {world{
			Spec: named + abc, Script: script{"[a]": {skips}}, Library: map[string]string{"PipelineLoop/each": listLoop},
			LibraryMetadata: map[string]string{"PipelineLoop/each": "labels: {last-loop-task: last}"},
		}, "0s [a] item=a\n1s Succeeded" + passedAtA},
	})
}

func TestBreakTaskSucceedsAtOnceWithoutALookup(t *testing.T) {
	for _, spec := range []string{"customRef: {kind: BreakTask, name: absent}", "customSpec: {kind: BreakTask}"} {
		compiletest.Play(t, CompileBreak, world{Spec: spec}).Expect(t, "0s Succeeded")
	}
}
