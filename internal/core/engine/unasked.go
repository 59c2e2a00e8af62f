package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// DropIfUnasked forgets a question that no node waits for any more, and reports whether it did.
// If a later node asks it, it comes out of Step as a new one.
func (r *Run) DropIfUnasked(question plan.Question) bool {
	if slices.ContainsFunc(r.askers[question], func(n *node) bool { return n.phase != ended && n.asks(question) }) {
		return false
	}
	delete(r.askers, question)
	return true
}
