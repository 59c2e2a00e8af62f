package runner

import (
	"context"
	"errors"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/tracker"
)

// abortWithoutJournal is the way out for a run whose journal cannot be read or written.
func (p *pass) abortWithoutJournal(cause error) error {
	p.terminalFailure = &plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "the run was aborted without its journal: " + cause.Error()}
	return p.endWithoutState()
}

// endWithoutState ends a run that has no usable state: it cancels the children, waits for them, and fails.
func (p *pass) endWithoutState() error {
	p.dropState()
	owned := p.cluster.Owned(p.run.Namespace, p.run.UID)
	running, err := p.cluster.CancelOrphans(p.ctx, p.run, owned)
	if p.terminalSince.IsZero() {
		p.terminalSince = p.now
	}
	for _, seen := range owned {
		grace := tracker.CancelGrace(seen, controls.Of(p.run).Aborted())
		if grace > 0 && p.now.Sub(p.terminalSince) >= grace && !seen.Done() && !seen.Deleted {
			err = errors.Join(err, p.cluster.Children[seen.Kind].Delete(p.ctx, p.run.Namespace, seen))
		}
	}
	var unknown error
	if running == 0 {
		// With no journal to name the children, only the API server can say that the cache misses none.
		running, unknown = p.cluster.Core.CountUnfinished(p.ctx, p.run.Namespace, p.run.UID)
	}
	report := p.lastReport()
	p.inbox.take(p.now, 0) // the cache has it all
	createInFlight := p.now.Before(p.createsInFlightUntil) && !controls.Of(p.run).Aborted()
	if report.Counts.Running = running; running > 0 || unknown != nil || createInFlight {
		report.Reason, report.Notes = status.ReasonStopping, []string{p.terminalFailure.Message}
		p.wakeAt(p.now.Add(2 * time.Second))
	} else {
		report.Outcome = *p.terminalFailure
	}
	return errors.Join(err, unknown, p.writeStatus(report))
}

// CancelOrphans cancels the unfinished children of a run that wants none, and counts those on this cluster.
// A finished run can have one: a Create that timed out may still land.
func (c *Cluster) CancelOrphans(ctx context.Context, run *v1beta1.CustomRun, owned []child.Status) (running int, err error) {
	for _, stray := range owned {
		kind := c.Children[stray.Kind]
		if stray.Cluster != "" && !stray.Deleted {
			// Its cluster may be offline, so it is not waited for.
			err = errors.Join(err, kind.Delete(ctx, stray.Cluster, stray))
		}
		if stray.Done() || stray.Deleted || stray.Cluster != "" {
			continue
		}
		if !stray.Cancelling {
			err = errors.Join(err, kind.Cancel(ctx, run.Namespace, stray.Name))
		}
		running++
	}
	return running, err
}
