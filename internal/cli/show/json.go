package cli

import (
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/plan"
)

func stateAsOutput(state plan.State, outcome plan.Outcome, start, end time.Time) stateOutput {
	return stateOutput{State: string(state), Reason: outcome.Reason, Message: outcome.Message, Started: start.UTC(), Ended: end.UTC()}
}

func countsAsOutput(c counts) countsOutput {
	return countsOutput{Total: c.Total, Running: c.Running, Pending: c.pending, Succeeded: c.Succeeded, Failed: c.Failed, Skipped: c.Skipped, Cancelled: c.Cancelled}
}

func runAsOutput(run *v1beta1.CustomRun) runOutput {
	outcome := outcomeOf(run)
	start, end := spanOf(run)
	return runOutput{
		Name: run.Name, Namespace: run.Namespace, Kind: kindOf(run), Definition: definitionOf(run),
		stateOutput: stateAsOutput(outcome.State, outcome, start, end), Counts: countsAsOutput(countsOf(run)),
	}
}

// nodeAsOutput leaves out the parts.
func nodeAsOutput(n *node) nodeOutput {
	start, end := n.span()
	out := nodeOutput{
		Path: n.path, stateOutput: stateAsOutput(n.state(), n.Outcome, start, end),
		Cluster: n.cluster(), WaitingFor: waitsFor(n), ReusedFrom: n.ReusedFrom, Trusted: n.Trusted, NotReused: n.NotReused, Results: n.results(),
	}
	if wait := n.pendingFor(); wait.Reason != "" {
		out.Reason, out.Message = wait.Reason, wait.Message
	}
	for _, attempt := range n.Attempts {
		out.Attempts = append(out.Attempts, attemptOutput{
			stateOutput: stateAsOutput(n.stateOf(attempt), attempt.Outcome, n.startOf(attempt), attempt.Ended),
			Queued:      attempt.Opened, Kind: attempt.Kind, Name: attempt.Child, Cluster: attempt.Place, ExitCode: attempt.Outcome.ExitCode,
		})
	}
	if n.isGroup() && !n.opened {
		out.Counts = new(countsAsOutput(n.counts()))
	}
	return out
}

func treeAsOutput(n *node, onlyFailed bool) nodeOutput {
	out := nodeAsOutput(n)
	parts := &out.Parts
	if n.opened {
		parts = &out.Tasks
	}
	for _, part := range n.parts {
		if !onlyFailed || part.holds((*node).failed) {
			*parts = append(*parts, treeAsOutput(part, onlyFailed))
		}
	}
	out.TasksUnread = n.unread
	if n.closed() {
		out.TasksUnread = "not asked for; name the node, or pass --all"
	}
	return out
}
