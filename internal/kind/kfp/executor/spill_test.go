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
