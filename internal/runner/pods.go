package runner

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/controls"
	"weft.dev/weft/internal/plan"
)

// awaitPods reports the children that have ended once their pods have stopped, so that nothing overlaps them.
func (p *pass) awaitPods() {
	const pollEvery = 500 * time.Millisecond
	s := p.state
	if len(s.settling) == 0 {
		return
	}
	// An abort is the way out when a pod cannot stop, as on a node that is cut off.
	if controls.Of(p.run).Aborted() {
		for _, t := range s.settling {
			p.end(t, *t.outcome, false)
		}
		s.settling = nil
		return
	}
	if p.heldBy(&s.listing) {
		return
	}
	live, err := p.cluster.Core.LivePods(p.ctx, p.run.Namespace, p.run.UID)
	calls := 0
	s.settling = slices.DeleteFunc(s.settling, func(t *tracked) bool {
		if err != nil {
			return false
		}
		var awaited string
		if pod, running := live[t.ref()]; running {
			awaited, t.quietSince = "pod "+pod+" to stop", time.Time{}
			p.dropIfForgotten(pod, live)
		} else if t.outcome.Reason == plan.ReasonChildLost {
			awaited, err = p.awaitQuiet(t, &calls)
		}
		if awaited != "" {
			s.listing.until, s.listing.note = p.now.Add(pollEvery), "waiting for "+awaited
			return false
		}
		p.end(t, *t.outcome, false)
		return true
	})
	if err != nil {
		p.suffer(&s.listing, "see that pods have stopped", err)
		return
	}
	s.listing.delay = 0
	p.heldBy(&s.listing)
}

// awaitQuiet says what a lost child that has no pod still waits for, if anything. Tekton acts on its caches, so it
// can make a TaskRun or a pod for what has just been deleted. Two looks, some time apart, must find neither.
func (p *pass) awaitQuiet(t *tracked, calls *int) (awaited string, err error) {
	const quietFor = 2 * time.Second
	awaited = "Tekton to let go of " + t.String()
	tasks := child.TasksBeneath(p.run.UID, t.ref(), types.UID(t.UID))
	if p.now.Before(t.quietSince.Add(quietFor)) || tasks != "" && *calls == callsPerPass {
		return awaited, nil
	}
	var task string
	if tasks != "" {
		*calls++
		task, err = p.cluster.Core.LiveTask(p.ctx, p.run.Namespace, tasks)
	}
	switch {
	case err != nil:
		return awaited, err
	case task != "":
		t.quietSince = time.Time{}
		return "TaskRun " + task + " to stop", nil
	case t.quietSince.IsZero():
		t.quietSince = p.cluster.Clock.Now()
		return awaited, nil
	default:
		return "", nil
	}
}

// dropIfForgotten deletes the TaskRun of a pod that nothing else would stop. Tekton stops only the pod that
// a TaskRun's status names, and an outage of its webhook can keep it from storing that name.
func (p *pass) dropIfForgotten(pod string, live map[child.Ref]string) {
	taskRuns := p.cluster.Children[children.TaskRun]
	for ref, name := range live {
		if name != pod || ref.Kind != children.TaskRun {
			continue
		}
		if seen, cached := taskRuns.Cached(p.run.Namespace, ref.Name); cached && seen.PodsMayLive && seen.Stopping == "" && !seen.Deleted {
			p.drop(seen)
		}
	}
}
