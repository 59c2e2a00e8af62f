package apiserver

import (
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const restrictedPipeline = `
pipelineRoot: s3://bucket
platformSpec:
  platforms:
    kubernetes:
      pipelineConfig: {workspace: {size: 1Gi}}
      deploymentSpec: {executors: {train: {securityContext: {runAsNonRoot: true, runAsUser: "1000"}}}}
pipelineSpec:
  pipelineInfo: {name: restricted}
  schemaVersion: 2.1.0
  components:
    train: {executorLabel: train, outputDefinitions: {artifacts: {model: {artifactType: {schemaTitle: system.Model}}}}}
    fetch: {executorLabel: fetch, outputDefinitions: {artifacts: {artifact: {artifactType: {schemaTitle: system.Dataset}}}}}
    root: {executorLabel: root}
  deploymentSpec:
    executors:
      train: {container: {image: busybox, command: [train]}}
      fetch: {importer: {artifactUri: {constant: "s3://bucket/data"}, downloadToWorkspace: true}}
      root: {container: {image: busybox, command: [work]}}
  root: {dag: {tasks: {train: {componentRef: {name: train}}, fetch: {componentRef: {name: fetch}}, root: {componentRef: {name: root}}}}}
`

func TestPodSecurityAdmitsAKFPTasksSteps(t *testing.T) {
	w := newStorageWorld(t)
	_, err := w.kube.CoreV1().Namespaces().Patch(w.Context(), w.namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	w.must(err)
	w.submit(restrictedPipeline, func(run *v1beta1.CustomRun) { run.Spec.CustomSpec.Kind = "KFPPipeline" })
	w.start()
	admit := func(task string) error {
		spec := w.awaitChild(task).Spec.TaskSpec
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: task}, Spec: corev1.PodSpec{Volumes: spec.Volumes}}
		for _, step := range spec.Steps {
			pod.Spec.Containers = append(pod.Spec.Containers, *step.ToK8sContainer())
		}
		_, err := w.kube.CoreV1().Pods(w.namespace).Create(w.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	w.eventually("a task that may be root to be refused", func() bool { return apierrors.IsForbidden(admit("root")) })
	w.must(admit("train"))
	w.must(admit("fetch"))
}
