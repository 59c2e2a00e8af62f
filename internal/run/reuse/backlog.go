package reuse

import (
	"context"
	"slices"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Backlog holds, in order, what a run has still to tell the cache and the ClaimHistories.
type Backlog struct {
	items []backlogItem
	// beginnings counts the writes in it that have not ended.
	beginnings int
	ended      bool
	replaced   replaced
}

// backlogItem is a success, a write or, with neither, the run's end.
type backlogItem struct {
	success *engine.Success
	write   *engine.Write
	// allWrites is set at the run's end.
	allWrites []*engine.Write
}

// Add takes a step's successes first, since a finally that the same step began may undo them.
func (b *Backlog) Add(out engine.Output, run *engine.Run) {
	for _, success := range out.Successes {
		b.items = append(b.items, backlogItem{success: &success})
	}
	for _, write := range out.Writes {
		b.addWrite(&write)
	}
	if run.Done() && !b.ended {
		b.items, b.ended = append(b.items, backlogItem{allWrites: run.AllWrites()}), true
	}
}

func (b *Backlog) addWrite(write *engine.Write) {
	if b.items = append(b.items, backlogItem{write: write}); write.Ended == engine.NotEnded {
		b.beginnings++
	}
}

// Empty reports whether the cache has been told all.
func (b *Backlog) Empty() bool { return len(b.items) == 0 }

// HoldsChildren reports whether a child must wait, because the cache may still offer files that it would replace.
func (b *Backlog) HoldsChildren() bool { return b.beginnings > 0 }

// DropSuccesses gives up on what costs only a later miss, and reports whether there was any.
func (b *Backlog) DropSuccesses() bool {
	had := len(b.items)
	b.items = slices.DeleteFunc(b.items, func(item backlogItem) bool { return item.success != nil })
	return len(b.items) < had
}

// Send changes about limit entries. After an error, the item that failed is still the first.
func (b *Backlog) Send(ctx context.Context, memory *Memory, limit int, now time.Time) error {
	recent := map[plan.Question][]byte{}
	if b.replaced == nil {
		b.replaced = replaced{}
	}
	for limit > 0 && !b.Empty() {
		var err error
		switch item := b.items[0]; {
		case item.success != nil:
			limit, err = limit-1, memory.store(ctx, item.success, recent)
		case item.write != nil:
			var changed int
			changed, err = memory.Cache.note(ctx, memory.Source.Namespace, item.write, b.replaced, limit, now)
			if limit -= changed; limit <= 0 {
				return err
			}
			// It has gone through all the entries of its claims.
			if item.write.AnyFiles {
				limit--
			}
			if err == nil && !b.ended {
				err = memory.recordFirstWrite(ctx, item.write)
			}
		default:
			err = b.sendEnd(ctx, memory, item.allWrites)
		}
		if err != nil {
			return err
		}
		b.Skip()
	}
	return nil
}

func (b *Backlog) sendEnd(ctx context.Context, memory *Memory, own []*engine.Write) error {
	ofParent, err := memory.leaveParent(ctx)
	for _, write := range ofParent {
		b.addWrite(write)
	}
	if err != nil {
		return err
	}
	return memory.recordLastWrites(ctx, slices.Concat(own, ofParent))
}

// Skip drops the first item.
func (b *Backlog) Skip() {
	if write := b.items[0].write; write != nil && write.Ended == engine.NotEnded {
		b.beginnings--
	}
	b.items[0], b.items = backlogItem{}, b.items[1:]
}
