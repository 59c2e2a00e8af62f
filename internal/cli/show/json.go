package show

import (
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plan"
)

func stateAsOutput(state plan.State, outcome plan.Outcome, start, end time.Time) output.Status {
	return output.Status{State: string(state), Reason: outcome.Reason, Message: outcome.Message, Started: start.UTC(), Ended: end.UTC()}
}

func countsAsOutput(c runtree.Counts) output.Counts {
	return output.Counts{Total: c.Total, Running: c.Running, Pending: c.Pending, Succeeded: c.Succeeded, Failed: c.Failed, Skipped: c.Skipped, Cancelled: c.Cancelled}
}

func runAsOutput(run *v1beta1.CustomRun) output.Run {
	outcome := runtree.OutcomeOf(run)
	start, end := runtree.SpanOf(run)
	return output.Run{
		Name: run.Name, Namespace: run.Namespace, Kind: runtree.KindOf(run), Definition: runtree.DefinitionOf(run),
		Status: stateAsOutput(outcome.State, outcome, start, end), Counts: countsAsOutput(runtree.CountsOf(run)),
	}
}

// nodeAsOutput leaves out the subnodes.
func nodeAsOutput(n *runtree.Node) output.Node {
	start, end := n.Span()
	out := output.Node{
		Path: n.FullPath, Status: stateAsOutput(n.State(), n.Outcome, start, end),
		Cluster: n.Cluster(), WaitingFor: runtree.WaitsFor(n), ReusedFrom: n.ReusedFrom, Trusted: n.Trusted, NotReused: n.NotReused, Results: n.Results(),
	}
	if wait := n.PendingReason(); wait.Reason != "" {
		out.Reason, out.Message = wait.Reason, wait.Message
	}
	for _, attempt := range n.Attempts {
		out.Attempts = append(out.Attempts, output.Attempt{
			Status: stateAsOutput(n.AttemptState(attempt), attempt.Outcome, n.AttemptStart(attempt), attempt.Ended),
			Queued: attempt.Opened, Kind: attempt.Kind, Name: attempt.Child, Cluster: attempt.Cluster, Worker: attempt.Worker, ExitCode: attempt.Outcome.ExitCode,
		})
	}
	if n.IsGroup() && !n.TasksLoaded {
		out.Counts = new(countsAsOutput(n.PartCounts()))
	}
	return out
}

func treeAsOutput(n *runtree.Node, onlyFailed bool) output.Node {
	out := nodeAsOutput(n)
	parts := &out.Parts
	if n.TasksLoaded {
		parts = &out.Tasks
	}
	for _, part := range n.Subnodes {
		if !onlyFailed || part.Contains((*runtree.Node).Failed) {
			*parts = append(*parts, treeAsOutput(part, onlyFailed))
		}
	}
	out.TasksUnread = n.Unreadable
	if n.HasUnloadedTasks() {
		out.TasksUnread = "not asked for; name the node, or pass --all"
	}
	return out
}
