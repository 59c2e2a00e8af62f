package runner

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
)

// fenceValidFor is how long a journal write shows that its writer leads. It is shorter than any workable lease.
const fenceValidFor = 5 * time.Second

// fence keeps a stale leader from creating a child that was launched long ago, as one is that waited for a quota or a
// pause. A successor may have run and pruned it since. A leader that stalls after this check is stopped by the Create's deadline.
type fence struct {
	// checkedAt is when the journal was last known to be this replica's.
	checkedAt time.Time
	// writeNeeded is set when a Create waits for a write, and writeQueued once the journal has one to send.
	writeNeeded, writeQueued bool
	// runConfirmed is set once the run has been read live since the journal was loaded or fenced.
	runConfirmed   bool
	confirmBackoff callBackoff
}

// checkFence does what must precede a Create, and returns whether it may be sent in this pass.
// If the last write to the journal is too old, it has the next pass write again first.
func (p *pass) checkFence() (passed bool) {
	f := &p.state.fence
	f.writeNeeded = p.cluster.Clock.Since(f.checkedAt) > fenceValidFor
	switch {
	case f.writeNeeded:
		p.wakeAt(p.now)
		return false
	case f.runConfirmed:
	case p.inBackoff(&f.confirmBackoff):
		p.waitFor(&f.confirmBackoff)
	default:
		p.confirmRun()
	}
	return f.runConfirmed
}

// confirmRun sees that the run still exists. Once it is deleted so is its journal, which then
// fences nobody: a replica whose cache still has the run would start it afresh.
func (p *pass) confirmRun() {
	f := &p.state.fence
	live, err := p.cluster.Runs(p.run.Namespace).Get(p.ctx, p.run.Name, metav1.GetOptions{})
	if err == nil && (live.UID != p.run.UID || live.DeletionTimestamp != nil || live.IsDone()) {
		err = status.ErrSuperseded
	}
	f.runConfirmed = err == nil
	if err != nil {
		p.recordFailure(&f.confirmBackoff, "confirm that the run goes on", err)
	}
}

// requestFenceCheck has the next pass write to the journal, which shows whether another replica has.
func (p *pass) requestFenceCheck() {
	p.state.fence.checkedAt, p.state.fence.writeNeeded = time.Time{}, true
	p.wakeAt(p.now)
}

// flushJournal flushes the journal, with an empty batch if the fence needs a write.
func (p *pass) flushJournal() error {
	s, f := p.state, &p.state.fence
	if f.writeNeeded && !f.writeQueued {
		if err := s.journal.Append(journal.Batch{}); err != nil {
			return err
		}
		f.writeQueued = true
	}
	began, before := p.cluster.Clock.Now(), s.journal.Stored()
	err := s.journal.Flush(p.ctx)
	p.recordJournalWrite(began, before, err)
	p.journalBytes = s.journal.Stored()
	s.timeouts.unstored = s.timeouts.unstored && err != nil
	switch {
	case err != nil:
	case f.writeQueued:
		// This one counts from its answer, or an API server that is always slow would stop all work.
		*f = fence{checkedAt: p.cluster.Clock.Now()}
	case p.journalBytes > before:
		f.checkedAt = began
	}
	return err
}

// handleWriteConflict tells another writer, who makes the journal grow, from a segment that holds its name and has lost its label.
func (p *pass) handleWriteConflict() error {
	const mostAtOneLength = 5
	if p.conflictsAtBytes != p.journalBytes {
		p.conflicts, p.conflictsAtBytes = 0, p.journalBytes
	}
	p.conflicts++
	if p.conflicts > mostAtOneLength {
		return p.handleLoadError(&journal.DamagedError{Detail: "a Journal that is not labelled as this run's holds the name of its next segment"})
	}
	return journal.ErrFenced
}
