package embedding

import (
	"encoding/json"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// TargetIn returns the cluster or Placement that annotations name. If they name neither, it returns the zero Target, which is the hub.
func TargetIn(annotations map[string]string) (plan.Target, error) {
	cluster, byName := annotations[weft.ClusterAnnotation]
	placement, byPlacement := annotations[weft.PlacementAnnotation]
	var err error
	switch {
	case byName && byPlacement:
		err = fmt.Errorf("the annotations %s and %s are set together; keep one", weft.ClusterAnnotation, weft.PlacementAnnotation)
	case byName || byPlacement:
		err = CheckName(cluster + placement)
	}
	return plan.Target{Cluster: cluster, Placement: placement}, err
}

// TargetOf returns where a whole run is to go. An embedded spec's annotations come first, because the run's own are usually
// copied from its parent.
func TargetOf(source *compile.Source) (plan.Target, error) {
	if embedded := source.Spec.CustomSpec; embedded != nil {
		if target, err := TargetIn(embedded.Metadata.Annotations); err != nil || target != (plan.Target{}) {
			return target, err
		}
	}
	return TargetIn(source.Annotations)
}

// WithoutTarget returns a run's spec for the other cluster, which must not send it on.
func WithoutTarget(spec v1beta1.CustomRunSpec) v1beta1.CustomRunSpec {
	if spec.CustomSpec != nil {
		spec.CustomSpec = spec.CustomSpec.DeepCopy()
		spec.CustomSpec.Metadata.Annotations = kmap.ExcludeKeys(spec.CustomSpec.Metadata.Annotations, weft.ClusterAnnotation, weft.PlacementAnnotation)
	}
	return spec
}

// SendWhole returns the plan of a run whose annotations send it to another cluster, or nil for any other. own names the
// annotations that the run's kind reads.
func SendWhole(source *compile.Source, own ...string) plan.Body {
	target, err := TargetOf(source)
	switch {
	case err != nil:
		return plan.Fail(plan.ReasonInvalid, "%v", err)
	case target == plan.Target{}:
		return nil
	}
	for _, binding := range source.Spec.Workspaces {
		if binding.PersistentVolumeClaim != nil {
			return plan.Fail(plan.ReasonInvalid, "workspace %q %s", binding.Name, NoClaim)
		}
	}
	spec := WithoutTarget(source.Spec)
	spec.Retries, spec.Status, spec.StatusMessage = 0, "", ""
	return WithBundle(&spec, func(bundle string) plan.Body {
		child := children.Send(plan.Child{Build: func(attempt plan.Attempt) (plan.Object, error) {
			meta := children.Meta(source, attempt, children.Metadata{})
			meta.Annotations[BundleAnnotation] = bundle
			if cause, triggered := source.Labels[weft.TriggerTypeLabel]; triggered {
				meta.Labels[weft.TriggerTypeLabel] = cause
			}
			for _, key := range own {
				if value, given := source.Annotations[key]; given {
					meta.Annotations[key] = value
				}
			}
			if source.PodTemplate != nil {
				template, _ := json.Marshal(source.PodTemplate) // API types always encode
				meta.Annotations[weft.PodTemplateAnnotation] = string(template)
			}
			return &v1beta1.CustomRun{ObjectMeta: meta, Spec: spec}, nil
		}}, target)
		return fingerprint.Offer(source, child, nil, plan.Reusable{Then: children.Inherit(source, child, children.Options{})})
	})
}
