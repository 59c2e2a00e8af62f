package apiserver

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/test/harness"
)

// measureTask exists only on the hub.
const measureTask = `
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: measure}
spec:
  params: [{name: side, type: string}]
  results:
  - {name: area, type: string}
  - {name: corners, type: array}
  - {name: about, type: object, properties: {side: {type: string}, namespace: {type: string}}}
  steps:
  - name: measure
    image: busybox
    script: |
      printf %s $(( $(params.side) * $(params.side) )) > $(results.area.path)
      printf '["0:0", "", "$(params.side) × \\"$(params.side)\\";"]' > $(results.corners.path)
      printf '{"side": "$(params.side)", "namespace": "$(context.taskRun.namespace)"}' > $(results.about.path)
`

type measured struct {
	Area    string            `json:"area"`
	Corners []string          `json:"corners"`
	About   map[string]string `json:"about"`
}

func measure(side int, c *cluster) measured {
	return measured{
		Area: strconv.Itoa(side * side), Corners: []string{"0:0", "", fmt.Sprintf(`%d × "%[1]d";`, side)},
		About: map[string]string{"side": strconv.Itoa(side), "namespace": c.remote.Name},
	}
}

// measureAll does the Task's work on a cluster that has no pods.
func (c *cluster) measureAll() {
	c.Helper()
	for _, child := range c.unfinished() {
		side, err := strconv.Atoi(child.Spec.Params[0].Value.StringVal)
		c.must(err)
		square := measure(side, c)
		results, err := json.Marshal([]tektonv1.TaskRunResult{
			{Name: "area", Type: tektonv1.ResultsTypeString, Value: *tektonv1.NewStructuredValues(square.Area)},
			{Name: "corners", Type: tektonv1.ResultsTypeArray, Value: tektonv1.ResultValue{Type: tektonv1.ParamTypeArray, ArrayVal: square.Corners}},
			{Name: "about", Type: tektonv1.ResultsTypeObject, Value: *tektonv1.NewObject(square.About)},
		})
		c.must(err)
		c.end(&child, endingOf("True", "Succeeded", `,"results":`+string(results)))
	}
}

// fanOut spreads 20 items over two clusters, and hands their results to a task on the hub.
func (f *fleet) fanOut(first, second *cluster, withoutPods ...*cluster) {
	const items = 20
	f.create(measureTask)
	f.decide("fleet-1", first)
	f.decide("fleet-2", second)
	f.start()
	f.submit(`
tasks:
- name: measure
  taskRef: {name: measure}
  forEach: {range: {to: 20}}
  parallelism: 20
  cluster: {placement: fleet}
  params: [{name: side, value: $(item)}]
- name: gather
  taskRef: {name: work}
  params: [{name: input, value: $(tasks.measure.iterations)}]
results:
- {name: areas, value: "$(tasks.measure.results.area[*])"}
`)
	// Each wait is for one more item, since real pods on a busy machine may take longer than patience all together.
	for done := range items {
		f.eventually(fmt.Sprint("item ", done+1, " to end"), func() bool {
			for _, c := range withoutPods {
				c.measureAll()
			}
			run := f.run()
			return run.IsDone() || first.remote.Details(run).Counts.Succeeded > done
		})
	}
	if run := f.run(); run.IsDone() {
		f.Fatalf("the run ended early: %+v", conditionOf(run))
	}

	gather := f.awaitChild("gather")
	var got []struct{ Results measured }
	f.must(json.Unmarshal([]byte(gather.Spec.Params[0].Value.StringVal), &got))
	if len(got) != items {
		f.Fatalf("gathered %d items, want %d", len(got), items)
	}
	var areas []string
	for i, iteration := range got {
		// Both are idle, so the least loaded takes turns.
		want := measure(i+1, []*cluster{first, second}[i%2])
		if diff := cmp.Diff(want, iteration.Results); diff != "" {
			f.Errorf("item %d (-want +got):\n%s", i+1, diff)
		}
		areas = append(areas, want.Area)
	}
	// What has been recorded is deleted while the run goes on.
	first.awaitEmpty()
	second.awaitEmpty()

	f.end(gather, success)
	want, err := json.Marshal(areas)
	f.must(err)
	if got := harness.Results(f.awaitEnd("Succeeded", ""))["areas"]; got != string(want) {
		f.Errorf("areas is %s, want %s", got, want)
	}
	if sent := len(f.createdSoFar()); sent != items+1 {
		f.Errorf("%d children were made, want %d", sent, items+1)
	}
	f.eventually("the finalizer to go", func() bool { return len(f.run().Finalizers) == 0 })
}

func TestRemoteFanOut(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		f.fanOut(east, west, east, west)
	})
}

// joinTekton adds the test cluster. OCM's agent needs its one CRD there, which is left for the tests that run beside this one.
func (f *fleet) joinTekton(suffix string) *cluster {
	f.Helper()
	clients := harness.Cluster(f.T)
	ocm, err := moduleDir(ocmModule)
	f.must(err)
	crds, err := manifests(filepath.Join(ocm, appliedWorkCRD))
	f.must(err)
	if _, err := clients.Dynamic.Resource(resourceOf(crds[0])).Create(f.Context(), crds[0], metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		f.must(err)
	}
	return f.joinOn(clients, suffix)
}

func TestRealPodsFanOut(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods, bare := f.joinTekton("a-pods"), f.join("b-bare")
		f.fanOut(pods, bare, bare)
	})
}

func TestRealPodsRunAPipelineAndFailWithAnExitCode(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		f.create(measureTask)
		f.start()
		f.submit(pods.on(`
tasks:
- name: survey
  cluster: {name: CLUSTER}
  pipelineSpec:
    tasks: [{name: measure, taskRef: {name: measure}, params: [{name: side, value: "7"}]}]
    results:
    - {name: area, value: $(tasks.measure.results.area)}
    - {name: corners, type: array, value: "$(tasks.measure.results.corners[*])"}
    - {name: about, type: object, value: "$(tasks.measure.results.about[*])"}
- name: break
  cluster: {name: CLUSTER}
  onError: continue
  taskSpec: {steps: [{name: break, image: busybox, script: exit 42}]}
- name: gather
  taskRef: {name: work}
  params: [{name: input, value: "$(tasks.survey.results.area) $(tasks.survey.results.corners[2]) $(tasks.survey.results.about.side)"}]
`))
		gather := f.awaitChild("gather")
		if got, want := gather.Spec.Params[0].Value.StringVal, `49 7 × "7"; 7`; got != want {
			f.Errorf("gathered %q, want %q", got, want)
		}
		f.end(gather, success)
		f.awaitEnd("Succeeded", "")
		f.awaitJournal(`"exitCode":42`)
		pods.awaitEmpty()
	})
}

// The hub takes the agent's image from the cluster, where Weft is deployed for that alone.
func TestRealPodsPassFilesThroughARegistry(t *testing.T) {
	if os.Getenv("WEFT_TARGET_KUBECONFIG") != "" {
		t.Skip("it uses the test cluster's registry")
	}
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		deployed, err := pods.remote.Kube.CoreV1().ConfigMaps("weft-system").Get(f.Context(), config.MapName, metav1.GetOptions{})
		f.must(err)
		f.settings["kfp-transfer-image"] = deployed.Data["kfp-transfer-image"]
		f.start()
		f.submit(pods.on(`
artifactStore: oci://10.244.0.1:5000/artifacts?disable_https=true
tasks:
- name: write
  cluster: {name: CLUSTER}
  outputs: [{name: files, workspace: data}]
  taskSpec: {workspaces: [{name: data}], steps: [{image: busybox, script: "echo sent >$(workspaces.data.path)/file"}]}
- name: read
  cluster: {name: CLUSTER}
  inputs: [{workspace: data, from: $(tasks.write.results.files)}]
  stdout: [{name: text}]
  taskSpec: {workspaces: [{name: data}], steps: [{image: busybox, script: "cat $(workspaces.data.path)/file"}]}
results: [{name: text, value: $(tasks.read.results.text)}]
`))
		if results := f.awaitEnd("Succeeded", "").Status.Results; len(results) != 1 || results[0].Value != "sent" {
			f.Errorf("the results are %v", results)
		}
	})
}

// Tekton's webhook refuses any other change of a spec, so only a real one shows that a cancel gets through.
func TestRealPodsAreCancelled(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		pods := f.joinTekton("pods")
		pods.target.KeepRuns = config.KeepAll
		f.start()
		f.submit(pods.on(`
tasks:
- name: task
  cluster: {name: CLUSTER}
  params: [{name: seconds, value: "600"}]
  taskSpec: {steps: [{image: busybox, script: sleep $(params.seconds)}]}
- name: pipeline
  cluster: {name: CLUSTER}
  pipelineSpec:
    tasks: [{name: nap, taskSpec: {steps: [{image: busybox, script: sleep 600}]}}]
`))
		running := func() int {
			list, err := pods.remote.Kube.CoreV1().Pods(pods.remote.Name).List(f.Context(), metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodRunning)})
			f.must(err)
			return len(list.Items)
		}
		f.eventually("both pods to run", func() bool { return running() == 2 })
		f.cancel()
		f.awaitEnd("CustomRunCancelled", "")
		for _, child := range pods.unfinished() {
			// Tekton fails a cancelled PipelineRun before its own TaskRuns.
			if !child.HasPipelineRunOwnerReference() {
				f.Errorf("the run ended before TaskRun %s", child.Name)
			}
		}
		f.eventually("the pods and their TaskRuns to stop", func() bool { return running() == 0 && len(pods.unfinished()) == 0 })
		if children := pods.children(); len(children) != 2 || f.journalHas("Abandoned") {
			f.Errorf("the cluster has %d TaskRuns; want 2 that it confirmed as cancelled", len(children))
		}
		f.deleteRun()
		pods.awaitEmpty()
	})
}
