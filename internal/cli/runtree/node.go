package runtree

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The states of a run or a node that has not ended.
const (
	StateRunning plan.State = "Running"
	StateWaiting plan.State = "Waiting"
)

// Node is an engine.View in a tree that spans runs. Where a node's child is a run of Weft's, or a PipelineRun whose
// tasks were loaded, the tree continues with that child's nodes.
type Node struct {
	*engine.View
	// Run is the run whose journal contains the View.
	Run *ReplayedRun
	// FullPath starts at the top-level run, whereas View.Path starts at Run.
	FullPath string
	Parent   *Node
	Subnodes []*Node
	// ChildRoots has the root of each child that is a run of Weft's or a loaded PipelineRun, by the child's name.
	ChildRoots map[string]*Node
	// TasksLoaded is set once the node's PipelineRun was requested. Unreadable says what part of it could not be read.
	TasksLoaded bool
	Unreadable  string
	// IsTask marks a task of a PipelineRun, which is in no journal. An incidental one, such as a BreakTask, is shown only with --all.
	IsTask, incidental bool
	// Wait has a Reason while the node's child cannot be created, or a pod of it has not started.
	Wait v1alpha1.NodeWait
}

// NewNode returns the tree of a View within one run. prefix is the full path of that run's root.
func NewNode(run *ReplayedRun, view *engine.View, parent *Node, prefix string) *Node {
	n := &Node{View: view, Run: run, FullPath: JoinPath(prefix, view.Path), Parent: parent}
	for _, part := range view.Parts {
		n.Subnodes = append(n.Subnodes, NewNode(run, part, n, prefix))
	}
	return n
}

func (n *Node) pathOrEmpty() string {
	if n == nil {
		return ""
	}
	return n.FullPath
}

// TopRun returns the run at the top of the node's tree.
func (n *Node) TopRun() *ReplayedRun {
	if n.Parent != nil {
		return n.Parent.TopRun()
	}
	return n.Run
}

// adoptParts makes the subnodes of the latest child's run the node's own.
func (n *Node) adoptParts() {
	if body := n.Body(); body != n {
		n.Subnodes = body.Subnodes
	}
}

// Body returns the node that does this one's work: the root of its latest child if that is a run, and so on down, or else the node itself.
func (n *Node) Body() *Node {
	if inner := n.ChildRoots[n.LastAttempt().Child]; inner != nil {
		return inner.Body()
	}
	return n
}

// LastAttempt returns the zero value if there is no attempt.
func (n *Node) LastAttempt() engine.AttemptView {
	if len(n.Attempts) == 0 {
		return engine.AttemptView{}
	}
	return n.Attempts[len(n.Attempts)-1]
}

// Cluster returns the remote cluster of the latest attempt. It is empty for the local one.
func (n *Node) Cluster() string { return n.Body().LastAttempt().Cluster }

// All yields the node and everything beneath it, parents first.
func (n *Node) All(yield func(*Node) bool) { n.visit(yield) }

func (n *Node) visit(yield func(*Node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.Subnodes, func(part *Node) bool { return !part.visit(yield) })
}

// Select returns the nodes at or beneath n that pass a test.
func (n *Node) Select(test func(*Node) bool) []*Node {
	var found []*Node
	for beneath := range n.All {
		if test(beneath) {
			found = append(found, beneath)
		}
	}
	return found
}

// Contains reports whether any node at or beneath n passes a test.
func (n *Node) Contains(test func(*Node) bool) bool {
	return !n.visit(func(beneath *Node) bool { return !test(beneath) })
}

// State returns the state of the node's outcome or, until it has ended, StateRunning or StateWaiting.
func (n *Node) State() plan.State {
	switch {
	case n.Ended():
		return n.Outcome.State
	case n.Running && !n.Pending():
		return StateRunning
	default:
		return StateWaiting
	}
}

// Ended reports whether the node has an outcome.
func (n *Node) Ended() bool { return n.Outcome.State != "" }

// Failed reports whether the node ended as Failed.
func (n *Node) Failed() bool { return n.Outcome.State == plan.Failed }

// IsGroup reports whether the node is a loop or has subnodes.
func (n *Node) IsGroup() bool { return n.Body().IsLoop || len(n.Subnodes) > 0 }

// AwaitsApproval reports whether the node waits for a person.
func (n *Node) AwaitsApproval() bool { return n.Approval != nil }

// inProgress reports whether the node has begun and not ended. One whose Create was postponed counts, although it has no attempt.
func (n *Node) inProgress() bool { return !n.Ended() && (len(n.Attempts) > 0 || n.Pending()) }

// IsRootFailure reports whether the node failed, and not because one of its subnodes did.
func (n *Node) IsRootFailure() bool {
	return n.Failed() && !slices.ContainsFunc(n.Subnodes, (*Node).Failed)
}

// WasCancelledWithLog reports whether the node was cancelled, and the journal has the end of its log.
func (n *Node) WasCancelledWithLog() bool {
	return n.Outcome.State == plan.Cancelled && len(n.LastAttempt().Logs) > 0
}

// Title names the node in a sentence.
func (n *Node) Title() string { return cmp.Or(n.FullPath, "run "+n.Run.Name) }

// Label is the last step of the path.
func (n *Node) Label() string {
	if n.Name != "" || n.FullPath == "" {
		return cmp.Or(n.Name, n.Run.Name)
	}
	// The root of a child has the path of the node that started it.
	if n.Parent != nil && n.Parent.FullPath == n.FullPath {
		return n.Parent.Label()
	}
	return n.FullPath[strings.LastIndex(n.FullPath, "["):]
}

// Span returns the first attempt's launch and the last one's end, which is zero until the node has ended.
func (n *Node) Span() (start, end time.Time) {
	if len(n.Attempts) == 0 {
		return start, end
	}
	start = n.AttemptStart(n.Attempts[0])
	if n.Ended() {
		end = n.LastAttempt().Ended
	}
	if completed := n.Run.Status.CompletionTime; end.IsZero() && completed != nil {
		end = completed.Time
	}
	return start, end
}

// AttemptStart returns zero while an attempt is queued. An attempt with no child starts when it is opened.
func (n *Node) AttemptStart(attempt engine.AttemptView) time.Time {
	if attempt.Launched.IsZero() && n.AttemptState(attempt) != StateWaiting {
		return attempt.Opened
	}
	return attempt.Launched
}

// AttemptState returns the state of an attempt's outcome or, until it has ended, the node's.
func (n *Node) AttemptState(attempt engine.AttemptView) plan.State {
	return cmp.Or(attempt.Outcome.State, n.State())
}

// Filter returns a new slice of the nodes to keep.
func Filter(nodes []*Node, keep func(*Node) bool) []*Node {
	var kept []*Node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}
