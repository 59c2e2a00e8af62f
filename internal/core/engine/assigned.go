package engine

import (
	"weft.dev/weft/internal/core/plan"
)

// Assignment says which worker runs a call. The worker takes the call only once, and only under this number and boot ID.
type Assignment struct {
	// Worker and UID are those of the worker's TaskRun.
	Worker string `json:"worker"`
	UID    string `json:"uid"`
	Boot   string `json:"boot"`
	Number int    `json:"number"`
}

// Assigned gives a launched call to a worker. It must be in the journal before the call is sent. Give a call
// to another worker only if the first can never have started it.
type Assigned struct {
	Child string
	Assignment
}

func (e Assigned) handle(r *Run) {
	if n := r.live[e.Child]; n != nil && (n.launches.assignment == nil || n.launches.assignment.UID != e.UID) {
		r.emit(n, Record{Type: CallAssigned, Assignment: &e.Assignment})
	}
}

// HasEnded reports whether the node at a path exists and has ended.
func (r *Run) HasEnded(path string) bool {
	n := r.find(path)
	return n != nil && n.phase == ended
}

// WaitsForWorker is the View.Waiting of a call that has no Assignment yet.
const WaitsForWorker = "a worker"

func (n *node) awaitsWorker() bool {
	return n.runsChild() && n.body.(plan.Child).Pool != nil && n.launches.assignment == nil
}
