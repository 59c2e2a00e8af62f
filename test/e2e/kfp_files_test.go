package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

// filesReport is what testdata/kfp/files.yaml gives: the link's content, and the edit only in the output.
const filesReport = "weights / weights, tuned"

func TestKFPTasksWorkOnCopiesOfTheirInputs(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // three pods in a row
	ns.ApplyFiles("testdata/kfp/files.yaml")
	expectEqual(t, "report", resultsOfSuccess(t, runKFP(ns, "run", "files"))["report"], filesReport)
}

// cachedKFPTask is a pipeline whose one task writes a folder of two files.
func cachedKFPTask(root string) string {
	return document("weft.dev/v1alpha1", "KFPPipeline", "cached", `
pipelineRoot: `+root+`
pipelineSpec:
  schemaVersion: 2.1.0
  pipelineInfo: {name: cached}
  root: {dag: {tasks: {write: {componentRef: {name: write}, cachingOptions: {enableCache: true}}}}}
  components: {write: {executorLabel: write, outputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}}}
  deploymentSpec:
    executors:
      write: {container: {image: busybox, command: [sh, -c, 'mkdir "$0"; echo a >"$0/a"; echo b >"$0/b"', "{{$.outputs.artifacts['data'].path}}"]}}`)
}

func expectKFPCacheHit(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	resultsOfSuccess(t, runKFP(ns, "stores", "cached"))
	resultsOfSuccess(t, runKFP(ns, "hits", "cached"))
	expectEqual(t, "children of the cached task", len(ns.Children("hits")["write"]), 0)
}

// A plain TaskRun stands for whatever deletes old files unseen.
func TestAKFPCacheHitNeedsAllOfItsFiles(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: store}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`)
	ns.Apply(cachedKFPTask("claim://store/kfp"))
	expectKFPCacheHit(t, ns)

	ns.Apply(document("tekton.dev/v1", "TaskRun", "expire", "workspaces: [{name: data, persistentVolumeClaim: {claimName: store}}]\n"+shell("rm kfp/stores/write/*/data/b")))
	ns.Eventually("the file to be deleted", func() (bool, error) {
		run, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Get(t.Context(), "expire", metav1.GetOptions{})
		return err == nil && run.IsSuccessful(), err
	})
	resultsOfSuccess(t, runKFP(ns, "misses", "cached"))
	expectMentions(t, recalled(t, ns, "misses")["write"], "the artifact store no longer has its files at /kfp-artifacts/stores/write/")
}
