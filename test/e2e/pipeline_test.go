package e2e

import (
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/test/harness"
)

func TestPipelineInPipeline(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v1beta1"} {
		t.Run(version, func(t *testing.T) {
			ns := setUp(t)
			ns.Apply(pipeline("inner", `
params: [{name: word}]
tasks:
  - name: double
    taskSpec:
      results: [{name: twice}]
      steps:
        - {name: double, image: busybox, script: "printf $(params.word)-$(params.word) >$(results.twice.path)"}
results:
  - {name: twice, value: $(tasks.double.results.twice)}`) + pipelineRun("parent", `
pipelineSpec:
  tasks:
    - name: nested
      taskRef: {apiVersion: tekton.dev/`+version+`, kind: Pipeline, name: inner}
      params: [{name: word, value: yarn}]
  results:
    - {name: twice, value: $(tasks.nested.results.twice)}`))

			expectEqual(t, "results", pipelineResults(ns.SucceededPipelineRun("parent")), map[string]string{"twice": "yarn-yarn"})
			child := ns.SucceededPipelineRun("parent-nested")
			expectEqual(t, "label on the child", child.Labels[tekton.CustomRunKey], "parent-nested")
		})
	}
}

func TestPipelineInPipelineMirrorsFailure(t *testing.T) {
	ns := setUp(t)
	ns.Apply(pipeline("inner", "tasks: [{name: work, taskRef: {name: no-such-task}}]") + pipelineRun("parent", `
pipelineSpec:
  tasks:
    - {name: nested, taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: inner}}`))

	expectFailure(t, &ns.FinishedPipelineRun("parent").Status, "Failed")
	child := ns.FinishedPipelineRun("parent-nested")
	expectFailure(t, &child.Status, "CouldntGetTask", "no-such-task")
	expectEqual(t, "state of the CustomRun", harness.StateOf(&ns.CustomRun("parent-nested").Status), harness.StateOf(&child.Status))
}
