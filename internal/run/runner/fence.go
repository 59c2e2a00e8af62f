package runner

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
)

// vouchesFor is how long a journal write shows that its writer leads. It is shorter than any workable lease.
const vouchesFor = 5 * time.Second

// fence keeps a stale leader from creating a child that was launched long ago, as one is that waited for a quota or a
// pause. A successor may have run and pruned it since. A leader that stalls after this check is stopped by the Create's deadline.
type fence struct {
	// passed is when the journal was last known to be this replica's.
	passed time.Time
	// due is set when a Create waits for a write, and queued once the journal has one to send.
	due, queued bool
	// confirmed is set once the run has been read live since the journal was loaded or fenced.
	confirmed  bool
	confirming setback
}

// mayCreate has the next pass write to the journal, unless a recent one has.
func (p *pass) mayCreate() bool {
	f := &p.state.fence
	if f.due = p.cluster.Clock.Since(f.passed) > vouchesFor; f.due {
		p.wakeAt(p.now)
	}
	return !f.due
}

// confirmRun sees that the run still exists. Once it is deleted so is its journal, which then
// fences nobody: a replica whose cache still has the run would start it afresh.
func (p *pass) confirmRun() (goesOn bool) {
	f := &p.state.fence
	if f.confirmed || p.heldBy(&f.confirming) {
		return f.confirmed
	}
	live, err := p.cluster.Runs(p.run.Namespace).Get(p.ctx, p.run.Name, metav1.GetOptions{})
	if err == nil && (live.UID != p.run.UID || live.DeletionTimestamp != nil || live.IsDone()) {
		err = status.ErrSuperseded
	}
	if f.confirmed = err == nil; err != nil {
		p.suffer(&f.confirming, "confirm that the run goes on", err)
	}
	return f.confirmed
}

// testFence has the next pass write to the journal, which shows whether another replica has.
func (p *pass) testFence() {
	p.state.fence.passed, p.state.fence.due = time.Time{}, true
	p.wakeAt(p.now)
}

// store flushes the journal, with an empty batch if the fence needs a write.
func (p *pass) store() error {
	s, f := p.state, &p.state.fence
	if f.due && !f.queued {
		if err := s.journal.Append(journal.Batch{}); err != nil {
			return err
		}
		f.queued = true
	}
	began, before := p.cluster.Clock.Now(), s.journal.Stored()
	err := s.journal.Flush(p.ctx)
	p.tellWrite(began, before, err)
	p.journalBytes = s.journal.Stored()
	s.timeouts.unstored = s.timeouts.unstored && err != nil
	switch {
	case err != nil:
	case f.queued:
		// This one counts from its answer, or an API server that is always slow would stop all work.
		*f = fence{passed: p.cluster.Clock.Now()}
	case p.journalBytes > before:
		f.passed = began
	}
	return err
}
