package apiserver

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// surveyGraph exists only on the hub, as does the Task that it names.
const surveyGraph = `
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: survey}
spec:
  params: [{name: sides, type: array}]
  tasks: [{name: measure, forEach: {items: $(params.sides)}, taskRef: {name: measure}, params: [{name: side, value: $(item)}]}]
  results: [{name: areas, value: "$(tasks.measure.results.area[*])"}]`

func sentTo(c *cluster) func(*v1beta1.CustomRun) {
	return func(run *v1beta1.CustomRun) { run.Annotations = map[string]string{weft.ClusterAnnotation: c.name} }
}

func (c *cluster) customRuns() []v1beta1.CustomRun {
	list, err := c.remote.Tekton.TektonV1beta1().CustomRuns(c.remote.Name).List(c.Context(), metav1.ListOptions{})
	c.must(err)
	return list.Items
}

func TestRealPodsRunAWholeGraph(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		f.create(measureTask)
		f.create(surveyGraph)
		f.start()
		f.submit(pods.on(`
tasks:
- name: there
  cluster: {name: CLUSTER}
  taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: survey}
  params: [{name: sides, value: ["2", "3"]}]
results: [{name: last, value: "$(tasks.there.results.areas[1])"}]`))
		if diff := cmp.Diff(map[string]string{"last": "9"}, harness.Results(f.awaitEnd("Succeeded", ""))); diff != "" {
			f.Errorf("results (-want +got):\n%s", diff)
		}
		pods.awaitEmpty()
	})
}

func TestRealPodsRunAWholeKFPPipeline(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		pipeline, err := os.ReadFile("../e2e/testdata/kfp/files.yaml")
		f.must(err)
		definition, _, _ := strings.Cut(string(pipeline), "\n---\n")
		f.create(definition)
		f.start()
		f.create(pods.on(runOf(runName, "customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: files}", "annotations: {weft.dev/cluster: CLUSTER}")))
		if results := harness.Results(f.awaitEnd("Succeeded", "")); results["report"] != "weights / weights, tuned" {
			f.Errorf("the results are %v", results)
		}
		f.wantCreated("")
	})
}

func TestRealPodsOfAWholeGraphReportAndAreCancelled(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		pods.target.KeepRuns = config.KeepAll
		f.start()
		f.submit(`
onFailure: continue
tasks:
- {name: break, taskSpec: {steps: [{image: busybox, script: exit 42}]}}
- {name: nap, wait: {duration: 1h}}
finally: [{name: tidy, taskSpec: {steps: [{image: busybox, script: echo}]}}]`, sentTo(pods))
		f.awaitStatus("first failure, break:")
		f.cancel()
		f.awaitEnd("CustomRunCancelled", "")
		if tidy := pods.remote.Children(pods.customRuns()[0].Name)["tidy"]; len(tidy) != 1 || !tidy[0].State.Succeeded() {
			f.Errorf("the hub's run ended before finally: %v", tidy)
		}
		f.deleteRun()
		pods.remote.Eventually("the remote run to be deleted", func() (bool, error) { return len(pods.customRuns()) == 0, nil })
	})
}

func TestRemoteClusterWithoutWeftRefusesAWholeGraph(t *testing.T) {
	f := newFleet(t, standInAgent)
	bare := f.join("bare")
	f.settings["remote-grace"] = "2s"
	f.settings["remote-targets"] = "- {namespace: " + f.namespace + ", clusters: ['*'], remoteNamespace: " + bare.remote.Name + ", executor: {name: sender}}"
	f.start()
	f.submit(`tasks: [{name: nap, wait: {duration: 1s}}]`, sentTo(bare))
	bare.awaitWork("the executor", func(work *workv1.ManifestWork) bool {
		return work.Spec.Executor != nil && *work.Spec.Executor.Subject.ServiceAccount == workv1.ManifestWorkSubjectServiceAccount{Namespace: bare.remote.Name, Name: "sender"}
	})
	f.awaitEnd("ChildRefused", "install Weft there")
	bare.awaitEmpty()
}
