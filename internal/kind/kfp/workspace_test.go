package kfp_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestTheWorkspaceIsFreedOnlyAtASuccess(t *testing.T) {
	const (
		root = `dag: {tasks: {a: {componentRef: {name: work}}}}`
		spec = `platformSpec: {platforms: {kubernetes: {pipelineConfig: {workspace: {size: 1Gi}}}}}`
		kept = "skip delete_workspace (WorkspaceKept) the run did not succeed, so the workspace is kept for a resume"
	)
	playAll(t, []scenario{
		{name: "a success", root: root, spec: spec, want: "0s a\n1s delete_workspace\n2s Succeeded"},
		{name: "a failure", root: root, spec: spec, script: script{"a": fails}, want: "0s a\n1s " + kept + "\n" + `1s Failed (Failed) task "a": a step failed`},
		{
			name: "a cancel", root: root, spec: spec, world: compiletest.World{CancelAfter: time.Second},
			script: script{"a": {compiletest.Gives("").After(time.Hour)}},
			want:   "0s a\n1s cancel a\n2s " + kept + "\n2s Cancelled (Cancelled) the run was cancelled",
		},
		{
			name: "a refused deletion", root: root, spec: spec, script: script{"delete_workspace": {compiletest.Fails(plan.ReasonChildRefused)}},
			want: "0s a\n1s delete_workspace\n2s skip delete_workspace (WorkspaceKept) the workspace stays until the run is deleted: a step failed\n2s Succeeded",
		},
	})
}
