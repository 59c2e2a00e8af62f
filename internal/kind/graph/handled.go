package graph

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// handlersOf returns the dependents of a task that may run after it has failed.
func (d *definition) handlersOf(t *task) []*task {
	return slices.DeleteFunc(d.dependentsOf(t), func(other *task) bool { return other.Join != v1alpha1.JoinAny && other.Join != v1alpha1.JoinDone })
}

// failsRun is failsGraph once all tasks have ended, when it is known whether one has handled the failure.
func (f *frame) failsRun(part plan.Part, parts plan.Scope) bool {
	if !f.failsGraph(part) {
		return false
	}
	t := f.def.byName[part.Name]
	return f.onError(t) != v1alpha1.OnErrorHandled ||
		!slices.ContainsFunc(f.def.handlersOf(t), func(handler *task) bool { return parts.Named(handler.Name).State == plan.Succeeded })
}

func (c *checker) checkHandled(t *task, s site) {
	if t.OnError == v1alpha1.OnErrorHandled && len(c.handlersOf(t)) == 0 {
		s.at("onError").report("no task handles the failure; give one that depends on %q join: any or join: done, or use continue", t.Name)
	}
}
