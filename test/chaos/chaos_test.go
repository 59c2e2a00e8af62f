package chaos

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var runCount = flag.Int("runs", 200, "How many runs TestChaos starts, beside those that its faults need.")

// resumeTarget is how soon work should go on after the leader's death. It is reported, since it depends on the machine.
const resumeTarget = 20 * time.Second

func TestChaos(t *testing.T) {
	tr := &trial{cluster: connect(t), calm: map[*workload]*object{}, done: map[string]int{}}
	t.Cleanup(tr.removals.Wait)
	tr.runTwoReplicas()
	tr.namespaces = []string{tr.newNamespace(), tr.newNamespace()}
	tr.background(tr.playPods)

	tr.runUndisturbed()
	began := time.Now()
	tr.background(func() error { return tr.prune(tr.ctx) })
	tr.runUnderFaults(*runCount)
	tr.settle()
	tr.expectFreeLocks()
	tr.audit()
	tr.report(time.Since(began))
}

// runUndisturbed runs each workload once, for the others to be compared with.
func (tr *trial) runUndisturbed() {
	for _, w := range workloads {
		tr.mustStart(w, tr.anyNamespace())
	}
	tr.settle()
	tr.history.Lock()
	for _, r := range tr.runs {
		top := tr.history.tops[r.name]
		tr.calm[r.workload] = top
		if top == nil {
			continue
		}
		if top.outcome.succeeded == r.fails || len(successes(top)) == 0 {
			tr.t.Errorf("undisturbed, %s ended as %v:\n%s", r.name, top.outcome, top.describe())
		}
		for _, task := range r.tasks() {
			if len(top.all(func(o *object) bool { return within(o.job(), task) })) == 0 {
				tr.t.Errorf("%s has checks on the task %s, which never began", r.file, task)
			}
		}
	}
	tr.history.Unlock()
	if tr.audit(); tr.t.Failed() {
		tr.t.FailNow()
	}
	tr.runs = nil
}

// runUnderFaults starts a share of the runs around each fault.
func (tr *trial) runUnderFaults(count int) {
	meddling, stopMeddling := context.WithCancel(tr.ctx)
	defer stopMeddling()
	tr.background(func() error { return tr.meddle(meddling) })

	var starting sync.WaitGroup
	deck := shuffledFaults(count)
	for i, f := range deck {
		tr.leader()
		starting.Add(1)
		tr.background(func() error {
			defer starting.Done()
			for n := i * count / len(deck); n < (i+1)*count/len(deck); n++ {
				if _, err := tr.start(workloads[n%len(workloads)], tr.anyNamespace()); err != nil {
					return err
				}
				sleep(tr.ctx, rand.N(time.Second))
			}
			return nil
		})
		sleep(tr.ctx, time.Second+rand.N(4*time.Second))
		tr.t.Logf("%s: fault %d of %d: %s", time.Now().Format(time.TimeOnly), i+1, len(deck), f.name)
		f.inject(tr)
		starting.Wait()
		tr.history.Lock()
		tr.done[f.name]++
		tr.history.Unlock()
	}
}

func (tr *trial) report(took time.Duration) {
	tr.history.Lock()
	defer tr.history.Unlock()
	var removed, children, pods, realPods, lost int
	for _, r := range tr.runs {
		if r.removed {
			removed++
		}
		top := tr.history.tops[r.name]
		children += len(top.all((*object).isChild))
		pods += len(top.all(ofKind(pod)))
		realPods += len(top.all(func(o *object) bool { return o.Kind == pod && o.pod.Spec.NodeName == "node" }))
		for _, each := range top.all(ofKind(customRun)) {
			lost += len(each.losses())
		}
	}
	tr.t.Logf("%d runs (%d deleted) in %s: %d children, %d pods (%d real), %d writes watched",
		len(tr.runs), removed, took.Round(time.Second), children, pods, realPods, tr.history.writes)
	for _, name := range slices.Sorted(maps.Keys(tr.done)) {
		tr.t.Logf("%4d %s", tr.done[name], name)
	}
	for _, m := range meddlings {
		if tr.done[m.name] == 0 {
			tr.t.Errorf("no run suited %q; start more runs", m.name)
		}
	}
	if tr.done[prunedUnwatched] == 0 {
		tr.t.Error("the pruner found nothing while no controller led; start more runs")
	}
	tr.t.Logf("%d children were ChildLost", lost)
	slices.Sort(tr.resumed)
	n := len(tr.resumed)
	tr.t.Logf("work resumed after the leader's death in %.1f s at least, %.1f s at the median and %.1f s at most; the target is %s",
		tr.resumed[0].Seconds(), (tr.resumed[(n-1)/2]+tr.resumed[n/2]).Seconds()/2, tr.resumed[n-1].Seconds(), resumeTarget)
}
