package runner

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"
)

// setback spaces out the tries of something that keeps failing, and says so in the status.
type setback struct {
	delay time.Duration
	until time.Time
	note  string
}

func (p *pass) suffer(s *setback, note string, err error) {
	const first, longest = 200 * time.Millisecond, 10 * time.Second
	s.delay = min(max(first, 2*s.delay), longest)
	// From the failure, or a call that is slow to fail would be due again in every pass.
	s.until, s.note = p.cluster.Clock.Now().Add(s.delay), fmt.Sprintf("waiting to %s: %v", note, err)
	logging.FromContext(p.ctx).Infow("Trying again", zap.String("action", note), zap.Duration("after", s.delay), zap.Error(err))
	p.heldBy(s)
}

func (p *pass) heldBy(s *setback) bool {
	held := p.hold(s.until)
	if held {
		p.notes = append(p.notes, s.note)
	}
	return held
}
