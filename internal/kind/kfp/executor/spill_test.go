package executor_test

import (
	"testing"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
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
	needed := task{component: returnsText, root: "s3://bucket", adjust: func(job *executor.Job) { job.ForController = []string{"Output"} }}
	if needed.compile(t).Reject(plan.Succeed(map[string]plan.Value{"Output": protocol.Spilled("s3://bucket/value")}), plan.Facts{}) == "" {
		t.Error("it was reused")
	}
}

func TestASuccessWhoseFilesWereNotCountedIsReusedOnlyFromTheRunsOwnVolume(t *testing.T) {
	const writesModel = `outputDefinitions: {artifacts: {model: {}}}`
	at := func(uri string) plan.Outcome {
		return plan.Succeed(map[string]plan.Value{"model": protocol.ChannelOf([]protocol.Artifact{{Name: "model", URI: uri}})})
	}
	if (task{component: writesModel, root: "s3://bucket"}).compile(t).Reject(at("s3://bucket/run/model"), plan.Facts{}) == "" {
		t.Error("it was reused from a bucket, which may have lost the files")
	}
	if why := (task{component: writesModel}).compile(t).Reject(at("/kfp-artifacts/run/model"), plan.Facts{}); why != "" {
		t.Errorf("on the run's own volume it runs again: %s", why)
	}
	none := executor.Outputs(&ir.Component{Outputs: ir.Definitions{Artifacts: map[string]ir.ArtifactSpec{"model": {}}}},
		plan.Succeed(map[string]plan.Value{protocol.ResultName: plan.Text(`{"base": "s3://bucket/run", "files": 0}`)}))
	if why := (task{component: writesModel, root: "s3://bucket"}).compile(t).Reject(none, plan.Facts{}); none.State != plan.Succeeded || why != "" {
		t.Errorf("a task that stored no file ended as %+v, and runs again because %q", none, why)
	}
}
