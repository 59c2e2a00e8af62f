package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/test/harness"
)

// The cases share one server, which takes a while to start.
func TestObjectStorage(t *testing.T) {
	t.Parallel()
	ns := harness.Cluster(t).NewNamespace(t)
	ns.ApplyFiles("testdata/objectstorage/server.yaml")
	var server *corev1.Pod
	ns.Eventually("the S3 server", func() (_ bool, err error) {
		server, err = ns.Kube.CoreV1().Pods(ns.Name).Get(t.Context(), "s3", metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(server.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }), err
	})
	ns.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: weft-object-storage}
stringData: {endpoint: "http://%s", accesskey: weft, secretkey: weft-secret}`, net.JoinHostPort(server.Status.PodIP, "8333")))

	t.Run("KFP", func(t *testing.T) { kfpOnABucket(t, ns.For(t), server) })
	t.Run("KFP's cache", func(t *testing.T) {
		ns.For(t).Apply(cachedKFPTask("s3://pipelines/cached"))
		expectKFPCacheHit(t, ns.For(t))
	})
	t.Run("Graph", func(t *testing.T) { graphOnABucket(t, ns.For(t)) })
}

// The namespace's default store, a cache hit, plain objects both ways, and a bucket that refuses.
func graphOnABucket(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	ns.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: weft-artifacts}, data: {store: s3://pipelines/graphs}}`)
	ns.Apply(graph("main", `
tasks:
  - {name: make, cache: {}, outputs: [{name: site, workspace: data}], `+shell("mkdir css; echo blue >css/main")+`}
  - name: publish
    inputs: [{workspace: data, from: $(tasks.make.results.site)}]
    outputs: [{name: site, workspace: data, url: "s3://pipelines/www/"}]
    `+shell("test ! -e "+protocol.SecretDir)+`
  - name: read
    runAfter: [publish]
    inputs: [{workspace: data, path: copy, url: s3://pipelines/www}]
    stdout: [{name: out}]
    `+shell("cat copy/css/main")+`
results: [{name: out, value: $(tasks.read.results.out)}]`))
	refused := ns.Apply(graph("refused", `
artifactStore: s3://pipelines/graphs?endpoint=http://127.0.0.1:1
tasks: [{name: make, outputs: [{name: site, workspace: data}], `+shell("exit 7")+`}]`) + customRun("refused", "customRef: "+graphRef("refused"))).Name("CustomRun")

	expectEqual(t, "out", harness.Results(ns.SucceededCustomRun(startRun(ns, "first", "")))["out"], "blue")
	ns.WaitChild(startRun(ns, "second", ""), "publish", 0)
	expectEqual(t, "children of the cached task", len(ns.Children("second")["make"]), 0)
	expectFailure(t, &ns.FinishedCustomRun(refused).Status, "Failed", "the task did not start", "s3://pipelines/graphs")
}

func kfpOnABucket(t *testing.T, ns *harness.Namespace, server *corev1.Pod) {
	t.Helper()
	ns.ApplyFiles("testdata/objectstorage/run.yaml")
	results := harness.Results(ns.SucceededCustomRun("stored"))
	if results["report"] != "weights 2000]" || !strings.HasPrefix(results["model"], "s3://pipelines/runs/stored/train/") {
		t.Errorf("the results are %v", results)
	}

	// A link, an edited input, and a root with a query.
	ns.Timeout *= 2 // three pods in a row
	ns.ApplyFiles("testdata/kfp/files.yaml")
	ns.Apply(fmt.Sprintf(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: files
  annotations: {weft.dev/pipeline-root: "minio://pipelines/runs?endpoint=%s&disable_https=true"}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: files}`, net.JoinHostPort(server.Status.PodIP, "8333")))
	expectEqual(t, "report", harness.Results(ns.SucceededCustomRun("files"))["report"], filesReport)

	claims, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	if len(claims.Items) > 0 {
		t.Errorf("the run made the claim %s, so its data may not have gone through the server", claims.Items[0].Name)
	}
}
