package engine

import (
	"errors"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// migrate applies a record that was written under an earlier compiler. Where the current plan differs, the records win:
// ended nodes keep their outcomes, and live children and locks are taken over. The rest of the run follows the current
// plan.
func (r *Run) migrate(record *Record, apply applier) {
	m := migration{Run: r, apply: apply}
	n := r.descend(record.Node, m.findOrAdoptPart)
	if n == nil {
		return
	}
	if n.phase == open {
		m.prepare(n, record)
	}
	if record.Type == SuccessKept && n.keptSuccess == nil {
		m.keepByPosition(n)
	}
	if r.canApply(n, record) {
		apply(r, n, record)
	}
}

type migration struct {
	*Run
	apply applier
}

var unplanned = plan.Fail(plan.ReasonInvalid, "the run began under an earlier release, and its definition no longer leads to this task; start it again")

// keepByPosition finds a kept success by the iteration's index. Earlier releases matched by index, even if the item had changed.
func (m migration) keepByPosition(n *node) {
	for _, previous := range m.keptSuccesses {
		if previous.id == n.id && (n.keptSuccess == nil || previous.lineage.ended > n.keptSuccess.lineage.ended) {
			n.keptSuccess = previous
		}
	}
}

// prepare gives an open node the body that the record expects.
func (m migration) prepare(n *node, record *Record) {
	switch record.Type {
	case ReuseChecked:
		m.unwrap(n, ReuseChecked)
		m.backfill(n, record)
	case Queued:
		if _, holds := m.unwrap(n, Queued).(plan.WithLocks); !holds {
			// The current plan has no locks here. Tickets are numbered in order, so this one must still be issued.
			m.replace(n, plan.WithLocks{Then: n.body})
		}
	case Launched:
		switch m.unwrap(n, Launched).(type) {
		case plan.Child, plan.Gate:
		default:
			m.replace(n, adoptedChild(record.Cluster))
		}
	case EnteredFinally:
		m.unwrap(n, EnteredFinally)
		if n.group != nil {
			m.skipParts(n)
		}
	case Ended, AttemptEnded:
		if n.group != nil && record.Outcome != nil && !n.mayEndAs(record.Outcome.State) {
			m.skipParts(n)
		}
	default:
	}
}

// unwrap skips the Lookup, Reusable and WithLocks bodies that the current plan puts before the next record, and returns
// the body that is left.
func (m migration) unwrap(n *node, next RecordType) plan.Body {
	for {
		switch body := n.body.(type) {
		case plan.Lookup:
			answers := make([][]byte, len(body.Requests))
			for i, request := range body.Requests {
				answers[i] = m.answers[request]
			}
			m.clearBlocked(n)
			m.enterBody(n, body.Then(answers))
		case plan.Reusable:
			if next == ReuseChecked {
				return body
			}
			record := &Record{Type: ReuseChecked, Name: n.path()}
			m.backfill(n, record)
			m.apply(m.Run, n, record)
		case plan.WithLocks:
			if next == ReuseChecked || next == Queued {
				return body
			}
			m.enterBody(n, body.Then)
		default:
			return body
		}
	}
}

// backfill adds what earlier releases did not record: a node's mounts, and where a reused success was done.
func (m migration) backfill(n *node, record *Record) {
	if body, reusable := n.body.(plan.Reusable); reusable && record.Mounts == nil {
		description, _, _ := m.describe(n, body) // a node that cannot be built mounts nothing
		record.Mounts, record.Cleaned = description.Mounts, description.Cleaned
		if record.Fingerprint == nil {
			record.Fingerprint = description.Fingerprint
		}
	}
	if record.Outcome != nil && record.Origin == nil {
		run := record.Why[strings.LastIndexByte(record.Why, ' ')+1:]
		record.Origin = &Origin{Run: run, Path: record.Name, Execution: Execution{ID: DigestOf(record.Why, record.Name), Ended: MicrosOf(m.now) - 1}}
	}
}

func (m migration) replace(n *node, body plan.Body) {
	m.discardGroup(n, false)
	m.enterBody(n, body)
}

func adoptedChild(cluster string) plan.Child {
	return plan.Child{Target: plan.Target{Cluster: cluster}, Build: func(plan.Attempt) (plan.Object, error) { return nil, errors.New(unplanned.Message) }}
}

// findOrAdoptPart returns the part of n that a record names. If the current plan has no such part, it adds one.
func (m migration) findOrAdoptPart(n *node, step string) *node {
	if found := m.partAt(n, step, true); found != nil || n.phase != open || n.child != "" {
		return found
	}
	body, isLoop := m.unwrap(n, Opened), step[0] == '['
	if n.group == nil || isLoop != (n.group.Item != nil) {
		m.replace(n, adoptedGroup(body, isLoop))
	}
	if found := m.partAt(n, step, true); found != nil || n.group == nil {
		return found
	}
	planned := plan.Node{Start: func(plan.Scope, plan.Tries) plan.Body { return unplanned }}
	id := n.id + "[#" + strconv.Itoa(len(n.group.parts)) + "]"
	if !isLoop {
		planned.Name, id = step, strings.TrimPrefix(n.id+"/"+step, "/")
	}
	part := m.addPart(n, planned, id)
	part.adopted, part.isFinally = true, n.group.inFinally
	n.group.unfinished++
	if !isLoop {
		n.group.byName[step] = part
	}
	return part
}

// adoptedGroup returns a group for the recorded parts of a node that is no longer that kind of group. If the current
// plan's body is an Outcome, the group ends with it. Otherwise the group fails.
func adoptedGroup(current plan.Body, isLoop bool) plan.Group {
	outcome, decided := current.(plan.Outcome)
	if !decided {
		outcome = unplanned
	}
	group := plan.Group{Finish: func(plan.Scope) plan.Outcome { return outcome }}
	if isLoop {
		group.Item = func(int) plan.Node { return plan.Node{} }
	}
	return group
}

// skipParts ends the parts of the current stage that the earlier plan did not have.
func (m migration) skipParts(n *node) {
	for _, part := range n.group.parts {
		if part.phase != ended && part.isFinally == n.group.inFinally {
			m.applyEnded(part, new(plan.Skip(plan.ReasonStopping, "not started: the run began under an earlier release, which did not plan it")))
		}
	}
}
