package agentstep

import (
	"maps"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// shareOutResources moves the computeResources of the stepTemplate and of the TaskRun to the Task's own steps, by Tekton's
// rules. Tekton would give the added steps a share too, so a Task that asks for one GPU would ask for three.
func shareOutResources(run *tektonv1.TaskRunSpec) {
	template, steps := templateOf(run.TaskSpec), run.TaskSpec.Steps
	for i := range steps {
		own := &steps[i].ComputeResources
		own.Requests, own.Limits = merged(template.ComputeResources.Requests, own.Requests), merged(template.ComputeResources.Limits, own.Limits)
		whole := run.ComputeResources
		if whole == nil || len(whole.Requests)+len(whole.Limits) == 0 {
			continue
		}
		requests := whole.Requests
		if len(requests)+len(own.Requests) == 0 {
			requests = whole.Limits
		}
		own.Requests, own.Limits = divided(requests, len(steps)), whole.Limits
	}
	template.ComputeResources.Requests, template.ComputeResources.Limits, run.ComputeResources = nil, nil, nil
}

func merged(under, over corev1.ResourceList) corev1.ResourceList {
	if len(under) == 0 {
		return over
	}
	all := maps.Clone(under)
	maps.Copy(all, over)
	return all
}

func divided(amounts corev1.ResourceList, among int) corev1.ResourceList {
	shares := corev1.ResourceList{}
	for name, amount := range amounts {
		shares[name] = *resource.NewMilliQuantity(amount.MilliValue()/int64(among), amount.Format)
		if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			shares[name] = *resource.NewQuantity(amount.Value()/int64(among), amount.Format)
		}
	}
	return shares
}
