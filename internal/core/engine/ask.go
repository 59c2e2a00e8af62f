package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// ask goes on to the body that follows the answers, or waits for those it lacks.
func (r *Run) ask(n *node, ask plan.Lookup) {
	answers := make([][]byte, len(ask.Requests))
	for i, request := range ask.Requests {
		answer, known := r.answers[request]
		if known {
			answers[i] = answer
			continue
		}
		if _, asked := r.askers[request]; !asked {
			r.out.Requests = append(r.out.Requests, request)
		}
		r.askers[request] = append(r.askers[request], n)
		r.stall(n, r.root)
	}
	if n.stalledOn == nil {
		r.install(n, ask.Then(answers))
	}
}

func (r *Run) applyLearned(request plan.Request, answer []byte) {
	r.answers[request] = answer
	askers := r.askers[request]
	delete(r.askers, request)
	unanswered := func(q plan.Request) bool { return r.answers[q] == nil }
	for _, n := range askers {
		// A node that is being cancelled must not become a group, whose Finally would run.
		if !n.asks(request) || n.stop.Mode >= plan.Cancel || n.barred() {
			continue
		}
		if ask := n.body.(plan.Lookup); !slices.ContainsFunc(ask.Requests, unanswered) {
			r.unstall(n)
			r.ask(n, ask)
		}
	}
}

func (n *node) asks(request plan.Request) bool {
	ask, asking := n.body.(plan.Lookup)
	return asking && slices.Contains(ask.Requests, request)
}
