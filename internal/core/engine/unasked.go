package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// DropIfUnwanted forgets a question that no node waits for any more, and reports whether it did.
// If a later node asks it, it comes out of Step as a new one.
func (r *Run) DropIfUnwanted(request plan.Request) bool {
	if slices.ContainsFunc(r.lookupWaiters[request], func(n *node) bool { return n.phase != ended && n.awaits(request) }) {
		return false
	}
	delete(r.lookupWaiters, request)
	return true
}
