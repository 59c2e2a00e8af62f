package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

const dueTogether = 1000

// BenchmarkSchedules times an instant at which 1,000 RunConfigurations are due, to the start of the last run. Its floor is a
// client that creates as many runs itself.
func BenchmarkSchedules(b *testing.B) {
	const lead, napping = 30 * time.Second, "tasks: [{name: nap, wait: {duration: 1h}}]"
	for b.Loop() {
		ns := benchNamespace(b)
		ns.Apply(graph("main", napping))
		due := time.Now().Add(lead).Truncate(time.Second).UTC()
		for i := range dueTogether {
			ns.Apply(document("weft.dev/v1alpha1", "RunConfiguration", fmt.Sprint("nightly-", i),
				"run: {ref: {kind: Graph, name: main}}\ntriggers: {schedules: [{cron: '"+due.Format("5 4 15")+" * * *'}]}"))
		}
		if time.Until(due) < 5*time.Second {
			b.Fatal("creating the RunConfigurations took too long")
		}
		b.ReportMetric(lastStart(b, ns, due), "s/scheduled")

		ns = benchNamespace(b)
		ns.Apply(graph("main", napping))
		due = time.Now()
		const clients = 16
		var creating sync.WaitGroup
		for client := range clients {
			creating.Go(func() {
				for i := client; i < dueTogether; i += clients {
					name := fmt.Sprint("run-", i)
					if _, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Create(b.Context(), &v1beta1.CustomRun{
						ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{weft.RunConfigurationLabel: name}},
						Spec:       v1beta1.CustomRunSpec{CustomRef: &v1beta1.TaskRef{APIVersion: "weft.dev/v1alpha1", Kind: "Graph", Name: "main"}},
					}, metav1.CreateOptions{}); err != nil {
						b.Error(err)
					}
				}
			})
		}
		creating.Wait()
		b.ReportMetric(lastStart(b, ns, due), "s/floor")
	}
}

// lastStart waits until each RunConfiguration has started one run. A status has whole seconds, so the time is rounded up.
func lastStart(b *testing.B, ns *harness.Namespace, due time.Time) (seconds float64) {
	b.Helper()
	ns.Eventually("the runs to start", func() (bool, error) {
		// Frequent lists would slow them.
		time.Sleep(max(10*time.Second, time.Until(due)))
		runs, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).List(b.Context(), metav1.ListOptions{})
		started := map[string]bool{}
		for _, run := range runs.Items {
			if owner := run.Labels[weft.RunConfigurationLabel]; started[owner] || len(runs.Items) > dueTogether {
				b.Fatalf("there are %d runs, or %s has two", len(runs.Items), owner)
			} else if run.Status.StartTime != nil {
				started[owner], seconds = true, max(seconds, run.Status.StartTime.Sub(due).Seconds()+1)
			}
		}
		return len(started) == dueTogether, err
	})
	return seconds
}
