package children

import (
	"weft.dev/weft/internal/core/plan"
)

// ManifestWork is the kind of plan.Child that runs on another cluster.
const ManifestWork = "ManifestWork"

// Remote is a TaskRun, a PipelineRun or a CustomRun for another cluster. Only the operator's settings say which namespace it gets there.
type Remote struct {
	plan.Object
	// Target is what the plan asked for, and Cluster is the cluster that was chosen.
	Target  plan.Target
	Cluster string
}

// Send makes a child that names nothing of the hub's run on another cluster.
func Send(child plan.Child, target plan.Target) plan.Child {
	build := child.Build
	child.Kind, child.Target = ManifestWork, target
	// The ManifestWorks of all namespaces share the cluster's namespace, where a name that the plan chose could collide.
	child.Name = nil
	child.Needs = []plan.Need{plan.RunFinalizer{}}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		object, err := build(attempt)
		return &Remote{Object: object, Target: target, Cluster: attempt.Cluster}, err
	}
	return child
}
