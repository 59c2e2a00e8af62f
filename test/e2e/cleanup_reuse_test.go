package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNothingBeneathAFinallyTaskIsCached(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // two pods in a row
	ns.Apply(graph("main", "tasks: [{name: work, cache: {}, taskSpec: {steps: [{image: busybox, command: ['true']}]}}]"))
	nested := "taskSpec: {apiVersion: tekton.dev/v1, kind: Pipeline, spec: {tasks: [{name: inner, taskRef: " + graphRef("main") + "}]}}"
	// The second run's ordinary task is a hit.
	for i, name := range []string{"first", "second"} {
		ns.Apply(pipelineRun(name, "pipelineSpec: {tasks: [{name: build, "+nested+"}], finally: [{name: tidy, "+nested+"}]}"))
		ns.SucceededPipelineRun(name)
		taskRuns, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
		ns.Check(err)
		expectEqual(t, "TaskRuns after the "+name+" run", len(taskRuns.Items), 2+i)
	}
}
