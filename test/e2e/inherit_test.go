package e2e

import (
	"strings"
	"testing"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/pkg/apis/weft"
)

func TestChildrenInheritFromTheParent(t *testing.T) {
	ns := setUp(t)
	const sized = ", metadata: {labels: {egress: restricted}}, computeResources: {limits: {memory: 2Gi}}}"
	ns.Apply(pipeline("leaf", "{tasks: [{name: work, taskRef: {name: instant}}], finally: [{name: tidy, taskRef: {name: instant}}]}") +
		graph("leaf", "tasks: [{name: work, taskRef: {name: instant}}]") + `---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: parent
  labels: {pipelinesascode.tekton.dev/repository: shop}
  annotations: {pipelinesascode.tekton.dev/state: started, pipelinesascode.tekton.dev/max-keep-runs: "3"}
spec:
  timeouts: {pipeline: 6h, tasks: 5h}
  taskRunTemplate: {podTemplate: ` + kwok + `}
  taskRunSpecs:
    - {pipelineTaskName: native` + sized + `
    - {pipelineTaskName: graph` + sized + `
    - {pipelineTaskName: pipeline` + sized + `
    - {pipelineTaskName: loop` + sized + `
    - {pipelineTaskName: handler` + sized + `
  pipelineSpec:
    tasks:
      - {name: native, taskRef: {name: instant}}
      - name: graph
        taskSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            tasks:
              - {name: nested, taskRef: ` + graphRef("leaf") + `}
              - {name: sub, pipelineSpec: {tasks: [{name: nested, taskRef: ` + graphRef("leaf") + `}]}}
      - {name: pipeline, taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: leaf}}
      - name: loop
        params: [{name: x, value: '["a"]'}]
        taskSpec: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, spec: {iterateParam: x, pipelineRef: {name: leaf}}}
      - name: handler
        taskSpec: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, spec: {pipelineRef: {name: leaf}}}`)
	ns.SucceededPipelineRun("parent")

	taskRuns, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	expectEqual(t, "TaskRuns", len(taskRuns.Items), 9)
	for _, run := range taskRuns.Items {
		// A child PipelineRun's finally tasks have no limit but that run's.
		if limit := run.Spec.Timeout.Duration; ns.HasTekton("v1.16") && limit < 5*time.Hour && (limit != 0 || run.Labels[tekton.PipelineTaskLabelKey] != "tidy") {
			t.Errorf("TaskRun %s may take only %s", run.Name, limit)
		}
		if resources := run.Spec.ComputeResources; resources == nil || resources.Limits.Memory().String() != "2Gi" {
			t.Errorf("TaskRun %s has the computeResources %v", run.Name, resources)
		}
		expectEqual(t, "the label of "+run.Name, run.Labels["egress"], "restricted")
	}

	pipelineRuns, err := ns.Tekton.TektonV1().PipelineRuns(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel})
	ns.Check(err)
	expectEqual(t, "child PipelineRuns", len(pipelineRuns.Items), 4)
	for _, run := range pipelineRuns.Items {
		for key := range kmap.Union(run.Labels, run.Annotations) {
			if strings.HasPrefix(key, "pipelinesascode.tekton.dev/") {
				t.Errorf("PipelineRun %s has %s", run.Name, key)
			}
		}
		if run.Labels[tekton.PipelineLabelKey] == "parent" {
			t.Errorf("PipelineRun %s counts in the history of its parent's Pipeline", run.Name)
		}
	}
}

func TestChildPipelineRunHasAsLongAsItsParent(t *testing.T) {
	ns := setUp(t)
	ns.Apply(pipeline("leaf", "tasks: [{name: work, taskRef: {name: instant}}]") + pipelineRun("parent", `
timeouts: {pipeline: 4h}
taskRunTemplate: {podTemplate: `+kwok+`}
pipelineSpec: {tasks: [{name: sub, taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: leaf}}]}`))
	expectEqual(t, "timeouts.pipeline", ns.SucceededPipelineRun("parent").Spec.Timeouts.Pipeline, ns.SucceededPipelineRun("parent-sub").Spec.Timeouts.Pipeline)
}
