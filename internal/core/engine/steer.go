package engine

import (
	"maps"

	"weft.dev/weft/internal/core/plan"
)

// Steer sets the controls that hold for as long as they are given. They are not journaled.
type Steer struct {
	Paused bool
	// Parallelism replaces the bound of the group at a path. The root's path is empty.
	Parallelism map[string]int
}

func (e Steer) happen(r *Run) {
	old := r.controls
	r.controls = e
	if old.Paused && !e.Paused {
		r.unpark()
	}
	if !maps.Equal(old.Parallelism, e.Parallelism) {
		r.root.walk(func(n *node) {
			if n.group != nil && n.phase == open {
				r.schedule(n)
			}
		})
	}
}

// Paused reports whether a pause holds. It is false once the run is cancelled, so that Finally runs.
func (r *Run) Paused() bool { return r.controls.Paused && r.root.stop.Mode < plan.Cancel }

// park holds a node back while the run is paused, or a timeout is being judged.
func (r *Run) park(n *node) bool {
	if !r.Paused() && r.overdue.IsZero() {
		return false
	}
	r.parked = append(r.parked, n)
	return true
}

func (r *Run) unpark() {
	r.scheduleInOrder(r.parked)
	r.parked = nil
}

// bound is the group's parallelism: the steered one if given, else the planned one.
func (r *Run) bound(n *node, planned int) int {
	if len(r.controls.Parallelism) == 0 {
		return planned
	}
	if steered, ok := r.controls.Parallelism[n.id]; ok {
		return steered
	}
	if steered, ok := r.controls.Parallelism[n.path()]; ok {
		return steered
	}
	return planned
}
