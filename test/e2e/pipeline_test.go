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

// Tekton merges the params of an embedded Pipeline and its inline Tasks by name, and so refuses this one embedded.
func TestPipelineThatTektonTakesOnlyByName(t *testing.T) {
	ns := setUp(t)
	ns.Apply(pipeline("inner", `
params: [{name: files, type: array, default: [a, b]}]
tasks:
  - name: first
    params: [{name: files, value: "$(params.files[0])"}]
    taskSpec:
      params: [{name: files, type: string}]
      steps: [{image: busybox, script: "echo $(params.files)"}]`))
	run := startGraph(ns, "tasks: [{name: nested, pipelineRef: {name: inner}}]"+onKwok)
	ns.SucceededCustomRun(run)
	if child := ns.SucceededPipelineRun(ns.WaitChild(run, "nested", 0).Name); child.Spec.PipelineRef == nil {
		t.Error("Tekton took the embedded form, so this case no longer tests the other")
	}
}
