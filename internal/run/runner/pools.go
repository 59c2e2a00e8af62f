package runner

import (
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/pool"
)

func (p *pass) poolEnv() pool.Env {
	s, given := p.state, controls.Of(p.run)
	bounds, _ := controls.ParseParallelism(given.Parallelism) // the status says if it is malformed
	sizes := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(bounds)) {
		// The iterations of a loop share a pool. Scaling one of them, which is a graph, does not scale the loop's.
		if !strings.HasSuffix(path, "]") {
			sizes[engine.TaskOf(path)] = bounds[path]
		}
	}
	return pool.Env{Sizes: sizes, HasEnded: s.engine.HasEnded, Paused: s.engine.Paused(), Aborted: given.Aborted()}
}

// assignCalls gives the calls of a step to workers, so that one journal write has a call's end, the next launch and its worker.
func (p *pass) assignCalls() {
	s := p.state
	if s.recovering {
		for _, owned := range slices.Concat(p.cluster.Owned(p.run.Namespace, p.run.UID), s.earlierWorkers) {
			s.pools.Observe(owned)
		}
	}
	if assigned := s.pools.Assign(p.poolEnv()); len(assigned) > 0 {
		queued := s.pools.Queued()
		// That step may launch more, if the one before it had reached its limit.
		if p.stepWith(assigned); s.pools.Queued() > queued {
			p.wakeAt(p.now)
		}
	}
}

// syncPools sends the calls, cancels and closes that are due.
func (p *pass) syncPools() {
	p.wakeAt(p.state.pools.Sync(p.ctx, p.poolEnv(), createPermits{p}))
}

// closeWorkers has the workers of a run that has ended end by themselves. Tekton would delete the pod of one that is
// cancelled, and its calls' logs with it.
func (p *pass) closeWorkers() error {
	p.syncPools()
	p.syncChildren()
	report := p.lastReport()
	report.Notes = slices.Concat(p.state.children.Report().Notes, p.state.pools.Notes())
	if len(report.Notes) == 0 {
		return nil
	}
	report.Counts = p.state.engine.Summary().Counts
	return p.writeStatus(report)
}
