package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

// startKFP runs a stored KFPPipeline, with any further lines for the CustomRun's spec.
func startKFP(ns *harness.Namespace, run, name string, runSpec ...string) {
	ns.Apply(customRun(run, "customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: "+name+"}\n"+strings.Join(runSpec, "\n")))
}

func runKFP(ns *harness.Namespace, run, name string, runSpec ...string) *v1beta1.CustomRun {
	startKFP(ns, run, name, runSpec...)
	return ns.FinishedCustomRun(run)
}

func resultsOfSuccess(t *testing.T, run *v1beta1.CustomRun) map[string]string {
	t.Helper()
	if !run.IsSuccessful() {
		t.Fatalf("CustomRun %s did not succeed: %s", run.Name, harness.StateOf(&run.Status))
	}
	return harness.Results(run)
}

func TestExampleKFP(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 3 // a run is four pods in a row
	compiled, err := os.ReadFile(filepath.Join(examples, "kfp", "pipeline.yaml"))
	ns.Check(err)
	ns.Apply(document("weft.dev/v1alpha1", "KFPPipeline", "best-guess", "pipelineSpec:"+indent(2, string(compiled))))
	const claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}"
	ns.Apply(document("v1", "PersistentVolumeClaim", "models", claim))
	const onClaim, oneGuess = "workspaces: [{name: artifacts, persistentVolumeClaim: {claimName: models}}]", `params: [{name: guesses, value: "[25]"}]`

	first := runKFP(ns, "first", "best-guess", onClaim)
	expectEqual(t, "results", resultsOfSuccess(t, first), map[string]string{"errors": "[2600,1475,2600]", "least": "1475"})
	children := ns.Children("first")
	expectAttempts(t, children, map[string]int{"prepare": 1, "for-loop-1[10]/score": 1, "for-loop-1[25]/score": 1, "for-loop-1[50]/score": 1, "pick": 1})
	expectEqual(t, "guesses scored at once", mostAtOnce(children, "for-loop-1"), 2)

	startKFP(ns, "third", "best-guess", oneGuess)
	// The new guess reads the dataset that the first run wrote.
	second := runKFP(ns, "second", "best-guess", onClaim, `params: [{name: guesses, value: "[25, 30]"}]`)
	expectEqual(t, "results with a new guess", resultsOfSuccess(t, second), map[string]string{"errors": "[1475,1400]", "least": "1400"})
	expectAttempts(t, ns.Children("second"), map[string]int{"for-loop-1[30]/score": 1, "pick": 1})

	// A run with a claim of its own has no dataset, so the cache must not stand in for the task that writes one.
	third := ns.FinishedCustomRun("third")
	expectEqual(t, "results on a new claim", resultsOfSuccess(t, third), map[string]string{"errors": "[1475]", "least": "1475"})
	expectAttempts(t, ns.Children("third"), map[string]int{"prepare": 1, "for-loop-1[25]/score": 1, "pick": 1})
}

func TestKFPValuesReachTheNextPod(t *testing.T) {
	ns := setUp(t)
	ns.ApplyFiles("testdata/kfp/values.yaml")
	results := resultsOfSuccess(t, runKFP(ns, "run", "values", "params: [{name: secret, value: registry}]"))
	expectEqual(t, "report", results["report"], `padding 5000
weights
noted
0.75 {"origin":"field"}
<$(params.size) $(KFP_POD_NAME) $$ {{$.pipeline_job_name}}>
--depth=4
--not
set
run/consume sesame vision debug
`)
	children := ns.Children("run")
	expectAttempts(t, children, map[string]int{"produce": 1, "consume": 1})
	expectEqual(t, "the model's URI", results["model"], fmt.Sprintf("/kfp-artifacts/run/produce/%s/model", children["produce"][0].UID))
	limits := map[string]string{}
	for _, container := range waitPod(t, ns, children["consume"][0]).Spec.Containers {
		limits[container.Name] = container.Resources.Limits.Memory().String()
	}
	expectEqual(t, "the memory limit", limits["step-main"], "64Mi")
}

func TestKFPRetriesAndTakesOneBranch(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // three pods in a row
	ns.ApplyFiles("testdata/kfp/branches.yaml")
	ns.Apply(pipelineRun("parent", `
pipelineSpec:
  tasks: [{name: kfp, taskRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: branches}}]
  results: [{name: verdict, value: $(tasks.kfp.results.verdict)}]`))
	expectEqual(t, "results", pipelineResults(ns.SucceededPipelineRun("parent")), map[string]string{"verdict": "took 2 attempts"})
	expectAttempts(t, ns.Children("parent-kfp"), map[string]int{"count": 2, "condition-2/judge": 1})
}

func TestKFPExitTasksSeeTheFailure(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // three pods in a row
	ns.ApplyFiles("testdata/kfp/exit.yaml")
	expectFailure(t, &runKFP(ns, "run", "exit").Status, "Failed", `task "exit-handler-1": task "crash"`)
	children := ns.Children("run")
	expectAttempts(t, children, map[string]int{"exit-handler-1/crash": 1, "exit-handler-1/lenient": 1, "notify": 1})
	for _, path := range []string{"exit-handler-1/lenient", "notify"} {
		if state := children[path][0].State; !state.Succeeded() {
			t.Errorf("%s did not get the input that it expects: %s", path, state)
		}
	}
}

func TestKFPRefusesByName(t *testing.T) {
	ns := setUp(t)
	ns.Apply(customRun("run", `
customSpec:
  apiVersion: weft.dev/v1alpha1
  kind: KFPPipeline
  spec:
    pipelineSpec:
      schemaVersion: 2.1.0
      pipelineInfo: {name: vertex}
      root: {dag: {tasks: {first: {componentRef: {name: shell}}, train: {componentRef: {name: job}, dependentTasks: [first]}}}}
      components: {shell: {executorLabel: shell}, job: {executorLabel: job}}
      deploymentSpec: {executors: {shell: {container: {image: busybox, command: ["true"]}}, job: {customJob: {}}}}`))
	expectFailure(t, &ns.FinishedCustomRun("run").Status, "ValidationFailed", "executors.job.customJob")
	expectAttempts(t, ns.Children("run"), nil)
}

// runClaims sets kfp-manage-claims until the test ends, and runs claims.yaml until the controller has seen that.
func runClaims(t *testing.T, allowed bool) (*harness.Namespace, *v1beta1.CustomRun) {
	t.Helper()
	const name, key = "config-defaults", "kfp-manage-claims"
	ns := harness.Cluster(t).NewNamespace(t)
	configMaps := ns.Kube.CoreV1().ConfigMaps("weft-system")
	set := func(value string) {
		patch := fmt.Appendf(nil, `{"data": {%q: %s}}`, key, value)
		_, err := configMaps.Patch(context.WithoutCancel(t.Context()), name, types.MergePatchType, patch, metav1.PatchOptions{})
		ns.Check(err)
	}
	settings, err := configMaps.Get(t.Context(), name, metav1.GetOptions{})
	ns.Check(err)
	before := "null"
	if value, present := settings.Data[key]; present {
		before = strconv.Quote(value)
	}
	set(fmt.Sprintf(`"%t"`, allowed))
	t.Cleanup(func() { set(before) })

	ns.ApplyFiles("testdata/kfp/claims.yaml")
	var run *v1beta1.CustomRun
	tries := 0
	ns.Eventually("the controller to follow "+key, func() (bool, error) {
		tries++
		run = runKFP(ns, fmt.Sprint("run-", tries), "claims")
		return strings.Contains(harness.StateOf(&run.Status).Message, key) != allowed, nil
	})
	return ns, run
}

// It is not parallel, since it changes a setting of the controller.
func TestKFPCreatePVCNeedsItsSetting(t *testing.T) {
	t.Run("off", func(t *testing.T) {
		ns, run := runClaims(t, false)
		expectFailure(t, &run.Status, "ValidationFailed", "executors.createpvc", "argostub/createpvc is turned off")
		expectAttempts(t, ns.Children(run.Name), nil)
	})
	t.Run("on", func(t *testing.T) {
		ns, run := runClaims(t, true)
		claim, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).Get(t.Context(), resultsOfSuccess(t, run)["name"], metav1.GetOptions{})
		ns.Check(err)
		expectMentions(t, claim.Name, "-data")
		expectEqual(t, "its size", claim.Spec.Resources.Requests.Storage().String(), "5Mi")
		expectEqual(t, "its phase once a pod has mounted it", claim.Status.Phase, corev1.ClaimBound)
	})
}
