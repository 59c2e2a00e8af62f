package bench

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// BenchmarkLargeRun puts 10,000 TaskRuns through real Tekton. The last of them form a chain, which starts
// once the cluster has had time to go idle, and gives the hand-off in a run of that size.
func BenchmarkLargeRun(b *testing.B) {
	c := connect(b)
	nodes, chained := sized(10_000, 300), sized(100, 30)
	ns := c.newNamespace()
	ns.Apply(graph("main", fmt.Sprintf("[%s, {name: rest, wait: {duration: 10s}, runAfter: [wide]}, %s]",
		loop("wide", nodes-chained, ""), loop("chain", chained, "parallelism: 1, runAfter: [rest]"))))
	c.awaitLeader()
	c.awaitQuiet()

	statuses, err := c.Tekton.TektonV1beta1().CustomRuns(ns.Name).Watch(b.Context(), metav1.ListOptions{})
	must(b, err)
	largest := make(chan int, 1)
	go func() { largest <- largestStatus(statuses) }()
	seen := follow(b.Context(), ns, nodes)
	took := timeRun(b.Context(), ns, pipelineRuns, pipelineRun(graphTask("main")))
	size := <-largest
	if size == 0 {
		b.Fatal("the watch ended before the run's final status")
	}

	record(b, "large run/TaskRuns", "", float64(len(seen().succeeded)))
	record(b, "large run/wall", "s", took.Seconds())
	record(b, "large run/largest status", "bytes", float64(size))
	recordLatency(b, "hand-off/large run", seen().handOffs(chained))
}

// largestStatus gives 0 unless it has seen the run end.
func largestStatus(w watch.Interface) (largest int) {
	defer w.Stop()
	for event := range w.ResultChan() {
		if run, ok := event.Object.(*v1beta1.CustomRun); ok {
			status, _ := json.Marshal(run.Status) // it was decoded from JSON
			if largest = max(largest, len(status)); run.IsDone() {
				return largest
			}
		}
	}
	return 0
}
