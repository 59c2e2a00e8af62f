package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The states of what has not ended.
const (
	stateRunning plan.State = "Running"
	stateWaiting plan.State = "Waiting"
)

// node is a View in a tree that goes on through the runs that its children are.
type node struct {
	*engine.View
	// run is the one whose journal holds the View.
	run *replay
	// path starts at the outermost run, and View.Path at run.
	path   string
	parent *node
	parts  []*node
	// inner holds the root of each child that is a run of Weft's or an opened PipelineRun, by the child's name.
	inner map[string]*node
	// opened is set once the node's PipelineRun was asked for. unread says what of it could not be had.
	opened bool
	unread string
	// isTask marks a task of a PipelineRun, which no journal holds. An incidental one is shown only on request.
	isTask, incidental bool
	// wait has a Reason while the node's child cannot be created, or a pod of it has not started.
	wait v1alpha1.NodeWait
}

func newNode(run *replay, view *engine.View, parent *node, prefix string) *node {
	n := &node{View: view, run: run, path: joinPath(prefix, view.Path), parent: parent}
	for _, part := range view.Parts {
		n.parts = append(n.parts, newNode(run, part, n, prefix))
	}
	return n
}

func (n *node) fullPath() string {
	if n == nil {
		return ""
	}
	return n.path
}

// outermost is the run at the top of the node's tree.
func (n *node) outermost() *replay {
	if n.parent != nil {
		return n.parent.outermost()
	}
	return n.run
}

// adoptParts shows the parts of the latest child's run as the node's own.
func (n *node) adoptParts() {
	if body := n.body(); body != n {
		n.parts = body.parts
	}
}

// body is the root of the run that the node's latest child is, or else the node itself.
func (n *node) body() *node {
	if inner := n.inner[n.lastAttempt().Child]; inner != nil {
		return inner.body()
	}
	return n
}

func (n *node) lastAttempt() engine.AttemptView {
	if len(n.Attempts) == 0 {
		return engine.AttemptView{}
	}
	return n.Attempts[len(n.Attempts)-1]
}

// cluster is where the latest attempt ran, unless that is here.
func (n *node) cluster() string { return n.body().lastAttempt().Place }

// all yields the node and everything beneath it, parents first.
func (n *node) all(yield func(*node) bool) { n.visit(yield) }

func (n *node) visit(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.parts, func(part *node) bool { return !part.visit(yield) })
}

// where lists the nodes at or beneath n that pass a test.
func (n *node) where(test func(*node) bool) []*node {
	var found []*node
	for beneath := range n.all {
		if test(beneath) {
			found = append(found, beneath)
		}
	}
	return found
}

// holds reports whether any node at or beneath n passes a test.
func (n *node) holds(test func(*node) bool) bool {
	return !n.visit(func(beneath *node) bool { return !test(beneath) })
}

func (n *node) state() plan.State {
	switch {
	case n.ended():
		return n.Outcome.State
	case n.Running && !n.pending():
		return stateRunning
	default:
		return stateWaiting
	}
}

func (n *node) ended() bool   { return n.Outcome.State != "" }
func (n *node) failed() bool  { return n.Outcome.State == plan.Failed }
func (n *node) isGroup() bool { return n.body().IsLoop || len(n.parts) > 0 }
func (n *node) asks() bool    { return n.Approval != nil }

// underWay reports whether the node has begun and not ended. A postponed one has no attempt to show for it.
func (n *node) underWay() bool { return !n.ended() && (len(n.Attempts) > 0 || n.pending()) }

// culprit reports whether the node failed by a fault of its own.
func (n *node) culprit() bool { return n.failed() && !slices.ContainsFunc(n.parts, (*node).failed) }

// title names the node in a sentence.
func (n *node) title() string { return cmp.Or(n.path, "run "+n.run.Name) }

// label is the last step of the path.
func (n *node) label() string {
	if n.Name != "" || n.path == "" {
		return cmp.Or(n.Name, n.run.Name)
	}
	return n.path[strings.LastIndex(n.path, "["):]
}

// span runs from the first attempt's launch to the last one's end, which is zero while the node goes on.
func (n *node) span() (start, end time.Time) {
	if len(n.Attempts) == 0 {
		return start, end
	}
	start = n.startOf(n.Attempts[0])
	if n.ended() {
		end = n.lastAttempt().Ended
	}
	if completed := n.run.Status.CompletionTime; end.IsZero() && completed != nil {
		end = completed.Time
	}
	return start, end
}

// startOf is zero while an attempt is queued. One that launches nothing starts as it opens.
func (n *node) startOf(attempt engine.AttemptView) time.Time {
	if attempt.Launched.IsZero() && n.stateOf(attempt) != stateWaiting {
		return attempt.Opened
	}
	return attempt.Launched
}

func (n *node) stateOf(attempt engine.AttemptView) plan.State {
	return cmp.Or(attempt.Outcome.State, n.state())
}

// results are the node's own or, for a loop, lists of those of the iterations that succeeded.
// An iteration that did not write one keeps its place with a null, so that the lists pair up.
func (n *node) results() map[string]plan.Value {
	if !n.IsLoop || n.parent == nil {
		return n.Outcome.Results
	}
	succeeded := filter(n.parts, func(part *node) bool { return part.Outcome.State == plan.Succeeded })
	lists := map[string]plan.Value{}
	for i, part := range succeeded {
		for name, value := range part.Outcome.Results {
			if _, begun := lists[name]; !begun {
				lists[name] = plan.ListOf(slices.Repeat([]plan.Value{kfpvalue.Null()}, len(succeeded)))
			}
			lists[name].Items[i] = value
		}
	}
	return lists
}

func filter(nodes []*node, keep func(*node) bool) []*node {
	var kept []*node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}
