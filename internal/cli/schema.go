package cli

import (
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/status"
)

// These are what -o json and -o yaml print. Scripts depend on them: add fields, and never rename or remove one.

type listOutput struct {
	Runs []runOutput `json:"runs"`
}

type describeOutput struct {
	Run  runOutput  `json:"run"`
	Node nodeOutput `json:"node"`
}

type whyOutput struct {
	Node   nodeOutput   `json:"node"`
	Causes []nodeOutput `json:"causes"`
}

type forecastOutput struct {
	Nodes []forecastNodeOutput `json:"nodes"`
}

type forecastNodeOutput struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Why    string `json:"why"`
}

type locksOutput struct {
	Locks []lockOutput `json:"locks"`
}

type lockOutput struct {
	Name           string         `json:"name"`
	ConcurrencyKey string         `json:"concurrencyKey,omitempty"`
	Limit          int            `json:"limit"`
	Holders        []ticketOutput `json:"holders"`
	Queue          []ticketOutput `json:"queue"`
}

type ticketOutput struct {
	Run   string    `json:"run"`
	Path  string    `json:"path"`
	Since time.Time `json:"since"`
}

type cacheOutput struct {
	Entries []cacheEntryOutput `json:"entries"`
}

type cacheEntryOutput struct {
	Name    string    `json:"name"`
	Subject string    `json:"subject"`
	Run     string    `json:"run"`
	Stored  time.Time `json:"stored"`
	Expires time.Time `json:"expires"`
	// Unusable says why it gives no hit, if it gives none.
	Unusable string `json:"unusable,omitempty"`
}

type runOutput struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Definition string `json:"definition,omitempty"`
	stateOutput
	Counts countsOutput `json:"counts"`
}

type nodeOutput struct {
	Path string `json:"path"`
	stateOutput
	Cluster    string                `json:"cluster,omitempty"`
	WaitingFor string                `json:"waitingFor,omitempty"`
	ReusedFrom string                `json:"reusedFrom,omitempty"`
	Trusted    []string              `json:"trusted,omitempty"`
	NotReused  string                `json:"notReused,omitempty"`
	Results    map[string]plan.Value `json:"results,omitempty"`
	Attempts   []attemptOutput       `json:"attempts,omitempty"`
	Counts     *countsOutput         `json:"counts,omitempty"`
	Parts      []nodeOutput          `json:"parts,omitempty"`
	// Tasks are those of the node's PipelineRun. They are no Parts, which add up to Counts.
	Tasks       []nodeOutput `json:"tasks,omitempty"`
	TasksUnread string       `json:"tasksUnread,omitempty"`
}

type attemptOutput struct {
	stateOutput
	Queued   time.Time `json:"queued"`
	Kind     string    `json:"kind,omitempty"`
	Name     string    `json:"name,omitempty"`
	Cluster  string    `json:"cluster,omitempty"`
	ExitCode int       `json:"exitCode,omitempty"`
}

type stateOutput struct {
	State   string    `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

type countsOutput struct {
	Total     int `json:"total"`
	Running   int `json:"running"`
	Pending   int `json:"pending,omitempty"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
}

func stateAsOutput(state plan.State, outcome plan.Outcome, start, end time.Time) stateOutput {
	return stateOutput{State: string(state), Reason: outcome.Reason, Message: outcome.Message, Started: start.UTC(), Ended: end.UTC()}
}

func countsAsOutput(c counts) countsOutput {
	return countsOutput{Total: c.Total, Running: c.Running, Pending: c.pending, Succeeded: c.Succeeded, Failed: c.Failed, Skipped: c.Skipped, Cancelled: c.Cancelled}
}

func countsOf(run *v1beta1.CustomRun) counts {
	return counts{Counts: engine.Counts(status.Details(run).Counts)}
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
	if out.TasksUnread = n.unread; n.closed() {
		out.TasksUnread = "not asked for; name the node, or pass --all"
	}
	return out
}
