package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

var scaleSizes = []int{100, 1000, 10_000, 100_000}

// BenchmarkScale runs ever larger fan-outs against the stand-in. The largest has small runs beside it, and a kill.
func BenchmarkScale(b *testing.B) {
	c := connect(b)
	c.suspendTekton()
	c.restartWeft()
	sizes := scaleSizes[:sized(4, 3)]
	costs := map[int]cost{}
	for i, size := range sizes {
		disturb := func(*standIn, *meter) int { return 0 }
		if i == len(sizes)-1 {
			disturb = func(large *standIn, m *meter) int { return c.disturb(large, size, m) }
		}
		costs[size] = c.fanOut(size, disturb)
	}
	last, before := costs[sizes[len(sizes)-1]], costs[sizes[len(sizes)-2]]
	record(b, "scale/CPU a node, over that at a tenth of the size", "×", last.cpu/before.cpu)
	record(b, "scale/wall a node, over that at a tenth of the size", "×", last.wall/before.wall)

	// etcd's file does not shrink, so its size now is its largest.
	storage := c.serverMetrics()["apiserver_storage_size_bytes"].GetMetric()
	record(b, "scale/etcd", "MiB", mebibytes(storage[0].GetGauge().GetValue()))
}

// cost is in milliseconds for each node.
type cost struct{ cpu, wall float64 }

func scaleFigure(size int, what string) string { return fmt.Sprintf("scale/%d/%s", size, what) }

// meter adds up what the controller uses, across a restart.
type meter struct {
	process
	spent float64
	peak  uint64
}

func (m *meter) read() { m.spent, m.peak = m.spent+m.cpu(), max(m.peak, m.memory().VmHWM) }

// fanOut times one run. disturb works beside it, and gives the number of nodes that it ran.
func (c *cluster) fanOut(size int, disturb func(*standIn, *meter) int) cost {
	s := c.newStandIn()
	tasks := size - 1 // the loop is a node too
	s.Apply(graph("main", "["+loop("each", tasks, "")+"]"))
	c.awaitQuiet()
	m := &meter{process: c.processOf(weftController)}
	m.spent = -m.cpu()
	began := time.Now()
	s.Apply(customRun("run", "main"))
	nodes := float64(size + disturb(s, m))
	s.finished(tasks, "run")
	took := time.Since(began)
	m.read()

	each := cost{cpu: m.spent * 1000 / nodes, wall: millis(took) / nodes}
	record(c.b, scaleFigure(size, "Weft's CPU"), "ms a node", each.cpu)
	record(c.b, scaleFigure(size, "wall"), "ms a node", each.wall)
	record(c.b, scaleFigure(size, "peak memory"), "MiB", mebibytes(m.peak))
	return each
}

// disturb starts small runs halfway through a large one, and kills the controller near its end, when it has most to restore.
func (c *cluster) disturb(large *standIn, size int, m *meter) (nodes int) {
	reach := func(percent int) {
		large.Eventually("the large run to get on", func() (bool, error) { return len(large.sofar())*100 >= size*percent, nil })
	}
	reach(sized(50, 10))
	nodes = c.smallRuns()
	reach(sized(98, 90))
	if len(large.sofar()) >= size-1 {
		c.b.Fatal("the large run ended before the small ones did")
	}

	m.read()
	killed := time.Now()
	must(c.b, m.Kill())
	var led time.Time
	c.await("a new leader", func() bool { led = c.awaitLeader(); return led.After(killed) })
	m.process = c.processOf(weftController)
	c.await("the large run to go on", func() bool {
		created := large.sofar()
		first := slices.IndexFunc(created, led.Before)
		if first >= 0 {
			record(c.b, "scale/from the lease to the next child", "s", created[first].Sub(led).Seconds())
		}
		return first >= 0
	})
	return nodes
}

// smallRuns starts chains of five at a steady rate, and times each from before its Create to its first child.
func (c *cluster) smallRuns() (nodes int) {
	const each, perSecond = 5, 5
	s := c.newStandIn()
	s.Apply(graph("small", chain(each).pipelineTasks()))
	var runs []string
	var began []time.Time
	tick := time.Tick(time.Second / perSecond)
	for i := range sized(1000, 50) {
		<-tick
		runs, began = append(runs, fmt.Sprint("small-", i)), append(began, time.Now())
		s.Apply(customRun(runs[i], "small"))
	}
	s.finished(each*len(runs), runs...)

	waits := make([]time.Duration, len(runs))
	for i, run := range runs {
		waits[i] = s.firstChildOf(run).Sub(began[i])
	}
	record(c.b, "small runs/succeeded", "", float64(len(runs)))
	recordLatency(c.b, "small runs/first child", waits)
	return each * len(runs)
}
