package e2e

import (
	"fmt"
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// workersOf returns a run's workers, and how many other TaskRuns it has.
func workersOf(t *testing.T, ns *harness.Namespace, run string) (workers []tektonv1.TaskRun, others int) {
	t.Helper()
	list, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel + "=" + run})
	ns.Check(err)
	workers = slices.DeleteFunc(slices.Clone(list.Items), func(run tektonv1.TaskRun) bool { return run.Labels[weft.WorkerLabel] == "" })
	return workers, len(list.Items) - len(workers)
}

func failureMessages(ns *harness.Namespace, run *v1beta1.CustomRun) map[string]string {
	messages := map[string]string{}
	for _, failure := range ns.Details(run).Failures {
		messages[failure.Path] = failure.Reason + ": " + failure.Message
	}
	return messages
}

// The same Task prints what it was given, in a worker and in a pod of its own.
func TestATaskMeansTheSameInAWorker(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: sesame}}`)
	ns.Apply(document("tekton.dev/v1", "Task", "show", `
params:
  - {name: text}
  - {name: image, default: busybox}
  - {name: derived, default: "from $(params.image)"}
  - {name: list, type: array, default: [a, "b c"]}
  - {name: object, properties: {given: {}, left: {}}, default: {given: default, left: default}}
workspaces: [{name: data, mountPath: /data/$(params.image)}, {name: absent, optional: true}]
results: [{name: out}, {name: list, type: array}]
stepTemplate:
  image: $(params.image)
  env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: token}}}, {name: TEXT, value: "$(params.text) $(TOKEN)"}]
steps:
  - {name: fails, script: exit 3, onError: continue}
  - name: words
    workingDir: $(workspaces.data.path)/deep
    command: [sh, -c, 'printf "<%s>" "$@" "$TEXT" "$(pwd)" >/workspace/out', sh]
    args: ["$(params.list[*])", "$(params.list[1])", "$(params['derived'])", "$(params.object.given) $(params.object.left)", "$$(TOKEN) $(TOKEN) $(HOME)"]
  - script: |
      cat /workspace/out $(steps.step-fails.exitCode.path) >$(results.out.path)
      echo " $(workspaces.absent.bound) $(context.task.name) $(context.task.retry-count)" >>$(results.out.path)
      printf '["x", "y"]' >$(results.list.path)`))
	task := func(name string, workers int) string {
		return fmt.Sprintf("\n  - {name: %s, workers: %d, taskRef: {name: show}, workspaces: [{name: data}], "+
			"params: [{name: text, value: \"$$ `id`\"}, {name: object, value: {given: passed}}]}", name, workers)
	}
	ns.Apply(graph("main", `
workspaces: [{name: data}]
results:
  - {name: own, value: "$(tasks.own.results.out) $(tasks.own.results.list[1])"}
  - {name: pooled, value: "$(tasks.pooled.results.out) $(tasks.pooled.results.list[1])"}
tasks:`+task("own", 0)+task("pooled", 1)))
	results := harness.Results(ns.SucceededCustomRun(startRun(ns, "run", "", "workspaces: [{name: data, emptyDir: {}}]")))
	expectMentions(t, results["own"], "<b c><from busybox><passed default><$(TOKEN) sesame $(HOME)><$ `id` sesame></data/busybox/deep>3 false show 0\n y")
	expectEqual(t, "the result in a worker", results["pooled"], results["own"])
	workers, others := workersOf(t, ns, "run")
	expectEqual(t, "workers and other TaskRuns", []int{len(workers), others}, []int{1, 1})
}

// Each item fails if it finds anything of another, and leaves all that it can. The claim is mounted inside an emptyDir.
func TestItemsShareAWorkerAndNotTheirFiles(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
workers: 1
onFailure: continue
workspaces: [{name: claim}, {name: scratch}]
tasks:
  - name: item
    forEach: {range: {to: 20}}
    retries: 1
    params: [{name: item, value: $(item)}]
    taskSpec:
      steps:
        - image: busybox
          script: |
            test -z "$(find /tmp /tekton/results $(workspaces.scratch.path) -type f)"; test ! -e /workspace/left; ! pidof sleep || exit 1
            touch /tmp/left /workspace/left $(workspaces.scratch.path)/left; setsid sleep 600 &
            echo $(params.item) >>$(workspaces.claim.path)/ran
            test "$(params.item)-$(context.task.retry-count)" != 7-0
  - {name: slow, timeout: 1s, onError: continue, taskSpec: {steps: [{image: busybox, script: "echo $(workspaces.claim.path) $(workspaces.scratch.path); sleep 600"}]}}
  - name: count
    runAfter: [item]
    taskSpec: {results: [{name: out}], steps: [{image: busybox, script: "test -d $(workspaces.scratch.path); sort -n $(workspaces.claim.path)/ran | xargs echo -n >$(results.out.path)"}]}
results: [{name: ran, value: $(tasks.count.results.out)}]`))
	run := ns.SucceededCustomRun(startRun(ns, "run", "",
		"workspaces: [{name: scratch, emptyDir: {}}, {name: claim, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}}]"))
	expectEqual(t, "the items that ran", harness.Results(run)["ran"], "1 2 3 4 5 6 7 7 8 9 10 11 12 13 14 15 16 17 18 19 20")
	expectEqual(t, "the slow task", failureMessages(ns, run)["slow"], "TimedOut: timed out after 1s")
	workers, others := workersOf(t, ns, "run")
	expectEqual(t, "workers and other TaskRuns", []int{len(workers), others}, []int{1, 0})
	expectEqual(t, "whether the worker has succeeded", workers[0].IsSuccessful(), true)
}

func TestItemsInWorkersPassData(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, `
workers: 2
tasks:
  - name: list
    largeResults: [items]
    outputs: [{name: parts, workspace: data, split: true}]
    taskSpec: {workspaces: [{name: data}], results: [{name: items}], steps: [`+step("for i in 1 2 3 4 5 6; do echo $i >part$i; done; yes | head -c 100000 >$(results.items.path)")+`]}
  - name: each
    forEach: {items: $(tasks.list.results.parts)}
    tolerate: 1
    inputs: [{workspace: data, path: in, from: $(item.files)}, {workspace: data, path: big, value: $(tasks.list.results.items)}]
    outputs: [{name: out, workspace: data, path: out, when: always}]
    `+shell(`echo $(cat in) $(wc -c <big) >>out; test $(cat in) != 4`)+`
  - {name: merge, inputs: [{workspace: data, from: "$(tasks.each.results.out[*])"}], stdout: [{name: out}], `+shell("cat * | cut -c1-4 | xargs")+`}
results: [{name: out, value: $(tasks.merge.results.out)}]`)
	expectEqual(t, "out", harness.Results(ns.SucceededCustomRun(run))["out"], "1 10 2 10 3 10 4 10 5 10 6 10")
	_, others := workersOf(t, ns, run)
	expectEqual(t, "other TaskRuns", others, 0)
}

func TestAWorkerThatIsLostCostsOneAttempt(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, `
onFailure: continue
tasks:
  - name: item
    workers: 1
    retries: 1
    retryPolicy: {when: reason == "Evicted"}
    forEach: {range: {to: 3}}
    taskSpec: {steps: [{image: busybox, script: "test $(context.task.retry-count)$(params.item) != 02 || sleep 600"}]}
    params: [{name: item, value: $(item)}]
  - {name: no-secret, workers: 1, taskSpec: {steps: [{image: busybox, script: "true", envFrom: [{secretRef: {name: absent}}]}]}}`)
	ns.WaitCustomRun(run, "the first item", func(run *v1beta1.CustomRun) bool { return ns.Details(run).Counts.Succeeded == 1 })
	workers, _ := workersOf(t, ns, run)
	busy := slices.IndexFunc(workers, func(worker tektonv1.TaskRun) bool { return len(worker.Spec.TaskSpec.Steps[1].EnvFrom) == 0 })
	ns.Check(ns.Kube.CoreV1().Pods(ns.Name).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: workers[busy].Status.PodName}}))
	ended := ns.FinishedCustomRun(run)
	expectEqual(t, "items that succeeded", ns.Details(ended).Counts.Succeeded, 3)
	expectMentions(t, failureMessages(ns, ended)["no-secret"], `secret "absent" not found`)
}

// The second case is what a new leader finds, if the old one died just after it gave up on the worker.
func TestACancelledWorkersCallIsRetriedOnlyIfWeftCancelledIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ message, want string }{"a user": {"", "Cancelled"}, "Weft": {child.CancelledByWeft, "Succeeded"}} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, `
workers: 1
tasks:
  - {name: first, taskSpec: {steps: [{image: busybox, script: "true"}]}}
  - name: second
    runAfter: [first]
    retries: 1
    taskSpec: {steps: [{image: busybox, script: "test $(context.task.retry-count) = 1 || sleep 600"}]}`)
			ns.WaitCustomRun(run, "the second task", func(run *v1beta1.CustomRun) bool {
				counts := ns.Details(run).Counts
				return counts.Succeeded == 1 && counts.Running == 1
			})
			workers, _ := workersOf(t, ns, run)
			patch := fmt.Appendf(nil, `{"spec": {"status": "TaskRunCancelled", "statusMessage": %q}}`, c.message)
			_, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Patch(t.Context(), workers[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
			ns.Check(err)
			expectEqual(t, "the run's reason", harness.StateOf(&ns.FinishedCustomRun(run).Status).Reason, c.want)
		})
	}
}

func TestKFPInWorkers(t *testing.T) {
	ns := setUp(t)
	ns.ApplyFiles("testdata/kfp/files.yaml")
	ns.Apply(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: files, annotations: {weft.dev/workers: "1"}}
spec: {customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: files}}`)
	expectEqual(t, "report", harness.Results(ns.SucceededCustomRun("files"))["report"], filesReport)
	_, others := workersOf(t, ns, "files")
	expectEqual(t, "other TaskRuns", others, 0)
}
