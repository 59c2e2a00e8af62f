package bench

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkIdle starts the controller beside TaskRuns that are not Weft's, and then completes a tenth of them.
func BenchmarkIdle(b *testing.B) {
	c := connect(b)
	c.suspendTekton()
	ns := c.bareNamespace()
	create, count := c.creator(ns, nil), sized(10_000, 1000)
	for i := range count {
		ns.Check(create(fmt.Sprint("other-", i)))
	}
	c.configure("config-observability", "metrics-protocol", "prometheus")
	c.restartWeft()
	for i := range count / 10 {
		ns.Check(complete(b.Context(), ns, fmt.Sprint("other-", i)))
	}
	time.Sleep(time.Duration(sized(20, 2)) * time.Second)

	memory := c.processOf(weftController).memory()
	record(b, "idle/resident", "MiB", mebibytes(memory.VmRSS))
	record(b, "idle/resident, without the mapped program", "MiB", mebibytes(memory.RssAnon))
	idle := c.queued()

	// A run of Weft's own shows that the count can rise.
	ns.Apply(graph("main", "[{name: nap, wait: {duration: 1s}}]") + "\n---\n" + customRun("run", "main"))
	if ns.SucceededCustomRun("run"); c.queued() == idle {
		b.Fatal("the controller's metrics do not count reconciles")
	}
	record(b, "idle/reconciles", "", idle)
}

// queued counts what has entered any of the controller's work queues since it started.
func (c *cluster) queued() (adds float64) {
	pod := c.pods(weftController)[0]
	request := c.Kube.CoreV1().RESTClient().Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name + ":9090").SubResource("proxy").Suffix("metrics")
	for _, metric := range c.metrics(request)["kn_workqueue_adds_total"].GetMetric() {
		adds += metric.GetCounter().GetValue()
	}
	return adds
}
