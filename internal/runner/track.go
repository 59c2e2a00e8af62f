package runner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

// tracked is a child that the engine has launched and not yet heard the end of.
type tracked struct {
	engine.Launch
	kind child.Kind
	// cancelAsked is when the engine cancelled it.
	cancelAsked time.Time
	cancelSent  bool
	// inDoubt is set while only the API server can say what became of it.
	inDoubt bool
	queued  bool
	// glimpsed is what an informer has shown of it while it has no UID.
	glimpsed *child.Status
	// outcome is set once it has ended, and reported once its pods have stopped.
	outcome *plan.Outcome
	// quietSince is when nothing of a lost child was first found to be left.
	quietSince time.Time
	suspect    suspect
	// instance identifies the run on another cluster, which has until answerDue to confirm a stop.
	instance  string
	answerDue time.Time
	// seen is the latest status of such a child.
	seen child.Status
	// heeded are its own tasks that the engine has heard of.
	heeded []plan.Task
	// tasksDue is when its failure is reported even if the informers still lack the end of a task.
	tasksDue time.Time
}

func (t *tracked) String() string { return t.Child.Kind + " " + t.Name }

func (t *tracked) ref() child.Ref { return child.Ref{Kind: t.Child.Kind, Name: t.Name} }

func (t *tracked) cancelled() bool { return !t.cancelAsked.IsZero() }

func (p *pass) track(launch engine.Launch) {
	s := p.state
	t := &tracked{Launch: launch, kind: p.cluster.Children[launch.Child.Kind]}
	s.live[t.Name] = t
	if t.Child.Heed != nil {
		p.heeds.Store(true)
	}
	if t.UID == "" {
		s.toCreate = append(s.toCreate, t)
	}
	if s.resuming {
		p.audit(t)
	}
}

func (p *pass) observeChildren() {
	s := p.state
	// The first step names the live children, and what was seen of them keeps until then.
	if s.resuming {
		p.wakeAt(p.now)
		return
	}
	news, again := p.inbox.take(p.now, len(s.live))
	p.completionSeen, p.newsDue = news.completion, again
	for _, seen := range news.seen {
		if t := s.live[seen.Name]; t != nil && t.Child.Kind == seen.Kind && t.Place == seen.Place {
			p.glimpse(t, seen)
		} else if t == nil {
			p.cancelIfStray(seen)
		}
	}
	p.heedProgress(news.progressed)
	// A watch can miss a child altogether: one created and deleted while it was down, or relabelled.
	const auditEvery = 15 * time.Second
	// The cache may lack a child whose success is among the news that is held back.
	if s.nextAudit.Before(again) {
		s.nextAudit = again
	}
	if !p.now.Before(s.nextAudit) {
		s.nextAudit = p.now.Add(auditEvery)
		for _, name := range slices.Sorted(maps.Keys(s.live)) {
			p.audit(s.live[name])
		}
	}
}

func (p *pass) auditBy(at time.Time) {
	if at.Before(p.state.nextAudit) {
		p.state.nextAudit = at
	}
}

func (p *pass) audit(t *tracked) {
	if seen, cached := t.kind.Cached(p.namespaceOf(t.Place), t.Name); cached {
		p.glimpse(t, seen)
		if t.cancelled() && t.outcome == nil && deaf(p.run, seen) && !p.dropDeaf(seen, t.cancelAsked) {
			p.auditBy(t.cancelAsked.Add(cancelGrace))
		}
	} else if t.UID != "" {
		p.doubt(t)
	}
}

// glimpse takes in an informer's view of a child. That does not say which child to follow: if a Create
// went unanswered, a stale informer may show one that has since been deleted and made again.
func (p *pass) glimpse(t *tracked, seen child.Status) {
	if t.UID == "" && t.outcome == nil && t.Place == "" && seen.Owner.UID == p.run.UID {
		t.glimpsed = &seen
		p.check(t)
		return
	}
	p.observe(t, seen)
}

// observe takes in a status that may be stale. That proves an end, but never a loss.
func (p *pass) observe(t *tracked, seen child.Status) {
	switch {
	case t.outcome != nil:
		p.cancelIfStray(seen)
	case seen.Owner.UID != p.run.UID || t.UID != "" && types.UID(t.UID) != seen.UID:
		if t.UID != "" {
			p.doubt(t)
		}
	default:
		p.accept(t, seen)
		if seen.Deleted && !seen.Done() {
			p.doubt(t)
		}
	}
}

// accept takes in the status of the very child that was launched.
func (p *pass) accept(t *tracked, seen child.Status) {
	if t.UID == "" {
		t.UID = string(seen.UID)
		p.send(engine.Created{Child: t.Name, UID: t.UID})
	}
	if t.Place != "" {
		t.seen = seen
	}
	if t.instance = cmp.Or(t.instance, seen.Instance); seen.Instance != "" && seen.Instance != t.instance {
		p.endRemade(t, seen)
		return
	}
	if t.Child.Heed != nil {
		p.heed(t, &seen)
	}
	if !seen.Done() || p.awaitsTasks(t, seen) {
		return
	}
	if seen.Suspect != "" {
		t.outcome, t.suspect = &seen.Outcome, suspect{seen.Suspect, p.now}
		p.check(t)
		p.wakeAt(p.now)
		return
	}
	p.end(t, seen.Outcome, seen.PodsMayLive)
	if seen.Outcome.State == plan.Succeeded && t.Place == "" {
		seen.Outcome, seen.Tasks = plan.Outcome{}, nil
		p.state.ending = append(p.state.ending, seen)
	}
}

func (p *pass) end(t *tracked, outcome plan.Outcome, podsMayLive bool) {
	t.outcome, p.state.closed[t.Name] = &outcome, closure{uid: types.UID(t.UID)}
	switch away := t.Place != ""; {
	case podsMayLive && away:
		p.expectAnswer(t)
		return
	case podsMayLive:
		p.state.settling = append(p.state.settling, t)
		return
	case away:
		p.spend(t)
	}
	delete(p.state.live, t.Name)
	p.send(engine.Finished{Child: t.Name, Outcome: outcome})
}
