package chaos

import (
	"context"
	"math/rand/v2"
)

const (
	pruned          = "finished child pruned"
	prunedUnwatched = "finished child pruned while no controller led"
)

// prune deletes children as they finish, whatever their workload and whoever leads.
// It spares one in four, whose finalizer then has to come off at the end of its run.
func (tr *trial) prune(until context.Context) error {
	considered := map[*object]bool{}
	for sleep(until, pollEvery) {
		tr.history.Lock()
		for _, o := range tr.history.stored {
			if !o.isChild() || o.finished == 0 || o.deleted != 0 || considered[o] {
				continue
			}
			if considered[o] = true; rand.N(4) == 0 {
				continue
			}
			if tr.done[pruned]++; tr.history.leader == tr.downed {
				tr.done[prunedUnwatched]++
			}
			tr.background(tr.deletion(o))
		}
		tr.history.Unlock()
	}
	return nil
}
