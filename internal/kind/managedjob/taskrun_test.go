package managedjob_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/pkg/apis/jobsmanager"
)

func taskRunAt(t *testing.T, trace compiletest.Trace, path string) *tektonv1.TaskRun {
	t.Helper()
	if len(trace.Children[path]) == 0 {
		t.Fatalf("no child at %s in:\n%s", path, strings.Join(trace.Lines, "\n"))
	}
	return trace.Children[path][0].(*tektonv1.TaskRun)
}

func TestParamsMergeInwards(t *testing.T) {
	trace := compiletest.Play(t, managedjob.Compile, compiletest.World{
		Spec:        `serviceAccountName: callers`,
		PodTemplate: &pod.Template{ImagePullSecrets: []corev1.LocalObjectReference{{Name: "callers"}}},
		Embedded: `
params:
  env: [{name: A, value: spec}]
  fromEnv: [{configMapRef: {name: spec}}]
  volumes: [{name: data, emptyDir: {}}, {name: cache, emptyDir: {}}]
  volumeMount: [{name: cache, mountPath: /data}, {name: cache, mountPath: /cache}]
  imagePullSecrets: [{name: spec}]
  serviceAccount: spec
  resources: {limits: {cpu: "1", memory: 1Gi}}
  labels: {outer: spec, both: spec}
  annotations: {outer: spec, both: spec}
groups:
  - name: g
    params:
      env: [{name: A, value: $(A)-group}]
      volumes: [{name: data, configMap: {name: group}}]
      volumeMounts: [{name: data, mountPath: /data/}]
      serviceAccount: group
      resources: {requests: {cpu: 100m}}
    jobs:
      - name: Load
        image: busybox
        params:
          fromEnv: [{secretRef: {name: job}}]
          imagePullSecrets: [{name: job}, {name: spec}]
          resources: {}
          labels: {both: job, jobmanager.raczylo.com/job-id: mine}
          annotations: {both: job}`,
	})
	var want tektonv1.TaskRun
	if err := yaml.UnmarshalStrict([]byte(`
metadata:
  name: run-g-load
  namespace: team
  labels:
    outer: spec
    both: job
    jobmanager.raczylo.com/workflow-name: run
    jobmanager.raczylo.com/group-name: g
    jobmanager.raczylo.com/job-name: run-g-load
    jobmanager.raczylo.com/job-id: Load
  annotations: {outer: spec, both: job}
spec:
  serviceAccountName: group
  timeout: 0s
  podTemplate: {imagePullSecrets: [{name: callers}, {name: spec}, {name: job}]}
  taskSpec:
    volumes: [{name: data, configMap: {name: group}}, {name: cache, emptyDir: {}}]
    steps:
      - name: load
        image: busybox
        imagePullPolicy: IfNotPresent
        env: [{name: A, value: spec}, {name: A, value: $(A)-group}]
        envFrom: [{configMapRef: {name: spec}}, {secretRef: {name: job}}]
        volumeMounts: [{name: data, mountPath: /data/}, {name: cache, mountPath: /cache}]
        computeResources: {requests: {cpu: 100m}}`), &want); err != nil {
		t.Fatal(err)
	}
	weftsOwn := cmpopts.IgnoreMapEntries(func(key, _ string) bool { return strings.Contains(key, "weft.dev/") })
	if diff := cmp.Diff(&want, taskRunAt(t, trace, "g-load"), weftsOwn, cmpopts.IgnoreFields(want, "OwnerReferences")); diff != "" {
		t.Errorf("the TaskRun differs (-want +got):\n%s", diff)
	}
}

func TestArgsKeepTheirKubernetesMeaning(t *testing.T) {
	images := map[string]string{
		"image/plain": `entrypoint: null`,
		"image/tools": `entrypoint: [tool, "--home=$(HOME)"]`,
		"image/private serviceAccount=robot secret=login": `entrypoint: [private]`,
	}
	for _, c := range []struct{ name, job, command, args string }{
		{"with no entrypoint they are the command", `image: plain, args: [echo, hi]`, "echo", "hi"},
		{"they follow an entrypoint, which is not expanded", `image: tools, args: [hi]`, "tool --home=$$(HOME)", "hi"},
		{"the look-up has the pod's credentials", `image: private, args: [hi], params: {serviceAccount: robot, imagePullSecrets: [{name: login}]}`, "private", "hi"},
		{"a command needs no look-up", `image: unlisted, command: [run], args: [hi]`, "run", "hi"},
		{"with no args Tekton finds the image's own", `image: unlisted`, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			world := compiletest.World{Embedded: `groups: [{name: g, jobs: [{name: a, ` + c.job + `}]}]`, Library: images}
			step := taskRunAt(t, compiletest.Play(t, managedjob.Compile, world), "g-a").Spec.TaskSpec.Steps[0]
			if command, args := strings.Join(step.Command, " "), strings.Join(step.Args, " "); command != c.command || args != c.args {
				t.Errorf("got command %q and args %q, want %q and %q", command, args, c.command, c.args)
			}
		})
	}
}

func TestLongNamesAreShortenedAndStayApart(t *testing.T) {
	group, stem := strings.Repeat("g", 40), strings.Repeat("j", 39)
	trace := compiletest.Play(t, managedjob.Compile, compiletest.World{Embedded: withImages(fmt.Sprintf(
		`groups: [{name: %[1]s, jobs: [{name: %[2]s1, IMAGE}, {name: %[2]s2, IMAGE, dependencies: [{name: run-%[1]s-%[2]s1}]}]}]`, group, stem))})
	first, second := taskRunAt(t, trace, group+"-"+stem+"1"), taskRunAt(t, trace, group+"-"+stem+"2")
	if first.Name == second.Name || first.Labels[jobsmanager.JobNameLabel] != first.Name || len(validation.IsDNS1123Label(first.Name)) > 0 {
		t.Errorf("got names %q and %q, and label %q", first.Name, second.Name, first.Labels[jobsmanager.JobNameLabel])
	}
	for key, value := range first.Labels {
		if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
			t.Errorf("label %s=%s: %s", key, value, faults)
		}
	}
}

func TestAFailureNamesTheHiddenWorkspaceFolder(t *testing.T) {
	missing := compiletest.Fails("Failed")
	missing.ExitCode = 1
	trace := compiletest.Play(t, managedjob.Compile, compiletest.World{
		Embedded: `groups: [{name: g, jobs: [{name: a, image: trainer, command: [/workspace/train]}]}]`, Script: map[string][]compiletest.Child{"g-a": {missing}},
	})
	if !strings.Contains(trace.Outcome.Message, "Tekton hid them") {
		t.Errorf("the run says %q", trace.Outcome.Message)
	}
}
