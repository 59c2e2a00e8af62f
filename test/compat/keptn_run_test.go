package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

func TestKeptnExample(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	w.ApplyFiles("../../examples/keptn/definitions.yaml", "../../examples/keptn/release.yaml")
	w.SucceededPipelineRun("release")
	w.expectPrinted("release-window", "shop 1.4.0 may go to eu-west")
	w.expectPrinted("release-tell", "#releases: post-deployment of shop")
}

func TestKeptnCodeFromAURL(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	server := w.serve(`{hello.ts: 'console.log("deno, downloaded")', hello.py: 'print("python, downloaded, debug", __debug__)'}`)
	// The code that it had before must not run.
	w.define("deno", "{deno: {inline: {code: 'console.log(1)'}}}")
	w.awaitStatus("deno", "keptnfn-deno")
	for name, script := range map[string]string{
		"deno":    `deno: {httpRef: {url: "%s/hello.ts"}}`,
		"python":  `python: {httpRef: {url: "%s/hello.py"}, cmdParameters: -O}`,
		"missing": `python: {httpRef: {url: "%s/missing.py"}}`,
	} {
		w.define(name, "{retries: 0, "+fmt.Sprintf(script, server)+"}")
		w.start(name, "")
	}
	// Deno says on stderr what it downloads, and a log keeps no order between the two streams.
	if _, printed := w.firstAttempt("deno"); !slices.Contains(strings.Split(printed, "\n"), "deno, downloaded") {
		t.Errorf("deno printed %q", printed)
	}
	w.SucceededCustomRun("deno")
	w.expectPrinted("python", "python, downloaded, debug False")
	w.expectFailure("missing", "StepFailed", "exited with code 22")
}

func TestKeptnSharedDefinition(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	shared, name := w.shared(), w.Name
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		w.Check(errors.Join(
			w.Dynamic.Resource(keptnv1.Resource).Namespace(shared.Name).Delete(ctx, name, metav1.DeleteOptions{}),
			w.Kube.CoreV1().ConfigMaps(shared.Name).Delete(ctx, name, metav1.DeleteOptions{}),
		))
	})
	shared.define(name, fmt.Sprintf("{python: {configMapRef: {name: %s}, secureParameters: {secret: token}}}", name))
	shared.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: %s}
data:
  code: |
    import json, os
    print("$(params.code)", json.loads(os.environ["DATA"])["text"], os.environ["SECURE_DATA"])`, name))
	w.Apply("---\n{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {SECURE_DATA: of-the-run}}")
	w.define("heir", fmt.Sprintf(`{deno: {functionRef: {name: %s}, parameters: {map: {text: "$(SCRIPT) $$"}}}}`, name))
	w.start("heir", "")
	w.define("outsider", fmt.Sprintf("{python: {configMapRef: {name: %s}}}", name))
	w.start("outsider", "")

	w.expectPrinted("heir", "$(params.code) $(SCRIPT) $$ of-the-run")
	w.expectFailure("outsider", plan.ReasonNoDefinition, fmt.Sprintf("ConfigMap %q does not exist in namespace %q", name, w.Name))
}

func TestKeptnContainerArgsAndTheWorkspaceFolder(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	// busybox has the CMD sh, and no ENTRYPOINT.
	w.define("args", "{retries: 0, container: {name: work, image: busybox, args: [echo, in place of sh]}}")
	w.start("args", "")
	w.define("hidden", "{retries: 0, container: {name: work, image: busybox, command: [sh, /workspace/check.sh]}}")
	w.start("hidden", "")

	w.expectPrinted("args", "in place of sh")
	w.expectFailure("hidden", "StepFailed", "Tekton hid them")
}

func TestKeptnContainerInAGraph(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	w.Apply(`
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata: {name: scratch, labels: {team: shop}, annotations: {note: kept}}
spec:
  container:
    name: work
    image: busybox
    command: [sh, -c]
    args: ['echo "$KEPTN_CONTEXT" > /a/file && cp /a/file /b/file && cat /b/file']
    volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]
    ports: [{containerPort: 80}]
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: graph}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      tasks:
        - name: check
          taskRef: {apiVersion: lifecycle.keptn.sh/v1beta1, kind: KeptnTaskDefinition, name: scratch}
          params: [{name: appName, value: shop}]`)
	w.SucceededCustomRun("graph")
	run := w.Children("graph")["check"][0]
	w.expectPrinted(run.Name, `{"appName":"shop","appVersion":"","objectType":"Workload","taskType":"pre","workloadName":"check","workloadVersion":""}`)
	if !strings.Contains(run.State.Message, "has none: ports") {
		t.Errorf("no warning of the ports in %q", run.State.Message)
	}
	attempt, _ := w.firstAttempt(run.Name)
	pod, err := w.Kube.CoreV1().Pods(w.Name).Get(t.Context(), attempt.TaskRun.Status.PodName, metav1.GetOptions{})
	w.Check(err)
	if pod.Labels["team"] != "shop" || pod.Annotations["note"] != "kept" {
		t.Errorf("the pod has labels %v and annotations %v; want the definition's among them", pod.Labels, pod.Annotations)
	}
}

func TestKeptnRetriesAndDeadline(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	w.define("failing", "{retries: 1, container: {name: work, image: busybox, command: [sh, -c, exit 3]}}")
	w.define("endless", "{timeout: 3s, container: {name: work, image: busybox, command: [sleep, '3600']}}")
	w.start("failing", "")
	w.start("endless", "")
	w.expectFailure("endless", "CustomRunTimedOut", "timed out after 3s")
	w.expectFailure("failing", "StepFailed", `2 attempts failed; the last: "step-work" exited with code 3`)
}

func TestKeptnFinishedIsFinalAfterItsTTL(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	w.define("brief", "{ttlSecondsAfterFinished: 2, deno: {configMapRef: {name: late}}}")
	w.Apply(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: brief
  annotations:
    weft.dev/pod-template: '{"nodeSelector": {"type": "kwok"}, "tolerations": [{"key": "kwok", "operator": "Exists"}]}'
spec:
  customRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: brief}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {code: x}}`)
	finished := w.SucceededCustomRun("brief")
	w.Eventually("the TaskRun to expire", func() (bool, error) { return len(w.Children("brief")) == 0, nil })
	if now := w.CustomRun("brief"); !now.IsSuccessful() || !now.Status.CompletionTime.Equal(finished.Status.CompletionTime) {
		t.Errorf("the finished run changed to %+v", now.Status)
	}
	copies := func() []corev1.ConfigMap {
		list, err := w.Kube.CoreV1().ConfigMaps(w.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "weft.dev/run=brief"})
		w.Check(err)
		return list.Items
	}
	if got := copies(); len(got) != 1 || got[0].Data["code"] != "x" {
		t.Errorf("the run's ConfigMaps are %v; want one with its code", got)
	}
	w.Check(w.Tekton.TektonV1beta1().CustomRuns(w.Name).Delete(t.Context(), "brief", metav1.DeleteOptions{}))
	w.Eventually("the run's ConfigMap to go with it", func() (bool, error) { return len(copies()) == 0, nil })
}
