package runner

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube/backoff"
)

// callBackoff delays the next try of a call, and has the note that explains the wait in the status.
type callBackoff struct {
	backoff.Backoff
	note string
}

func (p *pass) recordFailure(b *callBackoff, note string, err error) {
	b.Backoff, b.note = b.Failed(p.cluster.Clock.Now()), fmt.Sprintf("waiting to %s: %v", note, err)
	logging.FromContext(p.ctx).Infow("Trying again", zap.String("action", note), zap.Duration("after", b.Delay), zap.Error(err))
	p.waitFor(b)
}

// pollAt returns the back-off of a call that has not failed, but whose answer is not ready.
func pollAt(due time.Time, note string) callBackoff {
	return callBackoff{Backoff: backoff.Backoff{Until: due}, note: note}
}

func (p *pass) inBackoff(b *callBackoff) bool { return p.now.Before(b.Until) }

// waitFor wakes the run when the back-off ends, and says in the status what it waits for.
func (p *pass) waitFor(b *callBackoff) {
	p.wakeAt(b.Until)
	p.notes = append(p.notes, b.note)
}
