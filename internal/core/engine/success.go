package engine

import "weft.dev/weft/internal/core/plan"

// Work is a node that is about to run.
type Work struct {
	// Path names it for people, and Key names the same node in any run.
	Path, Key string
	// Definition tells its run's Graph from others.
	Definition string
	plan.Description
	Cache *plan.Cache
	// Never says why no success may stand in for it.
	Never string
	// Inputs stands for the work that it depends on, and Written for the part of that which could write to the mounts that its Cache relies on.
	Inputs, Written Digest

	node *node
}

// Success is work that was done.
type Success struct {
	Work
	Outcome plan.Outcome
	Origin  Origin
	// Child names the child that did the work, and Began is when that was launched. They are set for the cache.
	Child string
	Began Micros
	// Facts holds what the run was told of each Unpinned question.
	Facts map[plan.Request][]byte

	// lineages holds those of its run's nodes by key, to tell which dependency differs.
	lineages map[string]Digest
}

// WhyNotReusable says why a success may not stand in for the work, or nothing if it may.
// It is the one rule for a resume, a retry and the cache.
func (s *Success) WhyNotReusable(work *Work, since ...*Writes) string {
	if work.Never != "" {
		return work.Never
	}
	if s.Inputs != work.Inputs {
		return s.explainChangedInputs(work.node)
	}
	if change := work.Fingerprint.Change(s.Fingerprint); change != "" {
		return change
	}
	for _, writes := range since {
		if why := writes.whyInvalidated(Files{Key: work.Key, Mounts: work.Mounts, Execution: s.Origin.Execution}); why != "" {
			return why
		}
	}
	return ""
}

func (s *Success) explainChangedInputs(n *node) string {
	for ; n != nil && n.parent != nil; n = n.parent {
		for dependency := range n.upstream() {
			previous, known := s.lineages[dependency.key()]
			switch {
			case known && previous == dependency.lineage.digest:
			case dependency.lineage.ended > s.Origin.Ended && !dependency.reused():
				return "it depends on " + dependency.path() + ", which ran again"
			case s.lineages != nil:
				return "it depends on " + dependency.path() + ", which is not the same work as before"
			}
		}
	}
	return "the tasks that it depends on are not the same as before"
}
