package e2e

import (
	"fmt"
	"sort"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/run/sizelimit"
	"weft.dev/weft/test/harness"
)

// sized is a TaskRun whose param takes so many bytes.
type sized func(bytes int) *tektonv1.TaskRun

func sizedRun(ns *harness.Namespace, taskSpec string, value func(text string) tektonv1.ParamValue) sized {
	spec := &tektonv1.TaskSpec{}
	ns.Check(yaml.UnmarshalStrict([]byte(taskSpec), spec))
	return func(bytes int) *tektonv1.TaskRun {
		return &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{GenerateName: "sized-"}, Spec: tektonv1.TaskRunSpec{
			TaskSpec: spec, Params: tektonv1.Params{{Name: "data", Value: value(strings.Repeat("x", bytes))}},
		}}
	}
}

func asString(text string) tektonv1.ParamValue { return *tektonv1.NewStructuredValues(text) }

// leastRefused is the size at which Weft begins to refuse.
func (run sized) leastRefused() int {
	return sort.Search(2<<20, func(bytes int) bool { return sizelimit.Check(run(bytes)) != nil })
}

func createTaskRun(t *testing.T, ns *harness.Namespace, run *tektonv1.TaskRun) string {
	t.Helper()
	created, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Create(t.Context(), run, metav1.CreateOptions{})
	ns.Check(err)
	return created.Name
}

func awaitTaskRunSuccess(t *testing.T, ns *harness.Namespace, name string) {
	t.Helper()
	var state harness.State
	ns.Eventually("TaskRun "+name+" to end", func() (bool, error) {
		run, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
		if err == nil {
			state = harness.StateOf(&run.Status)
		}
		return state.Done(), err
	})
	if !state.Succeeded() {
		t.Errorf("a TaskRun that Weft would create ended as %.300s", state)
	}
}

// The TaskRuns here go straight to Tekton: the largest that Weft passes must run, and one byte more must not.
func TestSizeLimitIsLinuxs(t *testing.T) {
	shared := setUp(t)
	for name, taskSpec := range map[string]string{
		"argument": `steps: [{image: busybox, command: ["true"], args: ["--data=$(params.data)"]}]`,
		"variable": `{stepTemplate: {env: [{name: DATA, value: $(params.data)}]}, steps: [{image: busybox, command: ["true"]}]}`,
		"when":     `steps: [{image: busybox, command: ["true"], when: [{input: $(params.data), operator: notin, values: [a]}]}]`,
		"scripts":  `steps: [{image: busybox, script: ": $(params.data)"}, {image: busybox, script: "#!/bin/sh\n: $(params.data)"}]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := shared.For(t)
			run := sizedRun(ns, taskSpec, asString)
			least := run.leastRefused()
			fits, tooLong := createTaskRun(t, ns, run(least-1)), createTaskRun(t, ns, run(least))
			awaitTaskRunSuccess(t, ns, fits)
			ns.Eventually(fmt.Sprintf("a container to fail with a param of %d bytes", least), func() (bool, error) {
				pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "tekton.dev/taskRun=" + tooLong})
				if err != nil || len(pods.Items) == 0 {
					return false, err
				}
				if pods.Items[0].Status.Phase == corev1.PodSucceeded {
					t.Fatalf("Weft refuses a param of %d bytes, which runs", least)
				}
				return pods.Items[0].Status.Phase == corev1.PodFailed, nil
			})
		})
	}
}

// Weft does not count the rest of the status, so the largest TaskRun that runs is a little under its limit.
func TestSizeLimitIsEtcds(t *testing.T) {
	const items, restOfStatus = 10, 6 << 10
	ns := setUp(t)
	template := &pod.Template{}
	ns.Check(yaml.Unmarshal([]byte(kwok), template))
	spread := sizedRun(ns, `{params: [{name: data, type: array}], steps: [{image: busybox, command: ["true"], args: ["$(params.data[*])"]}]}`,
		func(text string) tektonv1.ParamValue {
			value := tektonv1.ParamValue{Type: tektonv1.ParamTypeArray}
			for i := range items {
				value.ArrayVal = append(value.ArrayVal, text[i*len(text)/items:(i+1)*len(text)/items])
			}
			return value
		})
	run := sized(func(bytes int) *tektonv1.TaskRun {
		run := spread(bytes)
		run.Spec.PodTemplate = template
		return run
	})
	least := run.leastRefused()
	fits, tooLarge := createTaskRun(t, ns, run(least-restOfStatus/2)), createTaskRun(t, ns, run(least))
	awaitTaskRunSuccess(t, ns, fits)
	ns.Eventually(fmt.Sprintf("Tekton to fail to store the status for a param of %d bytes", least), func() (bool, error) {
		events, err := ns.Kube.CoreV1().Events(ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + tooLarge + ",reason=UpdateFailed"})
		return err == nil && strings.Contains(fmt.Sprint(events.Items), "request is too large"), err
	})
}

func TestOversizedChildFailsBeforeItIsCreated(t *testing.T) {
	ns := setUp(t)
	run := ns.FinishedCustomRun(startGraph(ns, `
params: [{name: report}]
tasks:
  - name: load
    params: [{name: data, value: $(params.report)}]
    retries: 3
    retryPolicy: {backoff: 1h}
    taskSpec:
      params: [{name: data}]
      steps: [{name: read, image: busybox, command: ["true"], env: [{name: DATA, value: $(params.data)}]}]`,
		"params: [{name: report, value: "+strings.Repeat("x", 800_000)+"}]"))
	expectFailure(t, &run.Status, "LimitExceeded", `task "load"`, `param "data" is too large`, `env "DATA" of step "read"`, "workspace")
	expectAttempts(t, ns.Children(run.Name), nil)
}
