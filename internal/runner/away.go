package runner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/controls"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

// Places knows the clusters that a Placement offers.
type Places interface {
	Candidates(namespace, placement string, run types.UID) map[string]int
	// Awaited says why there are none.
	Awaited(namespace, placement string) string
}

// atlas is one run's view of the Places.
type atlas struct {
	places    Places
	namespace string
	run       types.UID
}

func (a atlas) Candidates(among string) map[string]int {
	return a.places.Candidates(a.namespace, among, a.run)
}

// namespaceOf gives where the object of a child in a place is.
func (p *pass) namespaceOf(place string) string { return cmp.Or(place, p.run.Namespace) }

// tendAway does for children on other clusters what an owner reference and a pod list do for the rest.
func (p *pass) tendAway() {
	const pollEvery = time.Second
	s := p.state
	if placement := s.engine.Unplaced(); placement != "" {
		p.notes = append(p.notes, p.cluster.Places.Awaited(p.run.Namespace, placement))
		p.wakeAt(p.now.Add(pollEvery))
	}
	p.awaitAnswers(pollEvery)
	p.deleteSpent()
	for _, given := range s.engine.Abandoned() {
		kind := p.cluster.Children[given.Kind]
		if p.wakeAt(p.now.Add(pollEvery)); isGone(p, kind, given.Place, given.Child) {
			p.send(engine.Gone{Child: given.Child})
		}
	}
}

// isGone trusts the cache that a child exists, and only the API server that it does not.
func isGone(p *pass, kind child.Kind, place, name string) bool {
	if _, cached := kind.Cached(place, name); cached {
		return false
	}
	_, err := kind.Get(p.ctx, place, name)
	return apierrors.IsNotFound(err)
}

// expectAnswer starts the clock of a child whose cluster has to confirm that it has stopped.
func (p *pass) expectAnswer(t *tracked) {
	if t.answerDue.IsZero() {
		t.answerDue = p.now.Add(p.state.source.Settings.RemoteGrace)
		p.state.unanswered = append(p.state.unanswered, t)
	}
}

// awaitAnswers abandons the children whose cluster stays silent, so that it cannot hang a cancel.
func (p *pass) awaitAnswers(pollEvery time.Duration) {
	s := p.state
	s.unanswered = slices.DeleteFunc(s.unanswered, func(t *tracked) bool {
		switch {
		case s.live[t.Name] != t:
		case t.outcome != nil && isGone(p, t.kind, t.Place, t.Name):
			p.end(t, *t.outcome, false)
		case controls.Of(p.run).Aborted() || !p.now.Before(t.answerDue):
			p.end(t, plan.Fail(plan.ReasonAbandoned,
				"cluster %s did not confirm that %s has stopped; it may still run there, until that cluster's agent is back", t.Place, t.Name), false)
		default:
			return false
		}
		return true
	})
	if len(s.unanswered) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("waiting for cluster %s to stop %s", s.unanswered[0].Place, s.unanswered[0].Name))
		p.wakeAt(p.now.Add(pollEvery))
	}
}

// endRemade gives up a child that its cluster's agent has made a second time. No retry starts while that one runs.
func (p *pass) endRemade(t *tracked, seen child.Status) {
	if !seen.Done() {
		p.state.spent = append(p.state.spent, seen)
	}
	p.end(t, plan.Fail(plan.ReasonChildLost, "%s was deleted on cluster %s, and made again, before it finished", t.Name, t.Place), !seen.Done())
}

// spend notes a child on another cluster that has ended. It is deleted once the journal has that.
func (p *pass) spend(t *tracked) {
	s := p.state
	s.closed[t.Name] = closure{uid: types.UID(t.UID), spent: true}
	// One that has not been seen is deleted if the informer ever shows it.
	if t.seen.UID != "" {
		s.spending = append(s.spending, t.seen)
	}
}

func (p *pass) deleteSpent() {
	s := p.state
	for calls := 0; len(s.spent) > 0 && !p.heldBy(&s.deleting); calls++ {
		if calls == callsPerPass {
			p.wakeAt(p.now)
			return
		}
		seen := s.spent[0]
		if err := p.cluster.Children[seen.Kind].Delete(p.ctx, seen.Place, seen); err != nil && !child.Refused(err) {
			p.suffer(&s.deleting, "delete "+seen.Kind+" "+seen.Name, err)
			return
		}
		s.spent, s.deleting = s.spent[1:], setback{}
	}
}
