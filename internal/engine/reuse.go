package engine

import "weft.dev/weft/internal/plan"

// Memory holds the successes of other runs. Recall must answer from memory, at once.
type Memory interface{ Recall(Work) Recollection }

// Work is a node that is about to run, or has just succeeded.
type Work struct {
	Path        string
	Fingerprint plan.Fingerprint
	Cache       *plan.Cache
	// Unresumable says why a resume may not reuse it, whatever its fingerprint.
	Unresumable string
}

// Recollection is a success to reuse and where it is from, or else why there is none.
type Recollection struct {
	Outcome *plan.Outcome
	Why     string
}

// Success is work for the cache to keep.
type Success struct {
	Work
	Outcome plan.Outcome
}

// Remember gives the run a Memory. Its answers are journaled, so a replay needs none.
func (r *Run) Remember(memory Memory) { r.memory = memory }

// recall journals the node's fingerprint, for later runs, with what Memory makes of it.
func (r *Run) recall(n *node, body plan.Reusable) {
	fingerprint, err := body.Fingerprint()
	if err != nil {
		r.conclude(n, plan.Fail(plan.ReasonInvalid, "%v", err))
		return
	}
	work := Work{Path: n.path(), Fingerprint: fingerprint, Cache: body.Cache, Unresumable: n.unresumable(body)}
	var found Recollection
	if r.memory != nil {
		found = r.memory.Recall(work)
	}
	if found.Outcome != nil && body.Stale != nil {
		if why := body.Stale(*found.Outcome); why != "" {
			found = Recollection{Why: why}
		}
	}
	r.emit(n, Record{Type: Recalled, Name: work.Path, Fingerprint: fingerprint, Outcome: found.Outcome, Why: found.Why})
}

func (n *node) unresumable(body plan.Reusable) string {
	if body.Never {
		return "it has reuse: never"
	}
	if n.inFinally() {
		return "finally always runs"
	}
	for above := n; above.parent != nil && n.freshness > 0; above = above.parent {
		for _, at := range above.dependencies {
			if dependency := above.sibling(at); dependency.freshness > 0 {
				return "it depends on " + dependency.path() + ", which ran again"
			}
		}
	}
	return ""
}

func (r *Run) applyRecalled(n *node, record *Record) {
	body := n.body.(plan.Reusable)
	n.recalled = &recalled{why: record.Why, reused: record.Outcome != nil}
	if record.Outcome != nil {
		r.install(n, *record.Outcome)
		return
	}
	if body.Cache != nil {
		n.recalled.cached = &Work{Path: record.Name, Fingerprint: record.Fingerprint, Cache: body.Cache}
	}
	r.install(n, body.Then)
}

// recalled is what came of looking a node up.
type recalled struct {
	why    string
	reused bool
	// cached is set where a success goes into the cache.
	cached *Work
}

func (n *node) reused() bool { return n.recalled != nil && n.recalled.reused }
