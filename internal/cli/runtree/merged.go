package runtree

import "weft.dev/weft/internal/core/engine"

// Merged copies a tree into one View, as if the runs within it were nested graphs.
func (n *Node) Merged() *engine.View { return mergedView(n, "") }

func mergedView(n *Node, outerID string) *engine.View {
	view, body := *n.View, n.Body()
	view.Path, view.ID = n.FullPath, JoinPath(outerID, n.ID)
	view.IsLoop, view.Unexpanded, view.Parts = body.IsLoop, body.Unexpanded, nil
	view.Counts = n.PartCounts().Counts
	if n.Pending() {
		view.Running, view.Waiting = false, WaitsFor(n)
	}
	if body != n {
		outerID = view.ID
	}
	for _, part := range n.Subnodes {
		view.Parts = append(view.Parts, mergedView(part, outerID))
	}
	return &view
}
