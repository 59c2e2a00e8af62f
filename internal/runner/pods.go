package runner

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/controls"
)

// awaitPods reports the children that have ended once their pods have stopped, so that nothing overlaps them.
func (p *pass) awaitPods() {
	const pollEvery = 500 * time.Millisecond
	s := p.state
	if len(s.settling) == 0 {
		return
	}
	var live map[child.Ref]string
	// An abort is the way out when a pod cannot stop, as on a node that is cut off.
	if !controls.Of(p.run).Aborted() {
		if p.heldBy(&s.listing) {
			return
		}
		var err error
		if live, err = p.cluster.Core.LivePods(p.ctx, p.run.Namespace, p.run.UID); err != nil {
			p.suffer(&s.listing, "see that pods have stopped", err)
			return
		}
	}
	s.settling = slices.DeleteFunc(s.settling, func(t *tracked) bool {
		pod, running := live[child.Ref{Kind: t.Child.Kind, Name: t.Name}]
		if running {
			s.listing = setback{until: p.now.Add(pollEvery), note: fmt.Sprintf("waiting for pod %s to stop", pod)}
			p.dropIfForgotten(pod, live)
		} else {
			p.end(t, *t.outcome, false)
		}
		return !running
	})
	p.heldBy(&s.listing)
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
			if err := taskRuns.Delete(p.ctx, p.run.Namespace, seen); err != nil {
				logging.FromContext(p.ctx).Infow("The next look at the pods tries again", zap.String("delete", ref.Name), zap.Error(err))
			}
		}
	}
}

// explain reports a failed child, with what its pod knows of the cause.
func (p *pass) explain(t *tracked) error {
	outcome, err := p.cluster.Core.Explain(p.ctx, p.run.Namespace, t.suspect, *t.outcome)
	if err != nil && !child.Refused(err) && !controls.Of(p.run).Aborted() {
		return err
	}
	t.suspect = ""
	p.end(t, outcome, false)
	return nil
}
