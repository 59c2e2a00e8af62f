package runner

import (
	"fmt"
	"slices"
	"time"

	"weft.dev/weft/internal/child"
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
		} else {
			p.end(t, *t.outcome, false)
		}
		return !running
	})
	p.heldBy(&s.listing)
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
