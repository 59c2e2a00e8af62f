package engine

import "weft.dev/weft/internal/core/plan"

// Work is a node that is about to run.
type Work struct {
	// Path names it for people, and Key names the same node in any run.
	Path, Key string
	// Definition identifies the run's Graph. See Run.definitionID.
	Definition string
	plan.Description
	Cache *plan.Cache
	// Never says why this work is never reused, if that is so.
	Never string
	// Inputs is a hash of the upstream work. Written is a hash of the part of it that could write to the mounts that Cache relies on.
	Inputs, Written Digest
	// InputsEnded is when the last of the upstream work ended.
	InputsEnded Micros
	// IsGroup is that of plan.Reusable.
	IsGroup bool

	node *node
}

// Success is work that was done.
type Success struct {
	Work
	Outcome plan.Outcome
	Origin  Origin
	// Child names the child that did the work. It is set for the cache.
	Child string
	// Facts contains the answer that the run got for each Unpinned request.
	Facts map[plan.Request][]byte

	// lineages contains the lineage of each node of that run, by key. It is used to tell the user which dependency differs.
	lineages map[string]Digest
}

// WhyNotReusable says why the success cannot be reused for the work, or returns "" if it can. A resume, a retry and the
// cache all use this one rule.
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
