package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// Decided is a person's answer to an approval. User and Groups must come from the API server.
type Decided struct {
	Request  string
	Approved bool
	User     string
	Groups   []string
	Comment  string
	Params   map[string]plan.Value
}

func (e Decided) handle(r *Run) {
	n := r.live[e.Request]
	if n == nil || n.stop.Mode >= plan.Cancel {
		return
	}
	gate, _ := n.body.(plan.Gate)
	if gate.Approval == nil || !e.allowedBy(gate.Approval) {
		return
	}
	outcome := plan.Fail(plan.ReasonRejected, "rejected by %s", e.User)
	outcome.Results = map[string]plan.Value{"approver": plan.Text(e.User), "comment": plan.Text(e.Comment)}
	if e.Approved {
		values, err := gate.Approval.Values(e.Params)
		if err != nil {
			r.ignoredApproval = fmt.Sprintf("ignoring the approval of %q by %s: %v", n.path(), e.User, err)
			return
		}
		outcome = withResults(plan.Succeed(values), outcome.Results)
	}
	r.ignoredApproval = ""
	r.finishAttempt(n, outcome)
}

func (e Decided) allowedBy(approval *plan.Approval) bool {
	if e.User == "" {
		return false
	}
	return len(approval.Users)+len(approval.Groups) == 0 ||
		slices.Contains(approval.Users, e.User) ||
		slices.ContainsFunc(e.Groups, func(group string) bool { return slices.Contains(approval.Groups, group) })
}

func (r *Run) advanceGate(n *node, gate plan.Gate) {
	switch {
	case n.child == "":
		if !r.waitsForService(n) {
			r.emitOrSuspend(n, Record{Type: Launched, Name: r.childName(n)})
		}
	case n.waitIsOver(gate, cmp.Or(r.overdue, r.now)):
		r.finishAttempt(n, plan.Succeed(nil))
	}
}

func (r *Run) openGate(n *node, gate plan.Gate) {
	if gate.Approval != nil {
		r.approvals = append(r.approvals, n)
		return
	}
	if end := n.endOfWait(gate); n.deadline.IsZero() || end.Before(n.deadline) {
		r.setDeadline(n, end)
	}
	r.schedule(n)
}

func (n *node) endOfWait(gate plan.Gate) time.Time {
	if gate.Until.IsZero() {
		return n.launched.Time().Add(gate.For)
	}
	return gate.Until
}

func (n *node) waitIsOver(gate plan.Gate, at time.Time) bool {
	return gate.Approval == nil && n.child != "" && !at.Before(n.endOfWait(gate))
}
