package graph_test

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/cputime"
)

const benchTask = `{params: [{name: in, type: string}], steps: [{name: echo, image: busybox, script: "echo $(params.in)"}]}`

var benchGraphs = []struct {
	name     string
	children int
	spec     string
}{
	{"forEach", 100_000, `tasks: [{name: each, forEach: {range: {to: 100000}}, params: [{name: in, value: $(item)}], taskSpec: ` + benchTask + `}]`},
	// The graph's own param is written into the steps of each child.
	{"propagated", 10_000, `{params: [{name: greeting, default: hello}], tasks: [{name: each, forEach: {range: {to: 10000}},
		params: [{name: in, value: $(item)}], taskSpec: {steps: [{name: echo, image: busybox, script: "echo $(params.greeting) $(params.in)"}]}}]}`},
	{"tasks", 500, layeredTasks(500, 1)},
	{"tasks", 1000, layeredTasks(1000, 1)},
	{"distinct-tasks", 1000, layeredTasks(1000, 1000)},
}

// layeredTasks writes layers of 25 tasks, each after two of the layer before, that embed so many different Tasks.
func layeredTasks(count, different int) string {
	const width = 25
	var spec strings.Builder
	spec.WriteString("tasks:\n")
	for i := range count {
		after := ""
		if above := i - width; above >= 0 {
			after = fmt.Sprintf("t%d, t%d", above, above-above%width+(above+1)%width)
		}
		task := strings.Replace(benchTask, "name: echo", fmt.Sprintf("name: echo-%d", i%different), 1)
		fmt.Fprintf(&spec, "- {name: t%d, runAfter: [%s], params: [{name: in, value: v%[1]d}], taskSpec: %[3]s}\n", i, after, task)
	}
	return spec.String()
}

func benchEachGraph(b *testing.B, bench func(b *testing.B, source *compile.Source, children int)) {
	b.Helper()
	for _, g := range benchGraphs {
		b.Run(fmt.Sprintf("%s/%d", g.name, g.children), func(b *testing.B) {
			source := &compile.Source{
				Compiler: compile.Version, Started: compiletest.Start, Name: "bench", Namespace: "team",
				UID: "0b1f6c1e-52a7-4c0e-9d43-7e5a8f2b6c90", Settings: config.Defaults(),
			}
			source.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{}
			source.Spec.CustomSpec.Spec.Raw = compiletest.JSON(b, g.spec)
			b.ReportAllocs()
			bench(b, source, g.children)
		})
	}
}

// BenchmarkRun compiles a Graph, runs it in the engine, and builds each child.
func BenchmarkRun(b *testing.B) {
	benchEachGraph(b, func(b *testing.B, source *compile.Source, children int) {
		b.Helper()
		measure(b, children, func() *engine.Run { return runToLastChild(b, source, children, func([]engine.Record) {}) })
	})
}

// BenchmarkRestore compiles a Graph and replays the records of a run whose children have all ended but one.
func BenchmarkRestore(b *testing.B) {
	benchEachGraph(b, func(b *testing.B, source *compile.Source, children int) {
		b.Helper()
		_, past, err := journal.Load(b.Context(), journalOf(b, source, children), ownerOf(source), 0)
		if err != nil {
			b.Fatal(err)
		}
		measure(b, children, func() *engine.Run { return restored(b, source, engine.OneBatch(past.Records), children-1) })
	})
}

// BenchmarkLoad is BenchmarkRestore from the stored segments, as after a restart.
func BenchmarkLoad(b *testing.B) {
	benchEachGraph(b, func(b *testing.B, source *compile.Source, children int) {
		b.Helper()
		store := journalOf(b, source, children)
		measure(b, children, func() *engine.Run {
			_, past, err := journal.Open(b.Context(), store, ownerOf(source), 0)
			if err != nil {
				b.Fatal(err)
			}
			return restored(b, past.Source, past.Batches, children-1)
		})
	})
}

// measure reports, for each child, the CPU time of work and the heap that its run keeps alive.
func measure(b *testing.B, children int, work func() *engine.Run) {
	b.Helper()
	var run *engine.Run
	before := cputime.Spent(b)
	for b.Loop() {
		run = work()
	}
	b.ReportMetric(float64((cputime.Spent(b)-before).Microseconds())/float64(b.N*children), "cpu-µs/child")
	with := liveHeap()
	runtime.KeepAlive(run)
	b.ReportMetric((with-liveHeap())/float64(children), "kept-B/child")
	runtime.KeepAlive(work)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one collection
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func restored(b *testing.B, source *compile.Source, past iter.Seq[[]engine.Record], succeeded int) *engine.Run {
	b.Helper()
	run, err := engine.Replay(compile.Root(source, graph.Compile), source.EngineConfig(), past)
	if err != nil {
		b.Fatal(err)
	}
	if counts := run.Summary().Counts; counts.Succeeded != succeeded {
		b.Fatalf("restored %+v, want %d succeeded", counts, succeeded)
	}
	return run
}

// runToLastChild leaves one child running, since a run is largest just before its end.
func runToLastChild(b *testing.B, source *compile.Source, children int, store func([]engine.Record)) *engine.Run {
	b.Helper()
	const perStep = 16
	run := restored(b, source, engine.OneBatch(nil), 0)
	var running []string
	var events []engine.Event
	for now, ended := source.Started, 0; ; now = now.Add(time.Millisecond) {
		out := run.Step(now, events...)
		store(out.Records)
		summary := run.Summary()
		events = nil
		for ; len(running) > 0 && len(events) < perStep && ended < children-1; running, ended = running[1:], ended+1 {
			events = append(events, engine.Finished{Child: running[0], Outcome: plan.Succeed(nil)})
		}
		for _, launch := range out.Launches {
			if _, err := launch.Child.Build(launch.Attempt); err != nil {
				b.Fatal(err)
			}
			running, events = append(running, launch.Name), append(events, engine.Created{Child: launch.Name, UID: string(source.UID)})
		}
		if len(events) == 0 && out.Wake.IsZero() {
			if want := (engine.Counts{Total: children, Succeeded: children - 1, Running: 1}); summary.Counts != want {
				b.Fatalf("the run stopped at %+v with %+v, want %+v", summary.Counts, summary.Outcome, want)
			}
			return run
		}
	}
}

func ownerOf(source *compile.Source) metav1.Object {
	return &metav1.ObjectMeta{Name: source.Name, Namespace: source.Namespace, UID: source.UID}
}

func journalOf(b *testing.B, source *compile.Source, children int) *segments {
	b.Helper()
	store := &segments{}
	stream, _, err := journal.Load(b.Context(), store, ownerOf(source), 0)
	if err != nil {
		b.Fatal(err)
	}
	batch := journal.Batch{Source: source}
	runToLastChild(b, source, children, func(records []engine.Record) {
		batch.Records = records
		if err := stream.Append(batch); err != nil {
			b.Fatal(err)
		}
		batch.Source = nil
	})
	if err := stream.Flush(b.Context()); err != nil {
		b.Fatal(err)
	}
	return store
}

// segments is a journal.Store for one Flush, which has nothing to update.
type segments struct {
	journal.Store
	list v1alpha1.JournalList
}

func (s *segments) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return s.list.DeepCopy(), nil
}

func (s *segments) Create(_ context.Context, segment *v1alpha1.Journal, _ metav1.CreateOptions) (*v1alpha1.Journal, error) {
	s.list.Items = append(s.list.Items, *segment)
	return segment, nil
}
