package engine_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/test/cputime"
)

// benchSlots is the default parallelism of a run.
const benchSlots = 256

// benchShapes each give a plan with exactly so many children.
var benchShapes = []struct {
	name string
	of   func(children int) plan.Group
}{
	// Named nodes, each after the one before.
	{"chain", func(children int) plan.Group { return benchLayers(children, 1) }},
	// One loop, with an iteration for each child.
	{"fan-out", func(children int) plan.Group { return benchLoop(children, benchChild) }},
	// Named nodes in layers of 25, each after all 25 of the layer before.
	{"dense", func(children int) plan.Group { return benchLayers(children, 25) }},
	// Three loops deep: each iteration of the outermost is a loop of 10 loops of 10 children.
	{"nested-loops", func(children int) plan.Group {
		return benchLoop(children/100, benchLoop(10, benchLoop(10, benchChild)))
	}},
}

var benchChild plan.Body = plan.Child{Kind: "TaskRun"}

func benchStart(body plan.Body) func(plan.Scope, plan.Tries) plan.Body {
	return func(plan.Scope, plan.Tries) plan.Body { return body }
}

func benchLayers(children, width int) plan.Group {
	names, nodes := make([]string, children), make([]plan.Node, children)
	for i := range nodes {
		names[i] = "task-" + strconv.Itoa(i)
		layer := i - i%width
		nodes[i] = plan.Node{Name: names[i], After: names[max(0, layer-width):layer], Start: benchStart(benchChild)}
	}
	return plan.Group{Nodes: nodes}
}

func benchLoop(count int, body plan.Body) plan.Group {
	start := benchStart(body)
	return plan.Group{Count: count, Item: func(i int) plan.Node {
		item := plan.Int(int64(i))
		return plan.Node{Key: item.Text, Item: item, Start: start}
	}}
}

// BenchmarkEngine times whole runs, from Restore to the end. The events are a Created and a Finished
// for each child. On a busy machine, read events/cpu-s, which leaves out the wait for a core.
func BenchmarkEngine(b *testing.B) {
	for _, shape := range benchShapes {
		for _, children := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, children), func(b *testing.B) {
				group := shape.of(children)
				group.Slots = benchSlots
				root := plan.Node{Start: benchStart(group)}
				b.ReportAllocs()
				events, before := 0, cputime.Spent(b)
				for b.Loop() {
					events += drive(b, root, children)
				}
				b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
				b.ReportMetric(float64(events)/(cputime.Spent(b)-before).Seconds(), "events/cpu-s")
			})
		}
	}
}

// drive steps a run as the runner does, at its most costly: each event has a step and a Summary
// to itself. The Steer that comes with every step is not counted.
func drive(b *testing.B, root plan.Node, children int) (events int) {
	b.Helper()
	config := engine.Config{Name: "bench", UID: "0b1f6c1e-52a7-4c0e-9d43-7e5a8f2b6c90", MaxNodes: 2 * children, MaxDepth: 100, MaxValueBytes: 1 << 20}
	var began time.Time
	config.Yield = func() bool { return time.Since(began) > 250*time.Millisecond }
	run, err := engine.Restore(root, config, nil)
	if err != nil {
		b.Fatal(err)
	}
	launched, created, finished := make([]string, 0, children), 0, 0
	var summary engine.Summary
	batch := []engine.Event{engine.Controls{}}
	for now := epoch; !run.Done(); now = now.Add(time.Millisecond) {
		began = time.Now()
		out := run.Step(now, batch...)
		summary = run.Summary()
		events += len(batch) - 1
		for i := range out.Launches {
			launched = append(launched, out.Launches[i].Name)
		}
		switch batch = batch[:1]; {
		case created < len(launched):
			batch = append(batch, engine.Created{Child: launched[created], UID: config.UID})
			created++
		case finished < created:
			batch = append(batch, engine.Finished{Child: launched[finished], Outcome: plan.Succeed(nil)})
			finished++
		case out.Wake.IsZero() && !run.Done():
			b.Fatalf("the run is stuck at %+v", summary.Counts)
		}
	}
	if want := (engine.Counts{Total: children, Succeeded: children}); summary.Outcome.State != plan.Succeeded || summary.Counts != want || events != 2*children {
		b.Fatalf("the run ended as %+v with %+v after %d events, want a success with %+v", summary.Outcome, summary.Counts, events, want)
	}
	return events
}
