package engine

import (
	"maps"

	"weft.dev/weft/internal/core/plan"
)

// Controls sets the controls that apply for as long as their annotations are present. They are not journaled.
type Controls struct {
	Paused bool
	// Parallelism replaces the parallelism of the group at each path. The root's path is empty.
	Parallelism map[string]int
}

func (e Controls) handle(r *Run) {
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

// Paused reports whether the run is paused. It is false once the run is cancelled, so that Finally runs.
func (r *Run) Paused() bool { return r.controls.Paused && r.root.stop.Mode < plan.Cancel }

// isSuspended reports whether nothing may start now, because the run is paused or a group's timeout is being checked.
func (r *Run) isSuspended() bool { return r.Paused() || !r.overdue.IsZero() }

// suspend sets a node aside until wakeSuspended.
func (r *Run) suspend(n *node) { r.suspended = append(r.suspended, n) }

// emitOrSuspend emits a record that starts something, or suspends the node if nothing may start now.
func (r *Run) emitOrSuspend(n *node, record Record) {
	if r.isSuspended() {
		r.suspend(n)
		return
	}
	r.emit(n, record)
}

func (r *Run) wakeSuspended() {
	r.scheduleInOrder(r.suspended)
	r.suspended = nil
}

// parallelismOf returns the user's override for a group if there is one, and otherwise the planned value.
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
