package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

func benchNamespace(b *testing.B) *harness.Namespace {
	b.Helper()
	ns := harness.Cluster(b).NewNamespace(b)
	ns.Timeout = 15 * time.Minute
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

// BenchmarkHandOffBehindAQueue has 100, and then 1,000, runs wait for one slot. They do no work, so the
// time from one getting the slot to the next getting it, by their journals, is the cost of a hand-off.
func BenchmarkHandOffBehindAQueue(b *testing.B) {
	const params = "params: [{name: duration}]\n"
	for _, shape := range []struct{ name, spec string }{
		{"group", "concurrency: {key: one}\ntasks: [{name: hold, wait: {duration: $(params.duration)}}]"},
		{"lock", "tasks: [{name: hold, wait: {duration: $(params.duration)}, locks: [{name: one}]}]"},
	} {
		for _, waiting := range []int{100, 1000} {
			b.Run(fmt.Sprint(shape.name, "/", waiting), func(b *testing.B) {
				for b.Loop() {
					gaps := handOffs(b, params+shape.spec, waiting)
					b.ReportMetric(float64(gaps[len(gaps)/2]), "ms/median")
					b.ReportMetric(float64(gaps[len(gaps)*9/10]), "ms/p90")
				}
			})
		}
	}
}

// handOffs times the first 30, shortest first. The run after those keeps the slot.
func handOffs(b *testing.B, spec string, waiting int) []engine.Millis {
	b.Helper()
	const timed = 30
	ns := benchNamespace(b)
	ns.Apply(semaphore("one", 1) + graph("main", spec))
	awaitWaiting := func(want int) {
		ns.Eventually(fmt.Sprint(want, " runs to wait"), func() (bool, error) {
			list, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).List(b.Context(), metav1.ListOptions{})
			return err == nil && slices.ContainsFunc(list.Items, func(s v1alpha1.Semaphore) bool { return s.Status.Held == 1 && s.Status.Waiting == want }), err
		})
	}
	start := func(from, to int, duration string) {
		for i := from; i < to; i++ {
			startRun(ns, fmt.Sprint("run-", i), "", "params: [{name: duration, value: "+duration+"}]")
		}
		awaitWaiting(to - 1)
	}
	start(0, 1, "1h")
	start(1, timed+2, "0s")
	start(timed+2, waiting+1, "1h")
	ns.PatchCustomRun("run-0", `{"spec": {"status": "RunCancelled"}}`)
	awaitWaiting(waiting - timed - 2)

	var locked []engine.Millis
	for i := 1; i < timed+2; i++ {
		records := recordsOf(b, ns, ns.SucceededCustomRun(fmt.Sprint("run-", i)))
		locked = append(locked, records[slices.IndexFunc(records, func(r engine.Record) bool { return r.Type == engine.Locked })].At)
	}
	slices.Sort(locked)
	gaps := make([]engine.Millis, timed)
	for i := range gaps {
		gaps[i] = locked[i+1] - locked[i]
	}
	slices.Sort(gaps)
	return gaps
}

func recordsOf(tb testing.TB, ns *harness.Namespace, run *v1beta1.CustomRun) []engine.Record {
	tb.Helper()
	_, past, err := journal.Load(tb.Context(), ns.Weft.WeftV1alpha1().Journals(ns.Name), run, 0)
	ns.Check(err)
	return past.Records
}
