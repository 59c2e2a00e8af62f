package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/journal"
	"weft.dev/weft/test/harness"
)

func benchNamespace(b *testing.B) *harness.Namespace {
	b.Helper()
	ns := harness.Cluster(b).NewNamespace(b)
	ns.Patience = 15 * time.Minute
	ns.ApplyFiles("testdata/tasks.yaml")
	return ns
}

// BenchmarkResume times a fan-out of 1,000 on the kwok node, and then a run that reuses all of it, from create to seen finished.
func BenchmarkResume(b *testing.B) {
	for b.Loop() {
		ns := benchNamespace(b)
		ns.Apply(graph("main", "tasks: [{name: each, taskRef: {name: instant}, forEach: {range: {to: 1000}}, params: [{name: value, value: $(item)}]}]"+onKwok))
		timed := func(name, annotations string) float64 {
			start := time.Now()
			ns.SucceededCustomRun(startRun(ns, name, annotations))
			return time.Since(start).Seconds()
		}
		first, resumed := timed("first", ""), timed("second", "weft.dev/resume-from: first")
		if children := len(ns.Children("second")); children > 0 {
			b.Fatalf("the resumed run made %d children", children)
		}
		b.ReportMetric(first, "s/first")
		b.ReportMetric(resumed, "s/resumed")
	}
}

// BenchmarkLockHandOff has runs take turns at one slot. It times, by their journals, a holder's end to the next holder's launch.
func BenchmarkLockHandOff(b *testing.B) {
	const runs, turns = 10, 10
	for b.Loop() {
		ns := benchNamespace(b)
		ns.Apply(semaphore("one", 1) + graph("main",
			fmt.Sprintf("tasks: [{name: each, taskRef: {name: instant}, forEach: {range: {to: %d}}, parallelism: 1, locks: [{name: one}]}]", turns)+onKwok))
		for i := range runs {
			startRun(ns, fmt.Sprint("run-", i), "")
		}
		var launches, ends []engine.Millis
		for i := range runs {
			for _, record := range recordsOf(b, ns, ns.SucceededCustomRun(fmt.Sprint("run-", i))) {
				if record.Type == engine.Launched {
					launches = append(launches, record.At)
				} else if record.Type == engine.Ended && record.Node != "" && record.Node != "each" {
					ends = append(ends, record.At)
				}
			}
		}
		slices.Sort(launches)
		slices.Sort(ends)
		gaps := make([]engine.Millis, len(launches)-1)
		for i := range gaps {
			gaps[i] = launches[i+1] - ends[i]
		}
		slices.Sort(gaps)
		b.ReportMetric(float64(gaps[len(gaps)/2]), "ms/median")
		b.ReportMetric(float64(gaps[len(gaps)*9/10]), "ms/p90")
	}
}

func recordsOf(tb testing.TB, ns *harness.Namespace, run *v1beta1.CustomRun) []engine.Record {
	tb.Helper()
	_, past, err := journal.Load(tb.Context(), ns.Weft.WeftV1alpha1().Journals(ns.Name), run, 0)
	ns.Check(err)
	return past.Records
}
