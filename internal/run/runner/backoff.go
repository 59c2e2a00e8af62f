package runner

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube/backoff"
)

// callBackoff spaces out the tries of something that keeps failing, and says so in the status.
type callBackoff struct {
	backoff.Backoff
	note string
}

func (p *pass) recordFailure(s *callBackoff, note string, err error) {
	s.Backoff, s.note = s.Failed(p.cluster.Clock.Now()), fmt.Sprintf("waiting to %s: %v", note, err)
	logging.FromContext(p.ctx).Infow("Trying again", zap.String("action", note), zap.Duration("after", s.Delay), zap.Error(err))
	p.heldBy(s)
}

// pollAt is the setback of something that has not failed, and is not ready either.
func pollAt(due time.Time, note string) callBackoff {
	return callBackoff{Backoff: backoff.Backoff{Until: due}, note: note}
}

func (p *pass) heldBy(s *callBackoff) bool {
	held := p.hold(s.Until)
	if held {
		p.notes = append(p.notes, s.note)
	}
	return held
}
