package reuse

import (
	"context"
	"slices"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Backlog queues, in order, the updates that a run still has to make to the cache and to ClaimHistories.
type Backlog struct {
	items []backlogItem
	// openWrites counts the queued writes that have begun but not ended.
	openWrites   int
	ended        bool
	removedItems removedItemEntries
	// claims are those that have been queued.
	claims []string
}

// backlogItem has one of its fields set.
type backlogItem struct {
	success *engine.Success
	write   *engine.Write
	// claim needs a ClaimHistory, even if the run only reads it, so that the writes of other pods are recorded.
	claim string
	// end is queued when the run has ended. Sending it queues the parent's writes, and then an item whose lastWrites
	// contains those and the run's own.
	end        *engine.Run
	lastWrites []*engine.Write
}

// Add queues a step's output. Successes go first, since a finally task that started in the same step may invalidate them.
func (b *Backlog) Add(out engine.Output, run *engine.Run) {
	for _, success := range out.Successes {
		b.items = append(b.items, backlogItem{success: &success})
	}
	for _, write := range out.Writes {
		b.addWrite(&write)
	}
	for i := range out.Records {
		for _, mount := range out.Records[i].Mounts {
			if !slices.Contains(b.claims, mount.Claim) {
				b.items, b.claims = append(b.items, backlogItem{claim: mount.Claim}), append(b.claims, mount.Claim)
			}
		}
	}
	if run.Done() && !b.ended {
		// A claim that the run made may not have existed the first time.
		for _, claim := range b.claims {
			b.items = append(b.items, backlogItem{claim: claim})
		}
		b.items, b.ended = append(b.items, backlogItem{end: run}), true
	}
}

func (b *Backlog) addWrite(write *engine.Write) {
	b.items = append(b.items, backlogItem{write: write})
	if write.Ended == engine.NotEnded {
		b.openWrites++
	}
}

// Empty reports whether every update has been sent.
func (b *Backlog) Empty() bool { return len(b.items) == 0 }

// BlocksLaunches reports whether new children must wait. Until a child's write has been sent, another run could get a
// cache hit for files that the child is replacing.
func (b *Backlog) BlocksLaunches() bool { return b.openWrites > 0 }

// NeedsTaskRuns reports whether the next few successes need their TaskRuns, which pruning could delete.
func (b *Backlog) NeedsTaskRuns(next int) bool {
	return slices.ContainsFunc(b.items[:min(len(b.items), next)], func(item backlogItem) bool { return item.success != nil && item.success.Fetched })
}

// DropSuccesses drops the queued successes, which only costs later cache misses. It reports whether there were any.
func (b *Backlog) DropSuccesses() bool {
	had := len(b.items)
	b.items = slices.DeleteFunc(b.items, func(item backlogItem) bool { return item.success != nil })
	return len(b.items) < had
}

// Send works through the queue until it has changed about limit cache entries. After an error, the item that failed is still the first.
func (b *Backlog) Send(ctx context.Context, finder *Finder, limit int, now time.Time) error {
	recent := recentReads{map[plan.Request][]byte{}, map[string][]*v1alpha1.ClaimHistory{}}
	if b.removedItems == nil {
		b.removedItems = removedItemEntries{}
	}
	for limit > 0 && !b.Empty() {
		var err error
		switch item := b.items[0]; {
		case item.success != nil:
			limit, err = limit-1, finder.store(ctx, item.success, recent)
		case item.write != nil:
			var changed int
			changed, err = finder.Cache.recordWrite(ctx, finder.Source.Namespace, finder.withOuterTasks(item.write), b.removedItems, limit, now)
			limit -= changed
			if limit <= 0 {
				return err
			}
			// Such a write scans every entry of its claims, so count it even if it changed none.
			if item.write.AnyFiles {
				limit--
			}
			if err == nil && !b.ended {
				err = finder.recordFolders(ctx, item.write)
			}
		case item.claim != "":
			err = finder.ensureHistory(ctx, item.claim)
		case item.end != nil:
			err = b.addEnd(ctx, finder, item.end)
		default:
			err = finder.recordLastWrites(ctx, item.lastWrites)
		}
		if err != nil {
			return err
		}
		b.Skip()
	}
	return nil
}

func (b *Backlog) addEnd(ctx context.Context, finder *Finder, run *engine.Run) error {
	ofParent, err := finder.finalParentWrites(ctx)
	for _, write := range ofParent {
		b.addWrite(write)
	}
	if err == nil {
		b.items = append(b.items, backlogItem{lastWrites: append(run.AllWrites(), ofParent...)})
	}
	return err
}

// Skip drops the first item.
func (b *Backlog) Skip() {
	if write := b.items[0].write; write != nil && write.Ended == engine.NotEnded {
		b.openWrites--
	}
	b.items[0], b.items = backlogItem{}, b.items[1:]
}
