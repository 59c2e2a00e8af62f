package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// ask goes on to the body that follows the answers, or waits for those it lacks.
func (r *Run) ask(n *node, ask plan.Ask) {
	answers := make([][]byte, len(ask.Questions))
	for i, question := range ask.Questions {
		answer, known := r.answers[question]
		if known {
			answers[i] = answer
			continue
		}
		if _, asked := r.askers[question]; !asked {
			r.out.Questions = append(r.out.Questions, question)
		}
		r.askers[question] = append(r.askers[question], n)
		r.stall(n, r.root)
	}
	if n.stalledOn == nil {
		r.install(n, ask.Then(answers))
	}
}

func (r *Run) applyLearned(question plan.Question, answer []byte) {
	r.answers[question] = answer
	askers := r.askers[question]
	delete(r.askers, question)
	unanswered := func(q plan.Question) bool { return r.answers[q] == nil }
	for _, n := range askers {
		// A node that is being cancelled must not become a group, whose Finally would run.
		if !n.asks(question) || n.stop.Mode >= plan.Cancel || n.barred() {
			continue
		}
		if ask := n.body.(plan.Ask); !slices.ContainsFunc(ask.Questions, unanswered) {
			r.unstall(n)
			r.ask(n, ask)
		}
	}
}

func (n *node) asks(question plan.Question) bool {
	ask, asking := n.body.(plan.Ask)
	return asking && slices.Contains(ask.Questions, question)
}
