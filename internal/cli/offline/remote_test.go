package offline_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

func TestValidateRefusesWhatCannotBeSent(t *testing.T) {
	const (
		pipelineRun = "apiVersion: tekton.dev/v1\nkind: PipelineRun\n"
		graph       = `{apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {tasks: [{name: a, taskRef: {name: t}, cluster: {name: east}, workspaces: [{name: w}]}]}}`
		action      = "\n---\n{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: t}, spec: {steps: [{ref: {name: clone}}]}}"
	)
	for name, c := range map[string]struct{ stdin, want string }{
		"a PipelineRun's claim, in its Graph": {pipelineRun + `metadata: {name: r}
spec:
  workspaces: [{name: data, volumeClaimTemplate: {}}]
  pipelineSpec: {tasks: [{name: g, workspaces: [{name: w, workspace: data}], taskSpec: ` + graph + `}]}`, `workspace "w" is a claim on the hub`},
		"a named Task's StepAction": {`apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: r}
spec: {workspaces: [{name: w, emptyDir: {}}], customSpec: ` + graph + "}" + action, `Task "t" is invalid: spec.steps[0].ref`},
		"a remote PipelineRun with no label": {pipelineRun + `metadata: {name: r, annotations: {weft.dev/cluster: east}}
spec: {managedBy: weft.dev/remote, pipelineRef: {name: p}}`, "weft.dev/remote is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, failed := run(offline.Validate(), c.stdin, "-f", "-"); !failed || !strings.Contains(got, c.want) {
				t.Errorf("got %q, failed %t; want %q", got, failed, c.want)
			}
		})
	}
}

func TestAPlanShowsTheClusters(t *testing.T) {
	got, failed := run(offline.Plan(), "", "-f", "../../../examples/multi-cluster/graph.yaml")
	for _, want := range []string{"on a cluster of Placement fleet", "on each cluster", "the items are the clusters of Placement fleet"} {
		if failed || !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
