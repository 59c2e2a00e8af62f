package runner

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
)

// fenceValidFor is how long a successful journal write is taken to show that this replica leads. It is shorter than any
// workable lease.
const fenceValidFor = 5 * time.Second

// fence keeps a replica that has lost its lease from creating a child. Suppose a launch waits for a quota, and meanwhile a
// new leader runs that child and prunes it. A Create from the old leader would run the work again. So a Create needs a
// recent write to the journal, which fails if another replica has written since. A replica that stalls after this check is
// stopped by the Create's deadline (see child.Protect).
type fence struct {
	// checkedAt is when this replica was last known to be the journal's only writer.
	checkedAt time.Time
	// writeNeeded is set when a Create waits for a write, and writeQueued once an empty batch has been appended for that.
	writeNeeded, writeQueued bool
	// runConfirmed is set once the run has been read from the API server since the last load or fence check.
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

// confirmRun checks with the API server that the run still exists and is unfinished. A deleted run's journal is deleted
// too, so a replica whose cache still has the run would meet no conflict, and start it afresh.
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

// requestFenceCheck makes the next pass write to the journal, which fails if another replica has written to it.
func (p *pass) requestFenceCheck() {
	p.state.fence.checkedAt, p.state.fence.writeNeeded = time.Time{}, true
	p.wakeAt(p.now)
}

// flushJournal sends what has been appended to the journal. It adds an empty batch if the fence needs a write.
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
		// Count from the answer, not the request. If every write took longer than fenceValidFor, no child would ever be
		// created.
		*f = fence{checkedAt: p.cluster.Clock.Now()}
	case p.journalBytes > before:
		f.checkedAt = began
	}
	return err
}

// handleWriteConflict handles a journal write that failed with a conflict. Normally another replica appended, and a reload
// shows a longer journal. If five conflicts leave the length unchanged, an unlabelled Journal has our next segment's name,
// so report damage.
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
