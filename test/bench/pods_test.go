package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/test/harness"
)

var podsFlag = flag.String("pods", "shapes,limit,large,pools,steps", "Which parts of BenchmarkPods run.")

const (
	shortScript = "printf done >$(results.out.path)"
	shortTask   = `{results: [{name: out}], steps: [{name: main, image: "busybox:1.36", script: "` + shortScript + `"}]}`
	poolSize    = 8
)

// BenchmarkPods runs a short task in real pods. The sides with a pod for each task run smaller sizes, so compare the rates.
func BenchmarkPods(b *testing.B) {
	c, parts := connect(b), strings.Split(*podsFlag, ",")
	c.restartWeft()
	requests := c.countRequests()
	if slices.Contains(parts, "shapes") {
		argo := c.installArgo()
		c.compareInPods(requests, argo, chain(100), chain(10))
		c.compareInPods(requests, argo, layers("layered", 500, 25), layers("layered", 50, 25))
		c.compareInPods(requests, argo, layers("fan-out", 1000, 1000), layers("fan-out", 40, 40))
	}
	if slices.Contains(parts, "limit") {
		c.measureXargs(10_000)
	}
	if slices.Contains(parts, "large") {
		for _, items := range []int{10_000, 100_000}[:sized(2, 1)] {
			c.measureLargeLoop(items)
		}
	}
	if slices.Contains(parts, "pools") {
		c.measureManyPools(sized(50, 10))
		c.measureIdleLink(requests)
	}
	if slices.Contains(parts, "steps") {
		c.compareSteps()
	}
}

func (c *cluster) podsNamespace() *harness.Namespace {
	ns := c.NewNamespace(c.b)
	ns.Timeout = time.Hour
	ns.Apply("{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: instant}, spec: " + shortTask + "}")
	c.awaitQuiet()
	return ns
}

func graphWith(fields, tasks string) string {
	return fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: main}, spec: {%s, tasks: %s}}", fields, tasks)
}

// timeGraph checks that every task succeeded, so that no side wins by leaving work out.
func (c *cluster) timeGraph(ns *harness.Namespace, tasks int) time.Duration {
	took := timeRun(c.b.Context(), ns, customRuns, customRun("run", "main"))
	if done := ns.Details(ns.CustomRun("run")).Counts.Succeeded; done != tasks {
		c.b.Fatalf("%d tasks succeeded, and not %d", done, tasks)
	}
	return took
}

func (c *cluster) compareInPods(requests func() requests, argo argo, full, small shape) {
	rate := func(side string, s shape, took time.Duration) float64 {
		name, perSecond := "pods/"+s.name+"/"+side, float64(len(s.nodes))/took.Seconds()
		record(c.b, fmt.Sprint(name, "/wall for ", len(s.nodes)), "s", took.Seconds())
		record(c.b, name+"/rate", "tasks/s", perSecond)
		return perSecond
	}
	ns := c.podsNamespace()
	ns.Apply(graphWith(fmt.Sprint("workers: ", poolSize), full.pipelineTasks()))
	before := requests()
	pooled := rate("workers", full, c.timeGraph(ns, len(full.nodes)))
	record(c.b, "pods/"+full.name+"/workers/writes", "a task", (requests().writes-before.writes)/float64(len(full.nodes)))
	if full.name == "chain" {
		recordLatency(c.b, "pods/chain/workers/from one call's start to the next's", c.gapsBetweenCalls(ns))
	}

	ns = c.podsNamespace()
	ns.Apply(graphWith(fmt.Sprint("parallelism: ", poolSize), small.pipelineTasks()))
	rate("a pod each", small, c.timeGraph(ns, len(small.nodes)))

	ns = c.podsNamespace()
	native := rate("Pipeline", small, timeRun(c.b.Context(), ns, pipelineRuns,
		"{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: run}, spec: {pipelineSpec: {tasks: "+small.pipelineTasks()+"}}}"))
	if argo != "" {
		native = max(native, rate(argoTuned, small, c.timeArgoInPods(argo, small)))
	}
	record(c.b, "pods/"+full.name+"/workers/rate over that of the fastest peer that ran", "×", pooled/native)
}

// gapsBetweenCalls reads the times of the markers in the log of a namespace's only worker.
func (c *cluster) gapsBetweenCalls(ns *harness.Namespace) (gaps []time.Duration) {
	pods := c.Kube.CoreV1().Pods(ns.Name)
	list, err := pods.List(c.b.Context(), metav1.ListOptions{})
	must(c.b, err)
	log, err := pods.GetLogs(list.Items[0].Name, &corev1.PodLogOptions{Container: "step-" + data.WorkerStep, Timestamps: true}).DoRaw(c.b.Context())
	must(c.b, err)
	var previous time.Time
	for line := range strings.Lines(string(log)) {
		stamp, text, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		must(c.b, err)
		if _, _, isMarker := data.ParseMarker(text); isMarker {
			if !previous.IsZero() {
				gaps = append(gaps, at.Sub(previous))
			}
			previous = at
		}
	}
	return gaps
}

// measureXargs is the limit: the same script, so many times, in one pod.
func (c *cluster) measureXargs(items int) {
	script := fmt.Sprintf("printf '#!/bin/sh\\nset -e\\n%s' >/workspace/item; chmod +x /workspace/item; seq %d | xargs -n 1 -P 16 /workspace/item", shortScript, items)
	took := timeRun(c.b.Context(), c.podsNamespace(), taskRuns,
		fmt.Sprintf(`{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: run}, spec: {taskSpec: {results: [{name: out}], steps: [{image: "busybox:1.36", script: %q}]}}}`, script))
	record(c.b, fmt.Sprintf("pods/%d items/xargs/rate", items), "tasks/s", float64(items)/took.Seconds())
}

func (c *cluster) measureLargeLoop(items int) {
	ns := c.podsNamespace()
	ns.Apply(graph("main", "["+loop("each", items, "workers: 16")+"]"))
	m := &meter{process: c.processOf(weftController)}
	m.spent = -m.cpu()
	took := c.timeGraph(ns, items)
	m.read()
	name := fmt.Sprintf("pods/%d items/workers/", items)
	record(c.b, name+"rate", "tasks/s", float64(items)/took.Seconds())
	record(c.b, name+"Weft's CPU", "ms a task", m.spent*1000/float64(items))
	record(c.b, name+"peak memory", "MiB", mebibytes(m.peak))
}

func (c *cluster) measureManyPools(runs int) {
	ns := c.podsNamespace()
	ns.Apply(graph("main", "["+loop("each", 20, "workers: 1")+"]"))
	began := time.Now()
	for i := range runs {
		ns.Apply(customRun(fmt.Sprint("run-", i), "main"))
	}
	for i := range runs {
		ns.SucceededCustomRun(fmt.Sprint("run-", i))
	}
	record(c.b, fmt.Sprintf("pods/%d runs with a pool each/wall", runs), "s", time.Since(began).Seconds())
}

// measureIdleLink counts Weft's requests while a worker's one call sleeps.
func (c *cluster) measureIdleLink(requests func() requests) {
	const idle = 20 * time.Second
	ns := c.podsNamespace()
	// A dial is no ordinary request. It is counted when it ends, as it must have before another.
	count := func() float64 {
		sofar := requests()
		return sofar.reads + sofar.writes + sum(c.serverMetrics()["apiserver_request_total"], "exec")
	}
	atFirst := count()
	ns.Apply(graphWith("workers: 1", `[{name: nap, taskSpec: {steps: [{image: "busybox:1.36", script: sleep 600}]}}]`) + "\n---\n" + customRun("run", "main"))
	ns.WaitCustomRun("run", "the call to start", func(run *v1beta1.CustomRun) bool {
		return len(run.Status.ExtraFields.Raw) > 0 && ns.Details(run).Counts.Running == 1
	})
	time.Sleep(idle / 4)
	before := count()
	time.Sleep(idle)
	if before == atFirst || ns.Details(ns.CustomRun("run")).Counts.Running != 1 {
		c.b.Fatal("the API server did not count the run's start, or the call has ended")
	}
	record(c.b, "pods/an idle link/requests in 20 s", "", count()-before)
	ns.PatchCustomRun("run", `{"spec": {"status": "RunCancelled"}}`)
	ns.FinishedCustomRun("run")
}
