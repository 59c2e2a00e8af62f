package executor_test

import (
	"testing"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

func TestASpilledOutputIsReusedOnlyWithItsClaim(t *testing.T) {
	first := task{component: returnsText, uid: "uid-1"}.compile(t)
	uri := protocol.Join(instructionOf(t, first.taskRun(t)).Directory, "attempt", ".spilled", "parameter-Output.json")
	success := plan.Succeed(map[string]plan.Value{"Output": protocol.Spilled(uri)})

	later := task{component: returnsText, uid: "uid-2"}
	if later.compile(t).Reject(success, plan.Facts{}) == "" {
		t.Errorf("a run of the same name, with a claim of its own, would read %s", uri)
	}
	later.adjust = func(job *executor.Job) {
		job.Taken = runclaim.Taken{runclaim.ForArtifacts: first.child.Needs[0].(plan.SharedObject).GetName()}
	}
	if why := later.compile(t).Reject(success, plan.Facts{}); why != "" {
		t.Errorf("a resume that has the claim runs the task again: %s", why)
	}
}

func TestASuccessIsNotReusedIfTheControllerNeedsAValueThatItLeftInStorage(t *testing.T) {
	needed := task{component: returnsText, root: "s3://bucket", adjust: func(job *executor.Job) { job.ForController = map[string]int{"Output": 5000} }}
	for size, reused := range map[string]bool{"": false, "5000": false, "5001": true} {
		success := plan.Succeed(map[string]plan.Value{"Output": protocol.Spilled("s3://bucket/value"), protocol.SizeResult("Output"): plan.Text(size)})
		if why := needed.compile(t).Reject(success, plan.Facts{}); (why == "") != reused {
			t.Errorf("with the size %q: got %q", size, why)
		}
	}
}
