package e2e

import (
	"fmt"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// startRun runs the Graph named main under a name, with annotations and further lines for its spec.
func startRun(ns *harness.Namespace, name, annotations string, runSpec ...string) string {
	spec := "customRef: " + graphRef("main") + "\n" + strings.Join(runSpec, "\n")
	ns.Apply(customRun(name+", annotations: {"+annotations+"}", spec))
	return name
}

// recalled gives, by path, where each node's outcome came from or why it was not reused.
func recalled(t *testing.T, ns *harness.Namespace, run string) map[string]string {
	t.Helper()
	why := map[string]string{}
	for _, record := range recordsOf(t, ns, ns.CustomRun(run)) {
		if record.Type == engine.ReuseChecked {
			why[record.Name] = record.Why
		}
	}
	return why
}

func TestResumeRunsOnlyTheFailedItem(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
resumeKey: letters
onFailure: continue
tasks:
  - name: each
    forEach: {items: [a, b, c]}
    params: [{name: value, value: $(item)}]
    taskSpec:
      results: [{name: out}]
      steps:
        - image: busybox
          envFrom: [{secretRef: {name: mended, optional: true}}]
          script: test $(params.value) != b -o -n "$MENDED" && printf $(params.value) >$(results.out.path)
results: [{name: all, value: "$(tasks.each.results.out[*])"}]`))
	expectFailure(t, &ns.FinishedCustomRun(startRun(ns, "first", "")).Status, "Failed", `first "b"`)

	ns.Apply("{apiVersion: v1, kind: Secret, metadata: {name: mended}, stringData: {MENDED: 'yes'}}")
	second := ns.SucceededCustomRun(startRun(ns, "second", ""))
	expectAttempts(t, ns.Children("second"), map[string]int{"each[b]": 1})
	expectEqual(t, "results", harness.Results(second), map[string]string{"all": `["a","b","c"]`})
	expectEqual(t, "reuse", recalled(t, ns, "second"), map[string]string{
		"each[a]": "run first", "each[b]": "it did not succeed in first", "each[c]": "run first",
	})
}

func TestResumeKeyStartsAfreshAfterASuccess(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", "resumeKey: k\ntasks: [{name: a, taskRef: {name: instant}}]"+onKwok))
	ns.SucceededCustomRun(startRun(ns, "first", ""))
	ns.SucceededCustomRun(startRun(ns, "second", ""))
	expectAttempts(t, ns.Children("second"), map[string]int{"a": 1})
}

func TestResumeKeyKeepsToOneScheduledTime(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
resumeKey: k
tasks:
  - {name: extract, taskRef: {name: instant}}
  - {name: load, runAfter: [extract], taskSpec: {steps: [{image: busybox, command: ["false"]}]}}`))
	for _, run := range []struct {
		name, time string
		extracts   int
	}{{"monday", "2030-01-07T00:00:00Z", 1}, {"tuesday", "2030-01-08T00:00:00Z", 1}, {"monday-again", "2030-01-07T09:00:00+09:00", 0}} {
		ns.FinishedCustomRun(startRun(ns, run.name, `weft.dev/scheduled-time: "`+run.time+`"`))
		expectEqual(t, "the extracts of "+run.name, len(ns.Children(run.name)["extract"]), run.extracts)
	}
}

func TestResumeAfterTheChildrenAreDeletedKeepsToNestedParallelism(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
tasks:
  - name: inner
    graphSpec:
      parallelism: 2
      tasks: [{name: each, taskRef: {name: held}, forEach: {range: {to: 5}}}]
finally: [{name: tidy, taskRef: {name: instant}}]`+onKwok))
	first := startRun(ns, "first", "")
	release(t, ns, ns.WaitChild(first, "inner/each[1]", 0))
	ns.WaitChild(first, "inner/each[3]", 0)
	ns.PatchCustomRun(first, `{"spec": {"status": "RunCancelled"}}`)
	ns.FinishedCustomRun(first)
	ns.Check(ns.Tekton.TektonV1().TaskRuns(ns.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))

	second := startRun(ns, "second", "weft.dev/resume-from: first")
	for item := 2; item <= 5; item++ {
		ns.WaitChild(second, fmt.Sprintf("inner/each[%d]", min(item+1, 5)), 0)
		child := ns.WaitChild(second, fmt.Sprintf("inner/each[%d]", item), 0)
		waitPod(t, ns, child)
		if got, want := len(ns.Children(second)), min(item, 4); got != want {
			t.Fatalf("%d children exist while item %d runs, want %d", got, item, want)
		}
		release(t, ns, child)
	}
	ns.SucceededCustomRun(second)
	expectAttempts(t, ns.Children(second), map[string]int{"inner/each[2]": 1, "inner/each[3]": 1, "inner/each[4]": 1, "inner/each[5]": 1, "tidy": 1})
}

func TestResumeSeesEditsUnlessToldToIgnoreThem(t *testing.T) {
	ns := setUp(t)
	spec := func(command string) string {
		return graph("main", `
tasks:
  - {name: edited, taskSpec: {steps: [{image: busybox, command: [`+command+`]}]}}
  - {name: next, taskRef: {name: instant}, runAfter: [edited]}
  - {name: fresh, taskRef: {name: instant}, reuse: never}
  - {name: inner, taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: inner}}`+onKwok)
	}
	ns.Apply(pipeline("inner", "tasks: [{name: a, taskRef: {name: instant}}]") + spec("old"))
	parent := func(name, annotations string) string {
		ns.Apply(pipelineRun(name+", annotations: {"+annotations+"}", "pipelineSpec: {tasks: [{name: graph, taskRef: "+graphRef("main")+"}]}"))
		ns.SucceededPipelineRun(name)
		return name + "-graph"
	}
	parent("first", "")
	ns.Apply(spec("new"))

	expectEqual(t, "reuse", recalled(t, ns, parent("second", "weft.dev/resume-from: first")), map[string]string{
		"edited": "the definition changed", "next": "it depends on edited, which ran again", "fresh": "it has reuse: never", "inner": "run first-graph",
	})
	third := parent("third", "weft.dev/resume-from: first, weft.dev/resume-ignore-changes: edited")
	expectAttempts(t, ns.Children(third), map[string]int{"fresh": 1})
}

func TestResumeFromAMissingRunFails(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", "tasks: [{name: a, taskRef: {name: instant}}]"+onKwok))
	run := ns.FinishedCustomRun(startRun(ns, "run", "weft.dev/resume-from: gone"))
	expectFailure(t, &run.Status, "DefinitionNotFound", `run to resume "gone" does not exist`)
	expectAttempts(t, ns.Children("run"), nil)
}

// cachedTask is the inputs of one run of a Graph with one cached task.
type cachedTask struct{ image, env, param, account, cache string }

func (c cachedTask) run(t *testing.T, ns *harness.Namespace, name string) (why string, taskRuns int) {
	t.Helper()
	ns.Apply(graph("main", fmt.Sprintf(`
workspaces: [{name: data}]
tasks:
  - name: work
    cache: {%s}
    params: [{name: value, value: %s}]
    workspaces: [{name: data}]
    taskSpec:
      workspaces: [{name: data}]
      steps: [{image: %s, command: ["true"], env: [{name: MODE, value: %s}]}]`, c.cache, c.param, c.image, c.env)+onKwok))
	ns.SucceededCustomRun(startRun(ns, name, "", "serviceAccountName: "+c.account, "workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	return recalled(t, ns, name)["work"], len(ns.Children(name))
}

const dataClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 16Mi}}}`

func cacheEntries(t *testing.T, ns *harness.Namespace) []v1alpha1.CacheEntry {
	t.Helper()
	entries, err := ns.Weft.WeftV1alpha1().CacheEntries(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	return entries.Items
}

func TestCacheMissesSayWhy(t *testing.T) {
	ns := setUp(t)
	ns.Apply(dataClaim + "\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}")
	const onClaim = `, whose files are now on claim "data"`
	task := cachedTask{image: "busybox:1.36", env: "fast", param: "one", account: "default"}
	renewClaim := func() {
		claims := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name)
		ns.Check(ns.Tekton.TektonV1().TaskRuns(ns.Name).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		ns.Check(claims.Delete(t.Context(), "data", metav1.DeleteOptions{}))
		ns.Eventually("the claim to go", func() (bool, error) {
			left, err := claims.List(t.Context(), metav1.ListOptions{})
			return err == nil && len(left.Items) == 0, err
		})
		ns.Apply(dataClaim)
	}
	for i, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "the cache has no entry for it"},
		{func() {}, "the cache, stored by run run-0"},
		{func() { task.env = "slow" }, "an environment variable changed since run run-0" + onClaim},
		{func() { task.image = "busybox:1.37.0" }, "an image changed since run run-2" + onClaim},
		{func() { task.param = "two" }, "param value changed since run run-3" + onClaim},
		{func() { task.account = "other" }, "the service account changed since run run-4" + onClaim},
		{func() { task.cache = "key: v2" }, "cache.key changed since run run-5" + onClaim},
		{renewClaim, "the claim of workspace data changed since run run-6" + onClaim},
		{func() { task.cache = "key: v2, ignoreWorkspaces: true" }, "the claim of workspace data changed since run run-7 cached it"},
		{renewClaim, "the cache, stored by run run-8"},
	} {
		step.change()
		why, taskRuns := task.run(t, ns, fmt.Sprint("run-", i))
		if hit := strings.HasPrefix(step.want, "the cache, "); why != step.want || (taskRuns == 0) != hit {
			t.Errorf("run %d made %d TaskRuns and says %q, want %q", i, taskRuns, why, step.want)
		}
	}

	elsewhere := harness.Cluster(t).NewNamespace(t)
	elsewhere.Apply(dataClaim + "\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: other}}")
	if why, taskRuns := task.run(t, elsewhere, "run"); taskRuns != 1 {
		t.Errorf("another namespace made %d TaskRuns, and says %q", taskRuns, why)
	}
}

func TestCacheHitGivesResultsAndOutlivesItsRun(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
tasks:
  - name: work
    cache: {}
    taskSpec:
      results: [{name: list, type: array}]
      steps: [{image: busybox, script: "printf '[\"%s\"]' $RANDOM >$(results.list.path)"}]
results: [{name: first, value: "$(tasks.work.results.list[0])"}]`))
	first := ns.SucceededCustomRun(startRun(ns, "first", ""))
	expectEqual(t, "type of the result", ns.Children("first")["work"][0].TaskRun.Status.Results[0].Type, tektonv1.ResultsTypeArray)
	if image := ns.Children("first")["work"][0].TaskRun.Spec.TaskSpec.Steps[0].Image; !strings.HasPrefix(image, "busybox@sha256:") {
		t.Errorf("it ran %s, and not the digest that was keyed", image)
	}
	ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), "first", metav1.DeleteOptions{}))

	expectEqual(t, "results", harness.Results(ns.SucceededCustomRun(startRun(ns, "second", ""))), harness.Results(first))
	expectAttempts(t, ns.Children("second"), nil)
}

func TestExpiredCacheEntriesAreSwept(t *testing.T) {
	ns := setUp(t)
	changes, err := ns.Weft.WeftV1alpha1().CacheEntries(ns.Name).Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(ns.Timeout.Seconds()))})
	ns.Check(err)
	ns.SucceededCustomRun(startGraph(ns, `
tasks:
  - {name: brief, taskRef: {name: instant}, cache: {ttl: 1s, key: brief}}
  - {name: lasting, taskRef: {name: instant}, cache: {}}`+onKwok))
	for change := range changes.ResultChan() {
		if change.Type == watch.Deleted {
			expectEqual(t, "the swept entry", change.Object.(*v1alpha1.CacheEntry).Spec.Subject, "main/brief")
			expectEqual(t, "entries left", len(cacheEntries(t, ns)), 1)
			return
		}
	}
	t.Error("no entry was swept")
}
