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

func (e Steer) handle(r *Run) {
	old := r.controls
	r.controls = e
	if old.Paused && !e.Paused {
		r.wakeSuspended()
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
	r.suspended = append(r.suspended, n)
	return true
}

func (r *Run) wakeSuspended() {
	r.scheduleInOrder(r.suspended)
	r.suspended = nil
}

// parallelismOf is the group's parallelism: the steered one if given, else the planned one.
func (r *Run) parallelismOf(n *node, planned int) int {
	if len(r.controls.Parallelism) == 0 {
		return planned
	}
	if override, ok := r.controls.Parallelism[n.id]; ok {
		return override
	}
	if override, ok := r.controls.Parallelism[n.path()]; ok {
		return override
	}
	return planned
}
