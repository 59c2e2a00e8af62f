package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// resources returns the attempt's computeResources: those that retryPolicy lists for this retry, or else the task's.
func (e *evaluator) resources() (*corev1.ResourceRequirements, error) {
	chosen := e.task.ComputeResources
	if policy := e.task.RetryPolicy; policy != nil && len(policy.ComputeResources) > 0 && e.tries.Failed > 0 {
		chosen = &policy.ComputeResources[min(e.tries.Failed, len(policy.ComputeResources))-1]
	}
	if chosen == nil {
		return nil, nil
	}
	tree, err := e.expander().Value(treeOf(chosen))
	var resources *corev1.ResourceRequirements
	if err == nil {
		resources, err = requirements(tree)
	}
	if err != nil {
		return nil, fmt.Errorf("computeResources: %w", err)
	}
	return resources, nil
}

func requirements(tree plan.Value) (*corev1.ResourceRequirements, error) {
	var lists [2]corev1.ResourceList
	for i, field := range []string{"requests", "limits"} {
		amounts := tree.Fields[field].Fields
		lists[i] = corev1.ResourceList{}
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			quantity, err := resource.ParseQuantity(strings.TrimSpace(amounts[name].String()))
			if err != nil {
				return nil, fmt.Errorf("%s.%s is %s; write a quantity such as 500m or 1Gi", field, name, expr.Excerpt(amounts[name]))
			}
			lists[i][corev1.ResourceName(name)] = quantity
		}
	}
	return &corev1.ResourceRequirements{Requests: lists[0], Limits: lists[1]}, nil
}
