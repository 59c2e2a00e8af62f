package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// oneKFPTask is a pipeline whose only task has a command and a platform spec.
func oneKFPTask(command, pod string) string {
	return document("weft.dev/v1alpha1", "KFPPipeline", "one", `
platformSpec: {platforms: {kubernetes: {deploymentSpec: {executors: {train: `+pod+`}}}}}
pipelineSpec:
  schemaVersion: 2.1.0
  pipelineInfo: {name: one}
  root: {dag: {tasks: {train: {componentRef: {name: train}}}}}
  components: {train: {executorLabel: train}}
  deploymentSpec: {executors: {train: {container: {image: busybox, command: `+command+`}}}}`)
}

func TestKFPStepsPassTheRestrictedLevel(t *testing.T) {
	ns := setUp(t)
	ns.Apply(oneKFPTask(`["true"]`, `{securityContext: {runAsNonRoot: true, runAsUser: "1000"}}`))
	resultsOfSuccess(t, runKFP(ns, "free", "one"))
	pod := waitPod(t, ns, ns.Children("free")["train"][0])
	expectEqual(t, "Istio's annotation", pod.Annotations["sidecar.istio.io/inject"], "false")

	_, err := ns.Kube.CoreV1().Namespaces().Patch(t.Context(), ns.Name, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	ns.Check(err)
	// Tekton's own init containers pass only under its flag set-security-context.
	pod.ObjectMeta, pod.Spec.InitContainers = metav1.ObjectMeta{Name: "steps"}, nil
	_, err = ns.Kube.CoreV1().Pods(ns.Name).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	ns.Check(err)
}

func TestKFPSaysThatTektonHidesTheWorkspaceFolder(t *testing.T) {
	ns := setUp(t)
	ns.Apply(oneKFPTask(`[/workspace/train]`, `{}`))
	expectFailure(t, &runKFP(ns, "run", "one").Status, "Failed", "Tekton hid them")
}

func claimNames(t *testing.T, ns *harness.Namespace) (names []string) {
	t.Helper()
	list, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	for _, claim := range list.Items {
		names = append(names, claim.Name[:strings.LastIndex(claim.Name, "-")])
	}
	return names
}

func TestKFPResumeReadsTheOldRunsFiles(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // two pods in a row
	ns.Apply(document("weft.dev/v1alpha1", "KFPPipeline", "files", `
platformSpec: {platforms: {kubernetes: {pipelineConfig: {workspace: {size: 16Mi}}}}}
pipelineSpec:
  schemaVersion: 2.1.0
  pipelineInfo: {name: files}
  root:
    dag:
      tasks:
        write: {componentRef: {name: write}}
        read: {componentRef: {name: read}, inputs: {artifacts: {data: {taskOutputArtifact: {producerTask: write, outputArtifactKey: data}}}}}
  components:
    write: {executorLabel: write, outputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}}
    read: {executorLabel: read, inputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}}
  deploymentSpec:
    executors:
      write:
        container:
          image: busybox
          command: [sh, -c, 'echo a >"$0" && echo b >"$1/shard"', "{{$.outputs.artifacts['data'].path}}", "{{$.workspace_path}}"]
      read:
        container:
          image: busybox
          command: [sh, -c, 'cat "$0" "$1/shard" && test "$2" = second', "{{$.inputs.artifacts['data'].path}}", "{{$.workspace_path}}", "{{$.pipeline_job_name}}"]`))
	expectFailure(t, &runKFP(ns, "first", "files").Status, "Failed", `task "read"`)
	ns.Apply(`{apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: second, annotations: {` + weft.ResumeFromAnnotation + `: first}},
  spec: {customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: files}}}`)
	ns.SucceededCustomRun("second")
	expectAttempts(t, ns.Children("second"), map[string]int{"read": 1})
	expectEqual(t, "the claims after a success", claimNames(t, ns), []string{"first-artifacts"})

	runs := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name)
	ns.Check(runs.Delete(t.Context(), "first", metav1.DeleteOptions{}))
	ns.Eventually("the artifacts to be the resume's alone", func() (bool, error) {
		list, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(list.Items) == 1 && len(list.Items[0].OwnerReferences) == 1 && list.Items[0].DeletionTimestamp == nil, err
	})
	ns.Check(runs.Delete(t.Context(), "second", metav1.DeleteOptions{}))
	ns.Eventually("the artifacts to go with their last run", func() (bool, error) { return len(claimNames(t, ns)) == 0, nil })
}
