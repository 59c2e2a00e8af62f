package runner

import (
	"time"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/controls"
)

// suspect is the pod of a failed child, to be read before the failure is reported.
type suspect struct {
	pod   string
	since time.Time
}

// explain reports a failed child, with what its pod knows of the cause. It gives the pod a moment to learn that.
func (p *pass) explain(t *tracked) error {
	const pollEvery, patience = 500 * time.Millisecond, 10 * time.Second
	outcome, settled, err := p.cluster.Core.Explain(p.ctx, p.run.Namespace, t.suspect.pod, *t.outcome)
	switch s := p.state; {
	case controls.Of(p.run).Aborted() || child.Refused(err):
	case err != nil:
		return err
	case !settled && !t.cancelled() && p.now.Before(t.suspect.since.Add(patience)):
		if len(s.unexplained) == 0 {
			s.explainAt = p.now.Add(pollEvery)
		}
		s.unexplained = append(s.unexplained, t)
		p.wakeAt(s.explainAt)
		return nil
	}
	t.suspect = suspect{}
	p.end(t, outcome, false)
	return nil
}

// recheckSuspects queues the pods that are due another look.
func (p *pass) recheckSuspects() {
	if s := p.state; len(s.unexplained) > 0 && !p.hold(s.explainAt) {
		for _, t := range s.unexplained {
			p.check(t)
		}
		s.unexplained = nil
	}
}
