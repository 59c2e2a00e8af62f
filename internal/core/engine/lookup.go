package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// enterLookup continues with the body that follows a look-up if every answer is known. Otherwise it requests the missing
// answers, and the node waits for them.
func (r *Run) enterLookup(n *node, lookup plan.Lookup) {
	answers := make([][]byte, len(lookup.Requests))
	for i, request := range lookup.Requests {
		answer, known := r.answers[request]
		if known {
			answers[i] = answer
			continue
		}
		if _, requested := r.lookupWaiters[request]; !requested {
			r.out.Requests = append(r.out.Requests, request)
		}
		r.lookupWaiters[request] = append(r.lookupWaiters[request], n)
		r.markBlocked(n, r.root)
	}
	if n.blockedIn == nil {
		r.enterBody(n, lookup.Then(answers))
	}
}

func (r *Run) applyAnswerStored(request plan.Request, answer []byte) {
	r.answers[request] = answer
	waiters := r.lookupWaiters[request]
	delete(r.lookupWaiters, request)
	unanswered := func(q plan.Request) bool { return r.answers[q] == nil }
	for _, n := range waiters {
		// A node that is being cancelled must not become a group, whose Finally would run.
		if !n.awaits(request) || n.stop.Mode >= plan.Cancel || n.mustSkip() {
			continue
		}
		if lookup := n.body.(plan.Lookup); !slices.ContainsFunc(lookup.Requests, unanswered) {
			r.clearBlocked(n)
			r.enterLookup(n, lookup)
		}
	}
}

func (n *node) awaits(request plan.Request) bool {
	lookup, isLookup := n.body.(plan.Lookup)
	return isLookup && slices.Contains(lookup.Requests, request)
}

// DropIfUnwanted forgets a request that no node waits for any more, and reports whether it did. If a later node makes the
// same request, Step returns it again.
func (r *Run) DropIfUnwanted(request plan.Request) bool {
	if slices.ContainsFunc(r.lookupWaiters[request], func(n *node) bool { return n.phase != ended && n.awaits(request) }) {
		return false
	}
	delete(r.lookupWaiters, request)
	return true
}
